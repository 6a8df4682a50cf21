#include "analysis/stacks/allocations.h"

#include <errno.h>
#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

struct raw_site_key {
    const struct call_stack *stack;
    struct profile_type *type;
    uint64_t heap;
};

struct raw_site {
    struct tally all;
    union {
        struct fates fates;
        struct sampled native_alive;
    };
};

void allocations_begin(struct allocations *allocations, struct allocation_profile *result,
                       const struct profile_options *options)
{
    allocations->result = result;
    allocations->native.totals = &result->native;
    result->options = *options;
    result->stacks.keeps_paths = options->keeps_paths;
}

static struct profile_type *type_of(struct allocations *allocations, const struct allocation_sample *sample)
{
    struct profile_type **known;
    SCOPED_MEMORY char *name = NULL;

    /* NativeAOT writes that word for every type. */
    if (!sample->type_name.units || utf16_is(sample->type_name, "NULL")) {
        const struct type *type = identities_type(&allocations->stacks.identities, sample->type_id);
        char unknown[40];

        if (type && *type->name)
            return profile_type_named(&allocations->result->stacks, type->name);
        snprintf(unknown, sizeof(unknown), "[unknown type %" PRIx64 "]", sample->type_id);
        return profile_type_named(&allocations->result->stacks, unknown);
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

/* Returns NULL without memory. */
static struct raw_site *count(struct allocations *allocations, const struct event *event,
                              struct profile_type *type, enum heap heap, uint64_t bytes)
{
    struct raw_site_key key = {call_stacks_of(&allocations->stacks, event), type, heap};
    struct raw_site *site =
        key.stack ? map_get_key(&allocations->raw_sites, &key, sizeof(key), sizeof(*site)) : NULL;

    if (site)
        site->all = (struct tally){site->all.bytes + bytes, site->all.samples + 1};
    return site;
}

static bool is_managed_sample(const struct raw_site_key *key)
{
    return key->type && key->heap != HEAP_NATIVE;
}

static void forget_samples(struct allocations *allocations)
{
    struct raw_site *site;
    size_t size;

    map_for_each (&allocations->raw_sites, site)
        if (is_managed_sample(map_key_of(site, &size)))
            *site = (struct raw_site){0};
    lifetimes_free(&allocations->lifetimes);
    allocations->lifetimes = (struct lifetimes){0};
}

static bool follows_objects(const struct allocations *allocations)
{
    return allocations->result->options.live || allocations->result->options.follows_objects;
}

int allocations_take_sample(struct allocations *allocations, const struct event *event,
                            const struct allocation_sample *sample)
{
    uint32_t key = event->type->key;
    struct profile_type *type;
    struct raw_site *site;

    /* Sampling by type covers the same bytes as the other two, which exclude each other. */
    if (sample_is_by_type(allocations->result->sample_key) && !sample_is_by_type(key))
        return 0;
    if (sample_is_by_type(key) && !sample_is_by_type(allocations->result->sample_key))
        forget_samples(allocations);
    allocations->result->sample_key = key;
    type = type_of(allocations, sample);
    site = type ? count(allocations, event, type, min_u64(sample->heap, HEAP_PINNED), sample->bytes) : NULL;
    if (!site)
        return -ENOMEM;
    return follows_objects(allocations) && sample->address
               ? lifetimes_track(&allocations->lifetimes, sample->address, sample->heap != HEAP_SMALL,
                                 sample->bytes, &site->fates)
               : 0;
}

static int take_native_sample(struct allocations *allocations, const struct event *event)
{
    struct clr_NativeAllocation sample = FIELDS_OF(NativeAllocation, event);
    struct profile_type *type =
        profile_type_named(&allocations->result->stacks, name_of(&native_function_names, sample.Function));
    struct raw_site *site = type ? count(allocations, event, type, HEAP_NATIVE, sample.Bytes) : NULL;

    return site ? native_lifetimes_track(&allocations->native, &sample, event->time_ns, &site->native_alive)
                : -ENOMEM;
}

int allocations_take(struct allocations *allocations, const struct event *event)
{
    if (event->type->key == EVENT_NativeAllocation)
        return take_native_sample(allocations, event);
    if (follows_objects(allocations) && lifetimes_take(&allocations->lifetimes, event))
        return -ENOMEM;
    if (event->type->key != EVENT_GCTriggered)
        return native_lifetimes_take(&allocations->native, event)
                   ?: call_stacks_take(&allocations->stacks, event);
    if (!event->stack.left || !reason_is_induced(FIELDS_OF(GCTriggered, event).Reason))
        return 0;
    return count(allocations, event, NULL, HEAP_SMALL, 0) ? 0 : -ENOMEM;
}

static void weigh(struct profile *profile, const struct raw_site *site, const struct site *path)
{
    uint64_t weights[SET_COUNT] = {0};

    if (!path->type) {
        weights[SET_COLLECTS] = site->all.samples;
    } else if (path->heap == HEAP_NATIVE) {
        weights[SET_NATIVE_ALIVE] = site->native_alive.bytes;
    } else {
        weights[SET_ALL] = site->all.bytes;
        weights[SET_LARGE] = path->heap == HEAP_LARGE ? site->all.bytes : 0;
        weights[SET_PINNED] = path->heap == HEAP_PINNED ? site->all.bytes : 0;
        weights[SET_SURVIVORS] = site->fates.alive.bytes + site->fates.promoted.bytes;
        weights[SET_DIED_OLD] = path->heap == HEAP_SMALL ? site->fates.died_old.bytes : 0;
    }
    profile_weigh(profile, path, weights);
}

static int add_path(struct allocation_profile *result, struct site path, enum site_list list,
                    struct sampled sum)
{
    path.list = list;
    path.sum = sum;
    if (list == LIST_MAIN)
        sampled_add(&result->unfiltered, &sum);
    return sum.samples && profile_filter_takes(&result->options.filter, &path)
               ? profile_add(&result->stacks, &path)
               : 0;
}

static struct sampled scaled(struct tally tally, double scale)
{
    return (struct sampled){.bytes = scale_bytes(tally.bytes, scale), .samples = tally.samples};
}

static bool has_something_to_show(const struct profile_options *options, const struct raw_site_key *key,
                                  const struct raw_site *site)
{
    if ((key->heap == HEAP_NATIVE) != options->native)
        return false;
    if (!options->live || !key->type)
        return site->all.samples;
    return options->native
               ? site->native_alive.samples
               : site->fates.alive.samples + site->fates.died_old.samples + site->fates.promoted.samples;
}

static int add_raw_site(struct allocations *allocations, const struct raw_site *site, double scale)
{
    struct allocation_profile *result = allocations->result;
    const struct profile_options *options = &result->options;
    const struct raw_site_key *key = map_key_of(site, &(size_t){0});
    struct place *places[MAX_FRAMES];
    struct site path = {.type = key->type, .heap = key->heap, .places = places};
    int depth;

    if (!has_something_to_show(options, key, site))
        return 0;
    depth = call_stacks_name(&allocations->stacks, key->stack, &result->stacks, options->raw_frames, places);
    if (depth < 0)
        return depth;
    path.depth = (size_t)depth;
    weigh(&result->stacks, site, &path);
    if (!key->type)
        return add_path(result, path, LIST_COLLECTS, scaled(site->all, 1));
    if (!options->live)
        return add_path(result, path, LIST_MAIN, scaled(site->all, options->native ? 1 : scale));
    if (options->native)
        return add_path(result, path, LIST_MAIN, site->native_alive);
    return add_path(result, path, LIST_MAIN, scaled(site->fates.alive, scale))
               ?: add_path(result, path, LIST_DIED, scaled(site->fates.died_old, scale))
               ?: add_path(result, path, LIST_PROMOTED, scaled(site->fates.promoted, scale));
}

int allocations_finish(struct allocations *allocations, double scale, uint64_t end_ns)
{
    struct allocation_profile *result = allocations->result;
    struct lifetimes *lifetimes = &allocations->lifetimes;
    const struct raw_site *site;

    result->options.native |= result->native.was_sampled && !result->sample_key;
    lifetimes_finish(lifetimes);
    native_lifetimes_finish(&allocations->native, end_ns);
    result->survival =
        (struct survival){lifetimes->gcs, lifetimes->full_gcs, scale_bytes(lifetimes->unknown_bytes, scale),
                          scale_bytes(lifetimes->unexamined_bytes, scale)};
    call_stacks_finish(&allocations->stacks);
    profile_filter_choose_types(&result->options.filter, &result->stacks);
    map_for_each (&allocations->raw_sites, site)
        if (add_raw_site(allocations, site, scale))
            return -ENOMEM;
    return profile_finish(&result->stacks);
}

void allocations_free(struct allocations *allocations)
{
    map_clear(&allocations->types_by_event_name, NULL);
    map_clear(&allocations->raw_sites, NULL);
    lifetimes_free(&allocations->lifetimes);
    native_lifetimes_free(&allocations->native);
    call_stacks_free(&allocations->stacks);
}
