#include "probe/forcing.h"

#include "base/util.h"
#include "probe/probe.h"
#include "probe/runtime/runtime_calls.h"

/* The runtime lets another thread's full GC stand in for one that was waiting behind it. Each such GC also
 * walks the heap, so the tries are few. */
#define MAX_TRIES 64
#define TRYING_NS (10 * NS_PER_S)
#define RESTART_WAIT_MS 5000

/* Returns JOB_COMPLETE if the runtime took the call, whoever's GC then answered it. */
static enum job_outcome try_once(struct forcing *forcing, struct com_object *info)
{
    if (forcing->walks) {
        gc_activity_await_background(&forcing->activity);
        walk_names_prepare(&forcing->names);
        gc_activity_await_restart(&forcing->activity);
    }
    if (no_gc_region_is_on(info))
        return JOB_IN_NO_GC_REGION;
    return force_gc(info) == S_OK ? JOB_COMPLETE : JOB_REFUSED;
}

static void send_to_loader(void *context, uint32_t key, const struct buffer *payload)
{
    struct probe *probe = context;
    struct pacing *pacing = &probe->forcing.pacing;
    struct record record = {.tid = threads_current_id(&probe->threads),
                            .payload_size = (uint32_t)payload->size,
                            .id = (uint16_t)key};

    staging_add(
        pacing->staging,
        (struct staging_key){KEYWORD_HEAP_DUMP, pacing->token, (uint8_t)(key >> 16), LEVEL_INFORMATIONAL},
        &record, NULL, payload->bytes);
    pacing_count(pacing, &record);
}

enum job_outcome forcing_run(struct forcing *forcing, struct com_object *info, uint32_t tid, bool walks)
{
    struct probe *probe = (struct probe *)((char *)forcing - offsetof(struct probe, forcing));
    uint64_t deadline_ns = monotonic_ns() + TRYING_NS;
    enum job_outcome outcome = JOB_COMPLETE;
    bool ran;

    forcing->names.runtime =
        (struct walked_runtime){info, probe->consumers.runtime_version[0], &probe->unloads, &probe->threads};
    forcing->names.sender =
        (struct walk_sender){.send = send_to_loader, .context = probe, .given_up = &forcing->pacing.given_up};
    forcing->tid = tid;
    forcing->walks = walks;
    atomic_store(&forcing->stage, FORCING_CALLED);
    for (int tries = 0; atomic_load(&forcing->stage) == FORCING_CALLED && outcome == JOB_COMPLETE &&
                        tries < MAX_TRIES && monotonic_ns() < deadline_ns;
         tries++)
        outcome = try_once(forcing, info);
    /* Under Server GC the call returns while another thread is still restarting the others. */
    for (int waited_ms = 0; atomic_load(&forcing->stage) == FORCING_ENDED && waited_ms < RESTART_WAIT_MS;
         waited_ms++)
        sleep_ms(1);
    ran = atomic_exchange(&forcing->stage, FORCING_IDLE) >= FORCING_ENDED;
    walk_names_clear(&forcing->names);
    if (!ran)
        return outcome ?: JOB_REFUSED;
    return forcing->pacing.given_up ? JOB_INCOMPLETE : JOB_COMPLETE;
}

static bool is_of_a_walk(uint32_t key, uint64_t keywords)
{
    return key >> 16 == PROVIDER_RUNTIME && (keywords & KEYWORD_HEAP_DUMP);
}

enum forcing_verdict forcing_judge(struct forcing *forcing, uint32_t key, uint64_t keywords, uint32_t tid,
                                   const struct payload *payload)
{
    struct pacing *pacing = &forcing->pacing;
    int stage = atomic_load(&forcing->stage);

    if (key == EVENT_GCTriggered && stage == FORCING_CALLED && tid == forcing->tid)
        atomic_store(&forcing->stage, FORCING_TRIGGERED);
    if (key == EVENT_GCStart && stage == FORCING_TRIGGERED) {
        forcing->number = FIELDS_IN(GCStart, payload).Count;
        consumers_tell(pacing->consumers, pacing->consumer, pacing->token,
                       (struct control_message){.type = CONTROL_FORCING, .forcing = {forcing->number}});
        atomic_store(&forcing->stage, FORCING_RUNNING);
    }
    if (key == EVENT_GCEnd && stage == FORCING_RUNNING &&
        FIELDS_IN(GCEnd, payload).Count == forcing->number) {
        if (forcing->walks)
            walk_names_send(&forcing->names);
        atomic_store(&forcing->stage, FORCING_ENDED);
    }
    if (!forcing->walks || !is_of_a_walk(key, keywords))
        return STAGE_AS_USUAL;
    if (stage != FORCING_RUNNING || pacing->given_up)
        return STAGE_NOT;
    walk_names_note(&forcing->names, key, *payload);
    return pacing->given_up ? STAGE_NOT : STAGE_FOR_THE_LOADER;
}

bool forcing_holds_back(struct consumers *consumers, uint32_t key, uint64_t keywords)
{
    bool is_wanted = false;

    if (!is_of_a_walk(key, keywords))
        return false;
    pthread_mutex_lock(&consumers->lock);
    for (const struct consumer *consumer = consumers->list; consumer < consumers->list + MAX_CONSUMERS;
         consumer++)
        is_wanted |= !(consumer->flags & STATE_WALK) &&
                     provider_passes(&consumer->providers[PROVIDER_RUNTIME], keywords, 0);
    pthread_mutex_unlock(&consumers->lock);
    return !is_wanted;
}

void forcing_note_restart(struct forcing *forcing)
{
    int ended = FORCING_ENDED;

    atomic_compare_exchange_strong(&forcing->stage, &ended, FORCING_DONE);
}
