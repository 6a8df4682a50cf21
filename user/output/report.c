#include "output/report.h"

#include <errno.h>

static void release(void *value)
{
    struct reported_process *reported = value;

    gc_log_free(&reported->collections);
    allocations_free(&reported->allocations);
}

static struct reported_process *reported_as(struct report *report, const struct process *process)
{
    struct reported_process *reported = map_get(&report->processes, process->pid, sizeof(*reported));

    if (reported)
        reported->process = process;
    return reported;
}

static int take_event(void *context, const struct process *process, const struct event *event)
{
    struct reported_process *reported = reported_as(context, process);

    return reported ? allocations_take(&reported->allocations, event) : -ENOMEM;
}

static int take_collection(void *context, const struct process *process, const struct collection *collection)
{
    struct report *report = context;
    struct reported_process *reported = reported_as(report, process);
    int result = reported ? 0 : -ENOMEM;

    if (reported && collection->gc.pause_ns >= report->min_pause_ns)
        result = gc_log_add(&reported->collections, collection);
    report->gc_log_failed = result != 0;
    return result;
}

static int write_process(void *context, const struct process *process)
{
    struct report *report = context;
    struct reported_process *reported = reported_as(report, process);
    /* A whole machine's trace has many processes that are not .NET's. */
    bool shown =
        process->runtime_events || process->described || process->oom_killed || process->open_pause.begin_ns;
    int result = 0;

    if (!reported || allocations_finish(&reported->allocations, process_sample_scale(process)))
        return -ENOMEM;
    if (shown && report->written++ && report->text)
        putc('\n', report->text);
    if (shown && report->text)
        result = report_write_text(report->text, reported);
    if (shown && report->page && !result)
        result = page_write_process(report->page, reported);
    release(reported);
    map_remove(&report->processes, reported);
    return result;
}

struct observer report_observer(struct report *report)
{
    return (struct observer){
        .event = take_event, .collection = take_collection, .ended = write_process, .context = report};
}

void report_free(struct report *report)
{
    map_clear(&report->processes, release);
}
