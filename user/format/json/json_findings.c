#include "format/json/json_findings.h"

#include "base/scope.h"
#include "view/checks.h"
#include "view/finding_text.h"

static struct json_object *json_setting_value(enum gc_setting setting, uint64_t value)
{
    return setting_names[setting].unit == UNIT_FLAG ? json_object_new_boolean(value != 0)
                                                    : json_object_new_uint64(value);
}

struct json_object *json_gc_settings(const struct gc_settings *settings)
{
    struct json_object *all = json_object_new_object();

    for (enum gc_setting index = 0; index < GC_SETTING_COUNT; index++) {
        struct setting setting = settings->of[index];
        struct json_object *one = setting.source == SOURCE_ABSENT ? NULL : json_object_new_object();

        if (!one)
            continue;
        json_put(one, "value", json_setting_value(index, setting.value));
        json_put_text(one, "source", name_of(&setting_source_names, setting.source));
        json_put(all, setting_names[index].name, one);
    }
    return all;
}

static void put_settings(struct json_object *line, const struct finding *finding,
                         const struct process_result *process)
{
    struct json_object *variables = json_object_new_object();
    struct json_object *properties = json_object_new_object();

    for (const struct advised_setting *each = finding->settings;
         each < finding->settings + finding->setting_count; each++) {
        struct variable variable = variable_of(each);

        if (variables)
            json_object_object_add(variables, variable.name.text,
                                   json_object_new_string(variable.value.text));
        if (finding_has_properties(finding, process))
            json_put(properties, property_of(each, process), json_setting_value(each->setting, each->number));
    }
    json_put(line, "settings", variables);
    json_put(line, "runtimeconfig", properties);
}

static struct json_object *json_methods_behind(const struct finding *finding,
                                               const struct process_result *process)
{
    struct json_object *array = json_object_new_array();
    struct finding_method methods[MAX_FINDING_METHODS];
    size_t count = finding_methods(finding, process, methods);

    for (size_t i = 0; i < count; i++) {
        struct json_object *method = json_object_new_object();

        json_put_text(method, "name", methods[i].name);
        json_put_count(method, "percent", methods[i].percent);
        json_append(array, method);
    }
    return array;
}

static void put_and_free(struct json_object *line, const char *key, char *text)
{
    json_put_text(line, key, text);
    free(text);
}

static void write_finding(FILE *out, const struct finding *finding, const struct process_result *process)
{
    struct json_object *line = json_process_line("finding", process->pid);

    json_put_text(line, "name", finding->kind->name);
    json_put_text(line, "title", finding->kind->title);
    put_and_free(line, "evidence", finding_text(finding, finding->sentence));
    put_and_free(line, "advice", finding_remedy_text(finding, finding->remedy.advice, process));
    put_settings(line, finding, process);
    put_and_free(line, "price", finding_text(finding, finding->remedy.price));
    put_and_free(line, "command", finding_remedy_text(finding, finding->remedy.command, process));
    json_put(line, "methods", json_methods_behind(finding, process));
    json_put_known(line, "cost_ns", finding->kind->rank == RANK_BY_TIME, finding->cost);
    json_put_known(line, "cost_bytes", finding->kind->rank == RANK_BY_BYTES, finding->cost);
    json_write(out, line);
}

struct check_lines {
    FILE *out;
    uint32_t pid;
};

static void write_check(void *context, const char *subject, const char *lack)
{
    const struct check_lines *lines = context;
    struct json_object *line = json_process_line("check", lines->pid);

    json_put_text(line, "subject", subject);
    json_put_flag(line, "judged", !lack);
    json_put_text(line, "why_not", lack);
    json_write(lines->out, line);
}

void json_write_findings(FILE *out, const struct process_result *process, bool only_memory)
{
    struct finding findings[FINDING_KINDS];
    size_t count = findings_of(process, only_memory, findings);

    for (size_t i = 0; i < count; i++)
        write_finding(out, &findings[i], process);
    if (!count)
        checks_each(process, only_memory, write_check, &(struct check_lines){out, process->pid});
}
