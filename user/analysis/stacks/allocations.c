#include "analysis/stacks/allocations.h"

#include <errno.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/samples.h"

#define UNRESOLVED (1ULL << 63)
#define COLLECT_HEAP HEAP_COUNT

/* Its key is its frames: each a pointer to a method, or UNRESOLVED with an address. */
struct raw_stack {
    uint64_t first_ns;
};

struct raw_site_key {
    const struct raw_stack *stack;
    struct allocated_type *type;
    uint64_t heap;
};

struct raw_site {
    struct sampled all;
    struct fates fates;
};

static struct allocated_type *type_named(struct allocations *allocations, const char *name)
{
    struct allocated_type *type =
        name ? map_find_key(&allocations->types_by_name, name, strlen(name) + 1) : NULL;
    size_t size;

    if (type || !name)
        return type;
    if (map_count(&allocations->types_by_name) >= MAX_TYPES)
        name = "[too many types]";
    type = map_get_key(&allocations->types_by_name, name, strlen(name) + 1, sizeof(*type));
    if (type)
        type->name = map_key_of(type, &size);
    return type;
}

static struct allocated_type *type_of(struct allocations *allocations, const struct allocation_sample *sample)
{
    struct allocated_type **known;
    SCOPED_MEMORY char *name = NULL;

    if (!sample->type_name.units) {
        const struct type *type = identities_type(&allocations->identities, sample->type_id);

        return type_named(allocations, type && *type->name ? type->name : UNKNOWN_FRAME);
    }
    if (map_count(&allocations->types_by_event_name) >= MAX_TYPES)
        map_clear(&allocations->types_by_event_name, NULL);
    known = map_get_key(&allocations->types_by_event_name, sample->type_name.bytes,
                        2 * sample->type_name.units, sizeof(void *));
    if (known && !*known) {
        name = text_from_utf16(sample->type_name);
        *known = type_named(allocations, name);
    }
    return known ? *known : NULL;
}

static const struct raw_stack *resolve(struct allocations *allocations, const struct event *event)
{
    uint64_t frames[MAX_FRAMES];
    size_t depth = 0;
    struct raw_stack *stack;

    for (struct cursor bytes = event->stack; bytes.left && depth < MAX_FRAMES;) {
        /* A return address can be one past its method's end. */
        uint64_t address = cursor_pointer(&bytes, event->payload.pointer_size) - 1;
        const struct method *method = identities_method_at(&allocations->identities, address);

        frames[depth++] = method ? (uintptr_t)method : UNRESOLVED | address;
    }
    stack = map_find_key(&allocations->stacks, frames, depth * sizeof(*frames));
    if (stack)
        return stack;
    stack = map_get_key(&allocations->stacks, frames,
                        map_count(&allocations->stacks) < MAX_STACKS ? depth * sizeof(*frames) : 0,
                        sizeof(*stack));
    if (stack)
        stack->first_ns = event->time_ns;
    return stack;
}

static const struct raw_stack *stack_of(struct allocations *allocations, const struct event *event)
{
    const struct raw_stack **known;

    if (allocations->changes_seen != allocations->identities.changes ||
        map_count(&allocations->stacks_by_address) >= MAX_STACKS)
        map_clear(&allocations->stacks_by_address, NULL);
    allocations->changes_seen = allocations->identities.changes;
    known = map_get_key(&allocations->stacks_by_address, event->stack.at, event->stack.left, sizeof(void *));
    if (known && !*known)
        *known = resolve(allocations, event);
    return known ? *known : NULL;
}

static int count(struct allocations *allocations, struct raw_site_key key, uint64_t bytes, uint64_t address)
{
    struct raw_site *site =
        key.stack ? map_get_key(&allocations->raw_sites, &key, sizeof(key), sizeof(*site)) : NULL;

    if (!site)
        return -ENOMEM;
    site->all.bytes += bytes;
    site->all.samples++;
    return allocations->live && address ? lifetimes_track(&allocations->lifetimes, address,
                                                          key.heap != HEAP_SMALL, bytes, &site->fates)
                                        : 0;
}

static void forget_samples(struct allocations *allocations)
{
    struct raw_site *site;
    size_t size;

    map_for_each (&allocations->raw_sites, site)
        if (((const struct raw_site_key *)map_key_of(site, &size))->type)
            *site = (struct raw_site){0};
    lifetimes_free(&allocations->lifetimes);
    allocations->lifetimes = (struct lifetimes){0};
}

static int take_sample(struct allocations *allocations, const struct event *event)
{
    uint32_t key = event->type->key;
    struct allocation_sample sample = allocation_sample_read(key, event->payload);
    struct allocated_type *type;

    /* Sampling by type covers the same bytes as the other two, which exclude each other. */
    if (sample_is_by_type(allocations->sample_key) && !sample_is_by_type(key))
        return 0;
    if (sample_is_by_type(key) && !sample_is_by_type(allocations->sample_key))
        forget_samples(allocations);
    allocations->sample_key = key;
    type = type_of(allocations, &sample);
    if (!type)
        return -ENOMEM;
    return count(allocations,
                 (struct raw_site_key){stack_of(allocations, event), type, min_u64(sample.heap, HEAP_PINNED)},
                 sample.bytes, sample.address);
}

int allocations_take(struct allocations *allocations, const struct event *event)
{
    struct payload payload = event->payload;

    if (is_allocation_sample(event->type->key))
        return take_sample(allocations, event);
    if (allocations->live && lifetimes_take(&allocations->lifetimes, event))
        return -ENOMEM;
    if (event->type->key != EVENT_GCTriggered)
        return identities_take(&allocations->identities, event)
                   ?: universal_take(&allocations->universal, event);
    if (!event->stack.left || !reason_is_induced(clr_read_GCTriggered(&payload).Reason))
        return 0;
    return count(allocations, (struct raw_site_key){stack_of(allocations, event), NULL, COLLECT_HEAP}, 0, 0);
}

static const char *intern(struct allocations *allocations, const char *name)
{
    const void *entry = map_get_key(&allocations->names, name, strlen(name) + 1, 0);
    size_t size;

    allocations->arena.failed |= !entry;
    return entry ? map_key_of(entry, &size) : UNKNOWN_FRAME;
}

/* A loop that moves on to optimised code while it runs leaves a frame of the old code under the new. */
static bool is_left_by_replacement(const struct method *inner, const struct method *outer)
{
    return inner && outer && inner != outer && inner->id == outer->id &&
           METHOD_TIER(inner->flags) == TIER_ON_STACK_REPLACEMENT;
}

/* A site's key is its type, its heap with its list, and then the names of its frames. */
static void name_site(struct allocations *allocations, const struct raw_site_key *raw_key,
                      const struct sampled *raw, enum site_list list)
{
    const void *key[2 + MAX_FRAMES] = {raw_key->type, (const void *)(raw_key->heap * LIST_COUNT + list)};
    size_t size;
    const uint64_t *frames = map_key_of(raw_key->stack, &size);
    const struct method *inner = NULL;
    struct allocation_site *site;
    size_t depth = 0;

    for (size_t i = 0; i < size / sizeof(*frames); i++) {
        const struct method *method =
            frames[i] & UNRESOLVED ? identities_method_then(&allocations->identities, frames[i] & ~UNRESOLVED,
                                                            raw_key->stack->first_ns)
                                   : (const struct method *)frames[i];
        const char *name = method ? method->name : NULL;

        if (!method && !universal_name(&allocations->universal, frames[i] & ~UNRESOLVED, &name))
            continue;
        if (!is_left_by_replacement(inner, method))
            key[2 + depth++] = intern(allocations, name ? name : UNKNOWN_FRAME);
        allocations->unknown_frames += name ? 0 : raw->samples;
        inner = method;
    }
    allocations->frames += depth * raw->samples;
    site = map_get_key(&allocations->named_sites, key, (2 + depth) * sizeof(*key), sizeof(*site));
    allocations->arena.failed |= !site;
    if (site)
        *site = (struct allocation_site){raw_key->type,
                                         {depth, (const char *const *)map_key_of(site, &size) + 2},
                                         raw_key->heap,
                                         list,
                                         site->bytes + raw->bytes,
                                         site->samples + raw->samples};
}

static int compare_types(const void *a, const void *b)
{
    const struct allocated_type *first = *(const void *const *)a;
    const struct allocated_type *second = *(const void *const *)b;

    return first->bytes != second->bytes ? descending(first->bytes, second->bytes)
                                         : strcmp(first->name, second->name);
}

static int compare_sites(const void *a, const void *b)
{
    const struct allocation_site *first = *(const void *const *)a;
    const struct allocation_site *second = *(const void *const *)b;

    return first->bytes != second->bytes ? descending(first->bytes, second->bytes)
                                         : descending(first->samples, second->samples);
}

static int sort_results(struct allocations *allocations)
{
    size_t site_bytes = map_count(&allocations->named_sites) * sizeof(void *);
    const struct allocated_type *type;
    const struct allocation_site *site;

    allocations->types =
        arena_alloc(&allocations->arena, map_count(&allocations->types_by_name) * sizeof(void *));
    allocations->sites = arena_alloc(&allocations->arena, site_bytes);
    allocations->died = arena_alloc(&allocations->arena, site_bytes);
    allocations->promoted = arena_alloc(&allocations->arena, site_bytes);
    allocations->collects = arena_alloc(&allocations->arena, site_bytes);
    if (allocations->arena.failed)
        return -ENOMEM;
    map_for_each (&allocations->types_by_name, type)
        if (type->samples)
            allocations->types[allocations->type_count++] = type;
    map_for_each (&allocations->named_sites, site) {
        if (site->list == LIST_DIED)
            allocations->died[allocations->died_count++] = site;
        else if (site->list == LIST_PROMOTED)
            allocations->promoted[allocations->promoted_count++] = site;
        else if (site->type)
            allocations->sites[allocations->site_count++] = site;
        else
            allocations->collects[allocations->collect_count++] = site;
    }
    qsort(allocations->died, allocations->died_count, sizeof(void *), compare_sites);
    qsort(allocations->promoted, allocations->promoted_count, sizeof(void *), compare_sites);
    qsort(allocations->types, allocations->type_count, sizeof(void *), compare_types);
    qsort(allocations->sites, allocations->site_count, sizeof(void *), compare_sites);
    qsort(allocations->collects, allocations->collect_count, sizeof(void *), compare_sites);
    return 0;
}

static struct sampled scaled(struct sampled sampled, double scale)
{
    return (struct sampled){scale_bytes(sampled.bytes, scale), sampled.samples};
}

int allocations_finish(struct allocations *allocations, double scale)
{
    struct lifetimes *lifetimes = &allocations->lifetimes;
    const struct raw_site *site;

    lifetimes_finish(lifetimes);
    lifetimes->unknown_bytes = scale_bytes(lifetimes->unknown_bytes, scale);
    lifetimes->unexamined_bytes = scale_bytes(lifetimes->unexamined_bytes, scale);
    universal_finish(&allocations->universal);
    map_for_each (&allocations->raw_sites, site) {
        size_t size;
        const struct raw_site_key *key = map_key_of(site, &size);
        struct sampled lists[LIST_COUNT] = {
            [LIST_MAIN] = scaled(allocations->live && key->type ? site->fates.alive : site->all, scale),
            [LIST_DIED] = scaled(site->fates.died_old, scale),
            [LIST_PROMOTED] = scaled(site->fates.promoted, scale),
        };

        for (enum site_list list = LIST_MAIN; list < LIST_COUNT; list++)
            if (lists[list].samples)
                name_site(allocations, key, &lists[list], list);
        allocations->died_bytes += lists[LIST_DIED].bytes;
        allocations->promoted_bytes += lists[LIST_PROMOTED].bytes;
        if (key->type) {
            key->type->bytes += lists[LIST_MAIN].bytes;
            key->type->samples += lists[LIST_MAIN].samples;
            allocations->bytes += lists[LIST_MAIN].bytes;
            allocations->samples += lists[LIST_MAIN].samples;
            allocations->heap_bytes[key->heap] += lists[LIST_MAIN].bytes;
        }
    }
    return sort_results(allocations);
}

const char *collect_caller(const struct allocation_site *site)
{
    for (size_t i = 0; i < site->stack.depth; i++) {
        const char *name = site->stack.frames[i];

        if (strncmp(name, "System.GC.", strlen("System.GC.")) != 0 && !strstr(name, "IL_STUB"))
            return name;
    }
    return UNKNOWN_FRAME;
}

void allocations_free(struct allocations *allocations)
{
    struct map *maps[] = {&allocations->types_by_event_name, &allocations->types_by_name,
                          &allocations->stacks_by_address,   &allocations->stacks,
                          &allocations->raw_sites,           &allocations->names,
                          &allocations->named_sites};

    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map_clear(maps[i], NULL);
    lifetimes_free(&allocations->lifetimes);
    identities_free(&allocations->identities);
    universal_free(&allocations->universal);
    arena_free(&allocations->arena);
}
