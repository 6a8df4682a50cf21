#include "probe/forcing.h"

#include "base/util.h"
#include "probe/no_gc_region.h"

/* The runtime lets another thread's full GC stand in for one that was waiting behind it. Each such GC also
 * walks the heap, so the tries are few. */
#define MAX_TRIES 64
#define TRYING_NS (10 * NS_PER_S)
#define RESTART_WAIT_MS 5000

enum job_outcome forcing_run(struct forcing *forcing, struct com_object *info, uint32_t tid, bool walks)
{
    uint64_t deadline_ns = monotonic_ns() + TRYING_NS;
    hresult result = S_OK;
    bool in_region = false;
    bool ran;

    forcing->tid = tid;
    forcing->walks = walks;
    atomic_store(&forcing->stage, FORCING_CALLED);
    for (int tries = 0; atomic_load(&forcing->stage) == FORCING_CALLED && result == S_OK && !in_region &&
                        tries < MAX_TRIES && monotonic_ns() < deadline_ns;
         tries++) {
        in_region = no_gc_region_is_on(info);
        if (!in_region)
            result = force_gc(info);
    }
    /* Under Server GC the call returns while another thread is still restarting the others. */
    for (int waited_ms = 0; atomic_load(&forcing->stage) == FORCING_ENDED && waited_ms < RESTART_WAIT_MS;
         waited_ms++)
        sleep_ms(1);
    ran = atomic_exchange(&forcing->stage, FORCING_IDLE) >= FORCING_ENDED;
    if (!ran)
        return in_region ? JOB_IN_NO_GC_REGION : JOB_REFUSED;
    return forcing->pacing.given_up ? JOB_INCOMPLETE : JOB_COMPLETE;
}

enum forcing_verdict forcing_judge(struct forcing *forcing, uint32_t key, uint64_t keywords, uint32_t tid,
                                   struct payload payload)
{
    struct pacing *pacing = &forcing->pacing;
    int stage = atomic_load(&forcing->stage);

    if (key == EVENT_GCTriggered && stage == FORCING_CALLED && tid == forcing->tid)
        atomic_store(&forcing->stage, FORCING_TRIGGERED);
    if (key == EVENT_GCStart && stage == FORCING_TRIGGERED) {
        forcing->number = clr_read_GCStart(&payload).Count;
        consumers_tell(pacing->consumers, pacing->consumer, pacing->token,
                       (struct control_message){.type = CONTROL_FORCING, .forcing = {forcing->number}});
        atomic_store(&forcing->stage, FORCING_RUNNING);
    }
    if (key == EVENT_GCEnd && stage == FORCING_RUNNING && clr_read_GCEnd(&payload).Count == forcing->number)
        atomic_store(&forcing->stage, FORCING_ENDED);
    if (!forcing->walks || key >> 16 != PROVIDER_RUNTIME || !(keywords & KEYWORD_HEAP_DUMP))
        return STAGE_AS_USUAL;
    return stage == FORCING_RUNNING && !pacing->given_up ? STAGE_FOR_THE_LOADER : STAGE_NOT;
}

void forcing_note_restart(struct forcing *forcing)
{
    int ended = FORCING_ENDED;

    atomic_compare_exchange_strong(&forcing->stage, &ended, FORCING_DONE);
}
