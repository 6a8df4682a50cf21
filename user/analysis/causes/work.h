/* The GC's own work in a pause, by phase. */
#pragma once

#include "clr/enums.h"

enum work_phase {
    WORK_STACKS,
    WORK_HANDLES,
    WORK_CARDS,
    WORK_DEPENDENT_HANDLES,
    WORK_FINALIZER_QUEUE,
    WORK_OTHER_MARKING,
    WORK_IMBALANCE,
    WORK_PLAN,
    WORK_RELOCATE,
    WORK_COMPACT,
    WORK_SWEEP,
    WORK_BACKGROUND,
    WORK_OTHER,
    WORK_PHASE_COUNT,
};

/* Keys are stable, for programs. */
extern const struct enum_names work_keys, work_words;

/* The Times of GCGlobalHeapHistory, from .NET 6 on (etw_gc_time_info, in gcpriv.h). A GC that sweeps has that
 * in the place of relocating, and no more. */
enum runtime_time {
    TIME_SIZED_REFERENCES,
    TIME_ROOTS,
    TIME_SHORT_WEAK,
    TIME_FINALIZATION,
    TIME_LONG_WEAK,
    TIME_PLAN,
    TIME_RELOCATE,
    TIME_COMPACT,
    RUNTIME_TIME_COUNT,
};

/* What the runtime has said of one blocking GC. */
struct work_report {
    uint64_t marking_ns[MARK_ROOT_COUNT];
    uint64_t imbalance_ns; /* within that: how long the heaps waited for the last to finish, on average */
    uint32_t times_us[RUNTIME_TIME_COUNT];
    bool compacted;
};

struct work {
    uint64_t ns[WORK_PHASE_COUNT];
};

/* The phases add up to `work_ns`. The runtime's times include any delay by the kernel, so they may be scaled
 * down. */
struct work work_of(const struct work_report *report, uint64_t work_ns);

/* WORK_OTHER only if there is no other. */
enum work_phase work_largest(const struct work *work);
uint64_t work_total_ns(const struct work *work);
