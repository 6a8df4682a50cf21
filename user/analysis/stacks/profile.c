#include "analysis/stacks/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/util.h"
#include "symbols/identities.h"

/* A site's key is its type, its heap with its list, and then its frames. */
#define KEY_HEAD 2

struct profile_type *profile_type_named(struct profile *profile, const char *name)
{
    struct profile_type *type = map_find_key(&profile->types_by_name, name, strlen(name) + 1);

    if (type)
        return type;
    if (map_count(&profile->types_by_name) >= MAX_TYPES)
        name = "[too many types]";
    type = map_get_key(&profile->types_by_name, name, strlen(name) + 1, sizeof(*type));
    if (type)
        type->name = map_key_of(type, &(size_t){0});
    return type;
}

struct frame *profile_frame(struct profile *profile, const char *name, enum frame_code code)
{
    const char *text = name ?: UNKNOWN_FRAME;
    struct frame *frame =
        map_get_key(&profile->frames_by_name[code == FRAME_NATIVE], text, strlen(text) + 1, sizeof(*frame));

    if (frame) {
        frame->name = map_key_of(frame, &(size_t){0});
        frame->code = max_u64(frame->code, code);
    }
    return frame;
}

static const char *kept_text(struct profile *profile, const char *text)
{
    const void *entry = text ? map_get_key(&profile->texts, text, strlen(text) + 1, 1) : NULL;

    return entry ? map_key_of(entry, &(size_t){0}) : NULL;
}

struct place *profile_place(struct profile *profile, const struct place *like)
{
    struct place key = {
        like->frame, kept_text(profile, like->file), kept_text(profile, like->build_id), like->number, 0,
        NULL};
    struct place *place =
        key.frame ? map_get_key(&profile->places, &key, offsetof(struct place, own_bytes), sizeof(*place))
                  : NULL;

    if (place && !place->frame)
        *place = key;
    return place;
}

void sampled_add(struct sampled *sum, const struct sampled *more)
{
    sum->bytes += more->bytes;
    sum->samples += more->samples;
    sum->byte_ns += more->byte_ns;
    sum->oldest_ns = max_u64(sum->oldest_ns, more->oldest_ns);
}

static struct place *charged_place(const struct site *path)
{
    struct place *charged = NULL;

    for (size_t i = 0; i < path->depth; i++)
        if (!charged || path->places[i]->frame->code > charged->frame->code)
            charged = path->places[i];
    return charged;
}

static void charge(struct profile *profile, const struct site *path)
{
    struct place *charged = charged_place(path);

    profile->additions++;
    for (size_t i = 0; i < path->depth; i++) {
        struct frame *frame = path->places[i]->frame;

        frame->inclusive_bytes += frame->last_counted == profile->additions ? 0 : path->sum.bytes;
        frame->last_counted = profile->additions;
    }
    if (charged) {
        sampled_add(&charged->frame->own, &path->sum);
        charged->own_bytes += path->sum.bytes;
    }
}

void profile_weigh(struct profile *profile, const struct site *path, const uint64_t weights[SET_COUNT])
{
    struct place *charged = charged_place(path);

    for (enum sample_set set = 0; set < SET_COUNT; set++) {
        profile->set_weights[set] += weights[set];
        if (charged && charged->frame->code != FRAME_MARK)
            charged->frame->set_weights[set] += weights[set];
    }
}

static bool weighs_more(const struct frame *first, const struct frame *second, enum sample_set set)
{
    return (descending(first->set_weights[set], second->set_weights[set])
                ?: strcmp(first->name, second->name)) < 0;
}

const struct frame *profile_next_in_set(const struct profile *profile, enum sample_set set,
                                        const struct frame *previous)
{
    const struct frame *next = NULL;
    const struct frame *frame;

    for (size_t i = 0; i < ARRAY_SIZE(profile->frames_by_name); i++)
        map_for_each (&profile->frames_by_name[i], frame)
            if (frame->set_weights[set] && (!previous || weighs_more(previous, frame, set)) &&
                (!next || weighs_more(frame, next, set)))
                next = frame;
    return next;
}

static void count(struct profile *profile, const struct site *path)
{
    profile->lists[path->list].bytes += path->sum.bytes;
    profile->lists[path->list].samples += path->sum.samples;
    profile->frames += path->depth * path->sum.samples;
    for (size_t i = 0; i < path->depth; i++)
        profile->unknown_frames +=
            strcmp(path->places[i]->frame->name, UNKNOWN_FRAME) ? 0 : path->sum.samples;
    if (path->list != LIST_MAIN)
        return;
    path->type->bytes += path->sum.bytes;
    path->type->samples += path->sum.samples;
    profile->heap_bytes[path->heap] += path->sum.bytes;
    charge(profile, path);
}

/* `key` has the frames or the places. */
static bool add_to(struct map *map, const struct site *path, const void *const *key)
{
    struct site *kept = map_get_key(map, key, (KEY_HEAD + path->depth) * sizeof(*key), sizeof(*kept));
    struct sampled sum = path->sum;

    if (!kept)
        return false;
    sampled_add(&sum, &kept->sum);
    *kept = *path;
    kept->frames = (const struct frame *const *)map_key_of(kept, &(size_t){0}) + KEY_HEAD;
    kept->sum = sum;
    return true;
}

int profile_add(struct profile *profile, const struct site *path)
{
    const void *key[KEY_HEAD + MAX_FRAMES] = {
        path->type, (const void *)((uintptr_t)path->heap * LIST_COUNT + path->list)};

    memcpy(key + KEY_HEAD, path->places, path->depth * sizeof(*key));
    if (profile->keeps_paths && !add_to(&profile->paths, path, key))
        return -ENOMEM;
    for (size_t i = 0; i < path->depth; i++)
        key[KEY_HEAD + i] = path->places[i]->frame;
    if (!add_to(&profile->sites, path, key))
        return -ENOMEM;
    count(profile, path);
    return 0;
}

static int compare_types(const void *a, const void *b)
{
    const struct profile_type *first = *(const void *const *)a;
    const struct profile_type *second = *(const void *const *)b;

    return first->bytes != second->bytes ? descending(first->bytes, second->bytes)
                                         : strcmp(first->name, second->name);
}

static int compare_sites(const void *a, const void *b)
{
    const struct site *first = *(const void *const *)a;
    const struct site *second = *(const void *const *)b;

    return descending(first->sum.bytes, second->sum.bytes)
               ?: descending(first->sum.samples, second->sum.samples);
}

static int compare_methods(const void *a, const void *b)
{
    const struct frame *first = *(const void *const *)a;
    const struct frame *second = *(const void *const *)b;

    return descending(first->own.bytes, second->own.bytes) ?: descending(first->inclusive_bytes, second->inclusive_bytes)
               ?: strcmp(first->name, second->name);
}

static int compare_lines(const void *a, const void *b)
{
    const struct place *first = *(const void *const *)a;
    const struct place *second = *(const void *const *)b;

    return descending(first->own_bytes, second->own_bytes) ?: descending(second->number, first->number);
}

static void list_methods(struct profile *profile)
{
    const struct frame *frame;

    for (size_t i = 0; i < ARRAY_SIZE(profile->frames_by_name); i++)
        map_for_each (&profile->frames_by_name[i], frame)
            if (frame->own.samples || (frame->code == FRAME_USER && frame->inclusive_bytes))
                profile->methods[profile->method_count++] = frame;
    qsort(profile->methods, profile->method_count, sizeof(void *), compare_methods);
}

static void list_lines(struct profile *profile)
{
    struct place *place;

    map_for_each (&profile->places, place)
        if (place->own_bytes && place->file && place->frame->code != FRAME_NATIVE)
            profile->lines[profile->line_count++] = place;
    qsort(profile->lines, profile->line_count, sizeof(void *), compare_lines);
    for (size_t i = profile->line_count; i--;)
        LL_PREPEND(profile->lines[i]->frame->lines, profile->lines[i]);
}

int profile_finish(struct profile *profile)
{
    const struct profile_type *type;
    const struct site *site;

    profile->types = arena_alloc(&profile->arena, map_count(&profile->types_by_name) * sizeof(void *));
    for (struct sites *list = profile->lists; list < profile->lists + LIST_COUNT; list++)
        list->items = arena_alloc(&profile->arena, map_count(&profile->sites) * sizeof(void *));
    profile->methods = arena_alloc(&profile->arena, map_count(&profile->places) * sizeof(void *));
    profile->lines = arena_alloc(&profile->arena, map_count(&profile->places) * sizeof(void *));
    if (profile->arena.failed)
        return -ENOMEM;
    map_for_each (&profile->types_by_name, type)
        if (type->samples)
            profile->types[profile->type_count++] = type;
    map_for_each (&profile->sites, site)
        profile->lists[site->list].items[profile->lists[site->list].count++] = site;
    qsort(profile->types, profile->type_count, sizeof(void *), compare_types);
    for (struct sites *list = profile->lists; list < profile->lists + LIST_COUNT; list++)
        qsort(list->items, list->count, sizeof(void *), compare_sites);
    list_methods(profile);
    list_lines(profile);
    return 0;
}

void profile_free(struct profile *profile)
{
    map_clear(&profile->types_by_name, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(profile->frames_by_name); i++)
        map_clear(&profile->frames_by_name[i], NULL);
    map_clear(&profile->places, NULL);
    map_clear(&profile->texts, NULL);
    map_clear(&profile->paths, NULL);
    map_clear(&profile->sites, NULL);
    arena_free(&profile->arena);
}
