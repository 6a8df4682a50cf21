#include "format/text/text_findings.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "view/finding_text.h"

void findings_write_text(FILE *out, const struct finding *findings, size_t count)
{
    fputs("\nFindings\n", out);
    for (size_t i = 0; i < count; i++) {
        SCOPED_MEMORY char *evidence = finding_text(&findings[i]);

        fprintf(out, "  %zu. %s\n     ", i + 1, findings[i].kind->title);
        text_show(out, evidence ?: "");
        fprintf(out, "\n     %s\n", findings[i].advice);
    }
}

static void write_checks(FILE *out, const struct process_result *process)
{
    const struct gc_totals *totals = &process->totals;
    const struct {
        bool is_judged;
        const char *subject;
        const char *lack;
    } checks[] = {
        {totals->count, "what triggered the GCs and where their work went", "the trace has no GC"},
        {totals->count >= MIN_GCS_FOR_SHARE, "the share of the time in pauses", "that takes ten GCs"},
        {totals->causes.explained, "delays by CPU quotas, other tasks and reclaim",
         "that takes the evidence which `gctrace run` gathers"},
        {totals->growth.samples >= MIN_GCS_FOR_GROWTH, "growth of live data", "that takes five gen2 GCs"},
        {process->memory.samples, "the parts of memory and their limits",
         "the trace has no sample of memory"},
        {process->memory.samples > 1, "growth of native memory", "that takes two samples of memory"},
    };

    fputs("  Nothing stands out.\n", out);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        if (checks[i].is_judged)
            fprintf(out, "  Checked     %s\n", checks[i].subject);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        if (!checks[i].is_judged)
            fprintf(out, "  Not judged  %s: %s\n", checks[i].subject, checks[i].lack);
}

void findings_write_all_text(FILE *out, const struct process_result *process)
{
    struct finding findings[FINDING_KINDS];
    size_t count = findings_of(process, findings);

    findings_write_text(out, findings, count);
    if (!count)
        write_checks(out, process);
}
