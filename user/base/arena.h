/* Many small allocations that all end together. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed arena is empty. */
struct arena {
    void **pieces;
    size_t count;
    size_t capacity;
    size_t bytes;
    bool failed; /* some allocation has failed */
};

/* Takes over memory from malloc, and returns it; or frees it and returns NULL. NULL counts as a failure. */
void *arena_keep(struct arena *arena, void *memory, size_t size);
char *arena_keep_text(struct arena *arena, char *text);

/* Zeroed memory, or NULL. */
void *arena_alloc(struct arena *arena, size_t size);

void arena_free(struct arena *arena);
