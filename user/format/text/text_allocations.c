#include "format/text/text_allocations.h"

#include <inttypes.h>

#include "analysis/native_growth.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "format/text/text_table.h"
#include "view/allocation_sections.h"
#include "view/summary.h"

#define FRAMES_SHOWN 12
#define NATIVE_FRAMES_SHOWN 6
#define FRAME_INDENT "\n                       "
/* Less growth than this is too little to be explained by samples. */
#define LEAST_GROWTH_BYTES 4000000

static const char *sampling_in_words(const struct allocation_profile *allocations)
{
    uint32_t key = allocations->sample_key;

    if (allocations->options.native || key == EVENT_AllocationSampled)
        return "at random";
    return key == EVENT_GCAllocationTick ? "every 100 kB" : "by type";
}

/* However deep the native code is, its managed callers are shown. */
static void write_frames(FILE *out, const struct site *site)
{
    size_t native = 0;
    size_t skipped;

    while (native < site->depth && site->frames[native]->code == FRAME_NATIVE)
        native++;
    skipped = native < site->depth && native > NATIVE_FRAMES_SHOWN + 1 ? native - NATIVE_FRAMES_SHOWN : 0;
    for (size_t i = 0; i < site->depth && i < FRAMES_SHOWN + skipped; i++) {
        if (skipped && i == NATIVE_FRAMES_SHOWN - 1) {
            fprintf(out, FRAME_INDENT "(%zu more native frames)", skipped);
            i += skipped;
        }
        fputs(FRAME_INDENT, out);
        text_show(out, site->frames[i]->name);
    }
    if (site->depth > FRAMES_SHOWN + skipped)
        fprintf(out, FRAME_INDENT "and %zu more frames", site->depth - FRAMES_SHOWN - skipped);
}

static void write_site(FILE *out, const struct site *site, uint64_t total_bytes)
{
    fprintf(out, "  %9s  %5.1f%%  ", show_bytes(site->sum.bytes).text,
            100.0 * (double)site->sum.bytes / (double)max_u64(total_bytes, 1));
    text_show(out, site->type->name);
    if (site->sum.oldest_ns)
        fprintf(out, ", %s old on average and %s at most", TIME_TEXT(sampled_mean_age_ns(&site->sum)),
                TIME_TEXT(site->sum.oldest_ns));
    if (site->heap != HEAP_SMALL && site->heap != HEAP_NATIVE)
        fprintf(out, " (%s heap)", name_of(&heap_names, site->heap));
    write_frames(out, site);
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

static void write_native_notes(FILE *out, const struct process_result *process)
{
    const struct native_totals *native = &process->allocations.native;
    struct native_growth growth = native_growth_of(process);

    if (growth.is_known && growth.grown_bytes < LEAST_GROWTH_BYTES)
        fprintf(out, "  Growth      native memory grew by less than %s\n", BYTES_TEXT(LEAST_GROWTH_BYTES));
    else if (growth.is_known)
        fprintf(
            out,
            "  Growth      native memory grew by %s, of which the samples that are alive explain %.0f%%\n",
            BYTES_TEXT(growth.grown_bytes),
            100.0 * (double)growth.explained_bytes / (double)growth.grown_bytes);
    if (growth.grown_bytes - growth.explained_bytes >= max_u64(LEAST_GROWTH_BYTES, growth.grown_bytes / 4))
        fprintf(out,
                "  Unexplained %s may be from a library's private allocator, from a P/Invoke of malloc "
                "itself, or "
                "pages of older allocations that were first touched now\n",
                BYTES_TEXT(growth.grown_bytes - growth.explained_bytes));
    if (!native->libraries || native->unhooked_libraries)
        fprintf(out, "  Incomplete  the calls of %s libraries could not be sampled\n",
                native->libraries ? COUNT_TEXT(native->unhooked_libraries) : "all");
    if (!native->has_mappings)
        fputs("  Incomplete  mmap was not sampled, since the process's C library could not be probed\n", out);
    if (native->unfollowed.samples)
        fprintf(
            out,
            "  Incomplete  whether %s was freed is unknown: the table of live samples had no room for %s\n",
            BYTES_TEXT(native->unfollowed.bytes), COUNT_TEXT(native->unfollowed.samples));
}

static void write_filter(FILE *out, const struct allocation_profile *allocations)
{
    if (allocations->stacks.lists[LIST_MAIN].samples)
        fprintf(out, "  Filter      it leaves %.1f%% of %s\n",
                100.0 * (double)allocations->stacks.lists[LIST_MAIN].bytes /
                    (double)max_u64(allocations->unfiltered.bytes, 1),
                BYTES_TEXT(allocations->unfiltered.bytes));
    else
        fprintf(out, "  Filter      it leaves nothing of %s; without it the types and frames are listed\n",
                BYTES_TEXT(allocations->unfiltered.bytes));
}

static void write_native_total(FILE *out, const struct process_result *process)
{
    const struct allocation_profile *allocations = &process->allocations;
    struct shown bytes = show_bytes(allocations->stacks.lists[LIST_MAIN].bytes);

    if (!allocations->native.was_sampled)
        fputs("unknown: native allocations were not sampled", out);
    else if (allocations->options.live)
        fprintf(out, "%s of the %s of native memory that was allocated in %s", bytes.text,
                BYTES_TEXT(allocations->native.allocated_bytes), TIME_TEXT(process_sampled_ns(process)));
    else
        fprintf(out, "%s of native memory in %s", bytes.text, TIME_TEXT(process_sampled_ns(process)));
}

static void write_total(FILE *out, const struct process_result *process,
                        const struct allocation_profile *allocations)
{
    uint64_t span_ns = process_sampled_ns(process);

    fputs(allocations->options.live ? "  Alive       " : "  Allocated   ", out);
    if (allocations->options.native) {
        write_native_total(out, process);
    } else if (!allocations->sample_key) {
        fputs("unknown: there are no allocation samples", out);
    } else if (allocations->options.live && !allocations->survival.full_gcs) {
        fputs("unknown: no full GC has told what survived it; `gctrace collect` runs one", out);
    } else {
        fprintf(out, allocations->options.live ? "%s of what was allocated in %s" : "%s in %s",
                BYTES_TEXT(allocations->stacks.lists[LIST_MAIN].bytes), TIME_TEXT(span_ns));
        for (enum heap heap = HEAP_SMALL; heap <= HEAP_PINNED; heap++)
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
                sampling_in_words(allocations));
    if (allocations->stacks.frames)
        fprintf(out, "; %.2f%% of their frames have names",
                100.0 *
                    (double)saturating_sub(allocations->stacks.frames, allocations->stacks.unknown_frames) /
                    (double)allocations->stacks.frames);
    putc('\n', out);
    if (allocations->stacks.unknown_frames && !process->has_rundown && !process->coverage.saw_start)
        fputs("  No rundown  so code that is older than the trace has no names. " RECORD_A_RUNDOWN "\n", out);
    if (profile_filter_is_on(&allocations->options.filter))
        write_filter(out, allocations);
    if (allocations->options.native && allocations->native.was_sampled)
        write_native_notes(out, process);
    else if (!allocations->options.native && allocations->options.live && allocations->sample_key)
        write_survival(out, allocations);
    summary_write_losses(out, process);
    allocation_sections_write(allocations, top, &sink);
    write_sites(out, allocations->options.live ? "Alive, by stack" : "By stack", &lists[LIST_MAIN], top);
    write_sites(out, "Died after reaching gen2, by stack", &lists[LIST_DIED], top);
    write_sites(out, "Not examined by a full GC, by stack", &lists[LIST_PROMOTED], top);
}
