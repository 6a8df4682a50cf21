#include "target/memory/pagemap.h"

#include <fcntl.h>
#include <linux/kernel-page-flags.h>

#include "base/scope.h"
#include "base/util.h"

/* Documentation/admin-guide/mm/pagemap.rst */
#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)
#define PAGE_GUARD (1ULL << 58) /* a marker in the place of a swapped page */
#define PAGE_EXCLUSIVE (1ULL << 56)
#define PAGE_FRAME ((1ULL << 55) - 1)

int pagemap_open(struct pagemap *pagemap, const struct proc *proc)
{
    pagemap->page_shift = (unsigned)__builtin_ctzl((unsigned long)getpagesize());
    pagemap->count = pagemap->zero_frame = 0;
    pagemap->page_flags = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);
    pagemap->fd = openat(proc->dir, "pagemap", O_RDONLY | O_CLOEXEC);
    return pagemap->fd < 0 ? -errno : 0;
}

void pagemap_close(struct pagemap *pagemap)
{
    close_fd(&pagemap->fd);
    close_fd(&pagemap->page_flags);
}

/* Anonymous memory that has only been read is the kernel's page of zeroes, which counts for no process. Any
 * other page of it is shared only after a fork, or by KSM. */
static bool is_zero_page(struct pagemap *pagemap, uint64_t entry)
{
    uint64_t frame = entry & PAGE_FRAME;
    uint64_t flags = 1ULL << KPF_ZERO_PAGE;

    if (frame != pagemap->zero_frame &&
        pread(pagemap->page_flags, &flags, sizeof(flags), (off_t)(frame * sizeof(flags))) > 0 &&
        !(flags >> KPF_ZERO_PAGE & 1))
        return false;
    pagemap->zero_frame = frame;
    return true;
}

/* What cannot be read, as of a process that has gone, is neither resident nor swapped. */
static void load_window(struct pagemap *pagemap, uint64_t page)
{
    uint64_t last_page = (pagemap->end - 1) >> pagemap->page_shift;
    size_t count = min_u64(saturating_sub(last_page, page) + 1, PAGEMAP_WINDOW_PAGES);
    size_t size = count * sizeof(uint64_t);

    if (pread(pagemap->fd, pagemap->entries, size, (off_t)(page * sizeof(uint64_t))) != (ssize_t)size)
        memset(pagemap->entries, 0, size);
    pagemap->first_page = page;
    pagemap->count = count;
    for (uint64_t *entry = pagemap->entries; entry < pagemap->entries + count && pagemap->is_anonymous;
         entry++)
        if ((*entry & (PAGE_PRESENT | PAGE_EXCLUSIVE)) == PAGE_PRESENT && is_zero_page(pagemap, *entry))
            *entry = 0;
}

static uint64_t entry_of(struct pagemap *pagemap, uint64_t page)
{
    if (page - pagemap->first_page >= pagemap->count)
        load_window(pagemap, page);
    return pagemap->entries[page - pagemap->first_page];
}

struct pages pagemap_count(struct pagemap *pagemap, uint64_t start, uint64_t end)
{
    struct pages pages = {.committed_bytes = saturating_sub(end, start)};

    for (uint64_t page = start >> pagemap->page_shift, next; start < end; start = next) {
        uint64_t entry = entry_of(pagemap, page);

        next = min_u64(++page << pagemap->page_shift, end);
        if (entry & PAGE_PRESENT)
            pages.resident_bytes += next - start;
        else if ((entry & (PAGE_SWAPPED | PAGE_GUARD)) == PAGE_SWAPPED)
            pages.swapped_bytes += next - start;
    }
    return pages;
}

uint64_t pagemap_resident_until(struct pagemap *pagemap, uint64_t start, uint64_t end)
{
    for (uint64_t page = start >> pagemap->page_shift;
         start < end && (entry_of(pagemap, page) & PAGE_PRESENT);)
        start = ++page << pagemap->page_shift;
    return min_u64(start, end);
}
