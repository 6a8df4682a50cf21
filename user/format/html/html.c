#include "format/html/html.h"

#include "base/scope.h"
#include "view/summary.h"

EMBED(page_style, "page.css");
EMBED(page_script, "page.js");
EMBED(clock_script, "clock.js");
EMBED(timeline_script, "timeline.js");
EMBED_PATH(chart_library, DYGRAPHS);

void html_begin(FILE *out, const char *title)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>%s</title>\n<style>\n%s</style>\n</head>\n<body>\n<noscript>This page needs "
            "JavaScript.</noscript>\n",
            title, page_style);
}

void html_begin_data(FILE *out)
{
    fputs("<script type=\"application/json\" class=\"data\">", out);
}

void html_end_data(FILE *out)
{
    fputs("</script>\n", out);
}

void html_write_json(FILE *out, struct json_object *value)
{
    for (const char *at = json_text(value); at && *at; at++)
        if (*at == '<')
            fputs("\\u003c", out);
        else
            putc(*at, out);
    json_object_put(value);
}

static void put_written(struct json_object *object, const char *key, const struct process_result *process,
                        void (*write)(FILE *out, const struct process_result *process))
{
    SCOPED_MEMORY char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (out) {
        write(out, process);
        fclose(out);
    }
    json_put_text(object, key, text ? text : "");
}

/* When the trace began by the wall clock, how long it lasted, and for each time that the clock was set, when
 * and how far it then was ahead. All are in milliseconds. */
static struct json_object *json_period(const struct process_result *process)
{
    struct json_object *period = json_object_new_object();
    struct json_object *steps = json_object_new_array();

    for (size_t i = 0; i < process->wall_clock.steps.count; i++) {
        const struct clock_step *step = &process->wall_clock.steps.items[i];
        struct json_object *pair = json_object_new_array();

        json_append(pair,
                    json_object_new_uint64(saturating_sub(step->time_ns, process->first_ns) / NS_PER_MS));
        json_append(pair, json_object_new_int64((int64_t)step->lead_ns / (int64_t)NS_PER_MS));
        json_append(steps, pair);
    }
    json_put_count(period, "start", process->first_ns / NS_PER_MS);
    json_put_count(period, "length",
                   html_elapsed_ms(process, max_u64(process->first_ns, process->last_ns)) + 1);
    json_put(period, "steps", steps);
    return period;
}

void html_put_summary(struct json_object *head, const struct process_result *process)
{
    put_written(head, "header", process, summary_write_page_header);
    put_written(head, "totals", process, summary_write_totals);
    put_written(head, "losses", process, summary_write_losses);
    json_put_flag(head, "complete", process_is_complete(process));
    json_put(head, "period", json_period(process));
}

void html_add_script(FILE *out, const char *script)
{
    fprintf(out, "<script>\n%s\n</script>\n", script);
}

void html_add_timeline(FILE *out)
{
    html_add_script(out, chart_library);
    html_add_script(out, timeline_script);
}

void html_end(FILE *out, const char *script)
{
    html_add_script(out, page_script);
    html_add_script(out, clock_script);
    html_add_script(out, script);
    fputs("</body>\n</html>\n", out);
}
