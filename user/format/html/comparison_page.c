#include "format/html/comparison_page.h"

#include "format/html/html.h"
#include "format/html/html_sections.h"
#include "view/comparison_sections.h"

EMBED(comparison_script, "comparison.js");

struct pause_writer {
    FILE *out;
    const struct process_result *process;
    const char *separator;
};

static int write_pause(void *context, const struct collection *collection)
{
    struct pause_writer *writer = context;

    fprintf(writer->out, "%s[%lld,%llu,%u]", writer->separator,
            (long long)html_elapsed_ms(writer->process, collection->gc.time_ns),
            collection->gc.pause_ns / NS_PER_US, collection->gc.number);
    writer->separator = ",";
    return 0;
}

static int write_trace(FILE *out, const struct process_result *process)
{
    struct json_object *head = json_object_new_object();
    const struct memory_log *log = &process->memory;
    int result;

    html_put_summary(head, process);
    html_begin_data(out);
    fputs("{\"head\":", out);
    html_write_json(out, head);
    fputs(",\"pauses\":[", out);
    result = gc_log_each(&process->gcs, write_pause, &(struct pause_writer){out, process, ""});
    fputs("],\"samples\":[", out);
    for (size_t i = 0; i < log->points.count; i++) {
        unsigned long long resident_bytes = 0;

        for (enum part part = 0; part < PART_COUNT; part++)
            resident_bytes += log->points.items[i].bytes[part];
        fprintf(out, "%s[%lld,%llu]", i ? "," : "",
                (long long)html_elapsed_ms(process, log->points.items[i].time_ns), resident_bytes);
    }
    fputs("]}", out);
    html_end_data(out);
    return result;
}

int comparison_page_write(FILE *out, const struct comparison *comparison)
{
    struct html_sections sections;
    struct section_sink sink = html_sections_sink(&sections);
    int result;

    comparison_sections_write(comparison, &sink);
    html_begin(out, "Two traces compared");
    html_begin_data(out);
    html_write_json(out, sections.all);
    html_end_data(out);
    result = write_trace(out, comparison->before) ?: write_trace(out, comparison->after);
    html_add_timeline(out);
    html_end(out, comparison_script);
    return result;
}
