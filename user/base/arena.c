#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

/* What malloc and the list spend on each piece. */
#define PIECE_OVERHEAD 32

void *arena_keep(struct arena *arena, void *memory, size_t size)
{
    if (!memory || !array_reserve(arena->pieces, arena->capacity, arena->count + 1)) {
        arena->failed = true;
        free(memory);
        return NULL;
    }
    arena->bytes += size + PIECE_OVERHEAD;
    return arena->pieces[arena->count++] = memory;
}

char *arena_keep_text(struct arena *arena, char *text)
{
    return arena_keep(arena, text, text ? strlen(text) : 0);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return arena_keep(arena, calloc(1, size ? size : 1), size);
}

void arena_free(struct arena *arena)
{
    while (arena->count)
        free(arena->pieces[--arena->count]);
    free(arena->pieces);
    *arena = (struct arena){0};
}
