/* Which of a process's pages are resident, and which are swapped. On most kernels /proc/PID/smaps holds the
 * process's lock on its mappings for the whole of a large one, and so stops each of its threads that maps or
 * protects memory. /proc/PID/pagemap lets go of that lock every 2 MiB, and can count any part of a mapping.
 */
#pragma once

#include "clr/memory_sample.h"
#include "target/proc.h"

#define PAGEMAP_WINDOW_PAGES 4096

struct pagemap {
    int fd;
    int page_flags; /* /proc/kpageflags, or -1 */
    unsigned page_shift;
    /* The mapping that the next questions are about. No more than it is read ahead. */
    uint64_t end;
    bool is_anonymous;

    uint64_t first_page; /* of the window */
    size_t count;
    uint64_t zero_frame; /* the last that was found to be a shared page of zeroes */
    uint64_t entries[PAGEMAP_WINDOW_PAGES];
};

/* Returns 0 or -errno. After a failure too, call pagemap_close. */
int pagemap_open(struct pagemap *pagemap, const struct proc *proc);
void pagemap_close(struct pagemap *pagemap);

static inline void pagemap_turn_to(struct pagemap *pagemap, uint64_t end, bool is_anonymous)
{
    pagemap->end = end;
    pagemap->is_anonymous = is_anonymous;
}

/* These are quickest in rising order of address. The count is to the byte. */
struct pages pagemap_count(struct pagemap *pagemap, uint64_t start, uint64_t end);
/* Where the run of resident pages that has `start` ends, or `end` if that is first. It is `start` for none.
 */
uint64_t pagemap_resident_until(struct pagemap *pagemap, uint64_t start, uint64_t end);
