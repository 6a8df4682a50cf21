/* Neither an event nor the profiling interface tells of a region. GCSettings.LatencyMode does, by a native
 * function that reads one of the GC's variables. The runtime exports no symbol for it, but lists it by name
 * in its table of the functions that managed code calls (ecalllist.h). */
#include "probe/no_gc_region.h"

#include <link.h>
#include <string.h>

#define LATENCY_MODE_NAME "GetGCLatencyMode"
#define LATENCY_NO_GC_REGION 4

struct table_entry {
    int (*function)(void);
    const char *name;
};

struct search {
    uintptr_t runtime_code;
    int (*found)(void);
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

            if (is_mapped(image, (uintptr_t)entry.name, sizeof(LATENCY_MODE_NAME), PF_R) &&
                !is_mapped(image, (uintptr_t)entry.name, 1, PF_W) &&
                is_mapped(image, (uintptr_t)entry.function, 1, PF_X) &&
                !memcmp(entry.name, LATENCY_MODE_NAME, sizeof(LATENCY_MODE_NAME))) {
                search->found = entry.function;
                break;
            }
        }
    }
    return 1;
}

bool no_gc_region_is_on(struct com_object *info)
{
    struct search search = {.runtime_code = (uintptr_t)info->methods[0]};

    dl_iterate_phdr(search_image, &search);
    return search.found && search.found() == LATENCY_NO_GC_REGION;
}
