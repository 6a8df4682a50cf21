#include "format/html/flame_page.h"

#include "format/html/html.h"
#include "view/flame.h"

#define FIRST_METHODS 3

EMBED(flame_script, "flame.js");

void flame_page_begin(FILE *out, const char *title)
{
    html_begin(out, title);
}

/* The page's data has each name once, and stacks as numbers. */
static struct json_object *name_number(struct map *numbers, struct json_object *names, const char *name)
{
    size_t *number = map_get(numbers, (uintptr_t)name, sizeof(*number));

    if (number && !*number) {
        json_append(names, json_object_new_string(name));
        *number = json_object_array_length(names);
    }
    return json_object_new_uint64(number ? *number - 1 : 0);
}

/* The name and the own bytes of each. */
static struct json_object *json_first_methods(const struct profile *profile)
{
    struct json_object *methods = json_object_new_array();

    for (size_t i = 0; i < min_u64(profile->method_count, FIRST_METHODS) && profile->methods[i]->own.bytes;
         i++) {
        struct json_object *pair = json_object_new_array();

        json_append(pair, json_object_new_string(profile->methods[i]->name));
        json_append(pair, json_object_new_uint64(profile->methods[i]->own.bytes));
        json_append(methods, pair);
    }
    return methods;
}

void flame_page_add(FILE *out, const struct process_result *process, const struct profile *profile)
{
    struct json_object *head = json_object_new_object();
    struct json_object *names = json_object_new_array();
    struct map numbers = {0};

    html_begin_data(out);
    fputs("{\"sites\":[", out);
    for (size_t i = 0; names && i < flame_site_count(profile); i++) {
        const struct site *site = flame_site(profile, i);
        struct json_object *row = json_object_new_array();

        json_append(row, json_object_new_uint64(site->sum.bytes));
        if (site->list == LIST_PROMOTED)
            json_append(row, name_number(&numbers, names, PROMOTED_FRAME));
        for (size_t frame = site->depth; frame--;)
            json_append(row, name_number(&numbers, names, site->frames[frame]->name));
        json_append(row, name_number(&numbers, names, site->type->name));
        fputs(i ? "," : "", out);
        html_write_json(out, row);
    }
    map_clear(&numbers, NULL);
    html_put_summary(head, process);
    json_put(head, "names", names);
    json_put_count(head, "frames", profile->frames);
    json_put_count(head, "unknown_frames", profile->unknown_frames);
    json_put(head, "methods", json_first_methods(profile));
    fputs("],\"head\":", out);
    html_write_json(out, head);
    putc('}', out);
    html_end_data(out);
}

void flame_page_end(FILE *out)
{
    html_end(out, flame_script);
}
