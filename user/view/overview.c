#include "view/overview.h"

#include <errno.h>
#include <stdlib.h>

#include "analysis/advice/findings.h"
#include "analysis/allocation_total.h"
#include "base/text.h"
#include "base/util.h"

/* The figures of GCs are of the last one to two of these. */
#define INTERVAL_NS (30 * NS_PER_S)

const struct overview_heading overview_headings[OVERVIEW_COLUMNS] = {
    {"PID", 7, UNIT_COUNT, 'i'},           {"NAME", 13, UNIT_TEXT, 'n'},
    {"CONTAINER", 12, UNIT_TEXT, 'c'},     {"RESIDENT", 9, UNIT_BYTES, 'm'},
    {"GC HEAP", 8, UNIT_BYTES, 'g'},       {"MALLOC", 7, UNIT_BYTES, 0},
    {"OTHER", 7, UNIT_BYTES, 0},           {"LIMIT", 7, UNIT_BYTES, 0},
    {"USED", 5, UNIT_PERCENT, 'u'},        {"ALLOCATES", 10, UNIT_BYTES_PER_SECOND, 'a'},
    {"PAUSED", 7, UNIT_REAL_PERCENT, 'p'}, {"WORST", 7, UNIT_NS, 'w'},
    {"CAUSE", 15, UNIT_TEXT, 0},           {"FINDING", 18, UNIT_TEXT, 'f'},
};

enum overview_column overview_column_named(char *text)
{
    enum overview_column column = 0;

    for (char *at = text; (at = strpbrk(at, "-_"));)
        *at = ' ';
    while (column < OVERVIEW_COLUMNS && strcasecmp(text_trim(text), overview_headings[column].title) != 0)
        column++;
    return column;
}

static struct overview_row *row_of(void *overview, const struct process_result *process)
{
    return map_find(&((struct overview *)overview)->by_pid, process->pid);
}

static int take_start(void *context, const struct process_result *process)
{
    struct overview_row *row = map_get(&((struct overview *)context)->by_pid, process->pid, sizeof(*row));

    if (!row)
        return -ENOMEM;
    row->process = process;
    row->recent.interval_ns = INTERVAL_NS;
    return 0;
}

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    if (recent_takes(event))
        recent_advance(&row_of(context, process)->recent, process);
    return 0;
}

static int take_collection(void *context, const struct process_result *process,
                           const struct collection *collection)
{
    struct overview_row *row = row_of(context, process);
    const struct paired_gc *gc = &collection->gc;

    recent_add(&row->recent, collection);
    row->gcs[process->totals.count % OVERVIEW_GCS] = (struct overview_gc){
        gc->time_ns,
        gc->pause_ns,
        gc->number,
        gc->generation,
        gc->reason,
        collection->explanation.given ? collection->explanation.cause : CAUSE_UNEXPLAINED,
        work_largest(&collection->work)};
    return 0;
}

static int take_ongoing(void *context, const struct process_result *process,
                        const struct ongoing_pause *pause)
{
    row_of(context, process)->pause_began_ns = saturating_sub(monotonic_ns(), pause->elapsed_ns);
    return 0;
}

static int take_end(void *context, const struct process_result *process)
{
    struct overview *overview = context;

    overview->rows.count = 0;
    map_remove(&overview->by_pid, row_of(context, process));
    return 0;
}

struct observer overview_observer(struct overview *overview)
{
    return (struct observer){.started = take_start,
                             .event = take_event,
                             .collection = take_collection,
                             .ongoing = take_ongoing,
                             .ended = take_end,
                             .context = overview};
}

static void set(struct overview_row *row, enum overview_column column, struct value value)
{
    enum unit unit = overview_headings[column].unit;

    row->cells[column] = label_of(!value.known || (unit == UNIT_TEXT && !*value.text) ? "-"
                                  : unit == UNIT_TEXT                                 ? value.text
                                                      : show_value(unit, value).text,
                                  SIZE_MAX);
    row->numbers[column] = !value.known                ? -1
                           : unit == UNIT_TEXT         ? 0
                           : unit == UNIT_REAL_PERCENT ? value.real
                                                       : (double)value.number;
}

static void set_memory(struct overview_row *row, const struct memory_log *log)
{
    const struct pages *parts = log->account.parts;
    const struct container_memory *container = &log->sample.container;
    uint64_t resident_bytes = log->account.total.resident_bytes;
    uint64_t heap_bytes = parts[PART_GC_OBJECTS].resident_bytes + parts[PART_GC_FREE].resident_bytes +
                          parts[PART_GC_HEAP].resident_bytes;
    uint64_t malloc_bytes = parts[PART_MALLOC_USED].resident_bytes + parts[PART_MALLOC_FREE].resident_bytes;

    set(row, OVERVIEW_RESIDENT, number_if(log->samples, resident_bytes));
    set(row, OVERVIEW_GC_HEAP, number_if(log->sample.flags & SAMPLE_HAS_GC_HEAP, heap_bytes));
    set(row, OVERVIEW_MALLOC, number_if(log->sample.flags & SAMPLE_HAS_MALLOC, malloc_bytes));
    set(row, OVERVIEW_OTHER, number_if(log->samples, resident_bytes - heap_bytes - malloc_bytes));
    set(row, OVERVIEW_LIMIT, number_if(container->limit_bytes, container->limit_bytes));
    set(row, OVERVIEW_USED,
        number_if(container->limit_bytes,
                  percent_of(container_held_bytes(container), container->limit_bytes)));
}

/* With a pause that has lasted `open_ns` by now, and so can reach past the last event. */
static double paused_percent(const struct process_result *view, uint64_t open_ns)
{
    uint64_t watched_ns =
        process_watched_ns(view) + saturating_sub(view->open_pause.begin_ns + open_ns, view->last_ns);

    return open_ns ? 100.0 * (double)min_u64(view->totals.pause_ns + open_ns, watched_ns) / (double)watched_ns
                   : process_paused_percent(view);
}

static void refresh_row(struct overview_row *row)
{
    const struct process_result *process = row->process;
    const struct open_pause *open = &process->open_pause;
    const struct cause_totals *causes = &row->recent.older.totals.causes;
    struct finding findings[FINDING_KINDS];
    struct allocation_total allocation;
    struct process_result view;
    uint64_t open_ns = open->begin_ns ? monotonic_ns() - row->pause_began_ns : 0;
    bool is_stuck = open_ns > causes->worst_ns;
    bool has_pause = is_stuck || causes->explained;

    recent_view(&row->recent, process, &view);
    allocation = process_allocation(&view);
    set(row, OVERVIEW_PID, number_of(process->pid));
    set(row, OVERVIEW_NAME, text_of(process_label(process).text));
    set(row, OVERVIEW_CONTAINER, text_of(process_container_label(process).text));
    set_memory(row, &process->memory);
    set(row, OVERVIEW_ALLOCATION, number_if(allocation.has_rate, allocation.bytes_per_second));
    set(row, OVERVIEW_PAUSED,
        real_if(process->described && process_watched_ns(&view), paused_percent(&view, open_ns)));
    set(row, OVERVIEW_WORST, number_if(has_pause, is_stuck ? open_ns : causes->worst_ns));
    set(row, OVERVIEW_CAUSE,
        text_of(has_pause ? name_of(&cause_names, is_stuck ? open->cause : causes->worst_cause) : NULL));
    set(row, OVERVIEW_FINDING,
        text_of(findings_while_watching(&view, findings) ? findings[0].kind->name : NULL));
}

/* What is unknown comes last either way. */
static int compare_rows(const void *a, const void *b, void *context)
{
    const struct overview *overview = context;
    const struct overview_row *first = *(const void *const *)a;
    const struct overview_row *second = *(const void *const *)b;
    enum overview_column column = overview->sorted_by;
    double left = first->numbers[column];
    double right = second->numbers[column];
    int order = overview_headings[column].unit == UNIT_TEXT
                    ? strcasecmp(first->cells[column].text, second->cells[column].text)
                    : (left < right) - (left > right);

    return (left < 0) - (right < 0) ?: (overview->is_reversed != (column == OVERVIEW_PID) ? -order : order) ?: descending(second->process->pid, first->process->pid);
}

int overview_refresh(struct overview *overview)
{
    struct overview_row *row;

    overview->rows.count = 0;
    map_for_each (&overview->by_pid, row) {
        refresh_row(row);
        if (growing_add(overview->rows, row))
            return -ENOMEM;
    }
    if (overview->rows.count)
        qsort_r(overview->rows.items, overview->rows.count, sizeof(void *), compare_rows, overview);
    return 0;
}

void overview_write_table(const struct overview *overview, const struct section_sink *sink)
{
    const char *cells[OVERVIEW_COLUMNS];

    for (size_t column = 0; column < OVERVIEW_COLUMNS; column++)
        cells[column] = overview_headings[column].title;
    sink->begin(sink->context, NULL, OVERVIEW_COLUMNS, cells);
    for (size_t i = 0; i < overview->rows.count; i++) {
        for (size_t column = 0; column < OVERVIEW_COLUMNS; column++)
            cells[column] = overview->rows.items[i]->cells[column].text;
        sink->row(sink->context, cells);
    }
    END(sink, NULL);
}

void overview_write_gcs(const struct overview_row *row, const struct section_sink *sink)
{
    uint64_t count = row->process->totals.count;

    BEGIN(sink, "The last GCs, newest first", "Time", "GC", "Gen", "Reason", "Pause", "Cause", "Most work");
    for (uint64_t i = count; i > saturating_sub(count, OVERVIEW_GCS); i--) {
        const struct overview_gc *gc = &row->gcs[i % OVERVIEW_GCS];

        ROW(sink, show_time_of_day(wall_clock_at(&row->process->wall_clock, gc->time_ns)).text,
            COUNT_TEXT(gc->number), COUNT_TEXT(gc->generation), reason_name(gc->reason),
            TIME_TEXT(gc->pause_ns), name_of(&cause_names, gc->cause), name_of(&work_keys, gc->phase));
    }
    END(sink, NULL);
}

void overview_free(struct overview *overview)
{
    map_clear(&overview->by_pid, NULL);
    free(overview->rows.items);
}
