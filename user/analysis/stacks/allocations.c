#include "analysis/stacks/allocations.h"

#include <errno.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/samples.h"

#define UNRESOLVED (1ULL << 63)

/* Its key is its frames: each a pointer to a method, or UNRESOLVED with an address. */
struct raw_stack {
    uint64_t first_ns;
};

struct raw_site_key {
    const struct raw_stack *stack;
    struct profile_type *type;
    uint64_t heap;
};

struct raw_site {
    struct sampled all;
    struct fates fates;
};

static struct profile_type *type_of(struct allocations *allocations, const struct allocation_sample *sample)
{
    struct profile_type **known;
    SCOPED_MEMORY char *name = NULL;

    if (!sample->type_name.units) {
        const struct type *type = identities_type(&allocations->identities, sample->type_id);

        return profile_type_named(&allocations->result->stacks,
                                  type && *type->name ? type->name : UNKNOWN_FRAME);
    }
    if (map_count(&allocations->types_by_event_name) >= MAX_TYPES)
        map_clear(&allocations->types_by_event_name, NULL);
    known = map_get_key(&allocations->types_by_event_name, sample->type_name.bytes,
                        2 * sample->type_name.units, sizeof(void *));
    if (known && !*known) {
        name = text_from_utf16(sample->type_name);
        *known = name ? profile_type_named(&allocations->result->stacks, name) : NULL;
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
    return allocations->result->live && address ? lifetimes_track(&allocations->lifetimes, address,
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
    struct profile_type *type;

    /* Sampling by type covers the same bytes as the other two, which exclude each other. */
    if (sample_is_by_type(allocations->result->sample_key) && !sample_is_by_type(key))
        return 0;
    if (sample_is_by_type(key) && !sample_is_by_type(allocations->result->sample_key))
        forget_samples(allocations);
    allocations->result->sample_key = key;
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
    if (allocations->result->live && lifetimes_take(&allocations->lifetimes, event))
        return -ENOMEM;
    if (event->type->key != EVENT_GCTriggered)
        return identities_take(&allocations->identities, event)
                   ?: universal_take(&allocations->universal, event);
    if (!event->stack.left || !reason_is_induced(clr_read_GCTriggered(&payload).Reason))
        return 0;
    return count(allocations, (struct raw_site_key){stack_of(allocations, event), NULL, HEAP_SMALL}, 0, 0);
}

/* A loop that moves on to optimised code while it runs leaves a frame of the old code under the new. */
static bool is_left_by_replacement(const struct method *inner, const struct method *outer)
{
    return inner && outer && inner != outer && inner->id == outer->id &&
           METHOD_TIER(inner->flags) == TIER_ON_STACK_REPLACEMENT;
}

static struct sampled scaled(struct sampled sampled, double scale)
{
    return (struct sampled){scale_bytes(sampled.bytes, scale), sampled.samples};
}

static int add_site(struct allocations *allocations, const struct raw_site_key *key, enum site_list list,
                    struct sampled weight)
{
    struct profile *profile = &allocations->result->stacks;
    const struct frame *frames[MAX_FRAMES];
    struct site site = {list, key->type, key->heap, 0, frames, weight.bytes, weight.samples};
    size_t size;
    const uint64_t *raw = map_key_of(key->stack, &size);
    const struct method *inner = NULL;

    for (size_t i = 0; i < size / sizeof(*raw); i++) {
        const struct method *method =
            raw[i] & UNRESOLVED
                ? identities_method_then(&allocations->identities, raw[i] & ~UNRESOLVED, key->stack->first_ns)
                : (const struct method *)raw[i];
        const char *name = method ? method->name : NULL;

        if (!method && !universal_name(&allocations->universal, raw[i] & ~UNRESOLVED, &name))
            continue;
        if (!is_left_by_replacement(inner, method) &&
            !(frames[site.depth++] = profile_frame(profile, name, FRAME_MANAGED)))
            return -ENOMEM;
        inner = method;
    }
    return profile_add(profile, &site);
}

int allocations_finish(struct allocations *allocations, double scale)
{
    struct allocation_profile *result = allocations->result;
    struct lifetimes *lifetimes = &allocations->lifetimes;
    const struct raw_site *site;

    lifetimes_finish(lifetimes);
    result->survival =
        (struct survival){lifetimes->gcs, lifetimes->full_gcs, scale_bytes(lifetimes->unknown_bytes, scale),
                          scale_bytes(lifetimes->unexamined_bytes, scale)};
    universal_finish(&allocations->universal);
    map_for_each (&allocations->raw_sites, site) {
        const struct raw_site_key *key = map_key_of(site, &(size_t){0});
        struct sampled lists[LIST_COUNT] = {
            [LIST_DIED] = site->fates.died_old, [LIST_PROMOTED] = site->fates.promoted};

        lists[key->type ? LIST_MAIN : LIST_COLLECTS] =
            result->live && key->type ? site->fates.alive : site->all;
        for (enum site_list list = LIST_MAIN; list < LIST_COUNT; list++)
            if (lists[list].samples && add_site(allocations, key, list, scaled(lists[list], scale)))
                return -ENOMEM;
    }
    return profile_finish(&result->stacks);
}

void allocations_free(struct allocations *allocations)
{
    map_clear(&allocations->types_by_event_name, NULL);
    map_clear(&allocations->stacks_by_address, NULL);
    map_clear(&allocations->stacks, NULL);
    map_clear(&allocations->raw_sites, NULL);
    lifetimes_free(&allocations->lifetimes);
    identities_free(&allocations->identities);
    universal_free(&allocations->universal);
}
