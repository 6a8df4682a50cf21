/* The values that enumerated event fields take, and their names, which are PerfView's where it has them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum gc_kind {
    GC_BLOCKING,
    GC_BACKGROUND,
    GC_FOREGROUND, /* a blocking GC during a background one */
};

enum setting_source {
    SOURCE_ABSENT, /* not even its value is known */
    SOURCE_UNKNOWN,
    SOURCE_DEFAULT,
    SOURCE_ENVIRONMENT,
    SOURCE_RUNTIMECONFIG,
    SOURCE_CONTAINER, /* the hard limit that the GC derives from the container's */
};

#define PAUSE_MODE_BATCH 0

enum gc_reason {
    REASON_ALLOC_SMALL = 0,
    REASON_INDUCED = 1,
    REASON_LOW_MEMORY = 2,
    REASON_ALLOC_LARGE = 4,
    REASON_OUT_OF_SPACE_SOH = 5,
    REASON_OUT_OF_SPACE_LOH = 6,
    REASON_INDUCED_NOT_FORCED = 7,
    REASON_INDUCED_LOW_MEMORY = 9,
    REASON_INDUCED_COMPACTING = 10,
    REASON_LOW_MEMORY_HOST = 11,
    REASON_LOW_MEMORY_HOST_BLOCKING = 13,
    REASON_INDUCED_AGGRESSIVE = 17,
    REASON_COUNT = 18,   /* stands for any newer one */
    REASON_GCTRACE = 19, /* the analysis's own, for an induced GC that gctrace asked for */
    REASON_KINDS,
};

enum suspend_reason {
    SUSPEND_FOR_GC = 1,
    SUSPEND_FOR_GC_PREP = 6,
};

enum gc_mode {
    GC_MODE_UNKNOWN,
    GC_MODE_WORKSTATION,
    GC_MODE_SERVER,
};

/* How the events of a process end. */
enum tail {
    TAIL_COMPLETE,
    TAIL_KILLED,     /* it died without running its exit handlers */
    TAIL_UNANSWERED, /* it did not hand over its last events in time */
    TAIL_CUT,        /* the file stops early */
};

/* Of a rundown or a forced GC. */
enum job_outcome {
    JOB_COMPLETE,
    JOB_INCOMPLETE,
    JOB_REFUSED,
    JOB_IN_NO_GC_REGION, /* which a forced GC would end */
    JOB_NO_ROOM,         /* under the process's memory limit, for a rundown */
};

enum heap {
    HEAP_SMALL,
    HEAP_LARGE,
    HEAP_PINNED,
    HEAP_NATIVE, /* none of the GC's */
    HEAP_COUNT,
};

#define METHOD_DYNAMIC 0x1U
#define METHOD_GENERIC 0x2U
#define METHOD_JITTED 0x8U
#define METHOD_HELPER 0x10U
#define METHOD_TIER(flags) ((flags) >> 7 & 7)
#define TIER_ON_STACK_REPLACEMENT 5
/* gctrace's own: it read this method from a ReadyToRun image. It sets METHOD_JITTED too, since PerfView takes
 * no other load event for a name. */
#define METHOD_FROM_IMAGE 0x4000000U

enum mark_root {
    MARK_STACKS,
    MARK_FINALIZER_QUEUE,
    MARK_HANDLES,
    MARK_CARDS,
    MARK_SIZED_REFERENCES,
    MARK_OVERFLOW,
    MARK_DEPENDENT_HANDLES,
    MARK_NEWLY_FINALIZABLE,
    MARK_STOLEN,
    MARK_BACKGROUND_ROOTS,
    MARK_ROOT_COUNT,
};

static inline bool suspension_is_for_gc(uint32_t reason)
{
    return reason == SUSPEND_FOR_GC || reason == SUSPEND_FOR_GC_PREP;
}

static inline bool reason_is_induced(uint32_t reason)
{
    return reason == REASON_INDUCED || reason == REASON_INDUCED_NOT_FORCED ||
           reason == REASON_INDUCED_COMPACTING || reason == REASON_INDUCED_AGGRESSIVE;
}

static inline bool reason_is_large_allocation(uint32_t reason)
{
    return reason == REASON_ALLOC_LARGE || reason == REASON_OUT_OF_SPACE_LOH;
}

static inline bool reason_is_out_of_space(uint32_t reason)
{
    return reason == REASON_OUT_OF_SPACE_SOH || reason == REASON_OUT_OF_SPACE_LOH;
}

static inline bool reason_is_low_memory(uint32_t reason)
{
    return reason == REASON_LOW_MEMORY || reason == REASON_INDUCED_LOW_MEMORY ||
           reason == REASON_LOW_MEMORY_HOST || reason == REASON_LOW_MEMORY_HOST_BLOCKING;
}

/* In the path of a shared runtime's file, from Linux or Windows, the folder that is named for its version; or
 * NULL. */
static inline const char *shared_runtime_folder(const char *path)
{
    static const char parent[] = "Microsoft.NETCore.App";
    const char *found = strstr(path, parent);

    return found && strspn(found + strlen(parent), "/\\") ? found + sizeof(parent) : NULL;
}

struct enum_names {
    const char *const *name;
    uint32_t count;
};

#define ENUM_NAMES(set, ...)                               \
    static const char *const set##_list[] = {__VA_ARGS__}; \
    const struct enum_names set = {set##_list, sizeof(set##_list) / sizeof(*set##_list)}

extern const struct enum_names gc_reason_names, gc_type_names, gc_kind_names, suspend_reason_names,
    mark_root_names, pause_mode_names, allocation_kind_names, handle_kind_names, generation_names, heap_names,
    native_function_names, gc_mode_names, job_outcome_names, tail_names, evidence_names, pause_phase_names,
    thread_state_names, setting_source_names;

/* "unknown" for a value that a newer runtime has added. */
static inline const char *name_of(const struct enum_names *names, uint32_t value)
{
    return value < names->count ? names->name[value] : "unknown";
}

/* For the reason of a collection, as opposed to that in one of the runtime's events. */
static inline const char *reason_name(uint32_t reason)
{
    return reason == REASON_GCTRACE ? "gctrace" : name_of(&gc_reason_names, reason);
}
