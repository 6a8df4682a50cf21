#include "agent/archive.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/scope.h"
#include "base/util.h"

#define MAX_FILES 10000
#define BUSY_CAPTURES 16
#define BUSY_BYTES (4ULL * 1024 * 1024)
#define MAX_QUEUED_CAPTURES 256
#define MAX_QUEUED_BYTES (32ULL * 1024 * 1024)
#define CLOSE_WAIT_S 10
#define BLOCK_BYTES 4096
#define PART_SUFFIX ".part"

static int is_capture(const struct dirent *entry)
{
    return !fnmatch(CAPTURE_PREFIX "[0-9]*T*Z-*" CAPTURE_SUFFIX, entry->d_name, 0) ||
           !fnmatch(CAPTURE_PREFIX "*" CAPTURE_SUFFIX PART_SUFFIX, entry->d_name, 0);
}

/* Keeps the newest captures that take no more than that, besides the one being written. Returns what they
 * take. */
static uint64_t keep_newest(int folder, uint64_t max_bytes, const char *being_written)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_capture, alphasort);
    uint64_t kept_bytes = 0;
    uint64_t bytes = 0;
    int files = 0;

    for (int i = count - 1; i >= 0; free(entries[i--])) {
        struct stat file;

        if (!strcmp(entries[i]->d_name, being_written))
            continue;
        if (!fstatat(folder, entries[i]->d_name, &file, AT_SYMLINK_NOFOLLOW))
            bytes += (uint64_t)file.st_size;
        if (bytes > max_bytes || ++files >= MAX_FILES)
            unlinkat(folder, entries[i]->d_name, 0);
        else
            kept_bytes = bytes;
    }
    free(entries);
    return kept_bytes;
}

static int fill(int folder, int fd, struct pending_capture *capture, uint64_t max_bytes)
{
    struct stat owner;

    /* Whoever has the folder has its files, where gctrace may give them away. */
    if (!fstat(folder, &owner) && fchown(fd, owner.st_uid, owner.st_gid) && errno != EPERM)
        return -errno;
    if (capture->make) {
        int result = capture->make(capture, fd, max_bytes);

        capture->size = (uint64_t)lseek(fd, 0, SEEK_END);
        return capture->size >= max_bytes ? -EFBIG : result;
    }
    for (off_t offset = 0; (uint64_t)offset < capture->size;)
        if (sendfile(fd, capture->fd, &offset, capture->size - (uint64_t)offset) < 0)
            return -errno;
    return 0;
}

/* A capture gets its name only when it is whole, for whatever collects them, and only then do older ones make
 * way. */
static int write_file(int folder, struct pending_capture *capture, uint64_t max_bytes)
{
    char part[sizeof(capture->name) + sizeof(PART_SUFFIX)];
    SCOPED_FD int fd = -1;
    int result;

    snprintf(part, sizeof(part), "%s" PART_SUFFIX, capture->name);
    fd = openat(folder, part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    if (fd < 0)
        return -errno;
    result = fill(folder, fd, capture, max_bytes);
    if (close(take_fd(&fd)) && !result)
        result = -errno;
    if (!result)
        keep_newest(folder, max_bytes - capture->size, part);
    if (!result && renameat(folder, part, folder, capture->name))
        result = -errno;
    if (result)
        unlinkat(folder, part, 0);
    return result;
}

static int store(const struct archive *archive, struct pending_capture *capture)
{
    SCOPED_FD int folder =
        capture->size > archive->max_bytes ? -EFBIG : archive->open_folder(archive->folder);
    uint64_t kept_bytes;
    int result;

    if (folder < 0)
        return folder;
    result = write_file(folder, capture, archive->max_bytes);
    if (capture->make || (result != -ENOSPC && result != -EDQUOT))
        return result;
    /* On a full disk it takes the place of the oldest, if they can make room for it. */
    kept_bytes = keep_newest(folder, archive->max_bytes, "");
    if (kept_bytes < capture->size)
        return result;
    keep_newest(folder, saturating_sub(kept_bytes, capture->size + BLOCK_BYTES), "");
    return write_file(folder, capture, archive->max_bytes);
}

static void *work(void *context)
{
    struct archive *archive = context;

    pthread_mutex_lock(&archive->lock);
    while (archive->queue || !archive->closing) {
        struct pending_capture *capture = archive->queue;
        struct pending_capture stored;

        if (!capture) {
            pthread_cond_wait(&archive->changed, &archive->lock);
            continue;
        }
        stored = *capture;
        pthread_mutex_unlock(&archive->lock);
        archive->done(archive->context, &stored, store(archive, &stored));
        close_fd(&stored.fd);
        pthread_mutex_lock(&archive->lock);
        DL_DELETE(archive->queue, capture);
        archive->queued--;
        archive->queued_bytes -= capture->size;
        free(capture);
    }
    pthread_mutex_unlock(&archive->lock);
    return NULL;
}

/* It takes none of the program's signals. */
static int start_thread(struct archive *archive)
{
    pthread_attr_t attributes;
    sigset_t all;
    int result;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    result = -(pthread_attr_setsigmask_np(&attributes, &all)
                   ?: pthread_create(&archive->thread, &attributes, work, archive));
    pthread_attr_destroy(&attributes);
    archive->has_thread = !result;
    return result;
}

static bool holds(struct archive *archive, size_t captures, uint64_t bytes)
{
    bool so_much;

    pthread_mutex_lock(&archive->lock);
    so_much = archive->queued >= captures || archive->queued_bytes >= bytes;
    pthread_mutex_unlock(&archive->lock);
    return so_much;
}

bool archive_is_busy(struct archive *archive)
{
    return holds(archive, BUSY_CAPTURES, BUSY_BYTES);
}

int archive_send(struct archive *archive, const struct pending_capture *capture)
{
    int result = holds(archive, MAX_QUEUED_CAPTURES, MAX_QUEUED_BYTES) ? -ENOBUFS
                 : archive->has_thread                                 ? 0
                                                                       : start_thread(archive);
    struct pending_capture *copy = result ? NULL : malloc(sizeof(*copy));

    if (!copy) {
        close_fd(&(int){capture->fd});
        return result ?: -ENOMEM;
    }
    *copy = *capture;
    pthread_mutex_lock(&archive->lock);
    DL_APPEND(archive->queue, copy);
    archive->queued++;
    archive->queued_bytes += copy->size;
    pthread_cond_signal(&archive->changed);
    pthread_mutex_unlock(&archive->lock);
    return 0;
}

size_t archive_close(struct archive *archive)
{
    struct timespec deadline = {.tv_sec = time(NULL) + CLOSE_WAIT_S};
    size_t left;

    pthread_mutex_lock(&archive->lock);
    archive->closing = true;
    pthread_cond_signal(&archive->changed);
    pthread_mutex_unlock(&archive->lock);
    if (archive->has_thread)
        pthread_timedjoin_np(archive->thread, NULL, &deadline);
    pthread_mutex_lock(&archive->lock);
    left = archive->queued;
    pthread_mutex_unlock(&archive->lock);
    return left;
}
