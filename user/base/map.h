/* Maps to values of a fixed size, by number or by a string of bytes. A value starts as zeroes, stays at its
 * address until it is removed, and is visited in the order of adding. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed map is empty. */
struct map {
    struct map_entry *entries;
    struct map_entry *recent; /* the last that was got */
    size_t count;
};

void *map_find(const struct map *map, uint64_t id);
void *map_find_key(const struct map *map, const void *key, size_t key_size);

/* These find the value or add it, and return NULL without memory. */
void *map_get(struct map *map, uint64_t id, size_t value_size);
void *map_get_key(struct map *map, const void *key, size_t key_size, size_t value_size);

/* The map's own copy of a value's key. */
const void *map_key_of(const void *value, size_t *key_size);

void map_remove(struct map *map, void *value);

static inline size_t map_count(const struct map *map)
{
    return map->count;
}

void *map_first(const struct map *map);
void *map_next(const void *value);
#define map_for_each(map, value) for ((value) = map_first(map); (value); (value) = map_next(value))

/* `release`, if not NULL, is given each value first. */
void map_clear(struct map *map, void (*release)(void *value));
