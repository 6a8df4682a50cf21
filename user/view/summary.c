#include "view/summary.h"

#include <inttypes.h>

#include "analysis/allocation_total.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "view/circumstances.h"
#include "view/finding_text.h"

static void write_header(FILE *out, const struct process_result *process, const char *program)
{
    /* Where the kernel gives nothing at all, the library is not to blame. */
    uint32_t missing = process->description.missing_evidence &
                       ~(process->description.evidence_kinds ? 0 : EVIDENCE_BIT(BOUNDARIES));

    fprintf(out, "Process %u: .NET", process->pid);
    if (process->description.runtime_version) {
        putc(' ', out);
        text_show(out, process->description.runtime_version);
    }
    if (process->description.mode != GC_MODE_UNKNOWN)
        fputs(process->description.mode == GC_MODE_SERVER ? ", Server GC" : ", workstation GC", out);
    if (process->description.server_heaps)
        fprintf(out, " with up to %u heap%s", process->description.server_heaps,
                plural(process->description.server_heaps));
    if (process->description.container) {
        fputs(", in container ", out);
        text_show(out, process_container_label(process).text);
    }
    if (process->description.pod && process->description.namespace) {
        fputs(" of pod ", out);
        text_show(out, process->description.namespace);
        putc('/', out);
        text_show(out, process->description.pod);
    }
    if (program && *program) {
        fputs(": ", out);
        text_show(out, program);
    }
    putc('\n', out);
    if (process_runtime_major(process) > LAST_KNOWN_RUNTIME)
        fprintf(out, "  Notice: " NEWER_RUNTIME_NOTICE "\n", LAST_KNOWN_RUNTIME);
    for (enum evidence_kind kind = 0; kind < EVIDENCE_COUNT; kind++)
        if (missing >> kind & 1)
            fprintf(out, "  Missing evidence: %s\n", missing_evidence_words(kind));
}

void summary_write_header(FILE *out, const struct process_result *process)
{
    write_header(out, process, process->description.command);
}

void summary_write_page_header(FILE *out, const struct process_result *process)
{
    write_header(out, process, process_label(process).text);
}

void summary_write_period(FILE *out, const struct process_result *process)
{
    fprintf(out, "  Traced      from %s to %s\n",
            show_moment(wall_clock_at(&process->wall_clock, process->first_ns)).text,
            show_moment(wall_clock_at(&process->wall_clock, process->last_ns)).text);
}

static void write_allocation(FILE *out, struct allocation_total total)
{
    fputs("  Allocation  ", out);
    if (!total.source) {
        fputs("unknown: it takes two GCs in a row, or the samples of `gctrace alloc`\n", out);
        return;
    }
    if (total.has_rate)
        fprintf(out, "%s/s; ", BYTES_TEXT(total.bytes_per_second));
    fprintf(out, total.source == ALLOCATION_BY_GCS ? "%s in the %s that the GCs measure" : "%s in %s",
            BYTES_TEXT(total.bytes), TIME_TEXT(total.span_ns));
    if (!total.has_rate)
        fputs(", which is too little of the trace for a rate", out);
    if (total.estimated_bytes)
        fprintf(out, "; %s of it is an estimate of what background GCs hide",
                BYTES_TEXT(total.estimated_bytes));
    putc('\n', out);
}

/* The parts from the largest down, while they have a fiftieth of the whole. */
static void write_memory(FILE *out, const struct memory_log *log)
{
    const struct account *account = &log->account;
    const struct container_memory *container = &log->sample.container;
    uint32_t left = account->known;

    fprintf(out, "  Memory      %s resident", BYTES_TEXT(account->total.resident_bytes));
    for (const char *lead = ": "; left; lead = ", ") {
        enum part largest = (enum part)__builtin_ctz(left);

        for (enum part part = largest; part < PART_COUNT; part++)
            if ((left >> part & 1) &&
                account->parts[part].resident_bytes > account->parts[largest].resident_bytes)
                largest = part;
        if (account->parts[largest].resident_bytes < account->total.resident_bytes / 50)
            break;
        fprintf(out, "%s%s %s", lead, name_of(&part_names, largest),
                BYTES_TEXT(account->parts[largest].resident_bytes));
        left &= ~(1U << largest);
    }
    putc('\n', out);
    if (container->limit_bytes)
        fprintf(out, "  Container   %s of its limit of %s, without the page cache\n",
                BYTES_TEXT(container_held_bytes(container)), BYTES_TEXT(container->limit_bytes));
}

/* Ends a line with what a finding says. */
static void write_evidence(FILE *out, const struct process_result *process, const struct finding_kind *kind)
{
    struct finding finding;
    SCOPED_MEMORY char *text =
        kind->find(process, &finding) ? finding_text(&finding, finding.sentence) : NULL;

    text_show(out, text ?: "");
    putc('\n', out);
}

/* The phases from the largest down, while they have a twentieth of the whole. */
static void write_work(FILE *out, struct work work)
{
    uint64_t total_ns = work_total_ns(&work);
    const char *lead = "  GC work     ";

    work.ns[WORK_OTHER] = 0;
    for (enum work_phase phase; work.ns[phase = work_largest(&work)] > total_ns / 20; work.ns[phase] = 0) {
        fprintf(out, "%s%s %s", lead, name_of(&work_words, phase), TIME_TEXT(work.ns[phase]));
        lead = ", ";
    }
    fputs(*lead == ',' ? "\n" : "", out);
}

void summary_write_totals(FILE *out, const struct process_result *process)
{
    const struct gc_totals *totals = &process->totals;
    uint64_t duration_ns = saturating_sub(process->last_ns, process->first_ns);

    fprintf(out, "\nSummary of process %u, over %s\n", process->pid, TIME_TEXT(duration_ns));
    if (process_watched_ns(process) < duration_ns)
        fprintf(out, "  Watched     %s of it; for the rest GC events were off or lost\n",
                TIME_TEXT(process_watched_ns(process)));
    fprintf(out,
            "  GCs         %" PRIu64 ": %" PRIu64 " gen0, %" PRIu64 " gen1, %" PRIu64 " gen2 (%" PRIu64
            " background)\n",
            totals->count, totals->by_generation[GEN0], totals->by_generation[GEN1],
            totals->by_generation[GEN2], totals->background);
    if (process->unseen_gcs)
        fprintf(out,
                "  Not seen    %" PRIu64
                " more, by their numbers: GC events were off or lost, or a no-GC region counted as one\n",
                process->unseen_gcs);
    if (totals->count)
        fprintf(out, "  Pauses      p50 %s, p99 %s, max %s; %s in all, %.2f%% of the time\n",
                show_duration(histogram_percentile(process->pauses, 50)).text,
                show_duration(histogram_percentile(process->pauses, 99)).text,
                show_duration(process->pauses->max).text, show_duration(totals->pause_ns).text,
                process_paused_percent(process));
    write_work(out, totals->work);
    if (process->open_pause.begin_ns)
        fprintf(out, "  Unfinished  a pause of %s or more, %s\n",
                show_duration(process->open_pause.elapsed_ns).text,
                name_of(&cause_names, process->open_pause.cause));
    if (totals->setup_ns)
        fprintf(out, "  Also paused %s to set up background GCs\n", show_duration(totals->setup_ns).text);
    if (process->other_pauses)
        fprintf(out,
                "  Also paused %s in %" PRIu64
                " stop%s outside any GC, as for a change of heap count or a no-GC region\n",
                show_duration(process->other_pause_ns).text, process->other_pauses,
                plural(process->other_pauses));
    if (totals->fewest_heaps != totals->most_heaps)
        fprintf(out, "  Heaps       %u to %u, as DATAS adapted their number\n", totals->fewest_heaps,
                totals->most_heaps);
    write_allocation(out, process_allocation(process));
    circumstances_write_summary(out, process);
    if (process->memory.samples)
        write_memory(out, &process->memory);
    if (process->memory.exceptions.count) {
        fputs("  Heap full   ", out);
        write_evidence(out, process, &finding_heap_limit);
    }
}

void summary_write_causes(FILE *out, const struct process_result *process)
{
    const struct cause_totals *totals = &process->totals.causes;
    const char *lead = "  Causes      ";

    if (!process->worst_pauses.count)
        return;
    for (uint32_t cause = 0; cause < CAUSE_COUNT; cause++) {
        if (totals->gcs[cause]) {
            fprintf(out, "%s%s %s in %" PRIu64 " GC%s", lead, name_of(&cause_names, cause),
                    show_duration(totals->pause_ns[cause]).text, totals->gcs[cause],
                    plural(totals->gcs[cause]));
            lead = ", ";
        }
    }
    lead = "\n  Breakdown   ";
    for (uint32_t share = 0; share < SHARE_COUNT; share++) {
        if (totals->share_ns[share]) {
            fprintf(out, "%s%s %s", lead, name_of(&share_words, share),
                    show_duration(totals->share_ns[share]).text);
            lead = ", ";
        }
    }
    for (const struct worst_pause *worst = process->worst_pauses.items;
         worst < process->worst_pauses.items + process->worst_pauses.count; worst++) {
        fprintf(out, "\n  %-11s GC %u, %s, %s: ", worst == process->worst_pauses.items ? "Worst" : "",
                worst->number, show_duration(worst->pause_ns).text, name_of(&cause_names, worst->cause));
        text_show(out, worst->words);
    }
    putc('\n', out);
}

void summary_write_losses(FILE *out, const struct process_result *process)
{
    static const char *const tails[] = {
        [TAIL_KILLED] = "the process was killed or crashed, so the events of its last 100 ms are unknown",
        [TAIL_UNANSWERED] = "the process did not answer at the end, so its last events are unknown",
        [TAIL_CUT] = "the file stops early, so what followed its last whole block is unknown",
    };

    fprintf(out, "  Events      %" PRIu64 " delivered, %" PRIu64 " filtered, %" PRIu64 " lost\n",
            process->events, process->filtered, process->lost);
    if (process->lost)
        fputs(
            "  Incomplete  events were lost; record fewer keywords, or with a larger buffer (--ring-size)\n",
            out);
    if (process->totals.causes.without_evidence)
        fprintf(out, "  No evidence for %" PRIu64 " GC%s: it was lost, or the pause began before the trace\n",
                process->totals.causes.without_evidence, plural(process->totals.causes.without_evidence));
    if (process->gaps)
        fprintf(out,
                "  Incomplete  keywords other than gc:informational were off for %s in %" PRIu64
                " gap%s, while provider state changed\n",
                show_duration(process->gaps_ns).text, process->gaps, plural(process->gaps));
    if (process->rundown_outcome)
        fprintf(out, "  Incomplete  the rundown is %s, so code that is older than the trace may lack names\n",
                process->rundown_outcome == JOB_REFUSED ? "missing, as the process has no diagnostics socket"
                                                        : "not whole");
    if (process->oom_killed) {
        fputs("  Killed      by the kernel, for want of memory. ", out);
        write_evidence(out, process, &finding_oom_killed);
    }
    if (process->tail != TAIL_COMPLETE)
        fprintf(out, "  Incomplete  %s\n",
                process->tail < ARRAY_SIZE(tails) ? tails[process->tail] : "its end is unknown");
}
