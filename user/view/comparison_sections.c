#include "view/comparison_sections.h"

#include <math.h>
#include <stdio.h>

#include "analysis/advice/findings.h"

enum {
    SETTING_RUNTIME,
    SETTING_GC_MODE,
    SETTING_SERVER_HEAPS,
    SETTING_LATENCY_MODE,
    SETTING_CPUS,
    SETTING_CPU_LIMIT,
    SETTING_MEMORY_LIMIT,
    SETTING_HARD_LIMIT,
    SETTING_GEN0_SIZE,
    SETTING_COUNT,
};

static const char *const setting_names[SETTING_COUNT] = {
    "runtime",      "gc_mode",         "server_heaps", "latency_mode", "cpus", "cpu_limit_millicores",
    "memory_limit", "heap_hard_limit", "gen0_size"};

static struct shown show_text(const char *text)
{
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%s", text ?: "");
    return shown;
}

static struct shown show_limit(bool is_known, uint64_t limit, struct shown (*show)(uint64_t))
{
    return is_known && limit ? show(limit) : show_text(is_known ? "none" : NULL);
}

/* Empty for those that are not known. */
static void settings_of(const struct process_result *process, struct shown settings[SETTING_COUNT])
{
    const struct description *description = &process->description;
    const char *version = description->runtime_version;

    settings[SETTING_RUNTIME] =
        show_text(version && !version[strspn(version, "0123456789.")] ? version : NULL);
    settings[SETTING_GC_MODE] =
        show_text(description->mode ? name_of(&gc_mode_names, description->mode) : NULL);
    settings[SETTING_SERVER_HEAPS] =
        show_limit(description->server_heaps, description->server_heaps, show_count);
    settings[SETTING_LATENCY_MODE] = show_text(
        process->totals.last_heaps ? name_of(&pause_mode_names, process->totals.last_pause_mode) : NULL);
    settings[SETTING_CPUS] = show_limit(description->cpus, description->cpus, show_count);
    settings[SETTING_CPU_LIMIT] =
        show_limit(description->cpus, description->cpu_limit_millicores, show_count);
    settings[SETTING_MEMORY_LIMIT] =
        show_limit(description->cpus, description->memory_limit_bytes, show_bytes);
    settings[SETTING_HARD_LIMIT] = show_limit(process->has_settings, process->settings.HardLimit, show_bytes);
    settings[SETTING_GEN0_SIZE] =
        show_limit(process->has_settings, process->settings.Gen0MinBudgetConfig, show_bytes);
}

void comparison_each_setting(const struct comparison *comparison,
                             void (*visit)(void *context, const char *name, const char *before,
                                           const char *after),
                             void *context)
{
    struct shown before[SETTING_COUNT];
    struct shown after[SETTING_COUNT];

    settings_of(comparison->before, before);
    settings_of(comparison->after, after);
    for (int i = 0; i < SETTING_COUNT; i++)
        if (*before[i].text && *after[i].text)
            visit(context, setting_names[i], before[i].text, after[i].text);
}

void comparison_each_finding(const struct comparison *comparison,
                             void (*visit)(void *context, const char *name, bool before, bool after),
                             void *context)
{
    const struct finding_kind *kinds[FINDING_KINDS];
    struct finding finding;

    finding_kinds(kinds);
    for (size_t i = 0; i < FINDING_KINDS; i++) {
        bool before = kinds[i]->find(comparison->before, &finding);
        bool after = kinds[i]->find(comparison->after, &finding);

        if (before || after)
            visit(context, kinds[i]->name, before, after);
    }
}

static struct shown show_measure(enum measure measure, double number)
{
    return isnan(number) ? show_text("unknown")
                         : show_value(measure_unit(measure), measure_value(measure, number));
}

static void write_measures(const struct comparison *comparison, const struct section_sink *sink,
                           enum measure first, enum measure end)
{
    static const char *const verdicts[] = {[VERDICT_NOT_JUDGED] = "too little to judge by",
                                           [VERDICT_NOISE] = "within noise",
                                           [VERDICT_SMALL] = "as runs can differ"};

    for (enum measure measure = first; measure < end; measure++) {
        const struct difference *difference = &comparison->differences[measure];
        double percent = 100 * (difference->after / difference->before - 1);
        char change[32] = "-";

        if (isnan(difference->before) && isnan(difference->after))
            continue;
        if (isfinite(percent))
            snprintf(change, sizeof(change), "%+.0f%%", percent);
        ROW(sink, measure_name(measure), show_measure(measure, difference->before).text,
            show_measure(measure, difference->after).text, change,
            difference->verdict != VERDICT_SIGNIFICANT ? verdicts[difference->verdict]
            : difference->after > difference->before   ? "WORSE"
                                                       : "BETTER");
    }
}

static void write_setting(void *context, const char *name, const char *before, const char *after)
{
    const struct section_sink *sink = context;

    ROW(sink, name, before, after, strcmp(before, after) ? "CHANGED" : "the same");
}

static void write_finding(void *context, const char *name, bool before, bool after)
{
    const struct section_sink *sink = context;

    ROW(sink, name, before ? "yes" : "no", after ? "yes" : "no");
}

static void write_trace(const struct section_sink *sink, const char *name,
                        const struct process_result *process)
{
    ROW(sink, name, TIME_TEXT(saturating_sub(process->last_ns, process->first_ns)),
        COUNT_TEXT(process->totals.count), COUNT_TEXT(process->lost),
        process->description.command ?: "unknown");
}

void comparison_sections_write(const struct comparison *comparison, const struct section_sink *sink)
{
    BEGIN(sink, "Traces", "Trace", "Duration", "GCs", "Events lost", "Command");
    write_trace(sink, "before", comparison->before);
    write_trace(sink, "after", comparison->after);
    END(sink, NULL);
    BEGIN(sink, "Pauses and allocation", "Measure", "Before", "After", "Change", "Verdict");
    write_measures(comparison, sink, 0, MEASURE_RESIDENT);
    END(sink, NULL);
    BEGIN(sink, "Memory, on average over the second half", "Measure", "Before", "After", "Change", "Verdict");
    write_measures(comparison, sink, MEASURE_RESIDENT, MEASURE_COUNT);
    END(sink, NULL);
    BEGIN(sink, "Settings", "Setting", "Before", "After", "Verdict");
    comparison_each_setting(comparison, write_setting, (void *)sink);
    END(sink, NULL);
    BEGIN(sink, "Findings", "Finding", "Before", "After");
    comparison_each_finding(comparison, write_finding, (void *)sink);
    END(sink, "`gctrace report FILE` has their evidence and remedies.");
}
