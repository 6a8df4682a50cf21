#include "analysis/spool.h"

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

int spool_add(struct spool *spool, const struct collection *collection)
{
    if (!spool->file && (spool->file = open_temporary()) && (spool->buffer = malloc(BUFFER_BYTES)))
        setvbuf(spool->file, spool->buffer, _IOFBF, BUFFER_BYTES);
    return spool->file && fwrite(collection, sizeof(*collection), 1, spool->file) ? 0 : -errno;
}

int spool_each(struct spool *spool, int (*visit)(void *context, const struct collection *collection),
               void *context)
{
    struct collection collection;
    int result = 0;

    if (!spool->file)
        return 0;
    if (fseek(spool->file, 0, SEEK_SET))
        return -errno;
    while (!result && fread(&collection, sizeof(collection), 1, spool->file))
        result = visit(context, &collection);
    return ferror(spool->file) ? -errno : result;
}

void spool_free(struct spool *spool)
{
    close_scoped_file(&spool->file);
    free(spool->buffer);
    *spool = (struct spool){0};
}
