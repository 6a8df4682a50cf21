/* Decides when a process's memory is sampled, and makes events of the samples.
 *
 * A sample takes milliseconds, and a look at two totals that the kernel keeps takes microseconds. So samples
 * are rare and looks frequent. A look that finds growth brings a sample, the sooner the less room is left, so
 * that there is a fresh one when the process is killed. */
#pragma once

#include "source/memory/scan_job.h"
#include "source/source.h"

/* What the samplers of one trace share. */
struct samplers {
    struct memory_sampling options;
    size_t count;
    /* Cleared before each turn. */
    unsigned started;
    bool is_hurried; /* the next turn should come in a moment */
};

struct totals {
    uint64_t resident_bytes;
    uint64_t usage_bytes; /* of the cgroup, if it has a limit */
};

/* A zeroed one does nothing. */
struct sampler {
    struct samplers *all;
    const struct proc *proc;
    bool has_runtime;
    bool must_ask; /* for the GC's figures; whoever asks clears it */
    bool asks;     /* whether anyone does */
    bool awaits_answer;
    bool wants_last;
    bool is_outgrown; /* the newest sample, however recent, will not do as the last */
    int failure;      /* of the last sample, as -errno */

    struct scan_job *job;
    struct gc_addresses gc_addresses;
    struct gc_figures figures;
    uint64_t figures_ns;

    /* Of the last sample. Times are on the monotonic clock, but for `taken_ns`, which is on the events'. */
    uint64_t started_ns;
    uint64_t taken_ns;
    uint64_t cost_ns;
    uint64_t room_bytes;
    uint64_t high_bytes; /* the most that was resident of late */
    struct totals sampled;
    struct memory_cgroup cgroup;

    int statm;
    int usage;
    struct totals looked;
    uint64_t looked_ns;
    bool is_growing;
};

/* `proc` must outlive it. It stays zeroed if the options ask for no samples. */
void sampler_open(struct sampler *sampler, struct samplers *all, const struct proc *proc, bool asks);
void sampler_close(struct sampler *sampler);

void sampler_take_figures(struct sampler *sampler, const struct gc_figures *figures);

/* For each turn. `now` is where its events go; `lead_ns` turns that time into the one that the analysis sees.
 * Returns what the sink does. */
int sampler_advance(struct sampler *sampler, struct event_origin now, uint64_t lead_ns);

/* For when the trace is to end. It then goes on until the sampler is no longer busy. */
void sampler_request_last(struct sampler *sampler);

static inline bool sampler_is_busy(const struct sampler *sampler)
{
    return sampler->wants_last;
}

/* For when the process or its trace has ended: sends a sample that is ready. */
int sampler_finish(struct sampler *sampler, struct event_origin now);

/* Tells what can still be learnt after the kernel has killed the process at that limit. */
int sampler_emit_kill(const struct sampler *sampler, struct event_origin origin, uint64_t limit_bytes);

void sampler_describe_failure(const struct sampler *sampler, struct error *error);
