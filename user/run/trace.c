#include "run/trace.h"

#include "base/scope.h"
#include "source/bpf/kernel.h"
#include "source/eventpipe/eventpipe_source.h"
#include "source/usdt/usdt_source.h"

int trace_add_pid(struct trace *trace, pid_t pid)
{
    return growing_add(trace->pids, pid) ? fail(&trace->error, ENOMEM, "out of memory") : 0;
}

int trace_set_provider(struct trace *trace, pid_t pid, enum provider provider,
                       const struct provider_state *state)
{
    if (trace->source)
        return trace->source->type->set_provider(trace->source, pid, provider, state, &trace->error);
    if (pid)
        return fail(&trace->error, ESRCH, "process %d is no target of this trace", pid);
    trace->options.providers[provider] = *state;
    return 0;
}

static int round_ring_size(struct trace *trace)
{
    uint32_t wanted_bytes = trace->options.ring_bytes ?: DEFAULT_RING_BYTES;
    int result = kernel_check_ring_size(wanted_bytes, &trace->error);

    if (result)
        return result;
    for (trace->options.ring_bytes = MIN_RING_BYTES; trace->options.ring_bytes < wanted_bytes;)
        trace->options.ring_bytes *= 2;
    return 0;
}

int trace_start(struct trace *trace)
{
    struct source_options *options = &trace->options;
    int result;

    if (trace->takes_all)
        selection_free(&options->selection);
    result = round_ring_size(trace) ?: selection_resolve(&options->selection, &trace->error);
    if (result && result != -ENOENT)
        return result;
    if (result)
        error_format(&trace->absence, "%.900s; waiting for it", trace->error.text);
    if (trace->takes_all || options->selection.selectors.count)
        options->follow = FOLLOW_SELECTED;
    options->library = trace->library;
    options->sink = trace->symbolizer.sink = analysis_sink(&trace->analysis);
    if ((options->wants & WANT_STACKS) || trace->symbolizer.type_arguments)
        options->sink = symbolizer_sink(&trace->symbolizer);
    return (trace->no_bpf ? eventpipe_source_type : usdt_source_type)
        .open(&trace->source, options, &trace->error);
}

int trace_fd(const struct trace *trace)
{
    return trace->source ? trace->source->type->descriptor(trace->source) : -1;
}

int trace_take_turn(struct trace *trace)
{
    /* An observer may add to the list, for the next turn. */
    SCOPED_MEMORY pid_t *pids = trace->pids.items;
    size_t count = trace->pids.count;
    struct source *source = trace->source;

    memset(&trace->pids, 0, sizeof(trace->pids));
    if (*trace->absence.text)
        trace->options.complain(trace->options.complain_context, 0, -ENOENT, &trace->absence);
    *trace->absence.text = '\0';
    for (size_t i = 0; i < count; i++)
        source->type->add_process(source, pids[i]);
    return source->type->drain(source, &trace->error)
               ?: source_stopped(analysis_tick(&trace->analysis), &trace->error);
}

struct source_counts trace_count(const struct trace *trace)
{
    struct source_counts counts =
        trace->source ? trace->source->type->count(trace->source) : (struct source_counts){0};

    counts.targets += trace->pids.count;
    return counts;
}

int trace_finish(struct trace *trace)
{
    trace->pids.count = 0;
    return trace->source->type->finish(trace->source, &trace->error);
}

void trace_stop(struct trace *trace)
{
    if (trace->source)
        trace->source->type->close(trace->source);
    trace->source = NULL;
}

void trace_free(struct trace *trace)
{
    trace_stop(trace);
    symbolizer_free(&trace->symbolizer);
    analysis_free(&trace->analysis);
    selection_free(&trace->options.selection);
    free(trace->pids.items);
}
