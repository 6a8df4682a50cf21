#include "run/io/output_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/sendfile.h>
#include <utlist.h>

#include "base/scope.h"
#include "base/util.h"
#include "nettrace/format.h"
#include "run/io/invoker.h"
#include "run/io/message.h"

/* For the handlers of exit and signals, which a forked child inherits. */
static struct output_file *open_files;
static pid_t owner;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void undo(const struct output_file *file)
{
    if (*file->draft)
        unlinkat(file->folder, file->draft, 0);
    else if (file->existed && file->old_fd < 0 && !file->committed)
        (void)!ftruncate(file->fd, 0);
}

static void undo_all(void)
{
    for (const struct output_file *file = open_files; file && getpid() == owner; file = file->next)
        if (file->stream || lseek(file->fd, 0, SEEK_CUR) <= 0)
            undo(file);
}

static void undo_all_and_die(int number)
{
    undo_all();
    raise(number);
}

static void undo_at_any_end(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ};
    const struct sigaction action = {.sa_handler = undo_all_and_die, .sa_flags = SA_RESETHAND};
    struct sigaction old;

    owner = getpid();
    atexit(undo_all);
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        if (!sigaction(endings[i], NULL, &old) && old.sa_handler == SIG_DFL)
            sigaction(endings[i], &action, NULL);
}

static struct output_file *new_file(const char *path)
{
    struct output_file *file = malloc(sizeof(*file));

    if (!file)
        return NULL;
    if (!owner)
        undo_at_any_end();
    *file = (struct output_file){.fd = -1, .old_fd = -1, .folder = -1, .next = open_files};
    snprintf(file->path, sizeof(file->path), "%s", strcmp(path, "-") ? path : "standard output");
    return open_files = file;
}

static void free_file(struct output_file *file)
{
    LL_DELETE(open_files, file);
    if (file->stream)
        fclose(file->stream);
    else
        close_fd(&file->fd);
    close_fd(&file->old_fd);
    close_fd(&file->folder);
    free(file);
}

/* Opened anew by its name, a redirected stream would lose its position, or belong to another user. */
static int standard_stream_at(const char *path)
{
    struct stat named;
    struct stat stream;

    if (!strcmp(path, "-"))
        return STDOUT_FILENO;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (!stat(path, &named) && !fstat(fd, &stream) && is_same_file(&named, &stream))
            return fd;
    return -1;
}

/* Where the links have led. A file that has no name any more has no folder. */
static void find_folder(struct output_file *file)
{
    char real[PATH_MAX] = "";
    struct stat named;

    if (readlink(path_of_fd(file->fd).text, real, sizeof(real) - 1) < 0)
        return;
    snprintf(file->name, sizeof(file->name), "%s", strrchr(real, '/') ? strrchr(real, '/') + 1 : "");
    file->folder = invoker_open(dirname(real), O_PATH | O_DIRECTORY);
    if (fstatat(file->folder, file->name, &named, AT_SYMLINK_NOFOLLOW) || !is_same_file(&named, &file->old))
        close_fd(&file->folder);
}

static int open_named(struct output_file *file, const char *path, enum output_kind kind)
{
    int flags = O_WRONLY | O_NOCTTY |
                (kind == OUTPUT_CAPTURE       ? O_NONBLOCK
                 : kind == OUTPUT_NEW_CAPTURE ? O_EXCL
                                              : 0);
    int stream = kind == OUTPUT_NEW_CAPTURE ? -1 : standard_stream_at(path);
    bool made = false;

    file->is_stdout = stream == STDOUT_FILENO;
    /* Not blocking would hold for everyone who shares the pipe's descriptor. */
    if (stream >= 0 && !fstat(stream, &file->old) && (kind == OUTPUT_RESULT || S_ISREG(file->old.st_mode)))
        return (file->fd = fcntl(stream, F_DUPFD_CLOEXEC, 0)) < 0 ? -errno : 0;
    if (kind != OUTPUT_NEW_CAPTURE)
        file->fd = invoker_open(path, flags);
    if (kind == OUTPUT_NEW_CAPTURE || (file->fd < 0 && errno == ENOENT))
        made = (file->fd = invoker_open(path, flags | O_CREAT)) >= 0;
    if (file->fd < 0 || fstat(file->fd, &file->old))
        return -errno;
    if (!S_ISREG(file->old.st_mode))
        return 0;
    find_folder(file);
    file->existed = !made || file->old.st_size;
    if (!file->existed)
        memcpy(file->draft, file->name, sizeof(file->draft));
    return 0;
}

static int create_draft(void *context)
{
    struct output_file *file = context;
    char name[sizeof(file->draft)];
    int fd;

    snprintf(name, sizeof(name), "%.200s.%d.part", file->name, getpid());
    fd = openat(file->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, file->old.st_mode & 0666);
    if (fd >= 0)
        memcpy(file->draft, name, sizeof(name));
    return fd;
}

/* One may have the right to write a file, and none to make another in its folder. */
static int begin_replacement(struct output_file *file)
{
    file->old_fd = take_fd(&file->fd);
    file->fd = invoker_call(create_draft, file);
    if (file->fd < 0) {
        SCOPED_FILE FILE *unnamed = tmpfile();

        file->fd = unnamed ? fcntl(fileno(unnamed), F_DUPFD_CLOEXEC, 0) : -1;
    }
    return file->fd < 0 ? -errno : 0;
}

static bool holds_a_trace(const struct output_file *file)
{
    char start[sizeof(NETTRACE_MAGIC)] = "";
    SCOPED_FD int fd = invoker_open(file->path, O_RDONLY);

    return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && !strcmp(start, NETTRACE_MAGIC);
}

static int check_free_to_use(const struct output_file *file, enum output_kind kind, struct error *error)
{
    /* A terminal or /dev/null takes any number. */
    for (const struct output_file *other = file->next; other && !S_ISCHR(file->old.st_mode);
         other = other->next)
        if (is_same_file(&file->old, &other->old))
            return fail(error, EEXIST,
                        "two outputs would go to the same file, %s and %s: give each a name of its own",
                        other->path, file->path);
    if (kind == OUTPUT_RESULT && file->existed && holds_a_trace(file))
        return fail(error, EEXIST, "%s is a trace, and would be lost: give another name for the result",
                    file->path);
    return 0;
}

static int cannot_write(const struct output_file *file, int result, struct error *error)
{
    if (!result)
        return 0;
    return fail(error, -result, "cannot write %s: %s; choose a file that your own user may write", file->path,
                strerror(-result));
}

static int open_stream(struct output_file *file)
{
    file->stream = fdopen(file->fd, "w");
    return file->stream ? 0 : -errno;
}

static int hand_over(struct output_file **opened, struct output_file *file, int result)
{
    *opened = result ? NULL : file;
    if (result && *file->draft)
        undo(file);
    if (result)
        free_file(file);
    return result;
}

int output_file_open(struct output_file **opened, const char *path, enum output_kind kind,
                     struct error *error)
{
    struct output_file *file = new_file(path);
    int result;

    if (!file)
        return fail(error, ENOMEM, "out of memory");
    file->for_invoker = true;
    result = cannot_write(file, open_named(file, path, kind), error) ?: check_free_to_use(file, kind, error);
    if (!result && file->existed && file->old.st_size)
        result = cannot_write(file, begin_replacement(file), error);
    if (!result && kind == OUTPUT_RESULT)
        result = cannot_write(file, open_stream(file), error);
    return hand_over(opened, file, result);
}

int output_file_open_in(struct output_file **opened, int folder, const char *path, struct error *error)
{
    struct output_file *file = new_file(path);
    int result;

    if (!file)
        return fail(error, ENOMEM, "out of memory");
    snprintf(file->name, sizeof(file->name), "%s", strrchr(path, '/') + 1);
    file->old.st_mode = 0644;
    file->folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    file->existed = !faccessat(folder, file->name, F_OK, AT_SYMLINK_NOFOLLOW);
    file->fd = create_draft(file);
    result = file->fd < 0 ? -errno : open_stream(file);
    if (result)
        error_format(error, "cannot write %s: %m", path);
    return hand_over(opened, file, result);
}

static int rename_draft(void *context)
{
    const struct output_file *file = context;

    return renameat(file->folder, file->draft, file->folder, file->name);
}

/* For a file that cannot give up its name, such as a mount point. The room is taken before a byte changes. */
static int overwrite_old(struct output_file *file)
{
    off_t size = lseek(file->fd, 0, SEEK_END);

    if (size && fallocate(file->old_fd, FALLOC_FL_KEEP_SIZE, 0, size) && errno != EOPNOTSUPP)
        return -errno;
    for (off_t offset = 0; offset < size;)
        if (sendfile(file->old_fd, file->fd, &offset, (size_t)(size - offset)) <= 0)
            return -errno;
    if (ftruncate(file->old_fd, size) || dup3(file->old_fd, file->fd, O_CLOEXEC) < 0)
        return -errno;
    undo(file);
    return 0;
}

static int replace_old(struct output_file *file)
{
    if (!*file->draft || invoker_call(rename_draft, file))
        return overwrite_old(file);
    (void)!fchown(file->fd, file->old.st_uid, file->old.st_gid);
    fchmod(file->fd, file->old.st_mode & 0777);
    return 0;
}

/* NFS tells of a failed write only when a descriptor is closed. */
static int flush(const struct output_file *file)
{
    if (file->stream && (fflush(file->stream) || ferror(file->stream)))
        return errno ? -errno : -EIO;
    return close(dup(file->fd)) ? -errno : 0;
}

int output_file_commit(struct output_file *file)
{
    int result = flush(file);

    if (!result && file->old_fd >= 0)
        result = replace_old(file);
    else if (!result && !file->for_invoker && rename_draft(file))
        result = -errno;
    if (result)
        return result;
    *file->draft = '\0';
    file->committed = true;
    close_fd(&file->old_fd);
    return 0;
}

static bool old_one_waits(const struct output_file *file)
{
    return file->for_invoker ? file->old_fd >= 0 : file->existed && !file->committed;
}

int output_file_close(struct output_file *file, enum output_state state)
{
    bool keeps_draft;
    int result = 0;

    if (!file)
        return STATUS_OK;
    if (state == OUTPUT_GOOD || (state == OUTPUT_PARTIAL && !old_one_waits(file)))
        result = output_file_commit(file);
    /* A recording cannot be made again. */
    keeps_draft = state != OUTPUT_USELESS && !file->stream && *file->draft;
    if (result == -EPIPE && file->is_stdout)
        result = 0;
    if (result)
        say("cannot write %s: %s", file->path, strerror(-result));
    if (old_one_waits(file) && keeps_draft)
        say("%s is left as it was; what was recorded is beside it, in %s", file->path, file->draft);
    else if (old_one_waits(file))
        say("%s is left as it was", file->path);
    if (file->stream)
        __fpurge(file->stream);
    if (!keeps_draft)
        undo(file);
    free_file(file);
    return result ? STATUS_FAILED : STATUS_OK;
}
