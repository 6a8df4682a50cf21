/* The runtime exports no symbols for these, but lists them by name in its table of the functions that managed
 * code calls (ecalllist.h). */
#include "probe/runtime/runtime_calls.h"

#include <link.h>
#include <string.h>

#define LATENCY_NO_GC_REGION 4

struct table_entry {
    void *function;
    const char *name;
};

struct search {
    uintptr_t runtime_code;
    const char *name;
    void *found;
};

static bool is_mapped(const struct dl_phdr_info *image, uintptr_t address, size_t size, uint32_t flags)
{
    for (const ElfW(Phdr) *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) && segment->p_memsz >= size &&
            address - (image->dlpi_addr + segment->p_vaddr) <= segment->p_memsz - size)
            return true;
    return false;
}

static int search_image(struct dl_phdr_info *image, size_t size, void *context)
{
    struct search *search = context;
    size_t name_size = strlen(search->name) + 1;

    (void)size;
    if (!is_mapped(image, search->runtime_code, 1, PF_X))
        return 0;
    /* The table has relocations, so it is in a segment that is writable at first. */
    for (int i = 0; i < image->dlpi_phnum && !search->found; i++) {
        const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
        uintptr_t start = image->dlpi_addr + segment->p_vaddr;
        uintptr_t end =
            segment->p_type == PT_LOAD && (segment->p_flags & PF_W) ? start + segment->p_filesz : 0;

        for (uintptr_t at = (start + 7) & ~(uintptr_t)7; at + sizeof(struct table_entry) <= end; at += 8) {
            struct table_entry entry = *(const struct table_entry *)at;

            if (is_mapped(image, (uintptr_t)entry.name, name_size, PF_R) &&
                !is_mapped(image, (uintptr_t)entry.name, 1, PF_W) &&
                is_mapped(image, (uintptr_t)entry.function, 1, PF_X) &&
                !memcmp(entry.name, search->name, name_size)) {
                search->found = entry.function;
                break;
            }
        }
    }
    return 1;
}

static void *find(struct com_object *info, const char *name)
{
    struct search search = {.runtime_code = (uintptr_t)info->methods[0], .name = name};

    dl_iterate_phdr(search_image, &search);
    return search.found;
}

static int has_code_at(struct dl_phdr_info *image, size_t size, void *address)
{
    (void)size;
    return is_mapped(image, (uintptr_t)address, 1, PF_X);
}

bool is_native_code(uintptr_t address)
{
    return dl_iterate_phdr(has_code_at, (void *)address);
}

bool no_gc_region_is_on(struct com_object *info)
{
    int (*latency_mode)(void) = find(info, "GetGCLatencyMode");

    return latency_mode && latency_mode() == LATENCY_NO_GC_REGION;
}

allocation_counter *find_allocation_counter(struct com_object *info, unsigned runtime_major)
{
    return find(info, runtime_major == 8 ? "GetTotalAllocatedBytes" : "GetTotalAllocatedBytesApproximate");
}
