#include "analysis/advice/remedies.h"

#include "base/util.h"

#define AMPLE_DIVISOR 40
#define LARGEST_GEN0_BYTES (1024 * MIB)

void advise(struct finding *finding, enum gc_setting setting, uint64_t number)
{
    finding->settings[finding->setting_count++] =
        (struct advised_setting){.is_of_gc = true, .setting = setting, .number = number};
}

void advise_variable(struct finding *finding, const char *variable, const char *text)
{
    finding->settings[finding->setting_count++] =
        (struct advised_setting){.variable = variable, .text = text};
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

uint64_t heaps_of(const struct process_result *process)
{
    return process->totals.last_heaps ?: process->description.server_heaps ?: 1;
}

uint64_t ample_gen0_bytes(const struct process_result *process, uint64_t least_bytes)
{
    const struct young_totals *young = &process->totals.young;
    double needed_bytes = (double)young->gen0_bytes / (double)max_u64(young->count, 1) *
                          (double)young->fixed_ns * AMPLE_DIVISOR /
                          (double)max_u64(process_watched_ns(process), 1);
    uint64_t bytes = MIB;

    while (bytes < LARGEST_GEN0_BYTES && (bytes < least_bytes || (double)bytes < needed_bytes))
        bytes *= 2;
    return bytes;
}
