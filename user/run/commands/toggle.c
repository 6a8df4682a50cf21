#include "run/commands/toggle.h"

#include <string.h>

#include "base/util.h"
#include "run/io/message.h"
#include "source/bpf/kernel.h"
#include "source/bpf/state.h"

#define CONFIRM_WAIT_NS (3 * NS_PER_S)
#define CONFIRM_POLL_MS 2

static bool fits(const struct trace_maps *trace, const struct toggle_options *change)
{
    struct target_slot slot;

    /* In another pid namespace the same number is another process. */
    if (change->trace_id ? trace->id != change->trace_id : trace->owner.pid_namespace != own_pid_namespace())
        return false;
    return !change->pid || state_read_slot(trace, change->pid, &slot);
}

static const struct trace_maps *choose_trace(const struct trace_list *list,
                                             const struct toggle_options *change)
{
    const struct trace_maps *chosen = NULL;

    for (size_t i = 0; i < list->count; i++) {
        if (!fits(&list->traces[i], change))
            continue;
        if (chosen) {
            say("several traces fit, among them %u and %u: choose one from `gctrace status` with --trace",
                chosen->id, list->traces[i].id);
            return NULL;
        }
        chosen = &list->traces[i];
    }
    if (chosen)
        return chosen;
    if (change->trace_id)
        say("there is no trace %u%s: `gctrace status` lists the running ones", change->trace_id,
            change->pid ? " of that process" : "");
    else if (change->pid)
        say("no trace has process %u: start one with `gctrace run -p %u`", change->pid, change->pid);
    else
        say("no trace is running: start one with `gctrace run`, which takes --providers");
    return NULL;
}

/* Returns a target whose runtime does not have the state that the map holds for it, or 0. */
static uint32_t find_unconfirmed(const struct trace_maps *trace, uint32_t only_pid)
{
    struct state_snapshot snapshot;
    uint32_t pids[MAX_TARGETS];
    size_t count = state_list_targets(trace, pids);

    state_read(trace, &snapshot);
    for (size_t i = 0; i < count; i++) {
        struct provider_state wanted[PROVIDER_COUNT];
        struct target_slot slot;

        state_of_target(&snapshot, pids[i], wanted);
        if ((!only_pid || pids[i] == only_pid) && state_read_slot(trace, pids[i], &slot) &&
            !slot.is_unlinked && memcmp(slot.applied, wanted, sizeof(wanted)) != 0)
            return pids[i];
    }
    return 0;
}

/* Returns how many targets it told of. */
static size_t tell_of_unlinked(const struct trace_maps *trace, uint32_t only_pid)
{
    uint32_t pids[MAX_TARGETS];
    size_t told = 0;

    for (size_t i = 0, count = state_list_targets(trace, pids); i < count; i++) {
        struct target_slot slot;

        if ((!only_pid || pids[i] == only_pid) && state_read_slot(trace, pids[i], &slot) &&
            slot.is_unlinked) {
            say("process %u has no probe library, and keeps the providers that its trace started with: start "
                "another trace for it",
                pids[i]);
            told++;
        }
    }
    return told;
}

static int apply(const struct trace_maps *trace, const struct toggle_options *change)
{
    uint64_t deadline_ns = monotonic_ns() + CONFIRM_WAIT_NS;
    struct error error;
    uint32_t pid;

    if (tell_of_unlinked(trace, change->pid) && change->pid)
        return STATUS_FAILED;
    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        if (change->named[provider] &&
            state_write(trace, change->pid, provider, &change->providers[provider], &error))
            return failed(&error);
    if (change->enabling && change->named[PROVIDER_RUNTIME] && !gives_gc_events(change->providers))
        say("this replaces the runtime's keywords, so trace %u now sees no GC there: add +gc to keep them",
            trace->id);
    else if (!change->enabling && change->named[PROVIDER_RUNTIME])
        say("trace %u now sees no GC there, until `gctrace enable runtime:gc`", trace->id);
    while ((pid = find_unconfirmed(trace, change->pid)) && monotonic_ns() < deadline_ns)
        sleep_ms(CONFIRM_POLL_MS);
    if (pid)
        say("the kernel has the new state, but process %u has not confirmed it: it will once both it and the "
            "trace "
            "(process %u) run",
            pid, trace->owner.pid);
    return pid ? STATUS_FAILED : STATUS_OK;
}

int toggle_main(struct toggle_options *change)
{
    struct trace_list list;
    struct error error;
    int status = STATUS_OK;

    if (kernel_check_rights(&error) || pins_list(&list, &error))
        return failed(&error);
    for (size_t i = 0; i < max_u64(change->targets.pid_count, 1); i++) {
        const struct trace_maps *trace;

        change->pid = change->targets.pid_count ? (uint32_t)change->targets.pids[i] : 0;
        trace = choose_trace(&list, change);
        if (!trace || apply(trace, change))
            status = STATUS_FAILED;
    }
    targets_free(&change->targets);
    trace_list_free(&list);
    return status;
}
