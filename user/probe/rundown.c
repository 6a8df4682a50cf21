#include "probe/rundown.h"

#include "probe/futex.h"
#include "probe/rundown_stream.h"
#include "probe/watcher.h"

/* While the library waits, the runtime holds its session lock. A loader that is this slow gets no more. */
#define CREDIT_WAIT_NS (1500 * NS_PER_MS)
#define ALL_CREDIT_WAITS_NS (10 * NS_PER_S)
/* A runtime that is still starting gives an empty rundown. */
#define START_WAIT_NS (5 * NS_PER_S)
#define RETRY_MS 20

struct rundown {
    struct probe *probe;
    struct consumer *consumer; /* NULL once nothing more is to be staged */
    uint64_t token;
    uint64_t window_bytes;
    uint64_t sent_bytes;
    uint64_t waited_ns;
};

static bool await_credit(struct rundown *rundown)
{
    struct consumers *consumers = &rundown->probe->consumers;
    uint64_t began_ns = monotonic_ns();
    uint64_t deadline_ns =
        began_ns + min_u64(CREDIT_WAIT_NS, excess(ALL_CREDIT_WAITS_NS, rundown->waited_ns));
    uint32_t before = atomic_load(&rundown->consumer->credits);

    watcher_flush_all(rundown->probe, 0);
    if (!consumers_tell(consumers, rundown->consumer, rundown->token,
                        (struct control_message){.type = CONTROL_WAITING}))
        return false;
    while (atomic_load(&rundown->consumer->credits) == before && monotonic_ns() < deadline_ns)
        futex_wait(&rundown->consumer->credits, before, deadline_ns);
    rundown->waited_ns += monotonic_ns() - began_ns;
    rundown->sent_bytes = 0;
    return atomic_load(&rundown->consumer->credits) != before;
}

static void fire(void *context, const struct rundown_event *event)
{
    struct rundown *rundown = context;
    const struct row *row = event->row;
    struct staging_key key = {event->keywords, rundown->token, PROVIDER_RUNDOWN, event->level};
    struct record record = {.tid = (uint32_t)row->thread,
                            .payload_size = row->payload_size,
                            .id = event->id,
                            .version = event->version};

    if (!rundown->token)
        named_describe(EVENT_KEY(PROVIDER_RUNDOWN, event->id),
                       (struct payload){cursor_over(row->payload, row->payload_size), sizeof(void *)});
    if (!rundown->consumer)
        return;
    staging_add(&rundown->probe->staging, key, &record, NULL, row->payload);
    rundown->sent_bytes += record_size(0, row->payload_size);
    if (rundown->sent_bytes >= rundown->window_bytes && !await_credit(rundown))
        rundown->consumer = NULL;
}

void rundown_run(struct probe *probe, struct consumer *consumer)
{
    uint64_t keywords = RUNDOWN_KEYWORDS;
    uint64_t deadline_ns = monotonic_ns() + START_WAIT_NS;
    struct rundown rundown = {.probe = probe, .consumer = consumer};
    enum rundown_outcome outcome;

    pthread_mutex_lock(&probe->consumers.lock);
    if (consumer) {
        rundown.token = consumer->token;
        rundown.window_bytes = max_u64(consumer->window_bytes, BATCH_MAX_BYTES / 4);
        keywords |= consumer->providers[PROVIDER_RUNDOWN].keywords & ~KEYWORD_START_RUNDOWN;
    }
    pthread_mutex_unlock(&probe->consumers.lock);
    while (!atomic_load(&probe->runtime_started) && monotonic_ns() < deadline_ns)
        sleep_ms(RETRY_MS);
    if (atomic_load(&probe->exiting))
        return;
    outcome = rundown_stream_read(keywords, probe->consumers.runtime_version[0], fire, &rundown);
    if (!rundown.token)
        return;
    if (!rundown.consumer)
        outcome = RUNDOWN_INCOMPLETE;
    watcher_flush_all(probe, 0);
    consumers_tell(&probe->consumers, consumer, rundown.token,
                   (struct control_message){.type = CONTROL_RUNDOWN_ENDED, .rundown = {outcome}});
}
