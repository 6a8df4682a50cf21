/* Reads the process's own memory by addresses that may be wrong, without a fault. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/map.h"

struct own_memory {
    int pipe[2];         /* the kernel copies through it, and says so if it cannot */
    struct map readable; /* by page */
    struct map copies;   /* by piece */
};

/* If the process has no descriptor to spare, nothing can be read. */
void own_memory_open(struct own_memory *memory);
void own_memory_close(struct own_memory *memory);

/* For bytes within one page. False if they cannot be read. */
bool own_memory_copy(struct own_memory *memory, uint64_t address, void *to, ssize_t size);

/* The aligned word that is `index` words from `base`, or 0 if that is 0 or cannot be read. The first checks
 * each page only once, so it is for memory that stays mapped. The second is for what another thread may free:
 * it reads from a copy, made when that piece of memory is first asked for. */
uint64_t lasting_word(struct own_memory *memory, uint64_t base, int64_t index);
uint64_t passing_word(struct own_memory *memory, uint64_t base, int64_t index);
