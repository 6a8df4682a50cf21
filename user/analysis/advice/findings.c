#include "analysis/advice/findings.h"

#include <stdlib.h>

#include "base/util.h"

#define MIN_DELAY_NS (10 * NS_PER_MS)
#define DELAY_DIVISOR 5
#define MUCH_BYTES 50000000
#define MIN_SEARCH_NS (50 * NS_PER_MS)
/* At most, where the objects are small and none is in the CPU's cache. */
#define MARKING_NS_PER_BYTE 4

static int compare_ranks(const void *a, const void *b)
{
    const struct finding_kind *first = *(const void *const *)a;
    const struct finding_kind *second = *(const void *const *)b;

    return descending(second->rank, first->rank) ?: strcmp(first->name, second->name);
}

static int compare_costs(const void *a, const void *b)
{
    const struct finding *first = a;
    const struct finding *second = b;

    return first->kind->rank == second->kind->rank && first->cost != second->cost
               ? descending(first->cost, second->cost)
               : compare_ranks(&first->kind, &second->kind);
}

void finding_kinds(const struct finding_kind *kinds[FINDING_KINDS])
{
#define FINDING(name) kinds[FINDING_##name] = &finding_##name;
#include "findings.def"
    qsort(kinds, FINDING_KINDS, sizeof(void *), compare_ranks);
}

static size_t find_all(const struct process_result *process, struct finding findings[FINDING_KINDS],
                       bool only_memory)
{
    const struct finding_kind *kinds[FINDING_KINDS];
    size_t count = 0;

    finding_kinds(kinds);
    for (size_t i = 0; i < FINDING_KINDS; i++) {
        if ((only_memory && !kinds[i]->is_of_memory) || !kinds[i]->find(process, &findings[count]))
            continue;
        findings[count].advice = findings[count].advice ?: kinds[i]->advice;
        findings[count++].kind = kinds[i];
    }
    qsort(findings, count, sizeof(*findings), compare_costs);
    return count;
}

size_t findings_of(const struct process_result *process, struct finding findings[FINDING_KINDS])
{
    return find_all(process, findings, false);
}

size_t memory_findings_of(const struct process_result *process, struct finding findings[FINDING_KINDS])
{
    return find_all(process, findings, true);
}

const char *advice_on(uint32_t grower)
{
    static const char *const advice[GROWER_COUNT] = {
        [PART_GC_OBJECTS] =
            "`sudo gctrace heap -p PID` shows which objects they are, and what keeps them alive.",
        [PART_GC_FREE] =
            "The GC keeps this for new objects, and nothing leaks. A lower DOTNET_GCHeapHardLimit or "
            "DOTNET_GCgen0size makes it keep less.",
        [PART_GC_HEAP] =
            "Restart the process with diagnostics on, and `sudo gctrace heap` shows what is in it.",
        [PART_GC_BOOKKEEPING] =
            "It grows with the heap and with GC handles. Look for a GCHandle that is never freed.",
        [PART_MALLOC_USED] =
            "Native code holds this. If it grows, `sudo gctrace alloc --native --live -p PID` shows who "
            "allocates it. "
            "Look for a missing free, and for objects that wrap native memory and are not disposed.",
        [PART_MALLOC_FREE] = "glibc's malloc keeps free pages that lie between blocks in use. Install "
                             "jemalloc, which gives them back for the price of a "
                             "background thread, and set LD_PRELOAD=" JEMALLOC_LIBRARY
                             " and MALLOC_CONF=" JEMALLOC_OPTIONS ".",
        [PART_CODE] =
            "Look for code that is made at run time, again and again: compiled expressions, regular "
            "expressions, serializers, or assemblies that are loaded and never unloaded.",
        [PART_STACKS] =
            "Run fewer threads, or recurse less deeply: a stack keeps the most that it has ever used.",
        [PART_IMAGES] =
            "These are the program's own files. Processes share them, and the kernel can drop most of them.",
        [PART_FILES] =
            "The kernel can drop the pages of a file on disk, but not shared memory. Unmap and remove what "
            "is no longer needed.",
        [PART_ANONYMOUS] =
            "A native library maps this by itself, or through an allocator of its own. If it grows, "
            "`sudo gctrace alloc --native --live -p PID` shows who does.",
        [GROWER_OF(CHARGE_OTHERS)] =
            "Other processes share the limit. Give them one of their own, or raise it.",
        [GROWER_OF(CHARGE_TMPFS)] =
            "Files in tmpfs count against the limit. Look in /tmp, /dev/shm and any emptyDir "
            "whose medium is Memory, and remove them or put them on a disk.",
        [GROWER_OF(CHARGE_KERNEL)] =
            "The kernel holds this for the container. Look for very many threads, mappings, "
            "pipes or open files.",
        [GROWER_OF(CHARGE_SOCKETS)] = "Data waits in sockets. Look for connections that nobody reads.",
    };

    return grower < GROWER_COUNT ? advice[grower] : NULL;
}

bool is_much_memory(const struct process_result *process, uint64_t bytes)
{
    return bytes >= max_u64(MUCH_BYTES, process->memory.account.total.resident_bytes / 4);
}

bool find_delay(const struct process_result *process, struct finding *finding, enum share share)
{
    uint64_t delay_ns = process->totals.causes.share_ns[share];

    *finding = (struct finding){
        .sentence = "Of the {pause} paused, {delay} went to this.",
        .figures = {FIGURE("pause", NS, process->totals.pause_ns), FIGURE("delay", NS, delay_ns)},
        .cost = delay_ns};
    return delay_ns >= MIN_DELAY_NS && delay_ns >= process->totals.pause_ns / DELAY_DIVISOR;
}

bool find_search(const struct process_result *process, struct finding *finding, enum work_phase phase,
                 enum mark_root root)
{
    const struct gc_totals *totals = &process->totals;
    uint64_t phase_ns = totals->work.ns[phase];

    *finding = (struct finding){
        .sentence = "Of the {pause} paused in {gcs} GCs, {phase} went to this, and found {promoted} alive.",
        .figures = {FIGURE("pause", NS, totals->pause_ns), FIGURE("gcs", COUNT, totals->count),
                    FIGURE("phase", NS, phase_ns),
                    FIGURE("promoted", BYTES, totals->mark_promoted_bytes[root])},
        .cost = saturating_sub(phase_ns, totals->mark_promoted_bytes[root] * MARKING_NS_PER_BYTE)};
    return finding->cost >=
           max_u64(max_u64(MIN_SEARCH_NS, totals->pause_ns / 4), process_watched_ns(process) / 100);
}
