#include "probe/runtime/own_memory.h"

#include <fcntl.h>
#include <unistd.h>

/* No kernel has smaller pages. */
#define PAGE_BYTES 4096
#define PIECE_BYTES 256

struct piece {
    bool was_tried;
    uint64_t words[PIECE_BYTES / sizeof(uint64_t)];
};

void own_memory_open(struct own_memory *memory)
{
    *memory = (struct own_memory){0};
    if (pipe2(memory->pipe, O_CLOEXEC | O_NONBLOCK))
        memory->pipe[0] = memory->pipe[1] = -1;
}

void own_memory_close(struct own_memory *memory)
{
    close(memory->pipe[0]);
    close(memory->pipe[1]);
    map_clear(&memory->readable, NULL);
    map_clear(&memory->copies, NULL);
}

bool own_memory_copy(struct own_memory *memory, uint64_t address, void *to, ssize_t size)
{
    return write(memory->pipe[1], (const void *)address, (size_t)size) == size &&
           read(memory->pipe[0], to, (size_t)size) == size;
}

static uint64_t address_of(uint64_t base, int64_t index)
{
    return base < PAGE_BYTES || base % sizeof(base) ? 0 : base + (uint64_t)index * sizeof(base);
}

uint64_t lasting_word(struct own_memory *memory, uint64_t base, int64_t index)
{
    uint64_t address = address_of(base, index);
    bool *readable = address ? map_get(&memory->readable, address / PAGE_BYTES, sizeof(*readable)) : NULL;
    uint64_t word = 0;

    if (readable && *readable)
        return *(const volatile uint64_t *)address;
    if (readable)
        *readable = own_memory_copy(memory, address, &word, sizeof(word));
    return word;
}

uint64_t passing_word(struct own_memory *memory, uint64_t base, int64_t index)
{
    uint64_t address = address_of(base, index);
    struct piece *piece = address ? map_get(&memory->copies, address / PIECE_BYTES, sizeof(*piece)) : NULL;

    if (!piece)
        return 0;
    if (!piece->was_tried)
        own_memory_copy(memory, address - address % PIECE_BYTES, piece->words, sizeof(piece->words));
    piece->was_tried = true;
    return piece->words[address % PIECE_BYTES / sizeof(address)];
}
