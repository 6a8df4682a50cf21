#include "source/evidence/pause_records.h"

#include <utlist.h>

#include "base/scope.h"
#include "base/util.h"

/* Past this the oldest goes on without waiting. It is more than a source has room for the events of. */
#define MAX_HELD 8192
/* With this many, pauses come faster than a process names their stacks. */
#define MAX_HELD_FOR_NAMES 64
/* A thread that is still being waited for gets the runtime's signal much more often. */
#define SIGNAL_INTERVAL_NS (100 * NS_PER_MS)

struct held_pause {
    struct held_pause *prev, *next;
    struct pause_record record;
    struct pause_limits limits;
};

static void put_name(struct buffer *payload, const char name[TASK_NAME_BYTES])
{
    char ended[TASK_NAME_BYTES + 1] = "";

    buffer_utf16(payload, memcpy(ended, name, TASK_NAME_BYTES));
}

static void put_path(struct buffer *payload, const struct cgroup_path *path, bool known)
{
    char text[CGROUP_PATH_BYTES + sizeof("...")] = "";
    char *end = known && !path->whole ? stpcpy(text, "...") : text;

    for (size_t size = known ? min_u64(path->size, CGROUP_PATH_BYTES) : 0; size;) {
        const char *before = memrchr(path->names, '\0', size - 1);
        size_t start = before ? (size_t)(before + 1 - path->names) : 0;

        *end++ = '/';
        end = mempcpy(end, path->names + start, size - 1 - start);
        size = start;
    }
    buffer_utf16(payload, known && end == text ? "/" : text);
}

static void put_phases(struct buffer *payload, const struct pause_record *record)
{
    buffer_u32(payload, record->phase);
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        buffer_u64(payload, record->phase_ns[phase]);
        for (int state = FIRST_DELAY; state < THREAD_STATE_COUNT; state++)
            buffer_u64(payload, record->state_ns[phase][state]);
    }
    buffer_u64(payload, record->state_ns[PHASE_COLLECTING][THREAD_RUNNING]);
}

static void put_contender(struct buffer *payload, const struct pause_record *record)
{
    const struct contender *chief = record->contenders;

    for (int i = 1; i < MAX_CONTENDERS; i++)
        if (record->contenders[i].held_ns > chief->held_ns)
            chief = &record->contenders[i];
    buffer_u64(payload, record->contenders_ns);
    buffer_u64(payload, chief->held_ns);
    buffer_u32(payload, chief->pid);
    put_name(payload, chief->name);
}

static void put_limits(struct buffer *payload, const struct pause_limits *limits)
{
    uint64_t page_bytes = limits->memory_limit_pages ? (uint64_t)getpagesize() : 0;

    buffer_u64(payload, limits->quota_ns);
    buffer_u64(payload, limits->quota_ns ? limits->period_ns : 0);
    put_path(payload, &limits->quota_cgroup, limits->quota_ns != 0);
    buffer_u64(payload, limits->memory_limit_pages * page_bytes);
    buffer_u64(payload, limits->memory_usage_pages * page_bytes);
    put_path(payload, &limits->memory_cgroup, page_bytes != 0);
}

static enum thread_state chief_state(const struct late_thread *late)
{
    enum thread_state chief = THREAD_SLEEPING;

    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
        if (late->state_ns[state] > late->state_ns[chief])
            chief = state;
    return chief;
}

static void put_late_thread(struct buffer *payload, struct late_stacks *stacks,
                            const struct pause_record *record)
{
    const struct late_thread *late = &record->late;
    SCOPED_MEMORY char *names =
        late->tid ? late_stacks_names(stacks, late_stacks_find(stacks, record->serial, late->tid)) : NULL;

    buffer_u32(payload, late->tid);
    buffer_u64(payload, late->seen_ns);
    buffer_u32(payload, chief_state(late));
    put_name(payload, late->name);
    buffer_utf16(payload, names ? names : "");
}

static int send_held(struct pause_records *records, const struct host_stream *stream,
                     const struct held_pause *held)
{
    const struct pause_record *record = &held->record;
    struct event_origin origin = stream->position(stream->context);
    struct buffer payload = {0};

    origin.tid = record->tid;
    buffer_u64(&payload, record->began_ns + stream->clock_shift_ns);
    put_phases(&payload, record);
    put_contender(&payload, record);
    put_limits(&payload, &held->limits);
    put_late_thread(&payload, &records->stacks, record);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        buffer_u64(&payload, record->stopped_ns[phase]);
    return emit_event(origin, record->time_ns ? EVENT_PauseEvidence : EVENT_PauseOngoing, &payload);
}

static int send_oldest(struct pause_records *records, const struct host_stream *stream)
{
    SCOPED_MEMORY struct held_pause *held = records->list;
    int result = send_held(records, stream, held);

    DL_DELETE(records->list, held);
    records->count--;
    late_stacks_drop(&records->stacks, held->record.serial);
    return result;
}

static int send_ongoing(struct pause_records *records, const struct host_stream *stream)
{
    SCOPED_MEMORY struct held_pause *held = records->ongoing;

    records->ongoing = NULL;
    return held ? send_held(records, stream, held) : 0;
}

int pause_records_add(struct pause_records *records, const struct host_stream *stream, struct cursor bytes)
{
    int result = send_ongoing(records, stream);
    struct held_pause *held = result ? NULL : calloc(1, sizeof(*held));
    struct pause_record *record;

    if (!held)
        return result ? result : -ENOMEM;
    record = &held->record;
    cursor_copy(&bytes, record, sizeof(*record));
    cursor_copy(&bytes, &held->limits, sizeof(held->limits));
    if (record->time_ns) {
        DL_APPEND(records->list, held);
        return ++records->count > MAX_HELD ? send_oldest(records, stream) : 0;
    }
    if (record->phase_ns[PHASE_SUSPENDING] > record->late.seen_ns + SIGNAL_INTERVAL_NS &&
        record->phase == PHASE_SUSPENDING)
        record->late = (struct late_thread){0};
    records->ongoing = held;
    return record->late.tid ? 0 : send_ongoing(records, stream);
}

/* The code of a thread that only lacked a CPU says nothing, so nothing waits for its names. */
static bool awaits_names(struct pause_records *records, const struct pause_record *record,
                         const struct method_finder *finder)
{
    const struct late_stack *stack = late_stacks_find(&records->stacks, record->serial, record->late.tid);

    return stack && finder->ask && late_stacks_ask(&records->stacks, stack, record->began_ns, finder) &&
           chief_state(&record->late) < FIRST_DELAY && records->count < MAX_HELD_FOR_NAMES;
}

int pause_records_release(struct pause_records *records, const struct host_stream *stream,
                          uint64_t watermark_ns)
{
    if (records->ongoing && !awaits_names(records, &records->ongoing->record, &stream->finder)) {
        int result = send_ongoing(records, stream);

        if (result)
            return result;
    }
    while (records->list && (records->list->record.time_ns < watermark_ns || watermark_ns == UINT64_MAX)) {
        const struct pause_record *record = &records->list->record;
        int result = stream->release(stream->context, record->time_ns);

        records->awaiting_names = !result && awaits_names(records, record, &stream->finder);
        if (!result && !records->awaiting_names)
            result = send_oldest(records, stream);
        if (result || records->awaiting_names)
            return result;
    }
    return stream->release(stream->context, watermark_ns);
}

void pause_records_free(struct pause_records *records)
{
    struct held_pause *held;
    struct held_pause *next;

    DL_FOREACH_SAFE (records->list, held, next)
        free(held);
    free(records->ongoing);
    late_stacks_free(&records->stacks);
}
