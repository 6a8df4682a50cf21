#include "run/commands/heap_source.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "format/json/json_lines.h"
#include "heap/gcdump/gcdump.h"
#include "heap/walk/walk.h"
#include "run/forced_gc.h"
#include "run/io/message.h"
#include "run/replay.h"

#define PROGRESS_NS NS_PER_S
/* The walk's events are as large as events get, and several windows of them must fit. */
#define WALK_RING_BYTES (16U * 1024 * 1024)

struct reading {
    const struct heap_source *source;
    uint32_t pid; /* of the process whose GC the walk follows */
    struct heap_walk walk;
    uint64_t progress_ns;
    bool found;
    int usual_nice;
};

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    struct reading *reading = context;
    const struct heap_source *source = reading->source;

    /* A file can have many processes. */
    if (reading->walk.stage == WALK_AWAITED && event->type->key == EVENT_GCStart) {
        reading->pid = process->pid;
        reading->walk.wanted_number = process->forced_number;
    }
    if (reading->found || process->pid != (reading->pid ?: process->pid))
        return 0;
    source->pins->is_frozen = reading->walk.graph.objects.count != 0;
    return heap_walk_take(&reading->walk, event) ?: source->path ? pins_take(source->pins, event) : 0;
}

static int take_collection(void *context, const struct process_result *process,
                           const struct collection *collection)
{
    struct reading *reading = context;

    if (process->pid == reading->pid && reading->walk.stage == WALK_ENDED &&
        collection->gc.number == reading->walk.number) {
        reading->walk.graph.pause_ns = collection->gc.pause_ns;
        reading->walk.graph.unix_ns = wall_clock_at(&process->wall_clock, collection->gc.time_ns);
    }
    return 0;
}

static int show_progress(void *context)
{
    struct reading *reading = context;

    if (monotonic_ns() >= reading->progress_ns + PROGRESS_NS && reading->walk.stage == WALK_IN_GC) {
        say("%zu objects so far", reading->walk.graph.objects.count);
        reading->progress_ns = monotonic_ns();
    }
    return 0;
}

static int take_end(void *context, const struct process_result *process)
{
    struct reading *reading = context;
    const struct heap_source *source = reading->source;
    struct heap_graph *graph = source->graph;

    if (reading->found || process->pid != reading->pid ||
        !(reading->walk.graph.objects.count || reading->walk.too_large ||
          (!source->path && process->forced_number)))
        return 0;
    reading->found = true;
    if (!source->path)
        setpriority(PRIO_PROCESS, 0, reading->usual_nice);
    if (!source->path && heap_walk_is_whole(&reading->walk))
        say("%zu objects came; working out what retains them", reading->walk.graph.objects.count);
    if (heap_walk_load(&reading->walk, !process->lost && !process->forcing_outcome, source->lacks, graph))
        return -ENOMEM;
    for (size_t i = 0; i < graph->roots.count; i++)
        if (graph->roots.items[i].handle)
            graph->roots.items[i].stack = pins_stack(source->pins, graph->roots.items[i].handle);
    return source->take(source->context, process);
}

/* The process is paused for as long as gctrace takes, and gives up on one that waits for a CPU. */
static int force_walk(struct live *live)
{
    live->trace.options.ring_bytes = (uint32_t)max_u64(live->trace.options.ring_bytes, WALK_RING_BYTES);
    live->trace.options.providers[PROVIDER_RUNTIME] =
        (struct provider_state){KEYWORD_HEAP_DUMP | KEYWORD_MOVEMENT, LEVEL_INFORMATIONAL, 1};
    say("forcing a GC in process %d, and walking its heap", live->targets.pids[0]);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    return forced_gc_run(live, WANT_HEAP_WALK);
}

/* From the file, or live if that is -1. */
static int read_walk(const struct heap_source *source, int fd)
{
    struct reading reading = {
        .source = source, .progress_ns = monotonic_ns(), .usual_nice = getpriority(PRIO_PROCESS, 0)};
    struct lines lines = {.out = source->json, .min_pause_ns = UINT64_MAX};
    struct observer observers[] = {{.event = take_event,
                                    .collection = take_collection,
                                    .ended = take_end,
                                    .tick = show_progress,
                                    .context = &reading},
                                   lines_as_json(&lines)};
    struct analysis own = {0};
    int status;

    for (int i = 0; i < 1 + (source->json != NULL); i++)
        analysis_observe(source->path ? &own : &source->live->trace.analysis, &observers[i]);
    status = source->path ? replay(fd, source->path, &own) : force_walk(source->live);
    analysis_free(&own);
    heap_walk_free(&reading.walk);
    if (status || reading.found)
        return status;
    if (source->path)
        say("%s has no heap snapshot: take one with `sudo gctrace heap -p PID -o FILE`", source->path);
    return STATUS_FAILED;
}

static int read_whole(int fd, struct buffer *bytes)
{
    uint8_t piece[65536];
    ssize_t size;

    while (bytes->size <= UINT32_MAX && !bytes->failed && (size = read(fd, piece, sizeof(piece)))) {
        if (size < 0)
            return -errno;
        buffer_add(bytes, piece, (size_t)size);
    }
    return bytes->failed ? -ENOMEM : bytes->size > UINT32_MAX ? -EFBIG : 0;
}

static int read_gcdump(const struct heap_source *source, int fd)
{
    struct buffer bytes = {0};
    struct gcdump_process dumped = {0};
    struct error error;
    int result = read_whole(fd, &bytes);

    result = result ? fail(&error, -result, "%s", strerror(-result))
                    : gcdump_read(cursor_over(bytes.bytes, bytes.size), source->lacks, source->graph, &dumped,
                                  &error);
    buffer_free(&bytes);
    if (!result &&
        source->take(source->context,
                     &(struct process_result){.pid = dumped.pid,
                                              .description = {.command = dumped.name, .name = dumped.name}}))
        result = fail(&error, ENOMEM, "out of memory");
    free(dumped.name);
    if (result)
        say("cannot read %s: %s", source->path, error.text);
    return result ? STATUS_FAILED : STATUS_OK;
}

int heap_source_read(const struct heap_source *source)
{
    struct error error;
    SCOPED_FD int fd = source->path ? open_trace(source->path, &error) : -1;
    uint8_t head[GCDUMP_HEAD_BYTES];
    ssize_t size = fd < 0 ? 0 : pread(fd, head, sizeof(head), 0);

    if (source->path && fd < 0)
        return failed(&error);
    return size > 0 && gcdump_is(cursor_over(head, (size_t)size)) ? read_gcdump(source, fd)
                                                                  : read_walk(source, fd);
}

static int note_flaw(void *is_whole, const struct process_result *process)
{
    *(bool *)is_whole = process_is_complete(process) && !process->forcing_outcome;
    return 0;
}

int heap_source_record(struct live *live)
{
    bool is_whole = false;
    struct observer observer = {.ended = note_flaw, .context = &is_whole};
    int status;

    analysis_observe(&live->trace.analysis, &observer);
    status = force_walk(live);
    if (status || is_whole)
        return status;
    say("the snapshot is incomplete: the walk was cut short, or events of it were lost");
    return STATUS_FAILED;
}

struct waiting {
    uint64_t duration_ns;
    struct pins *pins;
};

/* The wait is under way once the trace is, and for stacks once the methods have names. */
static int take_while_waiting(void *context, const struct process_result *process, const struct event *event)
{
    const struct waiting *waiting = context;

    if (event->type->key == (waiting->pins ? EVENT_Rundown : EVENT_Process))
        say("waiting %s for the second snapshot; Ctrl-C takes it sooner", TIME_TEXT(waiting->duration_ns));
    if (event->type->key == EVENT_End && waiting->pins && process->lost)
        say("%" PRIu64
            " events were lost, so the stacks of some pins may be missing or wrong: raise --ring-size",
            process->lost);
    return waiting->pins ? pins_take(waiting->pins, event) : 0;
}

int heap_source_wait(struct live *live, struct pins *pins)
{
    struct observer observer = {.event = take_while_waiting,
                                .context = &(struct waiting){live->duration_ns, pins}};

    live->trace.options.providers[PROVIDER_RUNTIME] = GC_STATE;
    if (pins) {
        live->trace.options.providers[PROVIDER_RUNTIME].keywords |= KEYWORD_HANDLES;
        live->trace.options.wants = WANT_STACKS;
    }
    analysis_observe(&live->trace.analysis, &observer);
    return live_run(live);
}
