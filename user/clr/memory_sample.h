/* One measurement of where a process's memory is, as it is taken and as its events carry it. */
#pragma once

#include "clr/own_events.h"
#include "gctrace/gc_figures.h"

/* What a page can belong to. The first five are the generations, each with all the space of its regions. */
enum area {
    AREA_GC_SPARE = GC_FIGURES_GENERATIONS, /* regions that no generation has */
    AREA_GC_TABLES,
    AREA_GC_HANDLES,
    AREA_MALLOC_ARENAS,
    AREA_MALLOC_MAPPED, /* large blocks, each of which malloc maps by itself */
    AREA_CODE,
    AREA_STACKS,
    AREA_IMAGES,
    AREA_FILES,
    AREA_ANONYMOUS,
    AREA_COUNT,
};

struct pages {
    uint64_t resident_bytes;
    uint64_t committed_bytes; /* all that may be touched, whether it has been or not */
    uint64_t swapped_bytes;
};

/* What a cgroup is charged for. The kernel can take back only the last. */
enum charge {
    CHARGE_OWN, /* the process's, but for the pages of files on disk */
    CHARGE_OTHERS,
    CHARGE_TMPFS,
    CHARGE_KERNEL,
    CHARGE_SOCKETS,
    CHARGE_PAGE_CACHE,
    CHARGE_COUNT,
};

/* Of the cgroup whose limit leaves the process the least room, or without a limit of its own cgroup. */
struct container_memory {
    uint64_t limit_bytes; /* 0 if there is none */
    uint64_t usage_bytes; /* 0 if nothing is known of it */
    uint64_t working_set_bytes;
    uint64_t charged_bytes[CHARGE_COUNT];
};

/* Without the first two, that memory is in AREA_ANONYMOUS. */
#define SAMPLE_HAS_GC_HEAP 0x1
#define SAMPLE_HAS_MALLOC 0x2
#define SAMPLE_LIMITS_HIDDEN 0x4 /* some cgroups above the process cannot be read */

struct memory_sample {
    uint64_t taken_ns; /* on the clock of the events */
    uint64_t flags;
    struct pages areas[AREA_COUNT];
    struct pages malloc_free; /* within the arenas */
    uint64_t arenas;
    uint64_t threads;
    uint64_t mappings;
    uint64_t max_mappings;
    uint64_t machine_bytes;
    uint64_t machine_available_bytes;
    struct container_memory container;
    struct gc_figures gc;
};

/* A file with all its mappings, an arena, a thread's stack, or a stretch of other anonymous memory. */
struct large_mapping {
    enum area area;
    uint32_t count; /* of mappings */
    uint64_t address;
    struct pages pages;
    uint64_t free_bytes; /* of an arena's resident ones */
    char *name;          /* NULL for none */
};

#define LARGEST_OF_AN_AREA 5

int emit_memory_mapping(struct event_origin origin, const struct large_mapping *mapping);
/* `allocator` names what stands in for glibc's malloc, or is empty. */
int emit_memory(struct event_origin origin, const struct memory_sample *sample, const char *cgroup,
                const char *allocator);
int emit_oom_kill(struct event_origin origin, const struct clr_OutOfMemoryKill *kill);

/* These take the payloads of Memory and of OutOfMemory. */
struct memory_sample memory_sample_of(struct payload payload);
struct gc_figures gc_figures_of(struct payload payload);

static inline void pages_add(struct pages *sum, struct pages pages)
{
    sum->resident_bytes += pages.resident_bytes;
    sum->committed_bytes += pages.committed_bytes;
    sum->swapped_bytes += pages.swapped_bytes;
}

/* Over the areas from `first` to `last`. */
struct pages memory_sample_sum(const struct memory_sample *sample, unsigned first, unsigned last);

/* What the container holds that the kernel cannot take back. */
uint64_t container_held_bytes(const struct container_memory *container);

/* The GC's hard limit, or 0 if it has none or has not said. */
uint64_t memory_sample_gc_limit(const struct memory_sample *sample);
