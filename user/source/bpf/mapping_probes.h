/* Attaches the programs that sample mmap to one process's C library. The tracepoints of system calls would do
 * too, but they slow every call of every process on the machine. */
#pragma once

#include "target/proc.h"

/* In the order of attaching, so that no mapping is seen to begin and not to end. */
enum mapping_call {
    MAPPING_MUNMAP,
    MAPPING_MREMAP,
    MAPPING_MMAP,
    MAPPING_CALLS,
};

/* A zeroed one has none. */
struct mapping_probes {
    struct bpf_link *links[MAPPING_CALLS];
};

struct bpf_program;

/* Attaches all or none. */
void mapping_probes_attach(struct mapping_probes *probes, struct bpf_program *const programs[MAPPING_CALLS],
                           const struct proc *proc);
void mapping_probes_detach(struct mapping_probes *probes);

static inline bool mapping_probes_are_on(const struct mapping_probes *probes)
{
    return probes->links[MAPPING_MMAP];
}
