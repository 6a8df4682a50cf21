#include "view/memory_sections.h"

#include <inttypes.h>

#include "analysis/advice/remedies.h"
#include "analysis/memory/growth.h"
#include "view/summary.h"

#define NOTE_BYTES 1024
#define NOTE(note, ...) snprintf((note) + strlen(note), NOTE_BYTES - strlen(note), __VA_ARGS__)
/* How a note goes on in a line of its own. */
#define AND "\n  "

static const char *const part_words[PART_COUNT] = {
    "objects that the last GC left",
    "the rest of the GC's heap: newer objects, gen0's budget, fragmentation",
    "the GC's heap, with its objects and its free space",
    "the GC's card tables, mark arrays and handles",
    "native memory in use",
    "native memory that was freed, and that malloc keeps",
    "JIT code, stubs and loader heaps",
    "threads' stacks",
    "assemblies and native libraries",
    "other mapped files, and shared memory",
    "all else",
};

static struct shown show_share(uint64_t bytes, uint64_t whole_bytes)
{
    return show_percent(percent_of(bytes, whole_bytes));
}

static struct shown show_bytes_a_minute(uint64_t bytes)
{
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%.16s/min", BYTES_TEXT(bytes));
    return shown;
}

/* Of a stack or a file, all but what is resident is only address space. */
static void write_parts(const struct account *account, const char *title, const char *note,
                        const struct section_sink *sink)
{
    BEGIN(sink, title, "Part", "Resident", "Share", "Committed", "Swapped", "What it is");
    for (enum part part = 0; part < PART_COUNT; part++) {
        const struct pages *pages = &account->parts[part];

        if (account_knows(account, part))
            ROW(sink, name_of(&part_names, part), BYTES_TEXT(pages->resident_bytes),
                show_share(pages->resident_bytes, account->total.resident_bytes).text,
                part < PART_CODE ? BYTES_TEXT(pages->committed_bytes) : "-", BYTES_TEXT(pages->swapped_bytes),
                part_words[part]);
    }
    ROW(sink, "all", BYTES_TEXT(account->total.resident_bytes), "100%", "-",
        BYTES_TEXT(account->total.swapped_bytes), "as the kernel counts the process");
    END(sink, note);
}

static void write_account(const struct process_result *process, const struct section_sink *sink)
{
    const struct memory_log *log = &process->memory;
    const struct account *account = &log->account;
    enum part largest = PART_ANONYMOUS;
    char note[NOTE_BYTES] = "";
    char title[128];

    for (enum part part = 0; part < PART_COUNT; part++)
        if (account->parts[part].resident_bytes > account->parts[largest].resident_bytes)
            largest = part;
    NOTE(note, "The largest part is %s. %s", name_of(&part_names, largest), advice_on(largest));
    if (account_knows(account, PART_GC_HEAP))
        NOTE(note, AND "Not split: the GC could not be asked, so gc_heap stands for gc_objects and gc_free.");
    if (!account_knows(account, PART_GC_BOOKKEEPING))
        NOTE(note, AND "Not split: the GC's structures were not found, so its heap is within anonymous.");
    if (!account_knows(account, PART_MALLOC_USED))
        NOTE(note, AND "Not split: malloc is not glibc's, so all that it holds is within anonymous.");
    snprintf(title, sizeof(title), "Memory at %s",
             show_time_of_day(wall_clock_at(&process->wall_clock, log->sample.taken_ns)).text);
    if (log->kill.is_known)
        snprintf(title, sizeof(title), "Memory %s before the kill",
                 TIME_TEXT(saturating_sub(log->kill.time_ns, log->sample.taken_ns)));
    write_parts(account, title, note, sink);
    if (!log->exceptions.before.known || log->exceptions.before_ns == log->sample.taken_ns)
        return;
    snprintf(title, sizeof(title), "Memory %s before the last OutOfMemoryException",
             TIME_TEXT(saturating_sub(log->exceptions.time_ns, log->exceptions.before_ns)));
    write_parts(&log->exceptions.before, title, NULL, sink);
}

static void write_growth(const struct memory_log *log, const struct section_sink *sink)
{
    struct memory_growth growth = memory_growth_of(log);
    double per_minute = 60.0 * NS_PER_S / (double)max_u64(growth.span_ns, NS_PER_MS);
    char note[NOTE_BYTES] = "";
    char title[128];

    snprintf(title, sizeof(title), "Growth over %s", TIME_TEXT(growth.span_ns));
    BEGIN(sink, title, "Part", "First", "Last", "Growth", "Rate");
    for (uint32_t grower = 0; grower < GROWER_COUNT && growth.span_ns; grower++) {
        double rate = (double)grown_bytes(&growth, grower) * per_minute;
        char name[64];

        snprintf(name, sizeof(name), "%s%s", grower < PART_COUNT ? "" : "container: ", grower_name(grower));
        if (grower_is_known(log, grower))
            ROW(sink, name, BYTES_TEXT(growth.first_bytes[grower]), BYTES_TEXT(growth.last_bytes[grower]),
                show_change(grown_bytes(&growth, grower), show_bytes).text,
                rate > -1e18 && rate < 1e18 ? show_change((int64_t)rate, show_bytes_a_minute).text : "-");
    }
    if (growth.until_limit_ns.known)
        NOTE(note, "At this rate %s in %s.",
             log->sample.container.limit_bytes ? "the container meets its limit" : "the machine is full",
             show_long_duration(growth.until_limit_ns.number).text);
    else if (!log->kill.is_known)
        NOTE(note, "The whole does not grow steadily, so no limit is in sight.");
    END(sink, *note ? note : NULL);
}

static void write_gc_row(const struct section_sink *sink, const char *name, const struct pages *pages,
                         const char *objects, const char *free)
{
    ROW(sink, name, BYTES_TEXT(pages->resident_bytes), BYTES_TEXT(pages->committed_bytes), objects, free);
}

static void write_gc(const struct memory_log *log, const struct section_sink *sink)
{
    const struct memory_sample *sample = &log->sample;
    const struct gc_figures *gc = &sample->gc;
    char note[NOTE_BYTES] = "";

    if (!(sample->flags & SAMPLE_HAS_GC_HEAP))
        return;
    BEGIN(sink, "The GC's memory", "Where", "Resident", "Committed", "Objects", "Free among them");
    for (unsigned generation = 0; generation < GENERATION_COUNT; generation++)
        write_gc_row(sink, name_of(&generation_names, generation), &sample->areas[generation],
                     gc->limit_bytes ? BYTES_TEXT(gc_objects_bytes(gc, generation, generation)) : "unknown",
                     gc->limit_bytes ? BYTES_TEXT(gc->free_bytes[generation]) : "unknown");
    write_gc_row(sink, "regions kept for later", &sample->areas[AREA_GC_SPARE], "-", "-");
    write_gc_row(sink, "card tables and mark arrays", &sample->areas[AREA_GC_TABLES], "-", "-");
    write_gc_row(sink, "handles", &sample->areas[AREA_GC_HANDLES], "-", "-");
    if (gc->number)
        NOTE(note, "The objects are as GC %" PRIu64 " left them, %s before the sample.", (uint64_t)gc->number,
             show_long_duration(gc->age_ns).text);
    else
        NOTE(note, "No GC has run yet, so every object is still within gc_free.");
    NOTE(note,
         " gen0's budget is %s." AND
         "Of gc_free, %s is for newer objects, %s is fragmentation, and %s is kept for later.",
         BYTES_TEXT(gc->budget_bytes), BYTES_TEXT(log->account.fresh_bytes),
         BYTES_TEXT(log->account.fragmentation_bytes), BYTES_TEXT(log->account.spare_bytes));
    END(sink, gc->limit_bytes ? note : NULL);
}

static void write_malloc(const struct memory_log *log, const struct section_sink *sink)
{
    const struct memory_sample *sample = &log->sample;
    char title[128];

    if (!(sample->flags & SAMPLE_HAS_MALLOC))
        return;
    snprintf(title, sizeof(title), "malloc, with %" PRIu64 " arena%s", sample->arenas,
             plural(sample->arenas));
    BEGIN(sink, title, "Where", "Resident", "Free");
    ROW(sink, "all arenas", BYTES_TEXT(sample->areas[AREA_MALLOC_ARENAS].resident_bytes),
        BYTES_TEXT(sample->malloc_free.resident_bytes));
    for (size_t i = 0; i < log->largest.list.count; i++) {
        const struct large_mapping *arena = &log->largest.list.items[i];
        char name[64];

        snprintf(name, sizeof(name), "the arena at 0x%" PRIx64, arena->address);
        if (arena->area == AREA_MALLOC_ARENAS)
            ROW(sink, arena->name ?: name, BYTES_TEXT(arena->pages.resident_bytes),
                BYTES_TEXT(arena->free_bytes));
    }
    ROW(sink, "large blocks, mapped by themselves",
        BYTES_TEXT(sample->areas[AREA_MALLOC_MAPPED].resident_bytes), "-");
    END(sink, NULL);
}

static void write_largest(const struct memory_log *log, const struct section_sink *sink)
{
    BEGIN(sink, "The largest stacks, files and other mappings", "Part", "Resident", "Swapped", "Which");
    for (size_t i = 0; i < log->largest.list.count; i++) {
        const struct large_mapping *mapping = &log->largest.list.items[i];
        char name[64];

        snprintf(name, sizeof(name), "the mapping at 0x%" PRIx64, mapping->address);
        if (mapping->area != AREA_MALLOC_ARENAS)
            ROW(sink, name_of(&part_names, part_of_area(mapping->area)),
                BYTES_TEXT(mapping->pages.resident_bytes), BYTES_TEXT(mapping->pages.swapped_bytes),
                mapping->name ?: name);
    }
    END(sink, NULL);
}

static void write_container(const struct memory_log *log, const struct section_sink *sink)
{
    static const char *const words[CHARGE_COUNT] = {
        "this process, without its files on disk",
        "the other processes in it",
        "files in tmpfs, and shared memory that this process has not mapped",
        "page tables, threads and the like",
        "data that waits in sockets",
        "files on disk, which the kernel drops before it kills"};
    const struct container_memory *container = &log->sample.container;
    uint64_t whole_bytes = container->limit_bytes ?: container->usage_bytes;

    if (!container->usage_bytes)
        return;
    BEGIN(sink, "The container", "Charge", "Bytes", container->limit_bytes ? "Of the limit" : "Share",
          "What it is");
    for (enum charge charge = 0; charge < CHARGE_COUNT; charge++)
        ROW(sink, name_of(&charge_names, charge), BYTES_TEXT(container->charged_bytes[charge]),
            show_share(container->charged_bytes[charge], whole_bytes).text, words[charge]);
    ROW(sink, "usage", BYTES_TEXT(container->usage_bytes),
        show_share(container->usage_bytes, whole_bytes).text, log->cgroup ?: "");
    ROW(sink, "working set", BYTES_TEXT(container->working_set_bytes),
        show_share(container->working_set_bytes, whole_bytes).text,
        "as the kubelet and `kubectl top` count it");
    END(sink, NULL);
}

static void write_limit(const struct section_sink *sink, const char *name, const char *limit,
                        const char *used, uint64_t used_number, uint64_t limit_number)
{
    ROW(sink, name, limit, used, show_share(used_number, limit_number).text);
}

static void write_limits(const struct memory_log *log, const struct section_sink *sink)
{
    const struct memory_sample *sample = &log->sample;
    uint64_t held_bytes = container_held_bytes(&sample->container);
    uint64_t gc_bytes = memory_sample_sum(sample, 0, AREA_GC_TABLES).committed_bytes;
    uint64_t machine_bytes = saturating_sub(sample->machine_bytes, sample->machine_available_bytes);
    char note[NOTE_BYTES] = "";

    BEGIN(sink, "Limits", "On", "Limit", "In use", "Share");
    if (sample->container.limit_bytes)
        write_limit(sink, "the container, but for its page cache", BYTES_TEXT(sample->container.limit_bytes),
                    BYTES_TEXT(held_bytes), held_bytes, sample->container.limit_bytes);
    if (sample->gc.limit_bytes)
        write_limit(sink, "the GC's heap, as the GC believes", BYTES_TEXT(sample->gc.limit_bytes),
                    BYTES_TEXT(gc_bytes), gc_bytes, sample->gc.limit_bytes);
    write_limit(sink, "the machine", BYTES_TEXT(sample->machine_bytes), BYTES_TEXT(machine_bytes),
                machine_bytes, sample->machine_bytes);
    write_limit(sink, "mappings (vm.max_map_count)", COUNT_TEXT(sample->max_mappings),
                COUNT_TEXT(sample->mappings), sample->mappings, sample->max_mappings);
    NOTE(note, "The process has %" PRIu64 " thread%s.", sample->threads, plural(sample->threads));
    if (sample->flags & SAMPLE_LIMITS_HIDDEN)
        NOTE(note, " Not all of its cgroups can be read from here, so it may have a tighter limit.");
    else if (!sample->container.limit_bytes)
        NOTE(note, " None of its cgroups has a limit.");
    END(sink, note);
}

void memory_sections_write(const struct process_result *process, const struct section_sink *sink)
{
    const struct memory_log *log = &process->memory;

    if (!log->samples)
        return;
    write_account(process, sink);
    write_growth(log, sink);
    write_gc(log, sink);
    write_malloc(log, sink);
    write_largest(log, sink);
    write_container(log, sink);
    write_limits(log, sink);
}
