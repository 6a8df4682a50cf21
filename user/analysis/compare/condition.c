#include "analysis/compare/condition.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"

#define MAX_CONDITION_BYTES 100

static int find_measure(char *name, enum measure *measure, struct error *error)
{
    char names[400] = "";

    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' || *at == ' ' ? '_' : tolower((unsigned char)*at));
    for (*measure = 0; *measure < MEASURE_COUNT; (*measure)++) {
        if (!strcmp(name, measure_name(*measure)))
            return 0;
        snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s", *measure ? ", " : "",
                 measure_name(*measure));
    }
    return fail(error, EINVAL, "'%s' is no measure: give one of %s", name, names);
}

static int parse_percent(const char *text, double *percent, struct error *error)
{
    char *rest;

    *percent = strtod(text, &rest);
    if (rest == text || strcmp(rest + strspn(rest, " "), "%") != 0 || !isfinite(*percent) || *percent < 0)
        return fail(error, EINVAL, "'%s' is no percentage: give one such as 20%%", text);
    return 0;
}

static int parse_limit(char *text, struct condition *condition, struct error *error)
{
    enum unit unit = measure_unit(condition->measure);
    char *per_second = unit == UNIT_BYTES_PER_SECOND ? strcasestr(text, "/s") : NULL;
    uint64_t number = 0;
    int result;

    if (unit == UNIT_REAL_PERCENT)
        return parse_percent(text, &condition->number, error);
    if (strchr(text, '%'))
        return fail(error, EINVAL, "'%s' is no value of %s: for a rise, write +%s", text,
                    measure_name(condition->measure), text);
    if (!text[strspn(text, "0123456789.")])
        return fail(error, EINVAL, "'%s' needs a unit, such as %s", text, unit == UNIT_NS ? "ms" : "MB");
    if (per_second && !per_second[2])
        *per_second = '\0';
    result = (unit == UNIT_NS ? parse_duration : parse_size)(text, &number, error);
    condition->number = (double)number;
    return result;
}

int condition_parse(const char *text, struct condition *condition, struct error *error)
{
    char copy[MAX_CONDITION_BYTES];
    char *value;

    snprintf(copy, sizeof(copy), "%s", text);
    value = strchr(copy, '>');
    *condition = (struct condition){CONDITION_WORSE, 0, 0};
    if (!value && !strcasecmp(text_trim(copy), "worse"))
        return 0;
    if (!value || value[1] == '=' || strlen(text) >= sizeof(copy))
        return fail(error, EINVAL,
                    "'%.100s' is no condition: give worse, or in quotes one such as 'pause_mean > +20%%' or "
                    "'resident > 500M'",
                    text);
    *value = '\0';
    value = text_trim(value + 1);
    condition->kind = *value == '+' ? CONDITION_RISE : CONDITION_LIMIT;
    return find_measure(text_trim(copy), &condition->measure, error)
               ?: condition->kind == CONDITION_RISE ? parse_percent(value + 1, &condition->number, error)
                                                    : parse_limit(value, condition, error);
}

static int check_worse(const struct comparison *comparison, enum measure *measure)
{
    int result = -ENODATA;

    for (*measure = 0; *measure < MEASURE_COUNT; (*measure)++) {
        const struct difference *difference = &comparison->differences[*measure];

        if (difference->verdict == VERDICT_SIGNIFICANT && difference->after > difference->before)
            return 1;
        result = difference->verdict == VERDICT_NOT_JUDGED ? result : 0;
    }
    return result;
}

int condition_check(const struct condition *condition, const struct comparison *comparison,
                    enum measure *measure)
{
    const struct difference *difference = &comparison->differences[condition->measure];

    *measure = condition->measure;
    if (condition->kind == CONDITION_WORSE)
        return check_worse(comparison, measure);
    if (condition->kind == CONDITION_LIMIT)
        return isnan(difference->after) ? -ENODATA : difference->after > condition->number;
    if (difference->verdict == VERDICT_NOT_JUDGED)
        return -ENODATA;
    return difference->verdict != VERDICT_NOISE &&
           difference->after > difference->before * (1 + condition->number / 100);
}
