/* A process that cannot take the probe library, and whose memory is sampled all the same. BPF knows it only
 * so as to tell if the kernel kills it. */
#pragma once

#include "source/bpf/kernel.h"
#include "source/memory/sampler.h"

struct unlinked {
    const struct event_sink *sink;
    const struct target_slot *slot;
    struct proc proc;
    int fd; /* readable once the process has ended */
    uint64_t clock_shift_ns;
    struct sampler sampler;
    bool described;
};

/* Takes over `proc`. Returns 0 or -errno; after a failure too, call unlinked_free. */
int unlinked_open(struct unlinked *unlinked, struct proc *proc, const struct event_sink *sink,
                  struct target_slot *slot, struct samplers *samplers);
void unlinked_free(struct unlinked *unlinked);

/* These return what the sink does. */
int unlinked_advance(struct unlinked *unlinked);
int unlinked_finish(struct unlinked *unlinked);
