/* gctrace enable and gctrace disable: change provider state in a running trace's map, and wait until the
 * runtimes have it. */
#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "cli/cli.h"
#include "cli/targets.h"
#include "clr/spec.h"
#include "source/bpf/kernel.h"
#include "source/bpf/state.h"

#define CONFIRM_WAIT_NS (3 * NS_PER_S)
#define CONFIRM_POLL_MS 2

struct change {
    bool enabling;
    bool named[PROVIDER_COUNT];
    struct provider_state providers[PROVIDER_COUNT];
    struct targets targets;
    uint32_t pid;      /* the one that is being changed, or 0 for every target */
    uint32_t trace_id; /* 0 for the only one there is */
};

static const struct argp_option options[] = {
    {"pid", 'p', "PID", 0, "Change it for this process alone", 0},
    {"trace", 't', "ID", 0, "The trace to change, as `gctrace status` lists it, if there are several", 0},
    {0},
};

static const struct argp_child children[] = {{.argp = &selection_parser}, {0}};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct change *change = state->input;
    struct error error;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &change->targets;
        return 0;
    case 'p':
        if (!targets_add(&change->targets, (pid_t)id_argument(state, "process", argument)))
            wrong_call(state, "out of memory");
        return 0;
    case 't':
        change->trace_id = id_argument(state, "trace", argument);
        return 0;
    case ARGP_KEY_ARG:
        if (change->enabling ? spec_parse(argument, change->providers, &error)
                             : spec_parse_names(argument, change->named, &error))
            wrong_call(state, "%s", error.text);
        for (int provider = 0; provider < PROVIDER_COUNT; provider++)
            change->named[provider] |= change->providers[provider].enabled != 0;
        return 0;
    case ARGP_KEY_NO_ARGS:
        wrong_call(state, "no provider is named: write, for example, `%s runtime%s`", state->name,
                   change->enabling ? ":gc:verbose" : "");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static bool fits(const struct trace_maps *trace, const struct change *change)
{
    struct target_slot slot;

    /* In another pid namespace the same number is another process. */
    if (change->trace_id ? trace->id != change->trace_id : trace->owner.pid_namespace != own_pid_namespace())
        return false;
    return !change->pid || state_read_slot(trace, change->pid, &slot);
}

static const struct trace_maps *choose_trace(const struct trace_list *list, const struct change *change)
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
            memcmp(slot.applied, wanted, sizeof(wanted)) != 0)
            return pids[i];
    }
    return 0;
}

static int apply(const struct trace_maps *trace, const struct change *change)
{
    uint64_t deadline_ns = monotonic_ns() + CONFIRM_WAIT_NS;
    struct error error;
    uint32_t pid;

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

static int toggle(const struct argp *parser, int argc, char **argv, bool enabling)
{
    struct change change = {.enabling = enabling, .targets.only_present = true};
    struct trace_list list;
    struct error error;
    int status = STATUS_OK;

    parse_arguments(parser, argc, argv, &change);
    if (kernel_check_rights(&error) || pins_list(&list, &error))
        return failed(&error);
    for (size_t i = 0; i < max_u64(change.targets.pid_count, 1); i++) {
        const struct trace_maps *trace;

        change.pid = change.targets.pid_count ? (uint32_t)change.targets.pids[i] : 0;
        trace = choose_trace(&list, &change);
        if (!trace || apply(trace, &change))
            status = STATUS_FAILED;
    }
    targets_free(&change.targets);
    trace_list_free(&list);
    return status;
}

int command_enable(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse,
        .children = children,
        .args_doc = "SPEC",
        .doc = "Replaces the keywords and level of the providers in SPEC, in a running trace, and returns "
               "when the "
               "runtime has them. SPEC is Name[:Keywords[:Level]], comma-separated."
               "\vExamples:\n"
               "  sudo gctrace enable runtime:gc:verbose\n"
               "  sudo gctrace enable runtime:gc+loader,private -p 4242",
    };

    return toggle(&parser, argc, argv, true);
}

int command_disable(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse,
        .children = children,
        .args_doc = "PROVIDER",
        .doc = "Turns a provider (runtime, rundown, stress or private) off in a running trace. The runtime "
               "stops "
               "producing its events unless someone else wants them."
               "\vExample:\n"
               "  sudo gctrace disable private -p 4242",
    };

    return toggle(&parser, argc, argv, false);
}
