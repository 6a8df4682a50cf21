#include "format/text/text_findings.h"

#include "base/scope.h"
#include "base/text.h"
#include "view/checks.h"
#include "view/finding_text.h"

static void write_detail(void *out, const char *label, const char *text)
{
    fprintf(out, "     %-8s ", label);
    text_show(out, text);
    putc('\n', out);
}

static void write_check(void *out, const char *subject, const char *lack)
{
    if (lack)
        fprintf(out, "  Not judged  %s: %s\n", subject, lack);
    else
        fprintf(out, "  Checked     %s\n", subject);
}

static void write_findings(FILE *out, const struct process_result *process, bool only_memory,
                           const struct finding *findings, size_t count)
{
    fputs("\nFindings\n", out);
    for (size_t i = 0; i < count; i++) {
        SCOPED_MEMORY char *evidence = finding_text(&findings[i], findings[i].sentence);

        fprintf(out, "  %zu. %s\n     ", i + 1, findings[i].kind->title);
        text_show(out, evidence ?: "");
        putc('\n', out);
        finding_each_detail(&findings[i], process, write_detail, out);
    }
    if (count)
        return;
    fputs("  Nothing stands out.\n", out);
    checks_each(process, only_memory, write_check, out);
}

void findings_write_text(FILE *out, const struct process_result *process, bool only_memory)
{
    struct finding findings[FINDING_KINDS];

    write_findings(out, process, only_memory, findings, findings_of(process, only_memory, findings));
}

void findings_write_while_watching(FILE *out, const struct process_result *process)
{
    struct finding findings[FINDING_KINDS];

    write_findings(out, process, false, findings, findings_while_watching(process, findings));
}

void findings_write_titles(FILE *out, const struct process_result *process)
{
    struct finding findings[FINDING_KINDS];
    size_t count = findings_of(process, false, findings);

    fputs(count ? "\nIn short, with the evidence and the remedies at the end\n" : "", out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  %zu. %s\n", i + 1, findings[i].kind->title);
}
