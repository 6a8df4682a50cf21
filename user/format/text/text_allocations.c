#include "format/text/text_allocations.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "format/text/text_table.h"
#include "view/sections.h"
#include "view/summary.h"

#define FRAMES_SHOWN 12

static const char *sampling_in_words(uint32_t key)
{
    if (key == EVENT_AllocationSampled)
        return "at random";
    return key == EVENT_GCAllocationTick ? "every 100 kB" : "by type";
}

static void write_site(FILE *out, const struct site *site, uint64_t total_bytes)
{
    fprintf(out, "  %9s  %5.1f%%  ", show_bytes(site->bytes).text,
            100.0 * (double)site->bytes / (double)max_u64(total_bytes, 1));
    text_show(out, site->type->name);
    if (site->heap != HEAP_SMALL)
        fprintf(out, " (%s heap)", name_of(&heap_names, site->heap));
    for (size_t i = 0; i < site->depth && i < FRAMES_SHOWN; i++) {
        fputs("\n                       ", out);
        text_show(out, site->frames[i]->name);
    }
    if (site->depth > FRAMES_SHOWN)
        fprintf(out, "\n                       and %zu more frames", site->depth - FRAMES_SHOWN);
    putc('\n', out);
}

static void write_sites(FILE *out, const char *title, const struct sites *sites, size_t top)
{
    if (sites->count)
        fprintf(out, "\n%s, innermost frame first (%zu of %zu)\n", title, (size_t)min_u64(top, sites->count),
                sites->count);
    for (size_t i = 0; i < sites->count && i < top; i++)
        write_site(out, sites->items[i], sites->bytes);
}

static void write_survival(FILE *out, const struct allocation_profile *allocations)
{
    const struct survival *survival = &allocations->survival;

    fprintf(out, "  Survival    followed through %" PRIu64 " GC%s, %" PRIu64 " of them full", survival->gcs,
            plural(survival->gcs), survival->full_gcs);
    if (survival->full_gcs)
        fprintf(out, "; %s died after reaching gen2", BYTES_TEXT(allocations->stacks.lists[LIST_DIED].bytes));
    fprintf(out, "\n  Unexamined  %s has survived only young GCs, and %s has met no GC; either may be dead\n",
            BYTES_TEXT(allocations->stacks.lists[LIST_PROMOTED].bytes),
            BYTES_TEXT(survival->unexamined_bytes));
    if (survival->unknown_bytes)
        fprintf(out,
                "  Incomplete  what became of %s is unknown: a GC's events are missing, or a background GC "
                "let other objects take its place\n",
                BYTES_TEXT(survival->unknown_bytes));
}

static void write_total(FILE *out, const struct process_result *process,
                        const struct allocation_profile *allocations)
{
    uint64_t span_ns = process_sampled_ns(process);

    fputs(allocations->live ? "  Alive       " : "  Allocated   ", out);
    if (!allocations->sample_key) {
        fputs("unknown: there are no allocation samples", out);
    } else if (allocations->live && !allocations->survival.full_gcs) {
        fputs("unknown: no full GC has told what survived it; `gctrace collect` runs one", out);
    } else {
        fprintf(out, allocations->live ? "%s of what was allocated in %s" : "%s in %s",
                BYTES_TEXT(allocations->stacks.lists[LIST_MAIN].bytes), TIME_TEXT(span_ns));
        for (enum heap heap = HEAP_SMALL; heap < HEAP_COUNT; heap++)
            fprintf(out, "%s %s %s", heap ? "," : ":", BYTES_TEXT(allocations->stacks.heap_bytes[heap]),
                    name_of(&heap_names, heap));
    }
}

void allocations_write_text(FILE *out, const struct process_result *process, size_t top)
{
    const struct allocation_profile *allocations = &process->allocations;
    const struct sites *lists = allocations->stacks.lists;
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);

    summary_write_header(out, process);
    write_total(out, process, allocations);
    if (lists[LIST_MAIN].samples)
        fprintf(out, "\n  Samples     %" PRIu64 ", taken %s", lists[LIST_MAIN].samples,
                sampling_in_words(allocations->sample_key));
    if (allocations->stacks.frames)
        fprintf(out, "; %.2f%% of their frames have names",
                100.0 *
                    (double)saturating_sub(allocations->stacks.frames, allocations->stacks.unknown_frames) /
                    (double)allocations->stacks.frames);
    putc('\n', out);
    if (allocations->stacks.unknown_frames && !process->has_rundown && !process->coverage.saw_start)
        fputs("  No rundown  so code that is older than the trace has no names. " RECORD_A_RUNDOWN "\n", out);
    if (allocations->live && allocations->sample_key)
        write_survival(out, allocations);
    summary_write_losses(out, process);
    sections_write_allocations(allocations, top, &sink);
    write_sites(out, allocations->live ? "Alive, by stack" : "By stack", &lists[LIST_MAIN], top);
    write_sites(out, "Died after reaching gen2, by stack", &lists[LIST_DIED], top);
    write_sites(out, "Not examined by a full GC, by stack", &lists[LIST_PROMOTED], top);
}
