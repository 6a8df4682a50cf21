#include "api/trace.h"

#include <errno.h>
#include <stdlib.h>

#include "base/scope.h"
#include "base/util.h"
#include "clr/spec.h"
#include "gctrace/control.h"
#include "source/bpf/kernel.h"
#include "source/usdt/library.h"

const char *gctrace_version(void)
{
    return GCTRACE_VERSION;
}

struct gctrace *gctrace_new(const struct gctrace_options *options)
{
    struct gctrace *trace = calloc(1, sizeof(*trace));

    if (!trace)
        return NULL;
    if (options)
        memcpy(&trace->given, options,
               min_u64(max_u64(options->size, sizeof(options->size)), sizeof(*options)));
    trace->given.size = options ? options->size : sizeof(*options);
    snprintf(trace->library, sizeof(trace->library), "%s", trace->given.probe_library ?: "");
    trace->options.providers[PROVIDER_RUNTIME] = GC_STATE;
    trace->options.causes = !(trace->given.flags & GCTRACE_NO_CAUSES);
    trace->options.ring_bytes = trace->given.ring_bytes;
    trace->callbacks = callbacks_observer(trace);
    analysis_observe(&trace->analysis, &trace->callbacks);
    return trace;
}

void trace_stop(struct gctrace *trace)
{
    if (trace->session)
        session_close(trace->session);
    trace->session = NULL;
}

void trace_release(struct gctrace *trace)
{
    trace_stop(trace);
    symbolizer_free(&trace->symbolizer);
    analysis_free(&trace->analysis);
    selection_free(&trace->options.selection);
    free(trace->pids.items);
}

void gctrace_free(struct gctrace *trace)
{
    if (trace)
        trace_release(trace);
    free(trace);
}

const char *gctrace_error(const struct gctrace *trace)
{
    return trace ? trace->error.text : "out of memory";
}

static int check_not_started(struct gctrace *trace, const char *call)
{
    return trace->session ? fail(&trace->error, EALREADY, "%s: the trace has started already", call) : 0;
}

static int check_running(struct gctrace *trace, const char *call)
{
    if (trace->busy)
        return fail(&trace->error, EDEADLK, "%s: a callback cannot call this", call);
    return trace->session ? 0 : fail(&trace->error, EINVAL, "%s: call gctrace_start first", call);
}

/* It waits for the next turn, so that no callback runs anywhere else. */
int gctrace_add_pid(struct gctrace *trace, int pid)
{
    if (trace->finished)
        return fail(&trace->error, EALREADY, "the trace has finished: make another");
    if (pid <= 0)
        return fail(&trace->error, EINVAL, "%d is not a process id: give a positive number", pid);
    return growing_add(trace->pids, pid) ? fail(&trace->error, ENOMEM, "out of memory") : 0;
}

static int add_selector(struct gctrace *trace, const char *call, enum selector_kind kind, const char *text)
{
    return check_not_started(trace, call)
               ?: selection_add(&trace->options.selection, kind, text ?: "", &trace->error);
}

int gctrace_add_container(struct gctrace *trace, const char *container)
{
    return add_selector(trace, __func__, SELECT_CONTAINER, container);
}

int gctrace_add_cgroup(struct gctrace *trace, const char *path)
{
    return add_selector(trace, __func__, SELECT_CGROUP, path);
}

int gctrace_add_all(struct gctrace *trace)
{
    trace->takes_all |= !trace->session;
    return check_not_started(trace, __func__);
}

static int set_providers(struct gctrace *trace, int pid, const bool named[PROVIDER_COUNT],
                         const struct provider_state states[PROVIDER_COUNT])
{
    int result = 0;

    if (pid && !(trace->session && session_has(trace->session, pid)))
        return fail(&trace->error, ESRCH, "process %d is no target of this trace: wait for its on_start",
                    pid);
    for (int provider = 0; provider < PROVIDER_COUNT && !result; provider++) {
        if (!named[provider] && !states[provider].enabled)
            continue;
        if (trace->session)
            result = session_set_provider(trace->session, pid, provider, &states[provider], &trace->error);
        else
            trace->options.providers[provider] = states[provider];
    }
    return result;
}

int gctrace_enable(struct gctrace *trace, int pid, const char *spec)
{
    struct provider_state states[PROVIDER_COUNT] = {0};

    return spec_parse(spec ?: "", states, &trace->error)
               ?: set_providers(trace, pid, (bool[PROVIDER_COUNT]){0}, states);
}

int gctrace_disable(struct gctrace *trace, int pid, const char *providers)
{
    bool named[PROVIDER_COUNT] = {0};

    return spec_parse_names(providers ?: "", named, &trace->error)
               ?: set_providers(trace, pid, named, (struct provider_state[PROVIDER_COUNT]){0});
}

static void complain(void *context, pid_t pid, int result, const struct error *error)
{
    const struct gctrace_options *given = &((struct gctrace *)context)->given;

    if (given->on_problem)
        given->on_problem(given->context, pid, result, error->text);
}

static int check_options(struct gctrace *trace)
{
    uint32_t wanted_bytes = trace->options.ring_bytes ?: DEFAULT_RING_BYTES;

    if (trace->callbacks.context && trace->given.size < offsetof(struct gctrace_options, on_problem))
        return fail(&trace->error, EINVAL, "set the options' size to sizeof(struct gctrace_options)");
    if (trace->given.flags & ~GCTRACE_NO_CAUSES)
        return fail(&trace->error, EINVAL, "this libgctrace does not know the flags 0x%x: upgrade it",
                    trace->given.flags & ~GCTRACE_NO_CAUSES);
    if (kernel_check_ring_size(wanted_bytes, &trace->error))
        return -EINVAL;
    for (trace->options.ring_bytes = MIN_RING_BYTES; trace->options.ring_bytes < wanted_bytes;)
        trace->options.ring_bytes *= 2;
    return 0;
}

/* A target resolves the path from another folder. */
static int find_library(struct gctrace *trace)
{
    char given[PATH_MAX];

    if (!*trace->library)
        return library_locate_for_api(trace->library, &trace->error);
    memcpy(given, trace->library, sizeof(given));
    return realpath(given, trace->library) ? 0 : fail(&trace->error, errno, "cannot find %s: %m", given);
}

int gctrace_start(struct gctrace *trace)
{
    struct session_options *options = &trace->options;
    int result = check_not_started(trace, __func__) ?: check_options(trace) ?: find_library(trace);

    if (result)
        return result;
    if (trace->takes_all)
        selection_free(&options->selection);
    result = selection_resolve(&options->selection, &trace->error);
    if (result && result != -ENOENT)
        return result;
    if (result)
        error_format(&trace->absence, "%.900s; waiting for it", trace->error.text);
    if (trace->takes_all || options->selection.selectors.count)
        options->follow = FOLLOW_SELECTED;
    options->library = trace->library;
    options->sink = trace->symbolizer.sink = analysis_sink(&trace->analysis);
    if ((options->flags & STATE_STACKS) || trace->symbolizer.type_arguments)
        options->sink = symbolizer_sink(&trace->symbolizer);
    options->complain = complain;
    options->complain_context = trace;
    return session_open(&trace->session, options, &trace->error);
}

int gctrace_fd(const struct gctrace *trace)
{
    return trace->session ? session_fd(trace->session) : -1;
}

static int take_turn(struct gctrace *trace)
{
    /* A callback may add to the list, for the next turn. */
    SCOPED_MEMORY pid_t *pids = trace->pids.items;
    size_t count = trace->pids.count;

    memset(&trace->pids, 0, sizeof(trace->pids));
    if (*trace->absence.text)
        complain(trace, 0, -ENOENT, &trace->absence);
    *trace->absence.text = '\0';
    for (size_t i = 0; i < count; i++)
        session_add(trace->session, pids[i]);
    return session_process(trace->session) ?: analysis_tick(&trace->analysis);
}

static int run(struct gctrace *trace, const char *call, bool to_the_end)
{
    int result = check_running(trace, call);

    if (result)
        return result;
    trace->busy = true;
    trace->finished |= to_the_end;
    trace->pids.count = to_the_end ? 0 : trace->pids.count;
    result = to_the_end ? session_finish(trace->session) : take_turn(trace);
    trace->busy = false;
    return result ? fail(&trace->error, -result, "the trace has stopped: %s", strerror(-result)) : 0;
}

int gctrace_process(struct gctrace *trace)
{
    return run(trace, __func__, false);
}

int gctrace_finish(struct gctrace *trace)
{
    return run(trace, __func__, true);
}

size_t gctrace_target_count(const struct gctrace *trace)
{
    return trace->pids.count + (trace->session ? session_targets(trace->session) : 0);
}
