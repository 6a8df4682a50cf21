#include "cli/files.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "cli/cli.h"
#include "cli/invoker.h"
#include "nettrace/format.h"
#include "nettrace/reader.h"

#define KEPT_FREE_BYTES (16 * 1024 * 1024)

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
    result = nettrace_read(fd, strcmp(path, "-") ? path : "standard input", &sink, &error);
    if (result == READ_WHOLE || result == -EPIPE)
        return STATUS_OK;
    fflush(stdout);
    say("%s", error.text);
    return result == READ_CUT ? STATUS_OK : STATUS_FAILED;
}

static bool holds_a_trace(const char *path)
{
    char start[sizeof(NETTRACE_MAGIC)] = "";
    struct stat file;
    SCOPED_FD int fd = stat(path, &file) || !S_ISREG(file.st_mode) ? -1 : invoker_open(path, O_RDONLY);

    return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && !strcmp(start, NETTRACE_MAGIC);
}

int open_result_fd(const char *path, struct error *error)
{
    bool standard = !strcmp(path, "-");
    int fd;

    if (!standard && holds_a_trace(path))
        return fail(error, EEXIST, "%s is a trace, and would be lost: give another name for the result",
                    path);
    fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : invoker_open(path, O_WRONLY | O_CREAT);
    return fd >= 0
               ? fd
               : fail(error, errno, "cannot write %s: %m; choose a path that your own user may write", path);
}

FILE *open_result(const char *path, struct error *error)
{
    SCOPED_FD int fd = -1;
    FILE *file;

    if (!strcmp(path, "-"))
        return stdout;
    fd = open_result_fd(path, error);
    if (fd < 0)
        return NULL;
    file = fdopen(fd, "w");
    if (file)
        take_fd(&fd);
    else
        error_format(error, "cannot write %s: %m", path);
    return file;
}

void empty_result(FILE *file)
{
    /* A pipe has nothing to cut, and a file that cannot be cut cannot be written either. */
    if (file && file != stdout)
        (void)!ftruncate(fileno(file), 0);
}

int close_result(FILE *file, const char *path)
{
    bool damaged = ferror(file);

    if (file == stdout)
        return finish_output(file);
    if (!fclose(file) && !damaged)
        return STATUS_OK;
    say("cannot write %s: %m", path);
    return STATUS_FAILED;
}
