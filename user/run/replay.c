#include "run/replay.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/units.h"
#include "run/io/message.h"
#include "run/io/progress.h"
#include "source/file/file_source.h"

#define EVENTS_PER_LOOK 256
#define KEPT_FREE_BYTES (16 * 1024 * 1024)

static bool outlives_reader;

int open_trace(const char *path, struct error *error)
{
    int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);

    if (fd < 0)
        return fail(error, errno, "cannot open %s: %m", path);
    if (isatty(fd)) {
        close(fd);
        return fail(error, EINVAL, "standard input is a terminal: pipe a trace in, or give its file's name");
    }
    return fd;
}

struct reading {
    struct event_sink sink;
    int fd;
    uint64_t events;
};

static void show_progress(const struct reading *reading)
{
    off_t place = lseek(reading->fd, 0, SEEK_CUR);
    struct stat file;

    if (place >= 0 && !fstat(reading->fd, &file) && file.st_size)
        progress_show("reading: %s of %s",
                      show_percent(percent_of((uint64_t)place, (uint64_t)file.st_size)).text,
                      BYTES_TEXT((uint64_t)file.st_size));
    else
        progress_show("reading: %s events", COUNT_TEXT(reading->events));
}

static int take_event(void *context, const struct event *event)
{
    struct reading *reading = context;

    if (++reading->events % EVENTS_PER_LOOK == 0 && progress_is_due())
        show_progress(reading);
    return reading->sink.take(reading->sink.context, event);
}

int replay(int fd, const char *path, struct analysis *analysis)
{
    struct event_sink sink = {take_event, &(struct reading){analysis_sink(analysis), fd, 0}};
    struct error error;
    int result;

    /* Blocks are freed and made again all the time, and giving their pages back each time is slow. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    mallopt(M_MMAP_THRESHOLD, KEPT_FREE_BYTES);
    result = file_source_read(fd, strcmp(path, "-") ? path : "standard input", &sink, &error);
    progress_clear();
    if (result == SOURCE_ENDED || (result == -EPIPE && !outlives_reader))
        return STATUS_OK;
    fflush(stdout);
    say("%s", error.text);
    return result == SOURCE_CUT ? STATUS_OK : STATUS_FAILED;
}

static ssize_t write_or_drop(void *context, const char *bytes, size_t size)
{
    (void)context;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(STDOUT_FILENO, bytes + done, size - done);

        if (written < 0)
            return errno == EPIPE ? (ssize_t)size : 0;
        done += (size_t)written;
    }
    return (ssize_t)size;
}

void outlive_reader_of_stdout(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!isatty(STDOUT_FILENO))
        stdout = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_or_drop}) ?: stdout;
    outlives_reader = true;
}
