#include "agent/history.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/thinning.h"
#include "base/util.h"

#define MAX_SAMPLES 32

/* The stack and the payload follow. */
struct kept_event {
    uint64_t time_ns;
    uint64_t keywords;
    uint32_t key;
    uint32_t tid;
    uint32_t payload_size;
    uint16_t stack_size;
    uint8_t version;
    uint8_t level;
};

struct chunk {
    struct chunk *prev, *next;
    uint64_t first_ns;
    uint64_t last_ns;
    size_t count;
    size_t size;
    size_t capacity;
    bool has_only_gcs; /* so nothing in it outlasts it */
    uint8_t bytes[];
};

static bool is_of_a_sample(const struct event_type *type)
{
    return type->key == EVENT_Memory || type->key == EVENT_MemoryMapping;
}

static int append(void *context, const struct event *event)
{
    const struct event_type *type = event->type;
    const struct cursor *payload = &event->payload.bytes;
    struct kept_event kept = {event->time_ns,         type->keywords,          type->key,
                              (uint32_t)event->tid,   (uint32_t)payload->left, (uint16_t)event->stack.left,
                              (uint8_t)type->version, (uint8_t)type->level};
    size_t size = sizeof(kept) + kept.stack_size + kept.payload_size;
    struct chunks *chunks = context;
    struct chunk *chunk = chunks->list ? chunks->list->prev : NULL;
    uint8_t *end;

    if (!chunks->list || chunk->size + size > chunk->capacity) {
        /* The description has a chunk to itself, which is never dropped. */
        size_t capacity = (type->key == EVENT_Process && !chunk) || is_of_a_sample(type)
                              ? size
                              : max_u64(size, HISTORY_CHUNK_BYTES);

        chunk = malloc(sizeof(*chunk) + capacity);
        if (!chunk)
            return -ENOMEM;
        *chunk = (struct chunk){.first_ns = event->time_ns, .capacity = capacity, .has_only_gcs = true};
        DL_APPEND(chunks->list, chunk);
        chunks->bytes += sizeof(*chunk) + capacity;
    }
    end = mempcpy(chunk->bytes + chunk->size, &kept, sizeof(kept));
    if (kept.stack_size)
        end = mempcpy(end, event->stack.at, kept.stack_size);
    if (kept.payload_size)
        memcpy(end, payload->at, kept.payload_size);
    chunk->size += size;
    chunk->count++;
    chunk->has_only_gcs &= type->key == EVENT_PauseEvidence ||
                           (event_provider(type) == PROVIDER_RUNTIME && (type->keywords & KEYWORD_GC));
    chunk->last_ns = event->time_ns;
    return 0;
}

static int replay_chunk(const struct chunk *chunk, uint32_t pid, const struct event_sink *sink)
{
    int result = 0;

    for (struct cursor bytes = cursor_over(chunk->bytes, chunk->size); bytes.left && !result;) {
        struct kept_event kept;
        struct event_type type;
        struct event event = {.type = &type, .pid = pid};

        cursor_copy(&bytes, &kept, sizeof(kept));
        type = event_type_of(kept.key >> 16, (uint16_t)kept.key, kept.version, kept.level, kept.keywords);
        event.tid = kept.tid;
        event.time_ns = kept.time_ns;
        event.stack = cursor_slice(&bytes, kept.stack_size);
        event.payload = (struct payload){cursor_slice(&bytes, kept.payload_size), sizeof(uint64_t)};
        result = sink->take(sink->context, &event);
    }
    return result;
}

static void drop(struct chunks *chunks, struct chunk *chunk)
{
    DL_DELETE(chunks->list, chunk);
    chunks->bytes -= sizeof(*chunk) + chunk->capacity;
    free(chunk);
}

static void keep_last(struct last_event *last, const struct event *event)
{
    last->type = *event->type;
    last->size = min_u64(event->payload.bytes.left, sizeof(last->payload));
    if (last->size)
        memcpy(last->payload, event->payload.bytes.at, last->size);
}

static int replay_last(const struct last_event *last, uint32_t pid, uint64_t time_ns,
                       const struct event_sink *sink)
{
    struct event event = {.type = &last->type,
                          .pid = pid,
                          .time_ns = time_ns,
                          .payload = {cursor_over(last->payload, last->size), sizeof(uint64_t)}};

    return last->size ? sink->take(sink->context, &event) : 0;
}

static int keep_if_lasting(void *context, const struct event *event)
{
    struct history *history = context;

    switch (event->type->key) {
    case EVENT_RuntimeState:
        keep_last(&history->runtime_state, event);
        return 0;
    case EVENT_ClockStep:
        keep_last(&history->clock_step, event);
        return 0;
    case EVENT_Settings:
        keep_last(&history->settings, event);
        return 0;
    case EVENT_MethodLoadVerbose:
    case EVENT_MethodUnloadVerbose:
    case EVENT_MethodDCStartVerbose:
    case EVENT_ModuleLoad:
    case EVENT_ModuleUnload:
    case EVENT_ModuleDCEnd:
    case EVENT_GCSettingsRundown:
    case EVENT_Rundown:
        return append(&history->lasting, event);
    default:
        return 0;
    }
}

static int drop_oldest(struct history *history)
{
    struct chunk *oldest = history->recent.list;
    int result =
        oldest->has_only_gcs ? 0 : replay_chunk(oldest, 0, &(struct event_sink){keep_if_lasting, history});

    history->dropped_until_ns = oldest->last_ns;
    drop(&history->recent, oldest);
    return result;
}

static void drop_all_but(struct chunks *chunks, const struct chunk *kept)
{
    while (chunks->list && chunks->list != kept)
        drop(chunks, chunks->list);
}

static int add_sample(struct history *history, const struct event *event)
{
    struct kept_sample *samples = history->samples.items;
    size_t count = history->samples.count;
    int result = append(&history->coming, event);

    if (result || event->type->key != EVENT_Memory)
        return result;
    if (count)
        drop_all_but(&samples[count - 1].events, samples[count - 1].events.list->prev);
    if (count == MAX_SAMPLES) {
        size_t index = least_missed_sample(samples, count, sizeof(*samples));

        drop_all_but(&samples[index].events, NULL);
        memmove(&samples[index], &samples[index + 1], (--history->samples.count - index) * sizeof(*samples));
    }
    result = growing_add(history->samples, ((struct kept_sample){event->time_ns, history->coming}));
    if (!result)
        history->coming = (struct chunks){0};
    return result;
}

int history_add(struct history *history, const struct event *event)
{
    if (is_of_a_sample(event->type))
        return add_sample(history, event);
    return append(event->type->key == EVENT_Process ? &history->lasting : &history->recent, event);
}

int history_drop_before(struct history *history, uint64_t time_ns)
{
    int result = 0;

    while (!result && history->recent.list && history->recent.list->last_ns < time_ns)
        result = drop_oldest(history);
    return result;
}

int history_shrink(struct history *history, bool names)
{
    struct chunk *oldest_names = history->lasting.list ? history->lasting.list->next : NULL;

    if (history->recent.list && !(names && oldest_names))
        return drop_oldest(history);
    if (!oldest_names)
        return 1;
    history->names_dropped += oldest_names->count;
    drop(&history->lasting, oldest_names);
    return 0;
}

uint64_t history_start_ns(const struct history *history)
{
    const struct chunk *first = history->recent.list ?: history->lasting.list;

    if (!history->recent.list && history->dropped_until_ns)
        return history->dropped_until_ns;
    return first ? first->first_ns : 0;
}

/* Puts the samples among the recent events, by their times. */
struct merging {
    const struct history *history;
    const struct event_sink *sink;
    uint32_t pid;
    size_t next;
};

static int replay_samples(struct merging *merging, uint64_t until_ns)
{
    const struct kept_sample *samples = merging->history->samples.items;
    const struct chunk *chunk;
    int result = 0;

    for (; merging->next < merging->history->samples.count && samples[merging->next].time_ns <= until_ns;
         merging->next++)
        DL_FOREACH (samples[merging->next].events.list, chunk)
            result = result ?: replay_chunk(chunk, merging->pid, merging->sink);
    return result;
}

static int merge(void *context, const struct event *event)
{
    struct merging *merging = context;

    return replay_samples(merging, event->time_ns) ?: merging->sink->take(merging->sink->context, event);
}

int history_replay(const struct history *history, uint32_t pid, const struct event_sink *sink)
{
    struct merging merging = {history, sink, pid, 0};
    const struct chunk *chunk;
    int result = 0;

    DL_FOREACH (history->lasting.list, chunk)
        result = result ?: replay_chunk(chunk, pid, sink);
    result = result ?: replay_last(&history->clock_step, pid, history_start_ns(history), sink);
    result = result ?: replay_last(&history->runtime_state, pid, history_start_ns(history), sink);
    result = result ?: replay_last(&history->settings, pid, history_start_ns(history), sink);
    if (!result && history->names_dropped)
        result =
            emit_lost((struct event_origin){sink, pid, history_start_ns(history), 0}, history->names_dropped);
    DL_FOREACH (history->recent.list, chunk)
        result = result ?: replay_chunk(chunk, pid, &(struct event_sink){merge, &merging});
    return result ?: replay_samples(&merging, UINT64_MAX);
}

void history_free(struct history *history)
{
    drop_all_but(&history->recent, NULL);
    drop_all_but(&history->lasting, NULL);
    drop_all_but(&history->coming, NULL);
    for (size_t i = 0; i < history->samples.count; i++)
        drop_all_but(&history->samples.items[i].events, NULL);
    free(history->samples.items);
}
