#include "analysis/process.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"

static void replace_text(char **text, struct utf16 value)
{
    free(*text);
    *text = value.units ? text_from_utf16(value) : NULL;
}

static void note_description(struct process *process, struct clr_Process description)
{
    replace_text(&process->command, description.Command);
    replace_text(&process->runtime_version, description.RuntimeVersion);
    process->mode = description.GCMode <= GC_MODE_SERVER ? description.GCMode : GC_MODE_UNKNOWN;
    replace_text(&process->name, description.Name);
    replace_text(&process->container, description.Container);
    replace_text(&process->container_name, description.ContainerName);
    replace_text(&process->pod, description.Pod);
    replace_text(&process->namespace, description.Namespace);
    process->server_heaps = description.ServerHeaps;
    process->evidence_kinds = description.Evidence;
    process->missing_evidence = description.MissingEvidence;
    process->described = process->runtime_version != NULL;
}

/* The event's own version is that of the build. The product's is the name of the runtime's folder, unless the
 * application brought its own. */
static void note_runtime(struct process *process, struct clr_RuntimeInformation runtime)
{
    SCOPED_MEMORY char *path = process->runtime_version ? NULL : text_from_utf16(runtime.RuntimeDllPath);
    const char *folder = path ? shared_runtime_folder(path) : NULL;
    struct shown major = show_count(runtime.VMMajorVersion);

    if (folder)
        process->runtime_version = strndup(folder, strcspn(folder, "/\\"));
    else if (path && runtime.VMMajorVersion > 4)
        process->runtime_version = strdup(major.text);
}

/* No event states the mode. Under workstation GC, the thread that needs a GC is the one that runs it. */
static void note_gc_start(struct process *process, uint64_t tid)
{
    if (process->mode == GC_MODE_UNKNOWN && process->trigger_tid)
        process->mode = process->trigger_tid == tid ? GC_MODE_WORKSTATION : GC_MODE_SERVER;
}

/* In a file of `dotnet-trace collect-linux`. The name is the kernel's, and changes at an exec. */
static void note_system_process(struct process *process, struct cursor bytes)
{
    struct cursor name;

    cursor_varint(&bytes); /* its pid in its own namespace */
    name = cursor_slice(&bytes, cursor_u16(&bytes));
    if (bytes.failed || !name.left || (process->command && !process->name))
        return;
    free(process->name);
    free(process->command);
    process->name = text_from_bytes(name.at, name.left);
    process->command = text_from_bytes(name.at, name.left);
}

static void note_foreign(struct process *process, const struct event *event)
{
    struct cursor bytes = event->payload.bytes;
    const struct event_type *type = event->type;

    if (!strcmp(type->provider_name, "Universal.System"))
        note_system_process(process, bytes);
    else if (type->id && !process->command && !strcmp(type->provider_name, "Microsoft-DotNETCore-EventPipe"))
        replace_text(&process->command, cursor_utf16(&bytes));
}

void process_note(struct process *process, const struct event *event)
{
    struct payload payload = event->payload;

    if (!process->first_ns)
        process->first_ns = event->time_ns;
    process->last_ns = max_u64(process->last_ns, event->time_ns);
    process->events += event_provider(event->type) != PROVIDER_GCTRACE;
    process->runtime_events += event_provider(event->type) == PROVIDER_RUNTIME;
    process->has_rundown |= event_provider(event->type) == PROVIDER_RUNDOWN;
    coverage_note(&process->coverage, event);
    switch (event->type->key) {
    case EVENT_Process:
        note_description(process, clr_read_Process(&payload));
        break;
    case EVENT_RuntimeInformationStart:
    case EVENT_RuntimeInformationDCStart:
        note_runtime(process, clr_read_RuntimeInformation(&payload));
        break;
    case EVENT_KEY(PROVIDER_FOREIGN, 0): /* the id of ExistingProcess */
    case EVENT_KEY(PROVIDER_FOREIGN, 1): /* of ProcessCreate, and of EventPipe's ProcessInfo */
        note_foreign(process, event);
        break;
    case EVENT_GCTriggered:
        process->trigger_tid = event->tid;
        break;
    case EVENT_GCStart:
        note_gc_start(process, event->tid);
        break;
    case EVENT_GCSettingsRundown:
        process->settings = clr_read_GCSettingsRundown(&payload);
        process->has_settings = true;
        break;
    case EVENT_BGCAllocWaitBegin:
    case EVENT_BGCAllocWaitEnd:
        profile_note_wait(&process->profile, event);
        break;
    case EVENT_Rundown:
        process->rundowns++;
        process->rundown_outcome = clr_read_Outcome(&payload).Outcome;
        break;
    case EVENT_Forcing:
        process->any_forced_number = process->forced_number = clr_read_Forcing(&payload).Number;
        process->forcing_outcome = JOB_INCOMPLETE; /* until its end says otherwise */
        break;
    case EVENT_ForcedGC:
        process->any_forced_number = clr_read_Forcing(&payload).Number;
        break;
    case EVENT_ForcingEnded:
        process->forcing_outcome = clr_read_Outcome(&payload).Outcome;
        break;
    case EVENT_Lost:
        process->lost += clr_read_Lost(&payload).Count;
        break;
    case EVENT_Gaps: {
        struct clr_Gaps gaps = clr_read_Gaps(&payload);

        process->gaps += gaps.Count;
        process->gaps_ns += gaps.DurationNs;
        break;
    }
    case EVENT_End: {
        struct clr_End end = clr_read_End(&payload);

        process->filtered = end.Filtered;
        process->tail = end.Tail;
        process->oom_killed = end.OutOfMemory;
        break;
    }
    default:
        break;
    }
}

int process_count(struct process *process, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;
    struct gc_totals *totals = &process->totals;

    profile_count(&process->profile, collection);

    totals->count++;
    totals->by_generation[gc->generation]++;
    totals->background += gc->kind == GC_BACKGROUND;
    totals->pause_ns += gc->pause_ns;
    totals->restart_ns += gc->restart_ns;
    totals->setup_ns += gc->setup_ns;
    histogram_add(&totals->pauses, gc->pause_ns);
    coverage_count(&process->coverage, collection);
    if (collection->heaps && (!totals->fewest_heaps || collection->heaps < totals->fewest_heaps))
        totals->fewest_heaps = collection->heaps;
    if (collection->heaps > totals->most_heaps)
        totals->most_heaps = collection->heaps;
    return cause_totals_count(&process->causes, collection);
}

void process_free(struct process *process)
{
    free(process->command);
    free(process->runtime_version);
    free(process->name);
    free(process->open_pause.words);
    free(process->container);
    free(process->container_name);
    free(process->pod);
    free(process->namespace);
    wall_clock_free(&process->wall_clock);
    cause_totals_free(&process->causes);
    object_counts_free(&process->object_counts);
    profile_free(&process->profile);
    for (int i = 0; i < MAX_INSTANCES && process->instances[i]; i++) {
        attribution_free(&process->instances[i]->attribution);
        free(process->instances[i]);
    }
}

uint64_t process_unseen_gcs(const struct process *process)
{
    uint64_t count = 0;

    for (int i = 0; i < MAX_INSTANCES && process->instances[i]; i++)
        count += process->instances[i]->skipped;
    return count;
}

bool process_is_complete(const struct process *process)
{
    return !process->lost && !process->gaps && !process->rundown_outcome && !process->forcing_outcome &&
           process->tail == TAIL_COMPLETE;
}

unsigned process_runtime_major(const struct process *process)
{
    return process->runtime_version ? (unsigned)strtoul(process->runtime_version, NULL, 10) : 0;
}

uint64_t process_watched_ns(const struct process *process)
{
    return coverage_seen_ns(&process->coverage.gc_events, process->first_ns, process->last_ns);
}

double process_paused_percent(const struct process *process)
{
    uint64_t span_ns = process_watched_ns(process);

    return span_ns ? 100.0 * (double)process->totals.pause_ns / (double)span_ns : 0;
}

static struct label label_of(const char *text, size_t length)
{
    struct label label;

    length = strnlen(text, min_u64(length, sizeof(label.text) - 1));
    while (length && (text[length] & 0xc0) == 0x80) /* not within a character */
        length--;
    *(char *)mempcpy(label.text, text, length) = '\0';
    return label;
}

struct label process_container_label(const struct process *process)
{
    return process->container_name ? label_of(process->container_name, SIZE_MAX)
                                   : label_of(process->container ?: "", SHORT_ID_DIGITS);
}

struct label process_label(const struct process *process)
{
    return label_of(process->name ?: "", SIZE_MAX);
}
