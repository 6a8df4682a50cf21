/* Why a pause was as long as it was: its breakdown, the cause that this points to, and that cause in words.
 */
#pragma once

#include <stdio.h>

#include "analysis/causes/evidence.h"
#include "analysis/causes/work.h"

enum share {
    SHARE_SUSPEND,
    SHARE_WORK,
    SHARE_CPU_WAIT,
    SHARE_THROTTLED,
    SHARE_MEMORY,
    SHARE_STOPPED,
    SHARE_RESTART,
    SHARE_UNEXPLAINED,
    SHARE_COUNT,
};

enum cause {
    CAUSE_GC_WORK,
    CAUSE_CPU_QUOTA,
    CAUSE_CPU_CONTENTION,
    CAUSE_MEMORY_PRESSURE,
    CAUSE_SLOW_SUSPEND,
    CAUSE_STOPPED,
    CAUSE_UNEXPLAINED,
    CAUSE_COUNT,
};

/* Keys are stable, for programs. */
extern const struct enum_names cause_names, share_keys, share_words;

struct explanation {
    bool given; /* false where the trace gathered no evidence; nothing else is set then */
    enum cause cause;
    uint64_t share_ns[SHARE_COUNT];
    enum work_phase largest_phase; /* of a GC's work, if the next is not 0 */
    uint64_t largest_phase_ns;
    uint32_t missing;                /* bits of enum evidence_kind */
    const struct evidence *evidence; /* lives only as long as the call that delivers the explanation */
};

struct pause_lengths {
    uint64_t pause_ns; /* with the other two */
    uint64_t suspend_ns;
    uint64_t restart_ns;
};

/* The shares sum to the pause. */
struct explanation explain(struct pause_lengths lengths, const struct evidence *evidence, uint32_t missing);

/* The evidence for the cause as a phrase, for the caller to free; or NULL without memory. It can hold text
 * from the target. `promoted_bytes` is UINT64_MAX if it is not known. */
char *explanation_words(const struct explanation *explanation, uint64_t promoted_bytes);

/* What is lost for want of a kind of evidence, and what to do about it. */
const char *missing_evidence_words(enum evidence_kind kind);
