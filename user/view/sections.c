#include "view/sections.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "base/util.h"
#include "view/allocation_sections.h"
#include "view/circumstances.h"
#include "view/memory_sections.h"
#include "view/summary.h"

#define TOP_TYPES 10

static struct shown share_of_pauses(const struct process_result *process, uint64_t part_ns)
{
    return show_percent(percent_of(part_ns, process->totals.pause_ns));
}

static void write_causes(const struct process_result *process, const struct section_sink *sink)
{
    const struct cause_totals *totals = &process->totals.causes;

    BEGIN(sink, "Pause time by cause", "Cause", "GCs", "Total pause", "Share");
    for (uint32_t cause = 0; cause < CAUSE_COUNT; cause++)
        if (totals->gcs[cause])
            ROW(sink, name_of(&cause_names, cause), COUNT_TEXT(totals->gcs[cause]),
                TIME_TEXT(totals->pause_ns[cause]), share_of_pauses(process, totals->pause_ns[cause]).text);
    END(sink, NULL);
    BEGIN(sink, "Breakdown of all pauses", "Spent on", "Time", "Share");
    for (uint32_t share = 0; share < SHARE_COUNT && totals->explained; share++)
        ROW(sink, name_of(&share_words, share), TIME_TEXT(totals->share_ns[share]),
            share_of_pauses(process, totals->share_ns[share]).text);
    END(sink, NULL);
    BEGIN(sink, "Worst pauses", "GC", "Time", "Start", "Generation", "Pause", "Cause", "Evidence");
    for (const struct worst_pause *worst = process->worst_pauses.items;
         worst < process->worst_pauses.items + process->worst_pauses.count; worst++)
        ROW(sink, COUNT_TEXT(worst->number),
            show_moment(wall_clock_at(&process->wall_clock, worst->time_ns)).text,
            TIME_TEXT(saturating_sub(worst->time_ns, process->first_ns)),
            name_of(&generation_names, worst->generation), TIME_TEXT(worst->pause_ns),
            name_of(&cause_names, worst->cause), worst->words);
    END(sink, NULL);
}

static void write_work(const struct process_result *process, const struct section_sink *sink)
{
    const struct work *work = &process->totals.work;

    BEGIN(sink, "The GC's work in pauses", "Phase", "Time", "Share of pauses");
    for (enum work_phase phase = 0; phase < WORK_PHASE_COUNT; phase++)
        if (work->ns[phase])
            ROW(sink, name_of(&work_words, phase), TIME_TEXT(work->ns[phase]),
                share_of_pauses(process, work->ns[phase]).text);
    END(sink, NULL);
}

static void write_rollup(const struct gc_totals *totals, const struct section_sink *sink)
{
    BEGIN(sink, "By generation", "Generation", "GCs", "Induced", "Total pause", "Mean pause", "Max pause",
          "Max suspend", "Allocated", "Promoted", "Max peak");
    for (enum generation generation = GEN0; generation <= GEN2; generation++) {
        const struct generation_rollup *rollup = &totals->generations[generation];

        if (rollup->pause_ns.count)
            ROW(sink, name_of(&generation_names, generation), COUNT_TEXT(rollup->pause_ns.count),
                COUNT_TEXT(rollup->induced), TIME_TEXT(rollup->pause_ns.sum),
                TIME_TEXT(statistic_mean(&rollup->pause_ns)), TIME_TEXT(rollup->pause_ns.max),
                TIME_TEXT(rollup->max_suspend_ns),
                rollup->knows_allocated ? BYTES_TEXT(rollup->allocated_bytes) : "unknown",
                BYTES_TEXT(rollup->promoted_bytes), BYTES_TEXT(rollup->max_peak_bytes));
    }
    END(sink, NULL);
}

static void write_why(const struct section_sink *sink, const struct statistic *pause_ns, const char *name,
                      const char *words)
{
    if (pause_ns->count)
        ROW(sink, name, COUNT_TEXT(pause_ns->count), TIME_TEXT(pause_ns->sum), words);
}

static void write_reasons(const struct gc_totals *totals, const struct section_sink *sink)
{
    BEGIN(sink, "Why the GCs ran", "Reason", "GCs", "Total pause", "Meaning");
    for (uint32_t reason = 0; reason < REASON_KINDS; reason++)
        write_why(sink, &totals->pause_ns_by_reason[reason], reason_name(reason), reason_in_words(reason));
    END(sink, NULL);
    BEGIN(sink, "Why they took the generation that they did", "Cause", "GCs", "Total pause", "Meaning");
    for (unsigned cause = CONDEMNED_CAUSE_COUNT; cause--;)
        write_why(sink, &totals->pause_ns_by_condemned[cause], condemned_cause(cause).name,
                  condemned_cause(cause).words);
    END(sink, NULL);
}

static void write_roots(const struct gc_totals *totals, const struct section_sink *sink)
{
    static const char *const words[MARK_ROOT_COUNT] = {
        "thread stacks",          "the finalizer queue",       "handles and statics",
        "older generations",      "sized references",          "overflow of the mark stack",
        "dependent handles",      "newly finalizable objects", "work taken from other heaps",
        "a background GC's roots"};

    BEGIN(sink, "Marking, by kind of root", "Root", "Total time", "Max time", "Promoted");
    for (int root = 0; root < MARK_ROOT_COUNT; root++)
        if (totals->mark_ns[root].count)
            ROW(sink, words[root], TIME_TEXT(totals->mark_ns[root].sum), TIME_TEXT(totals->mark_ns[root].max),
                BYTES_TEXT(totals->mark_promoted_bytes[root]));
    END(sink, NULL);
}

static void write_phase(const struct section_sink *sink, const char *name,
                        const struct statistic *duration_ns)
{
    if (duration_ns->count)
        ROW(sink, name, COUNT_TEXT(duration_ns->count), TIME_TEXT(duration_ns->sum),
            TIME_TEXT(statistic_mean(duration_ns)), TIME_TEXT(duration_ns->max));
}

static void write_background(const struct process_result *process, const struct section_sink *sink)
{
    const struct gc_totals *totals = &process->totals;

    BEGIN(sink, "Background GCs", "Phase", "Count", "Total", "Mean", "Max");
    write_phase(sink, "first pause, with any young GC in it", &totals->first_pause_ns);
    write_phase(sink, "marking, beside the program", &totals->marking_ns);
    write_phase(sink, "final pause", &totals->final_pause_ns);
    write_phase(sink, "sweeping, beside the program", &totals->sweeping_ns);
    write_phase(sink, "threads waiting to allocate", &process->allocation_wait_ns);
    END(sink, process->allocation_wait_ns.count
                  ? NULL
                  : "No allocation wait was seen. They are recorded only with the provider private:gc.");
}

static void write_object_counts(const struct object_counts *object_counts, const struct section_sink *sink)
{
    BEGIN(sink, "Pinned objects", "Over all GCs", "Size", "Most in one GC", "Type");
    for (size_t i = 0; i < object_counts->pinned.count && i < TOP_TYPES; i++) {
        const struct type_count *type = object_counts->pinned.sorted[i];

        ROW(sink, COUNT_TEXT(type->count), BYTES_TEXT(type->bytes), COUNT_TEXT(type->most_in_a_gc),
            type->name);
    }
    END(sink, NULL);
    BEGIN(sink, "Finalized objects", "Count", "Type");
    for (size_t i = 0; i < object_counts->finalized.count && i < TOP_TYPES; i++)
        ROW(sink, COUNT_TEXT(object_counts->finalized.sorted[i]->count),
            object_counts->finalized.sorted[i]->name);
    END(sink, object_counts->finalized.count && !map_count(&object_counts->type_names)
                  ? "Their names are recorded only with the keywords type+gcheapandtypenames."
                  : NULL);
}

static void write_handles(const struct object_counts *object_counts, const struct section_sink *sink)
{
    uint32_t unknown = HANDLE_KIND_COUNT - 1;

    BEGIN(sink, "Handles", "Kind", "Created", "Destroyed", "Growth");
    for (uint32_t kind = 0; kind < HANDLE_KIND_COUNT; kind++) {
        struct handle_growth growth = object_counts_handle_growth(object_counts, kind);
        char text[64] = "-";

        if (kind != unknown && growth.least == growth.most)
            snprintf(text, sizeof(text), "%" PRId64, growth.most);
        else if (kind != unknown)
            snprintf(text, sizeof(text), "%" PRId64 " to %" PRId64, growth.least, growth.most);
        if (object_counts->handles_created[kind] || object_counts->handles_destroyed[kind])
            ROW(sink, name_of(&handle_kind_names, kind), COUNT_TEXT(object_counts->handles_created[kind]),
                COUNT_TEXT(object_counts->handles_destroyed[kind]), text);
    }
    END(sink, object_counts->handles_destroyed[unknown]
                  ? "The unknown ones were older than the trace, and may have been of any kind."
                  : NULL);
}

static void write_limit(const struct section_sink *sink, const char *name, uint64_t bytes)
{
    if (bytes)
        ROW(sink, name, BYTES_TEXT(bytes), "-");
}

static void write_settings(const struct process_result *process, const struct section_sink *sink)
{
    const struct clr_GCSettingsRundown *rundown = &process->rundown_settings;

    BEGIN(sink, "Settings", "What", "Value", "Set by");
    for (unsigned place = 0; place < CIRCUMSTANCE_COUNT; place++) {
        struct circumstance each =
            circumstance_of(process, (CIRCUMSTANCE_RUNTIME + place) % CIRCUMSTANCE_COUNT);

        if (*each.value.text)
            ROW(sink, each.title, each.value.text, each.source.text);
    }
    write_limit(sink, "large object threshold", rundown->LOHThreshold);
    write_limit(sink, "physical memory, as configured", rundown->PhysicalMemoryConfig);
    if (rundown->HighMemPercentConfig)
        ROW(sink, "high memory load, as configured", show_percent(rundown->HighMemPercentConfig).text, "-");
    if (rundown->BitSettings & RUNDOWN_LARGE_PAGES)
        ROW(sink, "large pages", "on", "-");
    END(sink,
        process->settings.of[SETTING_HardLimit].source != SOURCE_ABSENT ? NULL
        : process->has_rundown
            ? "Limits and budgets are unknown: this trace's rundown lacks them, as any does before .NET 8."
            : "Limits and budgets are unknown, as the trace has no rundown. " RECORD_A_RUNDOWN);
}

static void write_heaps(const struct gc_totals *totals, const struct section_sink *sink)
{
    char text[96];

    BEGIN(sink, "Heaps and committed memory", "What", "Value");
    if (totals->last_heaps) {
        snprintf(text, sizeof(text), "from %u to %u, and %u at the end; changes by DATAS: %" PRIu64,
                 totals->fewest_heaps, totals->most_heaps, totals->last_heaps, totals->heap_changes);
        ROW(sink, "heaps", totals->heap_changes ? text : COUNT_TEXT(totals->last_heaps));
        ROW(sink, "GCs that compacted", COUNT_TEXT(totals->compacting));
    }
    write_limit(sink, "committed memory, at most", totals->committed_bytes.max);
    write_limit(sink, "committed memory, after the last GC", totals->last_committed_bytes);
    if (totals->memory_load.max)
        ROW(sink, "memory load, at most", show_percent(totals->memory_load.max).text);
    END(sink, NULL);
}

void sections_write(const struct process_result *process, const struct section_sink *sink)
{
    write_causes(process, sink);
    write_work(process, sink);
    write_rollup(&process->totals, sink);
    write_reasons(&process->totals, sink);
    write_roots(&process->totals, sink);
    write_background(process, sink);
    write_object_counts(&process->object_counts, sink);
    write_handles(&process->object_counts, sink);
    write_settings(process, sink);
    write_heaps(&process->totals, sink);
    memory_sections_write(process, sink);
    allocation_sections_write(&process->allocations, TOP_TYPES, sink);
}
