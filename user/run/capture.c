#include "run/capture.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "nettrace/writer.h"
#include "run/io/invoker.h"
#include "run/io/message.h"

#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)
#define MAX_NAME_ATTEMPTS 1000
#define READER_LOOK_MS 20
#define READER_PATIENCE_MS 250

struct capture_file {
    struct output_file *output;
    struct writer writer;
    bool broken;
};

/* The signals that say to stop are blocked, and are not read while a capture waits for a pipe's reader. */
static bool is_told_to_stop(void)
{
    sigset_t pending;

    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP);
}

static int open_when_read(struct capture *capture, struct error *error)
{
    struct stat file;
    bool is_pipe = !stat(capture->path, &file) && S_ISFIFO(file.st_mode);
    int result;

    while ((result = output_file_open(&capture->first, capture->path, OUTPUT_CAPTURE, error)) == -ENXIO &&
           is_pipe && !is_told_to_stop())
        sleep_ms(READER_LOOK_MS);
    return result;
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
    int result = one_is_meant ? open_when_read(capture, error) : check_folder(capture->path, error);

    if (!result && one_is_meant && capture->first->existed && !capture->force)
        return fail(error, EEXIST, "%s exists: choose another name, or add --force to replace it",
                    capture->path);
    return result;
}

/* trace.nettrace gives trace.PID.nettrace, or if that exists, trace.PID-2.nettrace and so on. */
static int open_numbered(const struct capture *capture, uint32_t pid, struct output_file **output)
{
    const char *name = strrchr(capture->path, '/') ? strrchr(capture->path, '/') + 1 : capture->path;
    const char *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : name + strlen(name);
    struct error error;
    int result = -EEXIST;

    for (int attempt = 1; result == -EEXIST && attempt <= MAX_NAME_ATTEMPTS; attempt++) {
        char path[PATH_MAX];
        char suffix[16] = "";

        if (attempt > 1)
            snprintf(suffix, sizeof(suffix), "-%d", attempt);
        snprintf(path, sizeof(path), "%.*s.%u%s%s", (int)(extension - capture->path), capture->path, pid,
                 suffix, extension);
        result = output_file_open(output, path, OUTPUT_NEW_CAPTURE, &error);
    }
    if (result)
        say("%s", error.text);
    return result;
}

static int checked(struct capture *capture, struct capture_file *file, int result)
{
    if (result && file && file->output)
        say("cannot write %s: %s%s", file->output->path,
            result == -ETIMEDOUT ? "nothing reads it" : strerror(-result),
            file->writer.offset ? "; what was recorded so far can be read" : "");
    if (result && file)
        file->broken = true;
    capture->failed |= result != 0;
    return result;
}

static int begin_file(void *context, const struct process_result *process)
{
    struct capture *capture = context;
    struct capture_file *file = map_get(&capture->files, process->pid, sizeof(*file));
    int result;

    if (!file)
        return checked(capture, file, -ENOMEM);
    file->output = capture->first;
    capture->first = NULL;
    result = file->output ? 0 : open_numbered(capture, process->pid, &file->output);
    result = result ?: writer_open(&file->writer, file->output->fd, process->pid, process->first_ns);
    file->writer.await_room = await_room;
    return checked(capture, file, result);
}

static int add_event(void *context, const struct process_result *process, const struct event *event)
{
    struct capture_file *file = map_find(&((struct capture *)context)->files, process->pid);

    return checked(context, file, writer_add(&file->writer, event));
}

static void close_file(struct capture_file *file, bool is_useless)
{
    output_file_close(file->output, is_useless || !file->writer.offset ? OUTPUT_USELESS : OUTPUT_PARTIAL);
    writer_free(&file->writer);
}

static void release(void *file)
{
    close_file(file, false);
}

static int end_file(void *context, const struct process_result *process)
{
    struct capture *capture = context;
    struct capture_file *file = map_find(&capture->files, process->pid);
    int result = checked(capture, file, writer_finish(&file->writer));

    if (!result && !capture->lacks_result)
        result = checked(capture, file, output_file_commit(file->output));
    if (!result && !capture->lacks_result)
        say("recorded process %u in %s (%s)", process->pid, file->output->path,
            show_bytes(file->writer.offset).text);
    close_file(file, capture->lacks_result && file->output->existed);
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
            result = checked(capture, file, writer_flush(&file->writer));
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
    struct capture_file *file;

    /* The trace has stopped for another file's sake, or for want of memory. */
    map_for_each (&capture->files, file)
        if (file->writer.offset && !file->broken)
            checked(capture, file, writer_flush(&file->writer));
    capture->failed |= map_count(&capture->files) != 0;
    output_file_close(capture->first, OUTPUT_USELESS);
    capture->first = NULL;
    map_clear(&capture->files, release);
}
