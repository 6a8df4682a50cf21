#include "analysis/gc/gc_log.h"

#include <fcntl.h>
#include <limits.h>

#include "base/scope.h"

#define BUFFER_BYTES ((size_t)64 * 1024)

/* Not tmpfile(), which ignores TMPDIR. */
static FILE *open_temporary(void)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    SCOPED_FD int fd = -1;
    FILE *file;

    snprintf(path, sizeof(path), "%s/gctrace-XXXXXX", folder && *folder ? folder : P_tmpdir);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(path);
    file = fdopen(fd, "w+");
    if (file)
        take_fd(&fd);
    return file;
}

int gc_log_add(struct gc_log *log, const struct collection *collection)
{
    if (!log->file && (log->file = open_temporary()) && (log->buffer = malloc(BUFFER_BYTES)))
        setvbuf(log->file, log->buffer, _IOFBF, BUFFER_BYTES);
    return log->file && fwrite(collection, sizeof(*collection), 1, log->file) ? 0 : -errno;
}

int gc_log_each(const struct gc_log *log, int (*visit)(void *context, const struct collection *collection),
                void *context)
{
    struct collection collection;
    int result = 0;

    if (!log->file)
        return 0;
    if (fseek(log->file, 0, SEEK_SET))
        return -errno;
    while (!result && fread(&collection, sizeof(collection), 1, log->file)) {
        collection.explanation.evidence = NULL;
        result = visit(context, &collection);
    }
    return ferror(log->file) ? -errno : result;
}

void gc_log_free(struct gc_log *log)
{
    close_scoped_file(&log->file);
    free(log->buffer);
    *log = (struct gc_log){0};
}
