#include "analysis/analysis.h"

#include <errno.h>
#include <utlist.h>

#include "base/table.h"
#include "base/util.h"

struct tracked_process {
    UT_hash_handle hh;
    struct analysis *analysis;
    bool started;
    struct process process;
};

#define NOTIFY(tracked, callback, ...)                                                                  \
    ({                                                                                                  \
        int notify_result = 0;                                                                          \
        for (const struct observer *each = (tracked)->analysis->observers; each && !notify_result;      \
             each = each->next)                                                                         \
            notify_result =                                                                             \
                each->callback ? each->callback(each->context, &(tracked)->process, ##__VA_ARGS__) : 0; \
        notify_result;                                                                                  \
    })

void analysis_observe(struct analysis *analysis, struct observer *observer)
{
    LL_APPEND(analysis->observers, observer);
}

static void release(struct tracked_process *tracked)
{
    process_free(&tracked->process);
    free(tracked);
}

static struct tracked_process *track(struct analysis *analysis, uint32_t pid)
{
    struct tracked_process *tracked = analysis->latest;

    if (!tracked || tracked->process.pid != pid)
        HASH_FIND(hh, analysis->processes, &pid, sizeof(pid), tracked);
    if (!tracked && (tracked = calloc(1, sizeof(*tracked)))) {
        tracked->analysis = analysis;
        tracked->process.pid = pid;
        HASH_ADD(hh, analysis->processes, process.pid, sizeof(pid), tracked);
        if (!table_added(tracked)) {
            release(tracked);
            return NULL;
        }
        analysis->processes_seen++;
    }
    return analysis->latest = tracked;
}

static int take_collection(void *context, const struct collection *collection)
{
    struct tracked_process *tracked = context;

    process_count(&tracked->process, collection);
    return NOTIFY(tracked, collection, collection);
}

static int take_pause(void *context, const struct paired_pause *pause)
{
    struct gc_totals *totals = &((struct tracked_process *)context)->process.totals;

    if (!pause->number) {
        totals->other_pauses++;
        totals->other_pause_ns += excess(pause->end_ns, pause->begin_ns);
    }
    return 0;
}

static int end_process(struct tracked_process *tracked, const struct collection_sink *sink)
{
    struct analysis *analysis = tracked->analysis;
    int result = collections_finish(&tracked->process.collections, sink);

    if (!result)
        result = NOTIFY(tracked, ended);
    HASH_DELETE(hh, analysis->processes, tracked);
    analysis->latest = NULL;
    release(tracked);
    return result;
}

static int take_event(void *context, const struct event *event)
{
    struct tracked_process *tracked = track(context, event->pid);
    struct collection_sink sink = {take_collection, take_pause, tracked};
    int result = 0;

    if (!tracked)
        return -ENOMEM;
    process_note(&tracked->process, event);
    if (!tracked->started)
        result = NOTIFY(tracked, started);
    tracked->started = true;
    if (!result)
        result = NOTIFY(tracked, event, event);
    if (result)
        return result;
    if (event->type->key == EVENT_End)
        return end_process(tracked, &sink);
    return collections_take(&tracked->process.collections, event, &sink);
}

struct event_sink analysis_sink(struct analysis *analysis)
{
    return (struct event_sink){take_event, analysis};
}

void analysis_free(struct analysis *analysis)
{
    table_free(analysis->processes, release);
}
