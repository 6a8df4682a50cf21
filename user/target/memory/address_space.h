/* A process's mappings, and who owns which stretch of its anonymous memory. The kernel merges neighbouring
 * anonymous mappings, so their bounds say little: the GC, malloc and the threads each claim what their own
 * structures describe. Those are read while the process runs on, so any of them may be stale or torn. */
#pragma once

#include <stdatomic.h>

#include "base/map.h"
#include "target/memory/pagemap.h"

/* With all its mappings. */
struct mapped_file {
    const char *path; /* the end of it, if it is long */
    enum area area;
    uint32_t mappings;
    uint64_t address; /* of the first */
    struct pages pages;
};

struct vma {
    uint64_t start;
    uint64_t end;
    struct mapped_file *file; /* NULL for anonymous memory */
    enum area area;           /* of that, where nobody claims it */
    bool readable;
    bool writable;
    bool executable;
};

struct claim {
    uint64_t start;
    uint64_t end;
    enum area area;
    uint64_t owner; /* the address of an arena, or the id of a thread */
};

struct address_space {
    const struct proc *proc;
    const atomic_bool *cancelled;
    uint64_t deadline_ns;
    bool failed; /* for want of memory */
    struct pagemap pagemap;
    GROWING(struct vma, vmas); /* by address */
    struct map files;          /* by path */
    GROWING(struct claim, claims);
    struct claim brk; /* the heap that the program break bounds */
};

/* Set `proc`, `cancelled` and `deadline_ns` in a zeroed struct. Returns 0 or -errno. */
int address_space_load(struct address_space *space);
void address_space_free(struct address_space *space);

/* For any loop whose length the process decides. */
bool address_space_gives_up(const struct address_space *space);

/* NULL if nothing is mapped there. */
const struct vma *address_space_find(const struct address_space *space, uint64_t address);

/* What cannot be read is zeroes. */
bool address_space_read(const struct address_space *space, uint64_t address, void *bytes, size_t size);
uint64_t address_space_word(const struct address_space *space, uint64_t address);
/* Reads only a page that is resident, so that it neither swaps one in nor makes one. */
bool address_space_peek(struct address_space *space, uint64_t address, void *bytes, size_t size);

/* Where claims overlap, the one that starts first has the overlap. */
void address_space_claim(struct address_space *space, struct claim claim);
/* Claims only what nobody has claimed yet. */
void address_space_claim_rest(struct address_space *space, struct claim claim);

/* Cuts the mappings where claims begin and end, and visits each piece in order of address, with the claim's
 * area and owner or else the mapping's area. */
void address_space_each_piece(struct address_space *space,
                              void (*visit)(void *context, const struct vma *vma, const struct claim *piece),
                              void *context);

/* Whether the file's name, without its folder, starts so. */
bool mapped_file_is(const struct mapped_file *file, const char *prefix);

#define for_each_vma(vma, space) \
    for (const struct vma *vma = (space)->vmas.items; vma < (space)->vmas.items + (space)->vmas.count; vma++)
