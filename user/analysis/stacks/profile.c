#include "analysis/stacks/profile.h"

#include <errno.h>
#include <stdlib.h>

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

const struct frame *profile_frame(struct profile *profile, const char *name, enum frame_code code)
{
    const char *text = name ?: UNKNOWN_FRAME;
    struct frame *frame = map_get_key(&profile->frames_by_name[code], text, strlen(text) + 1, sizeof(*frame));

    if (frame)
        *frame = (struct frame){map_key_of(frame, &(size_t){0}), code};
    return frame;
}

static void count(struct profile *profile, const struct site *site)
{
    profile->lists[site->list].bytes += site->bytes;
    profile->lists[site->list].samples += site->samples;
    profile->frames += site->depth * site->samples;
    for (size_t i = 0; i < site->depth; i++)
        profile->unknown_frames += strcmp(site->frames[i]->name, UNKNOWN_FRAME) ? 0 : site->samples;
    if (site->list != LIST_MAIN)
        return;
    site->type->bytes += site->bytes;
    site->type->samples += site->samples;
    profile->heap_bytes[site->heap] += site->bytes;
}

int profile_add(struct profile *profile, const struct site *site)
{
    const void *key[KEY_HEAD + MAX_FRAMES] = {
        site->type, (const void *)((uintptr_t)site->heap * LIST_COUNT + site->list)};
    struct site *kept;

    memcpy(key + KEY_HEAD, site->frames, site->depth * sizeof(*key));
    kept = map_get_key(&profile->sites, key, (KEY_HEAD + site->depth) * sizeof(*key), sizeof(*kept));
    if (!kept)
        return -ENOMEM;
    *kept = (struct site){site->list,
                          site->type,
                          site->heap,
                          site->depth,
                          (const struct frame *const *)map_key_of(kept, &(size_t){0}) + KEY_HEAD,
                          kept->bytes + site->bytes,
                          kept->samples + site->samples};
    count(profile, site);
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

    return first->bytes != second->bytes ? descending(first->bytes, second->bytes)
                                         : descending(first->samples, second->samples);
}

int profile_finish(struct profile *profile)
{
    const struct profile_type *type;
    const struct site *site;

    profile->types = arena_alloc(&profile->arena, map_count(&profile->types_by_name) * sizeof(void *));
    for (struct sites *list = profile->lists; list < profile->lists + LIST_COUNT; list++)
        list->items = arena_alloc(&profile->arena, map_count(&profile->sites) * sizeof(void *));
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
    return 0;
}

void profile_free(struct profile *profile)
{
    map_clear(&profile->types_by_name, NULL);
    map_clear(&profile->frames_by_name[FRAME_MANAGED], NULL);
    map_clear(&profile->frames_by_name[FRAME_NATIVE], NULL);
    map_clear(&profile->sites, NULL);
    arena_free(&profile->arena);
}
