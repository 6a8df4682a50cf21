#include "cli/capture.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/invoker.h"
#include "nettrace/writer.h"

#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)
#define MAX_NAME_ATTEMPTS 1000
#define READER_LOOK_MS 20
#define READER_PATIENCE_MS 250

enum {
    OPTION_FORCE = 0x300,
    OPTION_NO_STACKS,
};

struct capture_file {
    char path[PATH_MAX];
    struct writer writer;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct capture *capture = state->input;

    if (key == 'o' && !strcmp(argument, "-"))
        wrong_call(state, "-o takes a file's name; for a pipe, write -o /dev/stdout --log FILE");
    if (key == 'o')
        capture->path = argument;
    else if (key == OPTION_FORCE)
        capture->force = true;
    else if (key == OPTION_NO_STACKS)
        capture->no_stacks = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"output", 'o', "FILE", 0,
     "Also record to a .nettrace file; further processes get FILE with their pid in it", 0},
    {"force", OPTION_FORCE, NULL, 0, "Let -o replace a file that exists", 0},
    {"no-stacks", OPTION_NO_STACKS, NULL, 0,
     "With run: take no stacks and no method names, which is cheapest", 0},
    {0},
};

const struct argp capture_parser = {.options = options, .parser = parse};

/* The signals that say to stop are blocked, and are not read while a capture waits for a pipe's reader. */
static bool is_told_to_stop(void)
{
    sigset_t pending;

    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP);
}

static int open_existing(const char *path)
{
    struct stat file;
    bool is_pipe = !stat(path, &file) && S_ISFIFO(file.st_mode);
    int fd;

    while ((fd = invoker_open(path, O_WRONLY | O_NONBLOCK)) < 0 && errno == ENXIO && is_pipe &&
           !is_told_to_stop())
        sleep_ms(READER_LOOK_MS);
    return fd;
}

static int await_room(int fd)
{
    while (!poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, READER_PATIENCE_MS))
        if (is_told_to_stop())
            return -ETIMEDOUT;
    return 0;
}

static int check_folder(const char *path, struct error *error)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof(copy), "%s", path);
    if (!invoker_may_write_in(dirname(copy)))
        return fail(error, errno,
                    "cannot write in the folder of %s: %m; choose one that your own user may write", path);
    return 0;
}

int capture_open(struct capture *capture, bool one_is_meant, struct error *error)
{
    struct stat file;

    capture->first_fd = -1;
    if (!one_is_meant)
        return check_folder(capture->path, error);
    capture->first_fd = invoker_open(capture->path, O_WRONLY | O_CREAT | O_EXCL);
    capture->made_first = capture->first_fd >= 0;
    if (!capture->made_first && errno == EEXIST) {
        /* Writing to a pipe or a device replaces nothing. */
        if (!capture->force && !stat(capture->path, &file) && S_ISREG(file.st_mode))
            return fail(error, EEXIST, "%s exists: choose another name, or add --force to replace it",
                        capture->path);
        capture->first_fd = open_existing(capture->path);
    }
    if (capture->first_fd < 0)
        return fail(error, errno, "cannot write %s: %m; choose a file that your own user may write",
                    capture->path);
    return 0;
}

/* trace.nettrace gives trace.PID.nettrace, or if that exists, trace.PID-2.nettrace and so on. */
static int create_numbered(const struct capture *capture, uint32_t pid, char path[PATH_MAX])
{
    const char *name =
        capture->path + (strrchr(capture->path, '/') ? strrchr(capture->path, '/') + 1 - capture->path : 0);
    const char *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : name + strlen(name);
    int fd = -1;

    errno = EEXIST;
    for (int attempt = 1; fd < 0 && errno == EEXIST && attempt <= MAX_NAME_ATTEMPTS; attempt++) {
        char suffix[16] = "";

        if (attempt > 1)
            snprintf(suffix, sizeof(suffix), "-%d", attempt);
        snprintf(path, PATH_MAX, "%.*s.%u%s%s", (int)(extension - capture->path), capture->path, pid, suffix,
                 extension);
        fd = invoker_open(path, O_WRONLY | O_CREAT | O_EXCL);
    }
    return fd;
}

static int checked(const struct capture_file *file, int result)
{
    if (result)
        say("cannot write %s: %s; what it holds so far can be read", file->path,
            result == -ETIMEDOUT ? "nothing reads it" : strerror(-result));
    return result;
}

static int begin_file(void *context, const struct process *process)
{
    struct capture *capture = context;
    struct capture_file *file = map_get(&capture->files, process->pid, sizeof(*file));
    int fd = take_fd(&capture->first_fd);
    int result;

    if (!file) {
        close_fd(&fd);
        return -ENOMEM;
    }
    snprintf(file->path, sizeof(file->path), "%s", capture->path);
    file->writer.fd = fd = fd < 0 ? create_numbered(capture, process->pid, file->path) : fd;
    /* Only now, so that --force costs nothing if the trace cannot start. A pipe has nothing to cut. */
    if (fd < 0 || (ftruncate(fd, 0) && errno != EINVAL))
        return checked(file, -errno);
    result = writer_open(&file->writer, fd, process->pid, process->first_ns);
    file->writer.await_room = await_room;
    return checked(file, result);
}

static int add_event(void *context, const struct process *process, const struct event *event)
{
    struct capture_file *file = map_find(&((struct capture *)context)->files, process->pid);

    return checked(file, writer_add(&file->writer, event));
}

static void release(void *value)
{
    struct capture_file *file = value;

    writer_free(&file->writer);
    close_fd(&file->writer.fd);
}

static int end_file(void *context, const struct process *process)
{
    struct capture *capture = context;
    struct capture_file *file = map_find(&capture->files, process->pid);
    int result = checked(file, writer_finish(&file->writer));

    if (!result)
        say("recorded process %u in %s (%s)", process->pid, file->path, show_bytes(file->writer.offset).text);
    release(file);
    map_remove(&capture->files, file);
    return result;
}

static int flush_files(void *context)
{
    struct capture *capture = context;
    struct capture_file *file;
    int result = 0;

    if (monotonic_ns() < capture->flushed_ns + FLUSH_INTERVAL_NS)
        return 0;
    capture->flushed_ns = monotonic_ns();
    map_for_each (&capture->files, file)
        if (!result)
            result = checked(file, writer_flush(&file->writer));
    return result;
}

struct observer capture_observer(struct capture *capture)
{
    return (struct observer){.started = begin_file,
                             .event = add_event,
                             .ended = end_file,
                             .tick = flush_files,
                             .context = capture};
}

void capture_close(struct capture *capture)
{
    if (capture->first_fd >= 0 && capture->made_first)
        invoker_remove(capture->path);
    close_fd(&capture->first_fd);
    map_clear(&capture->files, release);
}
