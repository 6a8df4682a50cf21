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

    fprintf(out,
            "  Survival    followed through %" PRIu64
            " GC%s; %s died after reaching gen2, and %s has met no GC yet\n",
            lifetimes->gcs, plural(lifetimes->gcs), BYTES_TEXT(allocations->died_bytes),
            BYTES_TEXT(lifetimes->unexamined_bytes));
    if (lifetimes->unknown_bytes)
        fprintf(out, "  Incomplete  what became of %s is unknown, for want of a GC's events\n",
                BYTES_TEXT(lifetimes->unknown_bytes));
}

void alloc_write_text(FILE *out, const struct process *process, const struct allocations *allocations,
                      size_t top)
{
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);

    summary_write_header(out, process);
    fprintf(
        out, allocations->live ? "  Alive       %s of what was allocated in %s" : "  Allocated   %s in %s",
        show_bytes(allocations->bytes).text, show_duration(excess(process->last_ns, process->first_ns)).text);
    for (enum heap heap = HEAP_SMALL; heap < HEAP_COUNT; heap++)
        fprintf(out, "%s %s %s", heap ? "," : ":", show_bytes(allocations->heap_bytes[heap]).text,
                name_of(&heap_names, heap));
    if (allocations->samples)
        fprintf(out, "\n  Samples     %" PRIu64 ", taken %s", allocations->samples,
                sampling_in_words(allocations->sample_key));
    if (allocations->frames)
        fprintf(out, "; %.2f%% of their frames have names",
                100.0 * (double)excess(allocations->frames, allocations->unknown_frames) /
                    (double)allocations->frames);
    putc('\n', out);
    if (allocations->live)
        write_survival(out, allocations);
    summary_write_losses(out, process);
    sections_write_allocations(allocations, top, &sink);
    write_sites(out, allocations->live ? "Alive, by stack" : "By stack", allocations->sites,
                allocations->site_count, top, allocations->bytes);
    write_sites(out, "Died after reaching gen2, by stack", allocations->died, allocations->died_count, top,
                allocations->died_bytes);
}
