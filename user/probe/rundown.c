#include "probe/rundown.h"

#include <stdlib.h>

#include "nettrace/blocks.h"
#include "nettrace/rows.h"
#include "probe/futex.h"
#include "probe/self_session.h"
#include "probe/watcher.h"

/* While the library waits, the runtime holds its session lock. A loader that is this slow gets no more. */
#define CREDIT_WAIT_NS (1500 * NS_PER_MS)
#define ALL_CREDIT_WAITS_NS (10 * NS_PER_S)
/* A runtime that is still starting gives an empty rundown. */
#define START_WAIT_NS (5 * NS_PER_S)
#define RETRY_MS 20
#define MAX_EVENT_TYPES 64

struct rundown_type {
    bool wanted;
    uint16_t id;
    uint8_t version;
    struct staging_key key;
};

struct rundown {
    struct probe *probe;
    struct consumer *consumer; /* NULL once nothing more is to be staged */
    uint64_t token;
    uint64_t window_bytes;
    uint64_t sent_bytes;
    uint64_t waited_ns;
    struct rundown_type types[MAX_EVENT_TYPES];
    uint64_t thread; /* that numbered the last event */
    uint32_t sequence;
    bool saw_module;
    bool has_hole;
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

static void fire(struct rundown *rundown, const struct rundown_type *type, const struct row *row)
{
    struct probe *probe = rundown->probe;
    struct record record = {.tid = (uint32_t)row->thread,
                            .payload_size = row->payload_size,
                            .id = type->id,
                            .version = type->version};
    uint32_t key = EVENT_KEY(PROVIDER_RUNDOWN, type->id);

    rundown->has_hole |= row->capture_thread == rundown->thread && row->sequence != rundown->sequence + 1;
    rundown->thread = row->capture_thread;
    rundown->sequence = row->sequence;
    rundown->saw_module |= key == EVENT_ModuleDCEnd;
    if (!rundown->token)
        named_describe(key, (struct payload){cursor_over(row->payload, row->payload_size), sizeof(void *)});
    if (!rundown->consumer)
        return;
    staging_add(&probe->staging, type->key, &record, NULL, row->payload);
    rundown->sent_bytes += record_size(0, row->payload_size);
    if (rundown->sent_bytes >= rundown->window_bytes && !await_credit(rundown)) {
        rundown->consumer = NULL;
        rundown->has_hole = true;
    }
}

static void note_type(struct rundown *rundown, struct cursor bytes)
{
    static const char *const names[] = PROVIDER_NAMES();
    struct metadata_head head = metadata_head_read(&bytes);

    if (head.metadata_id >= MAX_EVENT_TYPES)
        rundown->has_hole = true;
    else
        rundown->types[head.metadata_id] =
            (struct rundown_type){utf16_is(head.provider, names[PROVIDER_RUNDOWN]),
                                  (uint16_t)head.id,
                                  (uint8_t)head.version,
                                  {.keywords = head.keywords,
                                   .consumer = rundown->token,
                                   .provider = PROVIDER_RUNDOWN,
                                   .level = (uint8_t)head.level}};
}

static void read_rows(struct rundown *rundown, const struct block *block, uint32_t version)
{
    struct rows rows = rows_of(block->body, version);

    while (rows_next(&rows)) {
        const struct row *row = &rows.row;

        if (block->kind == BLOCK_METADATA)
            note_type(rundown, cursor_over(row->payload, row->payload_size));
        else if (row->metadata_id < MAX_EVENT_TYPES && rundown->types[row->metadata_id].wanted)
            fire(rundown, &rundown->types[row->metadata_id], row);
        else
            rundown->thread = 0;
    }
    rundown->has_hole |= rows.bytes.failed;
}

static enum rundown_outcome attempt(struct rundown *rundown, uint64_t keywords)
{
    struct self_session session;
    struct block_stream stream;
    struct block block;
    enum block_status status;

    if (!self_session_open(&session, keywords, rundown->probe->consumers.runtime_version[0]))
        return RUNDOWN_REFUSED;
    status = blocks_open(&stream, session.stream);
    while (!status && !(status = blocks_next(&stream, &block)) && block.kind != BLOCK_END) {
        if (block.kind == BLOCK_METADATA || block.kind == BLOCK_EVENTS)
            read_rows(rundown, &block, stream.version);
        free(block.memory);
    }
    self_session_close(&session);
    return status || rundown->has_hole || !rundown->saw_module ? RUNDOWN_INCOMPLETE : RUNDOWN_COMPLETE;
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
    outcome = attempt(&rundown, keywords);
    if (!rundown.token)
        return;
    watcher_flush_all(probe, 0);
    consumers_tell(&probe->consumers, consumer, rundown.token,
                   (struct control_message){.type = CONTROL_RUNDOWN_ENDED, .rundown = {outcome}});
}
