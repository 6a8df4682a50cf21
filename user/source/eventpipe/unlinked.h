/* A process that is traced without the probe library. Its memory is sampled from outside, and its events come
 * through its diagnostics socket if it has one. BPF at most tells if the kernel kills it. */
#pragma once

#include "source/bpf/kernel.h"
#include "source/eventpipe/session.h"
#include "source/memory/sampler.h"

/* It must not move once it is open. */
struct unlinked {
    const struct source_options *options;
    struct target_slot *slot; /* NULL without BPF */
    struct proc proc;
    int fd; /* readable once the process has ended */
    uint64_t clock_shift_ns;
    struct sampler sampler;
    struct session session;
    /* Why it has no library, which the caller may set; or why it has no session either. */
    int why;
    struct error why_error;
    bool is_refused; /* for that, since its memory alone is not what the trace is for */
    bool described;
};

/* Takes over `proc`. With an `epoll` of -1 it asks for no events. Returns 0 or -errno; after a failure too,
 * call unlinked_free. */
int unlinked_open(struct unlinked *unlinked, struct proc *proc, const struct source_options *options,
                  struct target_slot *slot, struct samplers *samplers, int epoll);
void unlinked_free(struct unlinked *unlinked);

/* This and unlinked_finish return what the sink does. */
int unlinked_advance(struct unlinked *unlinked);

/* Whether its events have stopped for good, though the process runs on. */
static inline bool unlinked_is_cut_off(const struct unlinked *unlinked)
{
    return unlinked->session.stage == SESSION_ENDED && !unlinked->session.is_whole;
}

/* For one that leaves without having been described: why, with the message in `why_error`. */
int unlinked_refusal(struct unlinked *unlinked);

/* For each turn once the process or its trace is to end. Returns whether it is time for unlinked_finish. */
bool unlinked_drain(struct unlinked *unlinked);
int unlinked_finish(struct unlinked *unlinked);
