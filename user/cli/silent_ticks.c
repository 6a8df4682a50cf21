#include "cli/silent_ticks.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "cli/cli.h"
#include "cli/runtime_state.h"
#include "clr/samples.h"

#define RANDOM_SAMPLING_SINCE 10
/* Each heap counts up to a tick by itself, for small, large and pinned objects apart. */
#define SILENT_BYTES_PER_HEAP 1000000
/* Ticks also stop while the library restarts its session, which is known only afterwards. */
#define LONGEST_GAP_NS NS_PER_S

struct watch {
    /* The library starts the session that gives ticks after the one that gives GCs, and before a rundown. */
    bool session_has_started;
    struct provider_state state;
    bool has_sampled;
    uint64_t excused_until_ns; /* by a sample, a loss, a gap or a change of state */
    uint64_t last_gc_ns;
    uint32_t last_gc_number;
    uint64_t silent_bytes;
};

bool has_random_sampling(const struct process *process)
{
    return process->runtime_version && strtol(process->runtime_version, NULL, 10) >= RANDOM_SAMPLING_SINCE;
}

static int take_event(void *context, const struct process *process, const struct event *event)
{
    struct map *processes = &((struct silent_ticks *)context)->processes;
    uint32_t key = event->type->key;
    struct watch *watch;

    if (!is_allocation_sample(key) && key != EVENT_Rundown && key != EVENT_RuntimeState &&
        key != EVENT_Gaps && key != EVENT_Lost && key != EVENT_End)
        return 0;
    watch = map_get(processes, process->pid, sizeof(*watch));
    if (!watch)
        return -ENOMEM;
    watch->session_has_started |= key == EVENT_Rundown || is_allocation_sample(key);
    watch->has_sampled |= is_allocation_sample(key);
    watch->excused_until_ns = event->time_ns;
    watch->silent_bytes = 0;
    if (key == EVENT_RuntimeState)
        watch->state = runtime_state_of(event);
    if (key == EVENT_End)
        map_remove(processes, watch);
    return 0;
}

static bool expects_ticks(const struct watch *watch)
{
    return watch->session_has_started && watch->state.level >= LEVEL_VERBOSE &&
           (watch->state.keywords & (KEYWORD_GC | KEYWORD_ALLOCATION_SAMPLING)) == KEYWORD_GC;
}

static void follow_other_tool(struct gctrace *trace, uint32_t pid, struct watch *watch, uint32_t gc_number)
{
    struct error error;

    watch->state.keywords |= KEYWORD_ALLOCATION_SAMPLING;
    say("process %u: another tool has turned on random sampling, which silences ticks; using that from GC %u "
        "on, so what was allocated just before is missing",
        pid, gc_number);
    if (session_set_provider(trace->session, (pid_t)pid, PROVIDER_RUNTIME, &watch->state, &error))
        say("%s", error.text);
}

/* A GC's bytes were allocated since the GC before it, so they count only if no excuse is as new as that. */
static int take_collection(void *context, const struct process *process, const struct collection *collection)
{
    struct silent_ticks *ticks = context;
    struct watch *watch = map_find(&ticks->processes, process->pid);

    if (!watch || collection->gc.kind == GC_BACKGROUND || !has_random_sampling(process))
        return 0;
    if (watch->last_gc_ns > watch->excused_until_ns && collection->gc.number == watch->last_gc_number + 1)
        watch->silent_bytes += collection->allocated.bytes;
    watch->last_gc_ns = collection->gc.time_ns;
    watch->last_gc_number = collection->gc.number;
    if (expects_ticks(watch) &&
        watch->silent_bytes >= SILENT_BYTES_PER_HEAP * max_u64(process->server_heaps, 1) &&
        (!watch->has_sampled || watch->last_gc_ns > watch->excused_until_ns + LONGEST_GAP_NS))
        follow_other_tool(ticks->trace, process->pid, watch, collection->gc.number);
    return 0;
}

struct observer silent_ticks_observer(struct silent_ticks *ticks)
{
    return (struct observer){.event = take_event, .collection = take_collection, .context = ticks};
}

void silent_ticks_free(struct silent_ticks *ticks)
{
    map_clear(&ticks->processes, NULL);
}
