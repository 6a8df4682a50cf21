#include "base/map.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define SHORT_KEY_BYTES 32

/* Eight bytes at a step: most keys are one number, and the rest are long. */
static unsigned hash_bytes(const void *key, size_t size)
{
    const unsigned char *at = key;
    uint64_t hash = size;

    for (uint64_t word; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    while (size)
        hash = (hash ^ at[--size]) * 0x100000001b3;
    return (unsigned)(hash * 0xbf58476d1ce4e5b9 >> 32);
}

/* Not memcmp for a short key, which has mostly just been stored: a load that is wider than the stores stalls.
 */
static inline bool are_equal(const unsigned char *a, const unsigned char *b, size_t size)
{
    for (size_t words = size <= SHORT_KEY_BYTES ? size / 8 : 0; words; words--, size -= 8, a += 8, b += 8)
        if (memcmp(a, b, 8) != 0)
            return false;
    return !size || !memcmp(a, b, size);
}

#define HASH_KEYCMP(a, b, size) !are_equal(a, b, size)
#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* The key follows the value. */
struct map_entry {
    UT_hash_handle hh;
    _Alignas(8) unsigned char value[];
};

static struct map_entry *entry_of(const void *value)
{
    return (struct map_entry *)((const unsigned char *)value - offsetof(struct map_entry, value));
}

static void *value_of(struct map_entry *entry)
{
    return entry ? entry->value : NULL;
}

__attribute__((always_inline)) static inline void *find(const struct map *map, const void *key,
                                                        size_t key_size)
{
    struct map_entry *entry;

    HASH_FIND(hh, map->entries, key, key_size, entry);
    return value_of(entry);
}

void *map_find(const struct map *map, uint64_t id)
{
    return find(map, &id, sizeof(id));
}

void *map_find_key(const struct map *map, const void *key, size_t key_size)
{
    return find(map, key_size ? key : "", key_size);
}

static void *add(struct map *map, const void *key, size_t key_size, size_t value_size)
{
    size_t key_offset = (value_size + 7) & ~(size_t)7;
    struct map_entry *entry = calloc(1, sizeof(*entry) + key_offset + key_size);

    if (!entry)
        return NULL;
    memcpy(entry->value + key_offset, key, key_size);
    HASH_ADD_KEYPTR(hh, map->entries, entry->value + key_offset, key_size, entry);
    map->count += entry->hh.tbl != NULL;
    if (entry->hh.tbl)
        return entry->value;
    free(entry);
    return NULL;
}

/* Keys come in runs, and comparing one is much quicker than hashing it. */
__attribute__((always_inline)) static inline void *get(struct map *map, const void *key, size_t key_size,
                                                       size_t value_size)
{
    void *value;

    if (map->recent && map->recent->hh.keylen == key_size && are_equal(map->recent->hh.key, key, key_size))
        return map->recent->value;
    value = find(map, key, key_size);
    if (!value)
        value = add(map, key, key_size, value_size);
    map->recent = value ? entry_of(value) : NULL;
    return value;
}

void *map_get(struct map *map, uint64_t id, size_t value_size)
{
    return get(map, &id, sizeof(id), value_size);
}

void *map_get_key(struct map *map, const void *key, size_t key_size, size_t value_size)
{
    return get(map, key_size ? key : "", key_size, value_size);
}

const void *map_key_of(const void *value, size_t *key_size)
{
    *key_size = entry_of(value)->hh.keylen;
    return entry_of(value)->hh.key;
}

void map_remove(struct map *map, void *value)
{
    struct map_entry *entry = entry_of(value);

    HASH_DELETE(hh, map->entries, entry);
    map->recent = NULL;
    map->count--;
    free(entry);
}

void *map_first(const struct map *map)
{
    return value_of(map->entries);
}

void *map_next(const void *value)
{
    return value_of(entry_of(value)->hh.next);
}

void map_clear(struct map *map, void (*release)(void *value))
{
    struct map_entry *entry = map->entries;

    HASH_CLEAR(hh, map->entries);
    *map = (struct map){0};
    while (entry) {
        struct map_entry *next = entry->hh.next;

        if (release)
            release(entry->value);
        free(entry);
        entry = next;
    }
}
