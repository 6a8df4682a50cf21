/* SPDX-License-Identifier: MIT */
/* libgctrace: the garbage collections and runtime events of .NET processes, for a program with its own loop.
 *
 * Make a trace, choose its targets, start it, and call gctrace_process whenever its descriptor is readable.
 * The callbacks run inside gctrace_process and gctrace_finish, and what they are given lasts only for the
 * call.
 *
 * A function that returns int gives 0 or a negative errno, and gctrace_error then has the cause and the
 * remedy. The library never prints, exits or handles a signal. One thread at a time may use a trace, and a
 * child that you fork may not, even to free it. Times are in nanoseconds and sizes in bytes. Text is valid
 * UTF-8, but much of it is a target's own.
 *
 * Later versions only add functions, and members at the ends of structs. */
#ifndef GCTRACE_H
#define GCTRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct gctrace;

struct gctrace_target {
    int pid; /* as the caller sees it */
    /* Each is NULL where it is unknown or does not apply. */
    const char *command;
    const char *runtime; /* its version */
    const char *container;
    const char *container_name;
    const char *pod;
    const char *pod_namespace;
    /* Since its trace began. */
    uint64_t gcs;
    uint64_t events;
    uint64_t lost_events;
    /* Only at its end. */
    bool complete; /* nothing was lost, and its last events were seen */
    bool oom_killed;
};

struct gctrace_gc {
    uint64_t time_ns; /* since the Unix epoch, when its first pause began */
    uint32_t number;
    uint32_t generation;
    const char *kind;   /* "blocking", "background" or "foreground" */
    const char *reason; /* as PerfView names it */
    uint64_t pause_ns;  /* with the next two */
    uint64_t suspend_ns;
    uint64_t restart_ns;
    uint64_t before_bytes; /* 0 if unknown */
    uint64_t after_bytes;
    uint64_t promoted_bytes;
    /* Why the pause was as long as it was, such as "cpu-quota", and the evidence as a phrase. Both are NULL
     * under GCTRACE_NO_CAUSES. */
    const char *cause;
    const char *evidence;
};

struct gctrace_event {
    uint64_t time_ns; /* since the Unix epoch */
    uint64_t tid;     /* as the target sees it */
    const char *provider;
    const char *name; /* NULL if unknown */
    uint32_t id;
    uint32_t version;
    uint32_t level;
    uint64_t keywords;
    const void *payload; /* packed, as the runtime wrote it */
    size_t payload_size;
};

struct gctrace_part {
    const char *name; /* such as "gc_objects" or "malloc_used" */
    uint64_t resident_bytes;
    uint64_t swapped_bytes;
};

/* Where a process's memory is. A limit is 0 if there is none, or if it is unknown. */
struct gctrace_memory {
    uint64_t time_ns; /* since the Unix epoch */
    uint64_t resident_bytes;
    uint64_t swapped_bytes;
    uint64_t limit_bytes;       /* of the cgroup that leaves it the least room */
    uint64_t working_set_bytes; /* of that cgroup, as the kubelet counts it */
    uint64_t gc_limit_bytes;    /* the GC's hard limit, or else all memory */
    /* They add up to the whole. A part that cannot be told from another is left out. */
    const struct gctrace_part *parts;
    size_t part_count;
};

#define GCTRACE_NO_CAUSES 0x1U /* attach to no tracepoint of the scheduler */

/* Zero is the default of every member but the first. */
struct gctrace_options {
    size_t size; /* sizeof(struct gctrace_options) */
    uint32_t flags;
    uint32_t ring_bytes;       /* the kernel's buffer: 128 KiB to 1 GiB, 8 MiB by default */
    const char *probe_library; /* the path of libgctrace-probe.so, if it is not where it was installed */
    void *context;             /* for the callbacks */
    /* A process's start comes first and its end last; between them, all is in order of time. */
    void (*on_start)(void *context, const struct gctrace_target *target);
    void (*on_gc)(void *context, const struct gctrace_target *target, const struct gctrace_gc *gc);
    void (*on_event)(void *context, const struct gctrace_target *target, const struct gctrace_event *event);
    void (*on_loss)(void *context, const struct gctrace_target *target, uint64_t events);
    void (*on_end)(void *context, const struct gctrace_target *target);
    /* A process cannot be traced; or with pid 0, a trouble that the trace survives. `code` is a negative
     * errno: -ESRCH if the process has gone, and -ECANCELED if it has opted out. */
    void (*on_problem)(void *context, int pid, int code, const char *message);
    /* Every five seconds or so, and sooner when it grows. Only with this callback is memory sampled, each
     * time on a thread that the library starts for a moment. */
    void (*on_memory)(void *context, const struct gctrace_target *target,
                      const struct gctrace_memory *memory);
};

const char *gctrace_version(void);

/* NULL without memory. The options are copied, and gctrace_start checks them. */
struct gctrace *gctrace_new(const struct gctrace_options *options);
/* Stops tracing, which takes up to a quarter of a second. A process that gctrace_finish has not ended gets no
 * on_end, and a child that is still loading the probe library ends by itself, for the caller to reap. NULL is
 * allowed. */
void gctrace_free(struct gctrace *trace);
/* The message of the last failure; for NULL, that of gctrace_new. */
const char *gctrace_error(const struct gctrace *trace);

/* Adds one process, before or after the start. The outcome comes later, as on_start or on_problem. */
int gctrace_add_pid(struct gctrace *trace, int pid);
/* Before the start, these add the .NET processes, present and future, of a container (by its id, its name or
 * its pod's), of a cgroup and those below it, or of the machine. One that is not there yet is told of with
 * -ENOENT, and waited for. */
int gctrace_add_container(struct gctrace *trace, const char *container);
int gctrace_add_cgroup(struct gctrace *trace, const char *path);
int gctrace_add_all(struct gctrace *trace);

/* Replaces the state of the providers that `spec` names, such as "runtime:gc+loader:verbose". Pid 0 stands
 * for all targets, and is the only one allowed before the start. A new trace has "runtime:gc:informational".
 */
int gctrace_enable(struct gctrace *trace, int pid, const char *spec);
/* Turns off the providers of a list such as "runtime,private". */
int gctrace_disable(struct gctrace *trace, int pid, const char *providers);

/* Loads the BPF programs, which needs root. From here on the library forks a short-lived child for each
 * process that does not have the probe library yet. */
int gctrace_start(struct gctrace *trace);
/* To poll for reading; -1 before the start. */
int gctrace_fd(const struct gctrace *trace);
/* Does what is due, without waiting for a target. After a failure, only gctrace_free is of use. */
int gctrace_process(struct gctrace *trace);
/* How many processes are traced, or about to be. */
size_t gctrace_target_count(const struct gctrace *trace);
/* Collects what the targets still hold, waiting half a second at most, and ends each one for good. */
int gctrace_finish(struct gctrace *trace);

/* Within on_event: that event's fields as a JSON object. NULL elsewhere, or without memory. */
const char *gctrace_event_fields(struct gctrace *trace);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
