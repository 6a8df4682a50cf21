/* .NET for musl needs a C++ library, and Debian has none for musl. Its usual one runs under musl with these
 * few symbols of glibc's, which the tests give it under the name of glibc's loader. */
#include <link.h>
#include <locale.h>
#include <stdint.h>
#include <sys/random.h>
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are glibc's
char __libc_single_threaded;
unsigned __cpu_model[4];

int __cpu_indicator_init(void)
{
    return 0;
}

/* The destructors of a thread's variables are not run. */
int __cxa_thread_atexit_impl(void)
{
    return 0;
}

size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time, locale_t locale)
{
    return strftime_l(text, size, format, time, locale);
}

uint32_t arc4random(void)
{
    uint32_t number = 0;

    return getrandom(&number, sizeof(number), 0) > 0 ? number : 0;
}

/* The start of glibc's struct dl_find_object, by which an exception finds the tables to unwind a frame. */
struct found_object {
    uint64_t flags;
    uintptr_t start, end, link_map, eh_frame;
};

struct search {
    uintptr_t address;
    struct found_object *found;
};

static int search_image(struct dl_phdr_info *image, size_t size, void *context)
{
    const struct search *search = context;
    int has_it = 0;

    (void)size;
    *search->found = (struct found_object){0};
    for (const ElfW(Phdr) *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum;
         segment++) {
        uintptr_t start = image->dlpi_addr + segment->p_vaddr;

        has_it |= segment->p_type == PT_LOAD && search->address - start < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            search->found->eh_frame = start;
    }
    return has_it;
}

int find_object(void *address, struct found_object *found) __asm__("_dl_find_object");

int find_object(void *address, struct found_object *found)
{
    return dl_iterate_phdr(search_image, &(struct search){(uintptr_t)address, found}) ? 0 : -1;
}
// NOLINTEND(bugprone-reserved-identifier)
