/* The kernel's evidence, summed over the parts of pauses that belong together. */
#pragma once

#include "clr/payloads.h"
#include "gctrace/evidence.h"

#define DELAY_COUNT (THREAD_STATE_COUNT - FIRST_DELAY)

struct evidence_times {
    uint64_t delay_ns[PHASE_COUNT][DELAY_COUNT];
    uint64_t stopped_ns[PHASE_COUNT];
    uint64_t work_ns;
    uint64_t contenders_ns; /* summed over the waiting threads */
};

/* A zeroed struct is empty. Each of the parts that name something is from the record in which it weighed
 * most, and is there if its first text is not NULL. */
struct evidence {
    uint32_t records;
    struct evidence_times times;
    struct {
        char *name;
        uint32_t pid; /* 0 outside the trace's pid namespace */
        bool is_self;
        uint64_t held_ns;
    } contender;
    struct {
        char *cgroup;
        uint64_t quota_ns;
        uint64_t period_ns;
    } quota;
    struct {
        char *cgroup;
        uint64_t limit_bytes;
        uint64_t usage_bytes;
    } memory;
    struct {
        char *name;
        char *stack; /* names, innermost first, each ended by a line feed */
        uint32_t tid;
        uint32_t state;
        uint64_t late_ns;
    } late;
};

/* Adds what a record from process `pid` says of its pause beyond `earlier`, in the phases up to `last_phase`.
 * Returns 0 or -ENOMEM. */
int evidence_add(struct evidence *evidence, uint32_t pid, const struct clr_PauseEvidence *record,
                 const struct evidence_times *earlier, enum pause_phase last_phase);

/* Leaves it empty. */
void evidence_clear(struct evidence *evidence);

/* Over all phases. */
uint64_t evidence_delay_ns(const struct evidence *evidence, enum thread_state delay);

/* The chief contender's part of the time for which threads waited. */
unsigned evidence_contender_percent(const struct evidence *evidence);

#define for_each_frame(frame, length, stack)                                                       \
    for (const char *frame = (stack); *frame; frame += strcspn(frame, "\n"), frame += *frame != 0) \
        for (size_t length = strcspn(frame, "\n"); length; length = 0)
