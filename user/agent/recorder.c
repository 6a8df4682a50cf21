#include "agent/recorder.h"

#include <ctype.h>
#include <sys/mman.h>

#include "agent/snapshots.h"
#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "clr/own_events.h"
#include "nettrace/writer.h"

/* Of one process. They bound the time that making a capture takes from the other processes. */
#define MAX_RECENT_BYTES ((size_t)8 * 1024 * 1024)
#define MAX_LASTING_BYTES ((size_t)24 * 1024 * 1024)
#define TURN_NS (20 * NS_PER_MS)
/* For the whole machine: this many at once, and then one a second. */
#define BURST_CAPTURES 100
#define CAPTURE_COST_NS NS_PER_S
/* A pause that goes on is captured when it ends, or after this long. */
#define HANG_NS (10 * NS_PER_S)

ENUM_NAMES(trigger_names, "signal", "pause", "oom", "snapshot");
ENUM_NAMES(capture_outcome_names, "written", "skipped", "failed");

struct recorded_process {
    const struct process_result *process;
    struct history history;
    enum trigger trigger;
    uint64_t due_ns;      /* 0 unless a capture is to be made */
    uint64_t captured_ns; /* for a pause; and the longest pause in that capture */
    uint64_t captured_pause_ns;
    uint64_t captured_exception_ns;
    bool had_snapshot;
};

/* The first call for a process, at its start, makes the recording and can fail. */
static struct recorded_process *recording_of(struct recorder *recorder, const struct process_result *process)
{
    return map_get(&recorder->recordings, process->pid, sizeof(struct recorded_process));
}

static int fill_capture(const struct recorded_process *recording, bool ended, struct pending_capture *capture)
{
    __attribute__((cleanup(writer_free))) struct writer writer = {0};
    const struct event_sink sink = writer_sink(&writer);
    uint32_t pid = recording->process->pid;
    int result = writer_open(&writer, capture->fd, pid, history_start_ns(&recording->history))
                     ?: history_replay(&recording->history, pid, &sink);

    if (!result && !ended)
        result = emit_end((struct event_origin){&sink, pid, recording->process->last_ns, 0}, 0, TAIL_COMPLETE,
                          false);
    result = result ?: writer_finish(&writer);
    capture->size = writer.offset;
    return result;
}

static struct label for_file_name(struct label label)
{
    for (char *at = label.text; *at; at++)
        if (!isascii(*at) || !(isalnum(*at) || *at == '.' || *at == '-'))
            *at = '_';
    return label;
}

/* gctrace-20260131T235959.999Z-pause-4242-Orders.nettrace, with any container's name before the pid. */
static void name_capture(const struct recorded_process *recording, struct pending_capture *capture)
{
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    struct label container = for_file_name(process_container_label(recording->process));
    char time[32];

    strftime(time, sizeof(time), "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){(time_t)(now_ns / NS_PER_S)}, &(struct tm){0}));
    snprintf(capture->name, sizeof(capture->name), CAPTURE_PREFIX "%s.%03uZ-%s-%s%s%u-%s" CAPTURE_SUFFIX,
             time, (unsigned)(now_ns % NS_PER_S / NS_PER_MS),
             name_of(&trigger_names, (uint32_t)capture->kind), container.text, *container.text ? "-" : "",
             recording->process->pid, for_file_name(process_label(recording->process)).text);
}

static void note_outcome(void *context, const struct pending_capture *capture, int result)
{
    struct recorder *recorder = context;

    recorder->captures[capture->kind][result ? CAPTURE_FAILED : CAPTURE_WRITTEN]++;
    recorder->tell(recorder->context, capture, result);
}

static void make_capture(struct recorder *recorder, struct recorded_process *recording, bool ended)
{
    struct pending_capture capture = {.fd = memfd_create("capture", MFD_CLOEXEC), .kind = recording->trigger};
    int result = capture.fd < 0 ? -errno : fill_capture(recording, ended, &capture);

    name_capture(recording, &capture);
    if (result)
        close_fd(&capture.fd);
    result = result ?: archive_send(&recorder->archive, &capture);
    if (result)
        note_outcome(recorder, &capture, result);
    recording->due_ns = 0;
}

static void take_snapshot(struct recorder *recorder, struct recorded_process *recording)
{
    struct pending_capture capture = {
        .fd = -1, .make = snapshot_make, .kind = TRIGGER_SNAPSHOT, .pid = recording->process->pid};
    int result;

    recording->had_snapshot = true;
    name_capture(recording, &capture);
    result = archive_send(&recorder->archive, &capture);
    if (result)
        note_outcome(recorder, &capture, result);
}

static void schedule(struct recorder *recorder, struct recorded_process *recording, enum trigger trigger,
                     uint64_t due_ns)
{
    recording->trigger = recording->due_ns && recording->trigger > trigger ? recording->trigger : trigger;
    recording->due_ns = min_u64(recording->due_ns ?: due_ns, due_ns);
    recorder->has_due = true;
}

static bool rate_allows(struct recorder *recorder)
{
    uint64_t earned_ns = max_u64(recorder->rate_ns, monotonic_ns()) + CAPTURE_COST_NS;

    if (earned_ns > monotonic_ns() + BURST_CAPTURES * CAPTURE_COST_NS)
        return false;
    recorder->rate_ns = earned_ns;
    return true;
}

/* A pause that is twice as long as the last one captured does not wait for the interval. One that is still
 * going on counts for less, so that its end is captured too. */
static void note_pause(struct recorder *recorder, struct recorded_process *recording, uint64_t pause_ns,
                       bool ongoing)
{
    uint64_t now_ns = monotonic_ns();
    bool in_interval = recording->captured_ns && now_ns < recording->captured_ns + recorder->interval_ns;

    if (pause_ns < recorder->over_ns)
        return;
    if (!recording->due_ns &&
        ((in_interval && pause_ns / 2 < recording->captured_pause_ns) || !rate_allows(recorder))) {
        recorder->captures[TRIGGER_PAUSE][CAPTURE_SKIPPED] += !ongoing;
        return;
    }
    recording->captured_ns = now_ns;
    recording->captured_pause_ns =
        max_u64(in_interval ? recording->captured_pause_ns : 0, ongoing ? pause_ns / 2 : pause_ns);
    schedule(recorder, recording, TRIGGER_PAUSE, now_ns + (ongoing ? HANG_NS : 0));
}

/* A process that catches it may throw it many times a second. */
static void note_exception(struct recorder *recorder, struct recorded_process *recording)
{
    uint64_t now_ns = monotonic_ns();

    if (recording->captured_exception_ns &&
        now_ns < recording->captured_exception_ns + recorder->interval_ns) {
        recorder->captures[TRIGGER_OOM][CAPTURE_SKIPPED] += !recording->due_ns;
    } else if (recording->due_ns || rate_allows(recorder)) {
        recording->captured_exception_ns = now_ns;
        schedule(recorder, recording, TRIGGER_OOM, now_ns);
    } else {
        recorder->captures[TRIGGER_OOM][CAPTURE_SKIPPED]++;
    }
}

/* Among many processes most are about as large as the largest, so they are seldom searched. */
static struct history *about_largest(struct recorder *recorder, struct history *history)
{
    struct recorded_process *other;

    if (history_bytes(history) + HISTORY_CHUNK_BYTES > recorder->most_bytes &&
        history->recent.bytes > 2 * HISTORY_CHUNK_BYTES)
        return history;
    map_for_each (&recorder->recordings, other)
        if (history_bytes(&other->history) > history_bytes(history))
            history = &other->history;
    recorder->most_bytes = history_bytes(history);
    return history;
}

/* The room comes from whichever process has most, so that one that floods crowds out only its own events. */
static int keep_within_budget(struct recorder *recorder, struct recorded_process *recording)
{
    int result = 0;

    while (!result) {
        struct history *history = &recording->history;
        bool too_large =
            history->recent.bytes > MAX_RECENT_BYTES || history->lasting.bytes > MAX_LASTING_BYTES;
        size_t before;

        recorder->most_bytes = max_u64(recorder->most_bytes, history_bytes(history));
        if (!too_large && recorder->bytes <= recorder->max_bytes)
            break;
        history = too_large ? history : about_largest(recorder, history);
        before = history_bytes(history);
        result = history_shrink(history, history->lasting.bytes >
                                             (too_large ? MAX_LASTING_BYTES : 3 * history->recent.bytes));
        recorder->bytes += history_bytes(history) - before;
        recorder->crowded_out_bytes += saturating_sub(before, history_bytes(history));
    }
    return result < 0 ? result : 0;
}

static int take_start(void *context, const struct process_result *process)
{
    struct recorded_process *recording = recording_of(context, process);

    if (recording)
        recording->process = process;
    return recording ? 0 : -ENOMEM;
}

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    struct recorder *recorder = context;
    struct recorded_process *recording = recording_of(recorder, process);
    size_t before = history_bytes(&recording->history);
    int result = history_add(&recording->history, event);

    recorder->bytes += history_bytes(&recording->history) - before;
    if (event->type->key == EVENT_OutOfMemory)
        note_exception(recorder, recording);
    if (event->type->key == EVENT_Memory && recorder->snapshot_share > 0 && !recording->had_snapshot &&
        snapshot_is_due(&process->memory, recorder->snapshot_share))
        take_snapshot(recorder, recording);
    return result ?: keep_within_budget(recorder, recording);
}

/* The window counts back from a GC's start, so that neither a long pause nor a quiet hour empties it. */
static int take_collection(void *context, const struct process_result *process,
                           const struct collection *collection)
{
    struct recorder *recorder = context;
    struct recorded_process *recording = recording_of(recorder, process);
    size_t before = history_bytes(&recording->history);
    int result = recording->due_ns
                     ? 0
                     : history_drop_before(&recording->history,
                                           saturating_sub(collection->gc.time_ns, recorder->window_ns));

    recorder->bytes += history_bytes(&recording->history) - before;
    note_pause(recorder, recording, collection->gc.pause_ns, false);
    return result;
}

static int take_pause(void *context, const struct process_result *process, const struct paired_pause *pause,
                      const struct explanation *explanation)
{
    (void)explanation;
    if (!pause->number)
        note_pause(context, recording_of(context, process), saturating_sub(pause->end_ns, pause->begin_ns),
                   false);
    return 0;
}

static int take_ongoing(void *context, const struct process_result *process,
                        const struct ongoing_pause *pause)
{
    note_pause(context, recording_of(context, process), pause->elapsed_ns, true);
    return 0;
}

static void release(void *recording)
{
    history_free(&((struct recorded_process *)recording)->history);
}

static int take_end(void *context, const struct process_result *process)
{
    struct recorder *recorder = context;
    struct recorded_process *recording = recording_of(recorder, process);
    bool died_in_pause = process->open_pause.begin_ns && process->open_pause.elapsed_ns >= recorder->over_ns;
    enum trigger trigger = process->oom_killed ? TRIGGER_OOM : TRIGGER_PAUSE;

    /* Whatever the interval, since there will be no other chance. */
    if (process->oom_killed || died_in_pause) {
        if (recording->due_ns || rate_allows(recorder))
            schedule(recorder, recording, trigger, monotonic_ns());
        else
            recorder->captures[trigger][CAPTURE_SKIPPED]++;
    }
    if (recording->due_ns)
        make_capture(recorder, recording, true);
    recorder->bytes -= history_bytes(&recording->history);
    release(recording);
    map_remove(&recorder->recordings, recording);
    return 0;
}

static int make_due_captures(void *context)
{
    struct recorder *recorder = context;
    uint64_t now_ns = monotonic_ns();
    struct recorded_process *recording;

    if (!recorder->has_due)
        return 0;
    recorder->has_due = false;
    map_for_each (&recorder->recordings, recording) {
        if (recording->due_ns && recording->due_ns <= now_ns && monotonic_ns() < now_ns + TURN_NS &&
            !archive_is_busy(&recorder->archive))
            make_capture(recorder, recording, false);
        recorder->has_due |= recording->due_ns != 0;
    }
    return 0;
}

struct observer recorder_observer(struct recorder *recorder)
{
    recorder->archive.done = note_outcome;
    recorder->archive.context = recorder;
    return (struct observer){.started = take_start,
                             .event = take_event,
                             .collection = take_collection,
                             .pause = take_pause,
                             .ongoing = take_ongoing,
                             .ended = take_end,
                             .tick = make_due_captures,
                             .context = recorder};
}

void recorder_request(struct recorder *recorder)
{
    struct recorded_process *recording;

    map_for_each (&recorder->recordings, recording)
        schedule(recorder, recording, TRIGGER_SIGNAL, monotonic_ns());
}

size_t recorder_close(struct recorder *recorder)
{
    map_clear(&recorder->recordings, release);
    return archive_close(&recorder->archive);
}
