#include "format/json/json_comparison.h"

#include "base/json.h"
#include "view/comparison_sections.h"

static struct json_object *difference_line(const char *kind, const char *name)
{
    struct json_object *line = json_line("difference");

    json_put_text(line, "kind", kind);
    json_put_text(line, "measure", name);
    return line;
}

static void put_number(struct json_object *line, const char *key, enum measure measure, double number)
{
    struct value value = measure_value(measure, number);

    if (value.known && measure_unit(measure) == UNIT_REAL_PERCENT)
        json_put_real(line, key, value.real);
    else
        json_put_known(line, key, value.known, value.number);
}

static void write_setting(void *out, const char *name, const char *before, const char *after)
{
    struct json_object *line = difference_line("setting", name);

    json_put_text(line, "before", before);
    json_put_text(line, "after", after);
    json_put_flag(line, "significant", strcmp(before, after) != 0);
    json_write(out, line);
}

static void write_finding(void *out, const char *name, bool before, bool after)
{
    struct json_object *line = difference_line("finding", name);

    json_put_flag(line, "before", before);
    json_put_flag(line, "after", after);
    json_put(line, "significant", NULL);
    json_write(out, line);
}

void comparison_write_json(FILE *out, const struct comparison *comparison)
{
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        const struct difference *difference = &comparison->differences[measure];
        struct json_object *line =
            difference_line(measure < MEASURE_RESIDENT ? "gc" : "memory", measure_name(measure));

        put_number(line, "before", measure, difference->before);
        put_number(line, "after", measure, difference->after);
        json_put(line, "significant",
                 difference->verdict ? json_object_new_boolean(difference->verdict == VERDICT_SIGNIFICANT)
                                     : NULL);
        json_write(out, line);
    }
    comparison_each_setting(comparison, write_setting, out);
    comparison_each_finding(comparison, write_finding, out);
}
