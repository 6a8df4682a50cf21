#include "api/handle.h"

#include "base/scope.h"
#include "base/util.h"
#include "clr/spec.h"
#include "source/usdt/library.h"

const char *gctrace_version(void)
{
    return GCTRACE_VERSION;
}

static void complain(void *context, pid_t pid, int result, const struct error *error)
{
    const struct gctrace_options *given = context;

    if (given->on_problem)
        given->on_problem(given->context, pid, result, error->text);
}

struct gctrace *gctrace_new(const struct gctrace_options *options)
{
    struct gctrace *trace = calloc(1, sizeof(*trace));
    struct gctrace_options *given;

    if (!trace)
        return NULL;
    given = &trace->given;
    if (options)
        memcpy(given, options, min_u64(max_u64(options->size, sizeof(options->size)), sizeof(*options)));
    given->size = options ? options->size : sizeof(*options);
    snprintf(trace->core.library, sizeof(trace->core.library), "%s", given->probe_library ?: "");
    trace->core.options = (struct source_options){.providers[PROVIDER_RUNTIME] = GC_STATE,
                                                  .causes = !(given->flags & GCTRACE_NO_CAUSES),
                                                  .ring_bytes = given->ring_bytes,
                                                  .complain = complain,
                                                  .complain_context = given};
    if (given->on_memory)
        trace->core.options.memory = USUAL_MEMORY_SAMPLING;
    trace->core.analysis.keeps_little = true;
    trace->callbacks = callbacks_observer(trace);
    analysis_observe(&trace->core.analysis, &trace->callbacks);
    return trace;
}

void gctrace_free(struct gctrace *trace)
{
    if (trace)
        trace_free(&trace->core);
    free(trace);
}

const char *gctrace_error(const struct gctrace *trace)
{
    return trace ? trace->core.error.text : "out of memory";
}

static int check_not_started(struct trace *trace, const char *call)
{
    return trace->source ? fail(&trace->error, EALREADY, "%s: the trace has started already", call) : 0;
}

int gctrace_add_pid(struct gctrace *trace, int pid)
{
    if (trace->finished)
        return fail(&trace->core.error, EALREADY, "the trace has finished: make another");
    if (pid <= 0)
        return fail(&trace->core.error, EINVAL, "%d is not a process id: give a positive number", pid);
    return trace_add_pid(&trace->core, pid);
}

static int add_selector(struct trace *trace, const char *call, enum selector_kind kind, const char *text)
{
    return check_not_started(trace, call)
               ?: selection_add(&trace->options.selection, kind, text ?: "", &trace->error);
}

int gctrace_add_container(struct gctrace *trace, const char *container)
{
    return add_selector(&trace->core, __func__, SELECT_CONTAINER, container);
}

int gctrace_add_cgroup(struct gctrace *trace, const char *path)
{
    return add_selector(&trace->core, __func__, SELECT_CGROUP, path);
}

int gctrace_add_all(struct gctrace *trace)
{
    trace->core.takes_all |= !trace->core.source;
    return check_not_started(&trace->core, __func__);
}

static int set_providers(struct trace *trace, int pid, const bool named[PROVIDER_COUNT],
                         const struct provider_state states[PROVIDER_COUNT])
{
    int result = 0;

    for (int provider = 0; provider < PROVIDER_COUNT && !result; provider++)
        if (named[provider] || states[provider].enabled)
            result = trace_set_provider(trace, pid, provider, &states[provider]);
    if (result == -ESRCH)
        return fail(&trace->error, ESRCH, "process %d is no target of this trace: wait for its on_start",
                    pid);
    return result;
}

int gctrace_enable(struct gctrace *trace, int pid, const char *spec)
{
    struct provider_state states[PROVIDER_COUNT] = {0};

    return spec_parse(spec ?: "", states, &trace->core.error)
               ?: set_providers(&trace->core, pid, (bool[PROVIDER_COUNT]){0}, states);
}

int gctrace_disable(struct gctrace *trace, int pid, const char *providers)
{
    bool named[PROVIDER_COUNT] = {0};

    return spec_parse_names(providers ?: "", named, &trace->core.error)
               ?: set_providers(&trace->core, pid, named, (struct provider_state[PROVIDER_COUNT]){0});
}

static int check_options(const struct gctrace_options *given, struct error *error)
{
    if (given->size < offsetof(struct gctrace_options, on_problem))
        return fail(error, EINVAL, "set the options' size to sizeof(struct gctrace_options)");
    if (given->flags & ~GCTRACE_NO_CAUSES)
        return fail(error, EINVAL, "this libgctrace does not know the flags 0x%x: upgrade it",
                    given->flags & ~GCTRACE_NO_CAUSES);
    return 0;
}

/* A target resolves the path from another folder. */
static int find_library(struct trace *trace)
{
    char given[PATH_MAX];

    if (!*trace->library)
        return library_locate_for_api(trace->library, &trace->error);
    memcpy(given, trace->library, sizeof(given));
    return realpath(given, trace->library) ? 0 : fail(&trace->error, errno, "cannot find %s: %m", given);
}

int gctrace_start(struct gctrace *trace)
{
    struct trace *core = &trace->core;

    return check_not_started(core, __func__) ?: check_options(&trace->given, &core->error) ?: find_library(core) ?: trace_start(core);
}

int gctrace_fd(const struct gctrace *trace)
{
    return trace_fd(&trace->core);
}

static int run_callbacks(struct gctrace *trace, const char *call, bool to_the_end)
{
    struct trace *core = &trace->core;
    int result;

    if (trace->busy)
        return fail(&core->error, EDEADLK, "%s: a callback cannot call this", call);
    if (!core->source)
        return fail(&core->error, EINVAL, "%s: call gctrace_start first", call);
    trace->busy = true;
    trace->finished |= to_the_end;
    result = to_the_end ? trace_finish(core) : trace_take_turn(core);
    trace->busy = false;
    return result;
}

int gctrace_process(struct gctrace *trace)
{
    return run_callbacks(trace, __func__, false);
}

int gctrace_finish(struct gctrace *trace)
{
    return run_callbacks(trace, __func__, true);
}

size_t gctrace_target_count(const struct gctrace *trace)
{
    return trace_count(&trace->core).targets;
}
