#include "analysis/process_events.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"

#define MAX_WAITING_THREADS 32768

static void replace_text(const char **text, struct utf16 value)
{
    free((char *)*text);
    *text = value.units ? text_from_utf16(value) : NULL;
}

static void note_description(struct description *description, struct clr_Process told)
{
    replace_text(&description->command, told.Command);
    replace_text(&description->runtime_version, told.RuntimeVersion);
    description->mode = told.GCMode <= GC_MODE_SERVER ? told.GCMode : GC_MODE_UNKNOWN;
    replace_text(&description->name, told.Name);
    replace_text(&description->container, told.Container);
    replace_text(&description->container_name, told.ContainerName);
    replace_text(&description->pod, told.Pod);
    replace_text(&description->namespace, told.Namespace);
    description->server_heaps = told.ServerHeaps;
    description->evidence_kinds = told.Evidence;
    description->missing_evidence = told.MissingEvidence;
    description->cpus = told.Cpus;
    description->cpu_limit_millicores = told.CpuLimitMillicores;
    description->memory_limit_bytes = told.MemoryLimitBytes;
}

/* The event's own version is that of the build. The product's is the name of the runtime's folder, unless the
 * application brought its own. */
static void note_runtime(struct description *description, struct clr_RuntimeInformation runtime)
{
    SCOPED_MEMORY char *path = description->runtime_version ? NULL : text_from_utf16(runtime.RuntimeDllPath);
    const char *folder = path ? shared_runtime_folder(path) : NULL;
    struct shown major = show_count(runtime.VMMajorVersion);

    if (folder)
        description->runtime_version = strndup(folder, strcspn(folder, "/\\"));
    else if (path && runtime.VMMajorVersion > 4)
        description->runtime_version = strdup(major.text);
}

/* No event states the mode. Under workstation GC, the thread that needs a GC is the one that runs it. */
static void note_gc_start(struct description *description, uint64_t trigger_tid, uint64_t tid)
{
    if (description->mode == GC_MODE_UNKNOWN && trigger_tid)
        description->mode = trigger_tid == tid ? GC_MODE_WORKSTATION : GC_MODE_SERVER;
}

/* In a file of `dotnet-trace collect-linux`. The name is the kernel's, and changes at an exec. */
static void note_system_process(struct description *description, struct cursor bytes)
{
    struct cursor name;

    cursor_varint(&bytes); /* its pid in its own namespace */
    name = cursor_slice(&bytes, cursor_u16(&bytes));
    if (bytes.failed || !name.left || (description->command && !description->name))
        return;
    free((char *)description->name);
    free((char *)description->command);
    description->name = text_from_bytes(name.at, name.left);
    description->command = text_from_bytes(name.at, name.left);
}

static void note_foreign(struct description *description, const struct event *event)
{
    struct cursor bytes = event->payload.bytes;
    const struct event_type *type = event->type;

    if (!strcmp(type->provider_name, "Universal.System"))
        note_system_process(description, bytes);
    else if (type->id && !description->command &&
             !strcmp(type->provider_name, "Microsoft-DotNETCore-EventPipe"))
        replace_text(&description->command, cursor_utf16(&bytes));
}

static void note_wait(struct map *waiting, struct statistic *wait_ns, const struct event *event)
{
    bool begins = event->type->key == EVENT_BGCAllocWaitBegin;
    uint64_t *since_ns = begins && map_count(waiting) < MAX_WAITING_THREADS
                             ? map_get(waiting, event->tid, sizeof(*since_ns))
                             : map_find(waiting, event->tid);

    if (since_ns && begins) {
        *since_ns = event->time_ns;
    } else if (since_ns) {
        statistic_add(wait_ns, saturating_sub(event->time_ns, *since_ns), 0);
        map_remove(waiting, since_ns);
    }
}

void process_events_take(struct process_events *state, struct process_result *process,
                         const struct event *event)
{
    if (!process->first_ns)
        process->first_ns = event->time_ns;
    process->last_ns = max_u64(process->last_ns, event->time_ns);
    process->events += event_provider(event->type) != PROVIDER_GCTRACE;
    process->runtime_events += event_provider(event->type) == PROVIDER_RUNTIME;
    process->has_rundown |= event_provider(event->type) == PROVIDER_RUNDOWN;
    switch (event->type->key) {
    case EVENT_Process:
        note_description(&process->description, FIELDS_OF(Process, event));
        process->described = process->description.runtime_version != NULL;
        break;
    case EVENT_RuntimeInformationStart:
    case EVENT_RuntimeInformationDCStart:
        note_runtime(&process->description, FIELDS_OF(RuntimeInformation, event));
        break;
    case EVENT_KEY(PROVIDER_FOREIGN, 0): /* the id of ExistingProcess */
    case EVENT_KEY(PROVIDER_FOREIGN, 1): /* of ProcessCreate, and of EventPipe's ProcessInfo */
        note_foreign(&process->description, event);
        break;
    case EVENT_GCTriggered:
        state->trigger_tid = event->tid;
        break;
    case EVENT_GCStart:
        note_gc_start(&process->description, state->trigger_tid, event->tid);
        process->first_gc_number = process->first_gc_number ?: FIELDS_OF(GCStart, event).Count;
        break;
    case EVENT_GCSettingsRundown:
        process->rundown_settings = FIELDS_OF(GCSettingsRundown, event);
        gc_settings_add_rundown(&process->settings, &process->rundown_settings);
        break;
    case EVENT_Settings:
        process->settings = gc_settings_of(event->payload);
        break;
    case EVENT_BGCAllocWaitBegin:
    case EVENT_BGCAllocWaitEnd:
        note_wait(&state->waiting, &process->allocation_wait_ns, event);
        break;
    case EVENT_Rundown:
        process->rundowns++;
        process->rundown_outcome = FIELDS_OF(Outcome, event).Outcome;
        break;
    case EVENT_Forcing:
        state->forced_number = process->forced_number = FIELDS_OF(Forcing, event).Number;
        process->forcing_outcome = JOB_INCOMPLETE; /* until its end says otherwise */
        break;
    case EVENT_ForcedGC:
        state->forced_number = FIELDS_OF(Forcing, event).Number;
        break;
    case EVENT_ForcingEnded:
        process->forcing_outcome = FIELDS_OF(Outcome, event).Outcome;
        break;
    case EVENT_Lost:
        process->lost += FIELDS_OF(Lost, event).Count;
        break;
    case EVENT_Gaps: {
        struct clr_Gaps gaps = FIELDS_OF(Gaps, event);

        process->gaps += gaps.Count;
        process->gaps_ns += gaps.DurationNs;
        break;
    }
    case EVENT_End: {
        struct clr_End end = FIELDS_OF(End, event);

        process->filtered = end.Filtered;
        process->tail = end.Tail;
        process->oom_killed = end.OutOfMemory;
        break;
    }
    default:
        break;
    }
}

void process_events_free(struct process_events *state)
{
    map_clear(&state->waiting, NULL);
}
