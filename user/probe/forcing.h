/* Forces a full GC for a loader, tells it which GC that is, and sends it that GC's walk of the heap. */
#pragma once

#include "clr/enums.h"
#include "clr/payloads.h"
#include "probe/gc/gc_activity.h"
#include "probe/pacing.h"
#include "probe/runtime/corprof.h"
#include "probe/walk/walk_names.h"

enum forcing_stage {
    FORCING_IDLE,
    FORCING_CALLED,
    FORCING_TRIGGERED, /* the next GC to start is ours */
    FORCING_RUNNING,
    FORCING_ENDED, /* but its pause has not */
    FORCING_DONE,
};

struct forcing {
    atomic_int stage;
    uint32_t tid; /* of the thread that calls for it */
    uint32_t number;
    bool walks;
    struct pacing pacing;
    struct gc_activity activity;
    struct walk_names names;
};

/* Blocks in the runtime. `forcing->pacing` names the loader. */
enum job_outcome forcing_run(struct forcing *forcing, struct com_object *info, uint32_t tid, bool walks);

enum forcing_verdict {
    STAGE_AS_USUAL,
    STAGE_FOR_THE_LOADER, /* and then count it in `pacing` */
    STAGE_NOT,
};

/* Takes note of an event, on the thread that fires it. */
enum forcing_verdict forcing_judge(struct forcing *forcing, uint32_t key, uint64_t keywords, uint32_t tid,
                                   const struct payload *payload);

/* Whether an event that would be staged as usual is of another tool's walk, and only a loader that waits for
 * its own would take it. */
bool forcing_holds_back(struct consumers *consumers, uint32_t key, uint64_t keywords);

/* For when the end of a pause has been staged. */
void forcing_note_restart(struct forcing *forcing);

static inline bool forcing_is_on(struct forcing *forcing)
{
    return atomic_load(&forcing->stage) != FORCING_IDLE;
}
