#include "format/html/html_sections.h"

struct json_object *html_texts(const char *const *texts, size_t count)
{
    struct json_object *array = json_object_new_array();

    for (size_t i = 0; i < count; i++)
        json_append(array, json_object_new_string(texts[i]));
    return array;
}

static void begin_section(void *context, const char *title, size_t column_count, const char *const *headings)
{
    struct html_sections *sections = context;

    sections->section = json_object_new_object();
    sections->column_count = column_count;
    json_put_text(sections->section, "title", title);
    json_put(sections->section, "headings", html_texts(headings, column_count));
    json_put(sections->section, "rows", json_object_new_array());
}

static void add_section_row(void *context, const char *const *cells)
{
    struct html_sections *sections = context;

    json_append(json_object_object_get(sections->section, "rows"), html_texts(cells, sections->column_count));
}

static void end_section(void *context, const char *note)
{
    struct html_sections *sections = context;

    json_put_text(sections->section, "note", note);
    json_append(sections->all, sections->section);
}

struct section_sink html_sections_sink(struct html_sections *sections)
{
    *sections = (struct html_sections){.all = json_object_new_array()};
    return (struct section_sink){begin_section, add_section_row, end_section, sections};
}
