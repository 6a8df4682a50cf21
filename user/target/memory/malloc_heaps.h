/* What glibc's malloc holds, and how much of that is free.
 *
 * malloc keeps its blocks, called chunks, back to back in heaps: one below the program break, and for each
 * further arena some that start at multiples of 64 MiB. A chunk starts with the size of the one before, if
 * that is free, and its own size, whose lowest bit says that the one before is not. A large chunk has a
 * mapping to itself.
 *
 * mallinfo2 and malloc_info count the free chunks under each arena's lock, which on a fragmented heap stops
 * the program for as long as that takes, and they cannot say which are resident. So the heaps are walked from
 * outside, with no lock. */
#pragma once

#include "target/memory/address_space.h"

/* Claims the heaps, each for its arena. Returns the address at which malloc keeps the sum of its large
 * chunks' sizes, or 0 if glibc's malloc is not in use. */
uint64_t malloc_heaps_claim(struct address_space *space);

/* The free space in one of those heaps. */
struct pages malloc_heap_free(struct address_space *space, uint64_t start, uint64_t end);

/* The end of the run of large chunks that starts at `start`, or `start` if none does. */
uint64_t malloc_large_chunks_end(struct address_space *space, uint64_t start, uint64_t end);
/* The first address from `start` on at which a large chunk starts, or `end`. It reads each resident page. */
uint64_t malloc_next_large_chunk(struct address_space *space, uint64_t start, uint64_t end);

/* The name of a malloc other than glibc's that the process has loaded, or an empty one. */
const char *malloc_stand_in(const struct address_space *space);
