#include "view/heap_report.h"

#include <inttypes.h>

const char *heap_flaw_words(const struct heap_report *report)
{
    enum heap_flaw flaw = report->snapshot->graph.flaw;

    if (flaw == FLAW_TOO_LARGE)
        return "the heap is past the limit of 1,000 million objects, 3,000 million references, 50 million "
               "roots or 2 million types";
    if (report->process->lost || flaw == FLAW_HOLE)
        return "events of the walk were lost";
    if (report->process->tail == TAIL_COMPLETE && flaw == FLAW_GIVEN_UP)
        return "gctrace was stopped or too slow, so the process went on without it; try again, with -o on a "
               "faster disk";
    return report->process->tail == TAIL_KILLED ? "the process was killed or crashed during the walk"
                                                : "the trace ended before the walk did";
}

void heap_write_totals(FILE *out, const struct heap_report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    const char *lead = ": ";

    if (!snapshot->complete)
        fprintf(out, "  INCOMPLETE  %s. These are only the objects that came\n", heap_flaw_words(report));
    fprintf(out, "  Heap        %s in %" PRIu64 " objects", BYTES_TEXT(snapshot->total.all.bytes),
            snapshot->total.all.count);
    for (uint32_t generation = 0; snapshot->graph.has_generations && generation <= GEN_UNKNOWN;
         generation++) {
        if (snapshot->total.generations[generation].count) {
            fprintf(out, "%s%s %s", lead, BYTES_TEXT(snapshot->total.generations[generation].bytes),
                    name_of(&heap_generation_names, generation));
            lead = ", ";
        }
    }
    if (snapshot->total.tracing.count)
        fprintf(out, "\n  Set apart   %s in %" PRIu64 " objects that the runtime made for tracing",
                BYTES_TEXT(snapshot->total.tracing.bytes), snapshot->total.tracing.count);
    if (snapshot->graph.pause_ns)
        fprintf(out, "\n  Paused      %s, in GC %u, at %s", TIME_TEXT(snapshot->graph.pause_ns),
                snapshot->graph.gc_number, show_moment(snapshot->graph.unix_ns).text);
    if (snapshot->graph.weights)
        fputs("\n  Sampled     the file has a part of the objects, so all figures are estimates", out);
    putc('\n', out);
}

char *root_words(const struct root_group *root)
{
    bool has_thread = root->thread && *root->thread;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (uint32_t flag = 0; flag < ROOT_FLAG_COUNT; flag++)
        if (root->flags >> flag & 1)
            fprintf(out, "%s ", name_of(&root_flag_names, flag));
    fputs(root->kind == ROOT_SHARED ? "several roots" : name_of(&root_kind_names, root->kind), out);
    if (has_thread)
        fprintf(out, " of thread %s", root->thread);
    if (*root->name)
        fprintf(out, "%s %s%s", has_thread ? "," : "", root->kind == ROOT_STACK ? "in " : "", root->name);
    fclose(out);
    return text;
}
