#include "analysis/result.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

void process_result_free(struct process_result *process)
{
    const struct description *description = &process->description;
    const char *const texts[] = {description->command,   description->runtime_version, description->name,
                                 description->container, description->container_name,  description->pod,
                                 description->namespace, process->open_pause.words};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free((char *)texts[i]);
    wall_clock_free(&process->wall_clock);
    worst_pauses_free(&process->worst_pauses);
    gc_log_free(&process->gcs);
    memory_log_free(&process->memory);
    object_counts_free(&process->object_counts);
    profile_free(&process->allocations.stacks);
    free(process->pauses);
    free(process);
}

struct window {
    uint64_t from_ns;
    uint64_t to_ns;
    struct gc_totals *totals;
    struct histogram *pauses;
};

static int add_if_within(void *context, const struct collection *collection)
{
    const struct window *window = context;

    if (collection->gc.time_ns < window->from_ns || collection->gc.time_ns >= window->to_ns)
        return 0;
    gc_totals_add(window->totals, collection);
    histogram_add(window->pauses, collection->gc.pause_ns);
    return 0;
}

int process_totals_between(const struct process_result *process, uint64_t from_ns, uint64_t to_ns,
                           struct gc_totals *totals, struct histogram *pauses)
{
    *totals = (struct gc_totals){0};
    *pauses = (struct histogram){0};
    return gc_log_each(&process->gcs, add_if_within, &(struct window){from_ns, to_ns, totals, pauses});
}

bool process_is_complete(const struct process_result *process)
{
    return !process->lost && !process->gaps && !process->rundown_outcome && !process->forcing_outcome &&
           process->tail == TAIL_COMPLETE;
}

unsigned process_runtime_major(const struct process_result *process)
{
    return process->description.runtime_version
               ? (unsigned)strtoul(process->description.runtime_version, NULL, 10)
               : 0;
}

uint64_t process_watched_ns(const struct process_result *process)
{
    return coverage_seen_ns(&process->coverage.gc_events, process->first_ns, process->last_ns);
}

uint64_t process_sampled_ns(const struct process_result *process)
{
    if (process->allocations.options.native && process->allocations.native.was_sampled)
        return saturating_sub(process->last_ns, process->allocations.native.began_ns);
    return coverage_seen_ns(&process->coverage.sampling, process->first_ns, process->last_ns);
}

double process_paused_percent(const struct process_result *process)
{
    uint64_t span_ns = process_watched_ns(process);

    return span_ns ? 100.0 * (double)process->totals.pause_ns / (double)span_ns : 0;
}

struct label label_of(const char *text, size_t length)
{
    struct label label;

    length = strnlen(text, min_u64(length, sizeof(label.text) - 1));
    while (length && (text[length] & 0xc0) == 0x80) /* not within a character */
        length--;
    *(char *)mempcpy(label.text, text, length) = '\0';
    return label;
}

struct label process_container_label(const struct process_result *process)
{
    return process->description.container_name
               ? label_of(process->description.container_name, SIZE_MAX)
               : label_of(process->description.container ?: "", SHORT_ID_DIGITS);
}

struct label process_label(const struct process_result *process)
{
    return label_of(process->description.name ?: "", SIZE_MAX);
}
