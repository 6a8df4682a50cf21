#include "probe/rundown.h"

#include "base/util.h"
#include "probe/own_room.h"
#include "probe/runtime/rundown_stream.h"

/* While the library waits, the runtime holds its session lock. */
#define PATIENCE_NS (1500 * NS_PER_MS)
/* A runtime that is still starting gives an empty rundown. */
#define START_WAIT_NS (5 * NS_PER_S)
#define RETRY_MS 20
#define MEGABYTE ((uint64_t)1024 * 1024)
#define MAX_BUFFER_MEGABYTES 1024
/* For the library's staging buffers, and for the session's thread and tables. */
#define RESERVE_BYTES (8 * MEGABYTE)

static void fire_named(void *context, const struct rundown_event *event)
{
    (void)context;
    usdt_probes_fire_event(
        EVENT_KEY(PROVIDER_RUNDOWN, event->id),
        &(struct payload){cursor_over(event->row->payload, event->row->payload_size), sizeof(void *)});
}

static void stage(void *context, const struct rundown_event *event)
{
    struct pacing *pacing = context;
    struct staging_key key = {event->keywords, pacing->token, PROVIDER_RUNDOWN, event->level};
    struct record record = {.tid = (uint32_t)event->row->thread,
                            .payload_size = event->row->payload_size,
                            .id = event->id,
                            .version = event->version};

    if (pacing->given_up)
        return;
    staging_add(pacing->staging, key, &record, NULL, event->row->payload);
    pacing_count(pacing, &record);
}

/* Half of the room, since the process goes on allocating; 0 if nobody knows of any. The loader sees limits
 * that a container hides, and the library's own reading is the newer. */
static uint32_t buffer_megabytes(struct room loaders)
{
    struct room own = own_room();

    if (!own.known && !loaders.known)
        return 0;
    return (uint32_t)min_u64(saturating_sub(min_u64(own.bytes, loaders.bytes), RESERVE_BYTES) / 2 / MEGABYTE,
                             MAX_BUFFER_MEGABYTES);
}

void rundown_run(struct probe *probe, struct consumer *consumer)
{
    struct rundown_request wanted = {RUNDOWN_KEYWORDS, probe->consumers.runtime_version[0], 0};
    struct room room = {UINT64_MAX, false};
    uint64_t deadline_ns = monotonic_ns() + START_WAIT_NS;
    struct pacing pacing = {0};
    enum job_outcome outcome = JOB_NO_ROOM;

    pthread_mutex_lock(&probe->consumers.lock);
    if (consumer) {
        pacing = pacing_for(&probe->consumers, &probe->staging, consumer, PATIENCE_NS);
        room = consumer->room;
        wanted.keywords |= consumer->providers[PROVIDER_RUNDOWN].keywords & ~KEYWORD_START_RUNDOWN;
    }
    pthread_mutex_unlock(&probe->consumers.lock);
    while (!atomic_load(&probe->runtime_started) && monotonic_ns() < deadline_ns)
        sleep_ms(RETRY_MS);
    if (atomic_load(&probe->exiting))
        return;
    wanted.buffer_megabytes = buffer_megabytes(room);
    if (wanted.buffer_megabytes)
        outcome = rundown_stream_read(wanted, consumer ? stage : fire_named, &pacing);
    if (!consumer)
        return;
    staging_flush_all(&probe->staging, FLUSH_PATIENCE_MS);
    consumers_tell(&probe->consumers, consumer, pacing.token,
                   (struct control_message){.type = CONTROL_RUNDOWN_ENDED,
                                            .ended = {pacing.given_up ? JOB_INCOMPLETE : outcome}});
}
