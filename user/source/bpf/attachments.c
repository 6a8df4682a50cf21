#include "source/bpf/attachments.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/util.h"
#include "source/bpf/libbpf_messages.h"
#include "source/bpf/library_check.h"
#include "target/file_reader.h"

/* Long enough for a container that restarts to find its image's library still attached. */
#define IDLE_NS (20 * NS_PER_S)
#define FRAME_MASK ((1ULL << 55) - 1)
/* The kernel may move a page between two looks. */
#define COMPARISONS 3

/* Where in memory the file's first page is, or 0 if the kernel does not say. */
static uint64_t first_frame(int fd)
{
    SCOPED_FD int frames = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    uint64_t entry = 0;

    if (page == MAP_FAILED)
        return 0;
    if (pread(frames, &entry, sizeof(entry), (off_t)((uintptr_t)page / getpagesize() * sizeof(entry))) < 0)
        entry = 0;
    munmap(page, 1);
    return entry & FRAME_MASK;
}

/* A probe belongs to the file that holds the pages. Overlayfs gives that file another device number in each
 * container of an image, and keeps its numbers for a copy. */
static bool is_same_file(int handle, int b)
{
    SCOPED_FD int a = file_reader_open(handle);
    struct stat first;
    struct stat second;
    bool has_frames = false;

    if (a < 0 || fstat(a, &first) || fstat(b, &second) || first.st_size != second.st_size)
        return false;
    for (int i = 0; i < COMPARISONS; i++) {
        uint64_t frame = first_frame(a);

        if (frame && frame == first_frame(b))
            return true;
        has_frames |= frame != 0;
    }
    return !has_frames && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static void detach(struct attachment *attachment)
{
    bpf_link__destroy(attachment->announce);
    bpf_link__destroy(attachment->batch);
    close_fd(&attachment->fd);
    *attachment = (struct attachment){0};
}

static int attach(const struct attachments *attachments, int fd, struct attachment *attachment,
                  struct error *error)
{
    QUIET_LIBBPF;
    struct fd_path path = path_of_fd(fd);
    SCOPED_FD int held = -1;
    struct stat file;
    int result;

    if (fstat(fd, &file))
        return fail(error, errno, "cannot examine the probe library: %m");
    if (file.st_uid && file.st_uid != attachments->trusted_uids[0] &&
        file.st_uid != attachments->trusted_uids[1])
        return fail(
            error, EPERM,
            "its probe library (libgctrace-probe.so in its /proc/PID/maps) belongs to user %u, and gctrace "
            "reads only root's or its own user's: chown that file to root, or restart the process",
            file.st_uid);
    held = library_check(fd, error);
    if (held < 0)
        return held;
    attachment->fd = open(path.text, O_PATH | O_CLOEXEC);
    if (attachment->fd >= 0)
        attachment->batch =
            bpf_program__attach_usdt(attachments->on_batch, -1, path.text, "gctrace", "batch", NULL);
    if (attachment->batch && attachments->on_announce)
        attachment->announce =
            bpf_program__attach_usdt(attachments->on_announce, -1, path.text, "gctrace", "announce", NULL);
    if (attachment->batch && (attachment->announce || !attachments->on_announce))
        return 0;
    result = fail(
        error, errno,
        "cannot attach to the probe library: %m; the kernel needs CONFIG_UPROBE_EVENTS, and the library a "
        "file system that supports uprobes");
    detach(attachment);
    return result;
}

int attachments_get(struct attachments *attachments, int fd, struct attachment **got, struct error *error)
{
    struct attachment *found = NULL;
    struct attachment *idle = NULL;
    int result = 0;

    for (struct attachment *each = attachments->list; each < attachments->list + MAX_LIBRARY_FILES; each++) {
        if (each->batch ? is_same_file(each->fd, fd) : !found)
            found = each;
        if (found && found->batch)
            break;
        idle = each->users ? idle : each;
    }
    if (!found && idle)
        detach(found = idle);
    if (!found)
        return fail(error, EMFILE,
                    "one trace attaches to at most %d copies of the probe library: start another",
                    MAX_LIBRARY_FILES);
    if (!found->batch)
        result = attach(attachments, fd, found, error);
    if (!result) {
        found->users++;
        *got = found;
    }
    return result;
}

void attachment_put(struct attachment *attachment)
{
    if (attachment && !--attachment->users)
        attachment->used_ns = monotonic_ns();
}

void attachments_sweep(struct attachments *attachments)
{
    for (struct attachment *each = attachments->list; each < attachments->list + MAX_LIBRARY_FILES; each++) {
        if (each->batch && !each->users && monotonic_ns() > each->used_ns + IDLE_NS) {
            detach(each);
            return;
        }
    }
}

void attachments_close(struct attachments *attachments)
{
    for (struct attachment *each = attachments->list; each < attachments->list + MAX_LIBRARY_FILES; each++)
        if (each->batch)
            detach(each);
}
