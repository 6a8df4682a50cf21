#include "view/comparison_sections.h"

#include <math.h>
#include <stdio.h>

#include "analysis/advice/findings.h"
#include "view/circumstances.h"

void comparison_each_setting(const struct comparison *comparison,
                             void (*visit)(void *context, const char *name, const char *before,
                                           const char *after),
                             void *context)
{
    for (unsigned index = 0; index < CIRCUMSTANCE_COUNT; index++) {
        struct circumstance before = circumstance_of(comparison->before, index);
        struct circumstance after = circumstance_of(comparison->after, index);

        if (*before.value.text && *after.value.text)
            visit(context, before.name, before.value.text, after.value.text);
    }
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
    return isnan(number) ? shown_of("unknown")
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
        process->description.name && *process->description.name ? process->description.name : "unknown");
}

void comparison_sections_write(const struct comparison *comparison, const struct section_sink *sink)
{
    BEGIN(sink, "Traces", "Trace", "Duration", "GCs", "Events lost", "Program");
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
