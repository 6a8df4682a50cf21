#include "source/bpf/library_check.h"

#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/scope.h"

#define MAX_FILE_BYTES (16L * 1024 * 1024)
/* The library has a dozen. Each that is attached to takes a tenth of a second to detach. */
#define MAX_SITES 32

static unsigned count_notes(Elf_Scn *section)
{
    Elf_Data *data = elf_getdata(section, NULL);
    unsigned count = 0;

    for (size_t at = 0; data && (at = gelf_getnote(data, at, &(GElf_Nhdr){0}, &(size_t){0}, &(size_t){0}));)
        count++;
    return count;
}

static unsigned count_sites(int fd)
{
    Elf *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    unsigned count = 0;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; count <= MAX_SITES && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
            count += count_notes(section);
    elf_end(elf);
    return count;
}

int library_check(int fd, struct error *error)
{
    SCOPED_FD int held = open(path_of_fd(fd).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;

    /* The holder of a lease gets a signal when someone waits for it. By default this one does nothing. */
    if (held < 0 || fcntl(held, F_SETSIG, SIGURG) || (fcntl(held, F_SETLEASE, F_RDLCK) && errno == EAGAIN) ||
        fstat(held, &file))
        return fail(error, errno, "its probe library is being written, or cannot be read: %m; try again");
    if (file.st_size > MAX_FILE_BYTES || count_sites(held) > MAX_SITES)
        return fail(error, ENOTSUP,
                    "its probe library is over 16 MiB or has over %d probe sites, so it is not gctrace's: "
                    "restart the process without it",
                    MAX_SITES);
    return take_fd(&held);
}
