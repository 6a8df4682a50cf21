#include "format/text/text_lines.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/stream.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "clr/spec.h"
#include "format/text/text_findings.h"
#include "view/fields.h"
#include "view/payload.h"
#include "view/summary.h"

static int write_header(void *context, const struct process_result *process)
{
    struct lines *lines = context;

    summary_write_header(lines->out, process);
    return stream_result(lines->out);
}

static void write_field(FILE *out, const char *name, struct json_object *value)
{
    const char *text = json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;

    putc(' ', out);
    text_show(out, name);
    putc('=', out);
    if (!text || !*text || strpbrk(text, " \"="))
        text = json_text(value);
    text_show(out, text ? text : "");
}

static void write_event_name(FILE *out, const struct event_type *type)
{
    enum provider provider = event_provider(type);

    text_show(out, provider < PROVIDER_COUNT ? spec_short_name(provider) : type->provider_name);
    putc('/', out);
    if (type->name)
        text_show(out, type->name);
    else
        fprintf(out, "Event%u", type->id);
}

static int write_event(void *context, const struct process_result *process, const struct event *event)
{
    const struct lines *lines = context;
    struct json_object *fields;

    if (event->type->key == EVENT_Lost)
        fprintf(lines->out, "%s %7u lost %" PRIu64 " events\n",
                show_time_of_day(wall_clock_at(&process->wall_clock, event->time_ns)).text, process->pid,
                FIELDS_OF(Lost, event).Count);
    if (event->type->key == EVENT_OutOfMemory)
        fprintf(lines->out, "%s %7u OutOfMemoryException, with %s of objects under the GC's limit of %s\n",
                show_time_of_day(wall_clock_at(&process->wall_clock, event->time_ns)).text, process->pid,
                BYTES_TEXT(gc_objects_bytes(&process->memory.exceptions.gc, GEN0, GEN_PINNED)),
                BYTES_TEXT(process->memory.exceptions.gc.limit_bytes));
    if (!lines->events || event_provider(event->type) == PROVIDER_GCTRACE)
        return stream_result(lines->out);
    fields = payload_decode(event, FIELDS_AS_WORDS);
    if (!fields)
        return -ENOMEM;
    fprintf(lines->out, "%s %7u/%-7" PRIu64 " ",
            show_time_of_day(wall_clock_at(&process->wall_clock, event->time_ns)).text, process->pid,
            event->tid);
    write_event_name(lines->out, event->type);
    json_object_object_foreach (fields, name, value)
        write_field(lines->out, name, value);
    putc('\n', lines->out);
    json_object_put(fields);
    return stream_result(lines->out);
}

/* Ends a line with the cause, and adds a line for each of the late thread's frames if that is the cause. */
static int write_cause(FILE *out, const struct explanation *explanation, uint64_t promoted_bytes)
{
    SCOPED_MEMORY char *words = explanation->given ? explanation_words(explanation, promoted_bytes) : NULL;

    if (words) {
        fprintf(out, "  %s: ", name_of(&cause_names, explanation->cause));
        text_show(out, words);
    }
    putc('\n', out);
    if (!words || explanation->cause != CAUSE_SLOW_SUSPEND || !explanation->evidence->late.name)
        return stream_result(out);
    for_each_frame (frame, length, explanation->evidence->late.stack) {
        SCOPED_MEMORY char *name = text_from_bytes(frame, length);

        fputs("    at ", out);
        text_show(out, name ? name : "");
        putc('\n', out);
    }
    return stream_result(out);
}

static int write_ongoing(void *context, const struct process_result *process,
                         const struct ongoing_pause *pause)
{
    const struct lines *lines = context;

    fprintf(lines->out, "%s %7u still paused after %s, %s",
            show_time_of_day(wall_clock_at(&process->wall_clock, pause->begin_ns)).text, process->pid,
            show_duration(pause->elapsed_ns).text, name_of(&pause_phase_names, pause->phase));
    return write_cause(lines->out, &pause->explanation, UINT64_MAX);
}

/* Negative for a column that is aligned on the left. */
static int width_of(const struct field *field)
{
    return field->unit == UNIT_TIME || field->unit == UNIT_WORD || field->unit == UNIT_TEXT
               ? -field->line.width
               : field->line.width;
}

static void write_cell(FILE *out, const struct field *field, struct value value)
{
    int width = width_of(field);

    if (!value.known)
        fprintf(out, "%*s", width, "?");
    else if (field->unit == UNIT_NS)
        fprintf(out, "%*.3f", width, (double)value.number / NS_PER_MS);
    else
        fprintf(out, "%*s", width,
                field->unit == UNIT_WORD   ? field->words->of((uint32_t)value.number)
                : field->unit == UNIT_TEXT ? value.text
                                           : show_value(field->unit, value).text);
}

/* Without a subject, their titles. */
static void write_columns(FILE *out, const struct subject *subject)
{
    const char *separator = "";

    for_each_field (field, &gc_fields) {
        if (!field->line.title)
            continue;
        fputs(separator, out);
        separator = " ";
        if (subject)
            write_cell(out, field, field->get(subject, 0));
        else
            fprintf(out, "%*s", width_of(field), field->line.title);
    }
}

static int write_collection(void *context, const struct process_result *process,
                            const struct collection *collection)
{
    struct lines *lines = context;

    if (collection->gc.pause_ns < lines->min_pause_ns)
        return 0;
    if (!lines->heading_written) {
        write_columns(lines->out, NULL);
        fputs(collection->explanation.given ? "  CAUSE\n" : "\n", lines->out);
    }
    lines->heading_written = true;
    write_columns(lines->out, &(struct subject){.process = process, .collection = collection});
    return write_cause(lines->out, &collection->explanation, collection_promoted_in_pause(collection));
}

static int write_summary(void *context, const struct process_result *process)
{
    struct lines *lines = context;

    summary_write_totals(lines->out, process);
    summary_write_period(lines->out, process);
    summary_write_causes(lines->out, process);
    summary_write_losses(lines->out, process);
    if (lines->findings)
        findings_write_text(lines->out, process, false);
    lines->heading_written = false;
    return stream_result(lines->out);
}

struct observer lines_as_text(struct lines *lines)
{
    return (struct observer){.started = write_header,
                             .event = write_event,
                             .collection = write_collection,
                             .ongoing = write_ongoing,
                             .ended = write_summary,
                             .context = lines};
}
