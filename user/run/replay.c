#include "run/replay.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>

#include "base/scope.h"
#include "run/io/message.h"
#include "source/file/file_source.h"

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

int replay(int fd, const char *path, struct analysis *analysis)
{
    struct event_sink sink = analysis_sink(analysis);
    struct error error;
    int result;

    /* Blocks are freed and made again all the time, and giving their pages back each time is slow. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    mallopt(M_MMAP_THRESHOLD, KEPT_FREE_BYTES);
    result = file_source_read(fd, strcmp(path, "-") ? path : "standard input", &sink, &error);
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
    stdout = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_or_drop}) ?: stdout;
    outlives_reader = true;
}
