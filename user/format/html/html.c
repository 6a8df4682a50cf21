#include "format/html/html.h"

#include "base/scope.h"
#include "view/summary.h"

EMBED(page_style, "page.css");
EMBED(page_script, "page.js");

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

void html_put_summary(struct json_object *head, const struct process_result *process)
{
    put_written(head, "header", process, summary_write_header);
    put_written(head, "totals", process, summary_write_totals);
    put_written(head, "losses", process, summary_write_losses);
    json_put_flag(head, "complete", process_is_complete(process));
}

void html_end(FILE *out, const char *script)
{
    fprintf(out, "<script>\n%s%s</script>\n</body>\n</html>\n", page_script, script);
}
