#include "agent/recorder.h"

#include <ctype.h>
#include <sys/mman.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "clr/remarks.h"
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

NAMES(trigger_names, "signal", "pause", "oom");
NAMES(capture_outcome_names, "written", "skipped", "failed");

struct flight {
    const struct process *process;
    struct history history;
    enum trigger trigger;
    uint64_t due_ns;      /* 0 unless a capture is to be made */
    uint64_t captured_ns; /* for a pause; and the longest pause in that capture */
    uint64_t captured_pause_ns;
};

static struct flight *flight_of(struct recorder *recorder, const struct process *process)
{
    return map_find(&recorder->flights, process->pid);
}

static int fill_parcel(const struct flight *flight, bool ended, struct parcel *parcel)
{
    __attribute__((cleanup(writer_free))) struct writer writer = {0};
    const struct event_sink sink = writer_sink(&writer);
    uint32_t pid = flight->process->pid;
    int result = writer_open(&writer, parcel->fd, pid, history_start_ns(&flight->history))
                     ?: history_replay(&flight->history, pid, &sink);

    if (!result && !ended)
        result =
            remark_end((struct remark){&sink, pid, flight->process->last_ns, 0}, 0, TAIL_COMPLETE, false);
    result = result ?: writer_finish(&writer);
    parcel->size = writer.offset;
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
static void name_parcel(const struct flight *flight, struct parcel *parcel)
{
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    struct label container = for_file_name(process_container_label(flight->process));
    char time[32];

    strftime(time, sizeof(time), "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){(time_t)(now_ns / NS_PER_S)}, &(struct tm){0}));
    snprintf(parcel->name, sizeof(parcel->name), CAPTURE_PREFIX "%s.%03uZ-%s-%s%s%u-%s" CAPTURE_SUFFIX, time,
             (unsigned)(now_ns % NS_PER_S / NS_PER_MS), name_of(&trigger_names, flight->trigger),
             container.text, *container.text ? "-" : "", flight->process->pid,
             for_file_name(process_label(flight->process)).text);
}

static void note_outcome(void *context, const struct parcel *parcel, int result)
{
    struct recorder *recorder = context;

    recorder->captures[parcel->kind][result ? CAPTURE_FAILED : CAPTURE_WRITTEN]++;
    recorder->tell(recorder->context, parcel, result);
}

static void capture(struct recorder *recorder, struct flight *flight, bool ended)
{
    struct parcel parcel = {.fd = memfd_create("capture", MFD_CLOEXEC), .kind = flight->trigger};
    int result = parcel.fd < 0 ? -errno : fill_parcel(flight, ended, &parcel);

    name_parcel(flight, &parcel);
    if (result)
        close_fd(&parcel.fd);
    result = result ?: archive_send(&recorder->archive, &parcel);
    if (result)
        note_outcome(recorder, &parcel, result);
    flight->due_ns = 0;
}

static void schedule(struct flight *flight, enum trigger trigger, uint64_t due_ns)
{
    flight->trigger = flight->due_ns && flight->trigger > trigger ? flight->trigger : trigger;
    flight->due_ns = min_u64(flight->due_ns ?: due_ns, due_ns);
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
static void note_pause(struct recorder *recorder, struct flight *flight, uint64_t pause_ns, bool ongoing)
{
    uint64_t now_ns = monotonic_ns();
    bool in_interval = flight->captured_ns && now_ns < flight->captured_ns + recorder->interval_ns;

    if (pause_ns < recorder->over_ns)
        return;
    if (!flight->due_ns &&
        ((in_interval && pause_ns / 2 < flight->captured_pause_ns) || !rate_allows(recorder))) {
        recorder->captures[TRIGGER_PAUSE][CAPTURE_SKIPPED] += !ongoing;
        return;
    }
    flight->captured_ns = now_ns;
    flight->captured_pause_ns =
        max_u64(in_interval ? flight->captured_pause_ns : 0, ongoing ? pause_ns / 2 : pause_ns);
    schedule(flight, TRIGGER_PAUSE, now_ns + (ongoing ? HANG_NS : 0));
}

/* The room comes from whichever process has most, so that one that floods crowds out only its own events. */
static int keep_within_budget(struct recorder *recorder, struct flight *flight)
{
    int result = 0;

    while (!result) {
        struct history *history = &flight->history;
        bool too_large =
            history->recent.bytes > MAX_RECENT_BYTES || history->lasting.bytes > MAX_LASTING_BYTES;
        struct flight *other;
        size_t before;

        if (!too_large && recorder->bytes <= recorder->max_bytes)
            break;
        map_for_each (&recorder->flights, other)
            if (!too_large && history_bytes(&other->history) > history_bytes(history))
                history = &other->history;
        before = history_bytes(history);
        result = history_shrink(history, history->lasting.bytes >
                                             (too_large ? MAX_LASTING_BYTES : 3 * history->recent.bytes));
        recorder->bytes += history_bytes(history) - before;
        recorder->crowded_out_bytes += excess(before, history_bytes(history));
    }
    return result < 0 ? result : 0;
}

static int take_start(void *context, const struct process *process)
{
    struct flight *flight = map_get(&((struct recorder *)context)->flights, process->pid, sizeof(*flight));

    if (flight)
        flight->process = process;
    return flight ? 0 : -ENOMEM;
}

static int take_event(void *context, const struct process *process, const struct event *event)
{
    struct recorder *recorder = context;
    struct flight *flight = flight_of(recorder, process);
    size_t before = history_bytes(&flight->history);
    int result = history_add(&flight->history, event);

    recorder->bytes += history_bytes(&flight->history) - before;
    return result ?: keep_within_budget(recorder, flight);
}

/* The window counts back from a GC's start, so that neither a long pause nor a quiet hour empties it. */
static int take_collection(void *context, const struct process *process, const struct collection *collection)
{
    struct recorder *recorder = context;
    struct flight *flight = flight_of(recorder, process);
    size_t before = history_bytes(&flight->history);
    int result = flight->due_ns ? 0
                                : history_drop_before(&flight->history,
                                                      excess(collection->gc.time_ns, recorder->window_ns));

    recorder->bytes += history_bytes(&flight->history) - before;
    note_pause(recorder, flight, collection->gc.pause_ns, false);
    return result;
}

static int take_pause(void *context, const struct process *process, const struct paired_pause *pause,
                      const struct explanation *explanation)
{
    (void)explanation;
    if (!pause->number)
        note_pause(context, flight_of(context, process), excess(pause->end_ns, pause->begin_ns), false);
    return 0;
}

static int take_ongoing(void *context, const struct process *process, const struct ongoing_pause *pause)
{
    note_pause(context, flight_of(context, process), pause->elapsed_ns, true);
    return 0;
}

static void release(void *flight)
{
    history_free(&((struct flight *)flight)->history);
}

static int take_end(void *context, const struct process *process)
{
    struct recorder *recorder = context;
    struct flight *flight = flight_of(recorder, process);
    bool died_in_pause = process->open_pause.begin_ns && process->open_pause.elapsed_ns >= recorder->over_ns;
    enum trigger trigger = process->oom_killed ? TRIGGER_OOM : TRIGGER_PAUSE;

    /* Whatever the interval, since there will be no other chance. */
    if (process->oom_killed || died_in_pause) {
        if (flight->due_ns || rate_allows(recorder))
            schedule(flight, trigger, monotonic_ns());
        else
            recorder->captures[trigger][CAPTURE_SKIPPED]++;
    }
    if (flight->due_ns)
        capture(recorder, flight, true);
    recorder->bytes -= history_bytes(&flight->history);
    release(flight);
    map_remove(&recorder->flights, flight);
    return 0;
}

static int make_due_captures(void *context)
{
    struct recorder *recorder = context;
    uint64_t now_ns = monotonic_ns();
    struct flight *flight;

    map_for_each (&recorder->flights, flight)
        if (flight->due_ns && flight->due_ns <= now_ns && monotonic_ns() < now_ns + TURN_NS &&
            !archive_is_busy(&recorder->archive))
            capture(recorder, flight, false);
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
    struct flight *flight;

    map_for_each (&recorder->flights, flight)
        schedule(flight, TRIGGER_SIGNAL, monotonic_ns());
}

size_t recorder_close(struct recorder *recorder)
{
    map_clear(&recorder->flights, release);
    return archive_close(&recorder->archive);
}
