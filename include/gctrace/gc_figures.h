/* SPDX-License-Identifier: MIT */
/* What the GC says of its heap when it is asked, which takes no collection. The probe library gets it, and
 * captures store it, so members are only ever added at the end. */
#pragma once

#include <linux/types.h>

#define GC_FIGURES_GENERATIONS 5

enum gc_setting {
#define SETTING(id, ...) SETTING_##id,
#include "gctrace/gc_settings.def"
    GC_SETTING_COUNT
};

struct gc_figures {
    __u64 limit_bytes;  /* its hard limit, or else all memory; 0 if the GC has not answered */
    __u64 budget_bytes; /* of gen0, over all heaps */
    /* Of the last GC. All are 0 before the first. */
    __u64 number;
    __u64 age_ns;
    __u64 committed_bytes;
    __u64 size_bytes[GC_FIGURES_GENERATIONS];
    __u64 free_bytes[GC_FIGURES_GENERATIONS]; /* within that size */
    __u64 waiting_for_finalizer;              /* objects, at this moment */
};
