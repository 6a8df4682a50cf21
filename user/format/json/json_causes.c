#include "format/json/json_causes.h"

#include "base/scope.h"
#include "base/units.h"
#include "format/json/json_fields.h"

static struct json_object *json_contender(const struct evidence *evidence)
{
    struct json_object *object = json_object_new_object();

    json_put(object, "pid", evidence->contender.pid ? json_object_new_uint64(evidence->contender.pid) : NULL);
    json_put_text(object, "name", evidence->contender.name);
    json_put_count(object, "percent", evidence_contender_percent(evidence));
    return object;
}

static struct json_object *json_quota(const struct evidence *evidence)
{
    struct json_object *object = json_object_new_object();

    json_put_text(object, "cgroup", evidence->quota.cgroup);
    json_put_count(object, "quota_ns", evidence->quota.quota_ns);
    json_put_count(object, "period_ns", evidence->quota.period_ns);
    return object;
}

static struct json_object *json_memory_limit(const struct evidence *evidence)
{
    struct json_object *object = json_object_new_object();

    json_put_text(object, "cgroup", evidence->memory.cgroup);
    json_put_count(object, "limit_bytes", evidence->memory.limit_bytes);
    json_put_count(object, "usage_bytes", evidence->memory.usage_bytes);
    return object;
}

static struct json_object *json_late_thread(const struct evidence *evidence)
{
    struct json_object *object = json_object_new_object();

    json_put_count(object, "tid", evidence->late.tid);
    json_put_text(object, "name", evidence->late.name);
    json_put_text(object, "state", name_of(&thread_state_names, evidence->late.state));
    json_put(object, "stack", json_lines_of(evidence->late.stack));
    return object;
}

void json_add_explanation(struct json_writer *writer, const struct explanation *explanation,
                          uint64_t promoted_bytes)
{
    const struct evidence *evidence = explanation->evidence;
    SCOPED_MEMORY char *words = NULL;

    if (!explanation->given)
        return;
    words = explanation_words(explanation, promoted_bytes);
    json_add_fields(writer, &cause_fields, &(struct subject){.explanation = explanation});
    json_open(writer, "evidence");
    json_add_text(writer, "text", words);
    json_add(writer, "rival", evidence->contender.name ? json_contender(evidence) : NULL);
    json_add(writer, "quota", evidence->quota.cgroup ? json_quota(evidence) : NULL);
    json_add(writer, "memory_limit", evidence->memory.cgroup ? json_memory_limit(evidence) : NULL);
    json_add_count(writer, "reclaim_ns", evidence_delay_ns(evidence, THREAD_RECLAIMING));
    json_add_count(writer, "major_fault_ns", evidence_delay_ns(evidence, THREAD_FAULTING));
    json_close(writer);
    json_add(writer, "late_thread", evidence->late.name ? json_late_thread(evidence) : NULL);
}

void json_put_explanation(struct json_object *object, const struct explanation *explanation)
{
    struct json_writer writer = {0};

    json_add_explanation(&writer, explanation, UINT64_MAX);
    json_writer_merge(&writer, object);
}

static struct json_object *json_worst_pause(const struct process_result *process,
                                            const struct worst_pause *worst)
{
    struct json_object *object = json_object_new_object();

    json_put_count(object, "number", worst->number);
    json_put_count(object, "generation", worst->generation);
    json_put_text(object, "time", show_timestamp(wall_clock_at(&process->wall_clock, worst->time_ns)).text);
    json_put_count(object, "pause_ns", worst->pause_ns);
    json_put_text(object, "cause", name_of(&cause_names, worst->cause));
    json_put_text(object, "text", worst->words);
    return object;
}

void json_put_cause_totals(struct json_object *object, const struct process_result *process)
{
    struct json_object *worst;

    if (!process_wants_evidence(process))
        return;
    worst = json_object_new_array();
    for (size_t i = 0; i < process->worst_pauses.count; i++)
        json_append(worst, json_worst_pause(process, &process->worst_pauses.items[i]));
    json_put_fields(object, &cause_total_fields, &(struct subject){.process = process});
    json_put(object, "worst_pauses", worst);
    json_put_count(object, "gcs_without_evidence", process->totals.causes.without_evidence);
}

struct json_object *json_missing_evidence(const struct process_result *process)
{
    struct json_object *names = process_wants_evidence(process) ? json_object_new_array() : NULL;

    for (uint32_t kind = 0; kind < EVIDENCE_COUNT; kind++)
        if (process->description.missing_evidence >> kind & 1)
            json_append(names, json_object_new_string(name_of(&evidence_names, kind)));
    return names;
}
