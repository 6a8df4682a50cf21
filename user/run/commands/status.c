#include "run/commands/status.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "clr/event.h"
#include "clr/spec.h"
#include "run/io/message.h"
#include "source/bpf/kernel.h"
#include "source/bpf/state.h"

struct target_status {
    uint32_t pid;
    struct provider_state providers[PROVIDER_COUNT];
    struct target_slot slot;
    bool applied;
};

static void print_providers(const struct provider_state providers[PROVIDER_COUNT])
{
    int printed = 0;

    for (int provider = 0; provider < PROVIDER_COUNT; provider++) {
        if (providers[provider].enabled) {
            fputs(printed++ ? "," : "", stdout);
            spec_print(stdout, provider, &providers[provider]);
        }
    }
    fputs(printed ? "" : "none", stdout);
}

static void print_trace(const struct trace_maps *trace, const struct provider_state defaults[PROVIDER_COUNT])
{
    printf("Trace %u, run by process %u%s\n", trace->id, trace->owner.pid,
           trace->owner.pid_namespace == own_pid_namespace() ? "" : " of another pid namespace");
    printf("  State map   " PINS_ROOT "/%u/state\n  Providers   ", trace->id);
    print_providers(defaults);
    printf("\n  %7s %12s %12s %12s  PROVIDERS\n", "PID", "PASSED", "FILTERED", "LOST");
}

static void print_target(const struct target_status *target)
{
    const struct target_slot *slot = &target->slot;

    printf("  %7u %12llu %12llu %12llu  ", target->pid, slot->passed, slot->filtered,
           slot->lost + slot->lost_elsewhere);
    print_providers(target->providers);
    puts(target->applied ? "" : " (not confirmed yet)");
}

static struct json_object *json_providers(const struct provider_state providers[PROVIDER_COUNT])
{
    struct json_object *array = json_object_new_array();

    for (int provider = 0; array && provider < PROVIDER_COUNT; provider++) {
        if (providers[provider].enabled) {
            struct json_object *item = json_object_new_object();

            json_put_text(item, "provider", provider_name(provider));
            json_put_count(item, "keywords", providers[provider].keywords);
            json_put_count(item, "level", provider_level(&providers[provider]));
            json_append(array, item);
        }
    }
    return array;
}

static void write_trace(const struct trace_maps *trace, const struct provider_state defaults[PROVIDER_COUNT])
{
    struct json_object *line = json_line("trace");
    char path[64];

    snprintf(path, sizeof(path), PINS_ROOT "/%u/state", trace->id);
    json_put_count(line, "trace", trace->id);
    json_put_count(line, "loader_pid", trace->owner.pid);
    json_put_text(line, "state_map", path);
    json_put(line, "providers", json_providers(defaults));
    json_write(stdout, line);
}

static void write_target(const struct trace_maps *trace, const struct target_status *target)
{
    struct json_object *line = json_line("target");

    json_put_count(line, "trace", trace->id);
    json_put_count(line, "pid", target->pid);
    json_put(line, "providers", json_providers(target->providers));
    json_put_flag(line, "applied", target->applied);
    json_put_count(line, "passed", target->slot.passed);
    json_put_count(line, "filtered", target->slot.filtered);
    json_put_count(line, "lost", target->slot.lost + target->slot.lost_elsewhere);
    json_write(stdout, line);
}

static bool is_selected(const struct selection *selection, const struct trace_maps *trace, uint32_t pid)
{
    SCOPED_PROC struct proc proc = {.dir = -1};

    return !selection->selectors.count ||
           (trace->owner.pid_namespace == own_pid_namespace() &&
            !proc_open(&proc, (pid_t)pid, &(struct error){0}) && selection_takes(selection, &proc));
}

static void show_trace(const struct trace_maps *trace, const struct selection *selection, bool json)
{
    struct provider_state defaults[PROVIDER_COUNT];
    struct state_snapshot snapshot;
    uint32_t pids[MAX_TARGETS];
    size_t count = state_list_targets(trace, pids);

    state_read(trace, &snapshot);
    state_of_target(&snapshot, 0, defaults);
    (json ? write_trace : print_trace)(trace, defaults);
    for (size_t i = 0; i < count; i++) {
        struct target_status target = {.pid = pids[i]};

        if (!is_selected(selection, trace, target.pid) || !state_read_slot(trace, target.pid, &target.slot))
            continue;
        state_of_target(&snapshot, target.pid, target.providers);
        if (target.slot.is_unlinked)
            memcpy(target.providers, target.slot.applied, sizeof(target.providers));
        target.applied = !memcmp(target.slot.applied, target.providers, sizeof(target.providers));
        if (json)
            write_target(trace, &target);
        else
            print_target(&target);
    }
}

int status_main(const struct selection *selection, bool json)
{
    struct trace_list list;
    struct error error;

    if (kernel_check_rights(&error) || pins_list(&list, &error))
        return failed(&error);
    if (!list.count)
        say("no trace is running");
    for (size_t i = 0; i < list.count; i++)
        show_trace(&list.traces[i], selection, json);
    trace_list_free(&list);
    return finish_output(stdout);
}
