#include "view/finding_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"

/* A method with less is not what a finding is about. */
#define LEAST_METHOD_PERCENT 5

static void write_figure(FILE *out, const struct figure *figure)
{
    if (!figure->value.known)
        fputs("unknown", out);
    else
        fputs(figure->unit == UNIT_TEXT ? figure->value.text : show_value(figure->unit, figure->value).text,
              out);
}

/* The figure whose name stands there in braces, or NULL. */
static const struct figure *figure_at(const struct finding *finding, const char *at)
{
    for (const struct figure *figure = finding->figures;
         *at == '{' && figure < finding->figures + MAX_FIGURES && figure->name; figure++)
        if (!strncmp(at + 1, figure->name, strlen(figure->name)) && at[1 + strlen(figure->name)] == '}')
            return figure;
    return NULL;
}

char *finding_text(const struct finding *finding, const char *pattern)
{
    char *text = NULL;
    size_t size;
    FILE *out = pattern ? open_memstream(&text, &size) : NULL;

    if (!out)
        return NULL;
    for (const char *at = pattern; *at; at++) {
        const struct figure *figure = figure_at(finding, at);

        if (figure) {
            write_figure(out, figure);
            at += strlen(figure->name) + 1;
        } else {
            putc(*at, out);
        }
    }
    fclose(out);
    return text;
}

char *finding_remedy_text(const struct finding *finding, const char *pattern,
                          const struct process_result *process)
{
    bool may_run = process->described && process->tail != TAIL_KILLED && !process->oom_killed;
    const char *pid = pattern && may_run ? strstr(pattern, "PID") : NULL;
    char *with_pid;
    char *text;

    if (!pid)
        return finding_text(finding, pattern);
    if (asprintf(&with_pid, "%.*s%u%s", (int)(pid - pattern), pattern, process->pid, pid + strlen("PID")) < 0)
        return NULL;
    text = finding_text(finding, with_pid);
    free(with_pid);
    return text;
}

struct variable variable_of(const struct advised_setting *setting)
{
    struct variable variable = {shown_of(setting->variable), shown_of(setting->text)};

    if (setting->is_of_gc) {
        snprintf(variable.name.text, sizeof(variable.name.text), "DOTNET_%s",
                 setting_names[setting->setting].variable);
        snprintf(variable.value.text, sizeof(variable.value.text),
                 setting->number > 9 ? "0x%" PRIX64 : "%" PRIX64, setting->number);
    }
    return variable;
}

const char *property_of(const struct advised_setting *setting, const struct process_result *process)
{
    return setting->is_of_gc ? setting_property(setting->setting, process_runtime_major(process)) : NULL;
}

bool finding_has_properties(const struct finding *finding, const struct process_result *process)
{
    for (size_t i = 0; i < finding->setting_count; i++)
        if (!property_of(&finding->settings[i], process))
            return false;
    return finding->setting_count != 0;
}

size_t finding_methods(const struct finding *finding, const struct process_result *process,
                       struct finding_method methods[MAX_FINDING_METHODS])
{
    const struct profile *profile = &process->allocations.stacks;
    const struct frame *frame = NULL;
    size_t count = 0;

    while (count < MAX_FINDING_METHODS && (frame = profile_next_in_set(profile, finding->samples, frame))) {
        methods[count] =
            (struct finding_method){frame->name, percent_of(frame->set_weights[finding->samples],
                                                            profile->set_weights[finding->samples])};
        if (methods[count].percent < LEAST_METHOD_PERCENT)
            break;
        count++;
    }
    return count;
}

static void write_cost(FILE *out, const struct finding *finding, const struct process_result *process)
{
    if (finding->kind->rank == RANK_BY_BYTES)
        fprintf(out, "%s of memory", BYTES_TEXT(finding->cost));
    else if (finding->kind->rank == RANK_BY_TIME)
        fprintf(out, "%s of pauses in %s", TIME_TEXT(finding->cost),
                show_long_duration(process_watched_ns(process)).text);
}

static void write_methods(FILE *out, const struct finding *finding, const struct process_result *process)
{
    static const char *const of_what[SET_COUNT] = {[SET_ALL] = "what was allocated",
                                                   [SET_LARGE] = "the large objects",
                                                   [SET_PINNED] = "the pinned object heap",
                                                   [SET_SURVIVORS] = "what survived",
                                                   [SET_DIED_OLD] = "what died in gen2",
                                                   [SET_NATIVE_ALIVE] = "what was not freed",
                                                   [SET_COLLECTS] = "the calls"};
    struct finding_method methods[MAX_FINDING_METHODS];
    size_t count = finding_methods(finding, process, methods);

    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s (%" PRIu64 "%%%s%s)", i ? ", " : "", methods[i].name, methods[i].percent,
                i ? "" : " of ", i ? "" : of_what[finding->samples]);
}

static void write_variables(FILE *out, const struct finding *finding, const struct process_result *process)
{
    const struct advised_setting *first = finding->settings;

    (void)process;
    for (const struct advised_setting *each = first; each < first + finding->setting_count; each++)
        fprintf(out, "%s%s=%s", each == first ? "" : " ", variable_of(each).name.text,
                variable_of(each).value.text);
    if (finding->setting_count && first->number > 9)
        fprintf(out, "  # %s: %s", setting_names[first->setting].title,
                show_value(setting_names[first->setting].unit, number_of(first->number)).text);
}

static void write_properties(FILE *out, const struct finding *finding, const struct process_result *process)
{
    const struct advised_setting *first = finding->settings;
    const struct advised_setting *end = first + finding->setting_count;
    bool is_overridden = false;

    if (!finding_has_properties(finding, process))
        return;
    for (const struct advised_setting *each = first; each < end; each++) {
        fprintf(out, "%s\"%s\": %s", each == first ? "" : ", ", property_of(each, process),
                setting_names[each->setting].unit != UNIT_FLAG ? COUNT_TEXT(each->number)
                : each->number                                 ? "true"
                                                               : "false");
        is_overridden |= process->settings.of[each->setting].source == SOURCE_ENVIRONMENT;
    }
    fprintf(out, " among the configProperties of runtimeconfig.json%s",
            is_overridden ? ", once the variable is unset" : "");
}

static char *written(void (*write)(FILE *, const struct finding *, const struct process_result *),
                     const struct finding *finding, const struct process_result *process)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    write(out, finding, process);
    fclose(out);
    return text;
}

void finding_each_detail(const struct finding *finding, const struct process_result *process,
                         void (*visit)(void *context, const char *label, const char *text), void *context)
{
    const struct {
        const char *label;
        char *text;
    } details[] = {
        {"Cost", written(write_cost, finding, process)},
        {"Methods", written(write_methods, finding, process)},
        {"Remedy", finding_remedy_text(finding, finding->remedy.advice, process)},
        {"Set", written(write_variables, finding, process)},
        {"Or", written(write_properties, finding, process)},
        {"Price", finding_text(finding, finding->remedy.price)},
        {"More", finding_remedy_text(finding, finding->remedy.command, process)},
    };

    for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
        if (details[i].text && *details[i].text)
            visit(context, details[i].label, details[i].text);
        free(details[i].text);
    }
}
