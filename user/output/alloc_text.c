/* The text form of alloc_report.h. */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "output/alloc_report.h"
#include "output/sections.h"
#include "output/summary.h"
#include "output/text_table.h"

#define FRAMES_SHOWN 12

static const char *sampling_in_words(uint32_t key)
{
    if (key == EVENT_AllocationSampled)
        return "at random";
    return key == EVENT_GCAllocationTick ? "every 100 kB" : "by type";
}

static void write_site(FILE *out, const struct allocation_site *site, uint64_t total_bytes)
{
    fprintf(out, "  %9s  %5.1f%%  ", show_bytes(site->bytes).text,
            100.0 * (double)site->bytes / (double)max_u64(total_bytes, 1));
    text_show(out, site->type->name);
    if (site->heap != HEAP_SMALL)
        fprintf(out, " (%s heap)", name_of(&heap_names, site->heap));
    for (size_t i = 0; i < site->stack.depth && i < FRAMES_SHOWN; i++) {
        fputs("\n                       ", out);
        text_show(out, site->stack.frames[i]);
    }
    if (site->stack.depth > FRAMES_SHOWN)
        fprintf(out, "\n                       and %zu more frames", site->stack.depth - FRAMES_SHOWN);
    putc('\n', out);
}

static void write_sites(FILE *out, const char *title, const struct allocation_site **sites, size_t count,
                        size_t top, uint64_t total_bytes)
{
    if (count)
        fprintf(out, "\n%s, innermost frame first (%zu of %zu)\n", title, (size_t)min_u64(top, count), count);
    for (size_t i = 0; i < count && i < top; i++)
        write_site(out, sites[i], total_bytes);
}

static void write_survival(FILE *out, const struct allocations *allocations)
{
    const struct lifetimes *lifetimes = &allocations->lifetimes;

    fprintf(out, "  Survival    followed through %" PRIu64 " GC%s, %" PRIu64 " of them full", lifetimes->gcs,
            plural(lifetimes->gcs), lifetimes->full_gcs);
    if (lifetimes->full_gcs)
        fprintf(out, "; %s died after reaching gen2", BYTES_TEXT(allocations->died_bytes));
    fprintf(out, "\n  Unexamined  %s has survived only young GCs, and %s has met no GC; either may be dead\n",
            BYTES_TEXT(allocations->promoted_bytes), BYTES_TEXT(lifetimes->unexamined_bytes));
    if (lifetimes->unknown_bytes)
        fprintf(out,
                "  Incomplete  what became of %s is unknown: a GC's events are missing, or a background GC "
                "let other objects take its place\n",
                BYTES_TEXT(lifetimes->unknown_bytes));
}

static void write_total(FILE *out, const struct process *process, const struct allocations *allocations)
{
    uint64_t span_ns = coverage_seen_ns(&process->coverage.sampling, process->first_ns, process->last_ns);

    fputs(allocations->live ? "  Alive       " : "  Allocated   ", out);
    if (!allocations->sample_key) {
        fputs("unknown: there are no allocation samples", out);
    } else if (allocations->live && !allocations->lifetimes.full_gcs) {
        fputs("unknown: no full GC has told what survived it; `gctrace collect` runs one", out);
    } else {
        fprintf(out, allocations->live ? "%s of what was allocated in %s" : "%s in %s",
                BYTES_TEXT(allocations->bytes), TIME_TEXT(span_ns));
        for (enum heap heap = HEAP_SMALL; heap < HEAP_COUNT; heap++)
            fprintf(out, "%s %s %s", heap ? "," : ":", BYTES_TEXT(allocations->heap_bytes[heap]),
                    name_of(&heap_names, heap));
    }
}

void alloc_write_text(FILE *out, const struct process *process, const struct allocations *allocations,
                      size_t top)
{
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);

    summary_write_header(out, process);
    write_total(out, process, allocations);
    if (allocations->samples)
        fprintf(out, "\n  Samples     %" PRIu64 ", taken %s", allocations->samples,
                sampling_in_words(allocations->sample_key));
    if (allocations->frames)
        fprintf(out, "; %.2f%% of their frames have names",
                100.0 * (double)saturating_sub(allocations->frames, allocations->unknown_frames) /
                    (double)allocations->frames);
    putc('\n', out);
    if (allocations->unknown_frames && !process->has_rundown && !process->coverage.saw_start)
        fputs("  No rundown  so code that is older than the trace has no names. " RECORD_A_RUNDOWN "\n", out);
    if (allocations->live && allocations->sample_key)
        write_survival(out, allocations);
    summary_write_losses(out, process);
    sections_write_allocations(allocations, top, &sink);
    write_sites(out, allocations->live ? "Alive, by stack" : "By stack", allocations->sites,
                allocations->site_count, top, allocations->bytes);
    write_sites(out, "Died after reaching gen2, by stack", allocations->died, allocations->died_count, top,
                allocations->died_bytes);
    write_sites(out, "Not examined by a full GC, by stack", allocations->promoted,
                allocations->promoted_count, top, allocations->promoted_bytes);
}
