#include "analysis/gc/gc_log.h"

#include <fcntl.h>
#include <limits.h>

#include "base/scope.h"
#include "base/util.h"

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

/* A short pause that went to the GC's work needs no more said than its figures do. */
static char *words_for(const struct gc_log *log, const struct collection *collection)
{
    const struct explanation *explanation = &collection->explanation;

    return log->keeps_words && explanation->given &&
                   (explanation->cause != CAUSE_GC_WORK || collection->gc.pause_ns >= NS_PER_MS)
               ? collection_cause_words(collection)
               : NULL;
}

int gc_log_add(struct gc_log *log, const struct collection *collection)
{
    SCOPED_MEMORY char *words = NULL;

    if (collection->gc.pause_ns < log->least_pause_ns)
        return 0;
    if (!log->file && (log->file = open_temporary()) && (log->buffer = malloc(BUFFER_BYTES)))
        setvbuf(log->file, log->buffer, _IOFBF, BUFFER_BYTES);
    if (!log->file)
        return -errno;
    words = words_for(log, collection);
    return fwrite(collection, sizeof(*collection), 1, log->file) &&
                   fwrite(words ?: "", strlen(words ?: "") + 1, 1, log->file)
               ? 0
               : -errno;
}

int gc_log_each(const struct gc_log *log, int (*visit)(void *context, const struct collection *collection),
                void *context)
{
    SCOPED_MEMORY char *words = NULL;
    size_t capacity = 0;
    struct collection collection;
    int result = 0;

    if (!log->file)
        return 0;
    if (fseek(log->file, 0, SEEK_SET))
        return -errno;
    while (!result && fread(&collection, sizeof(collection), 1, log->file)) {
        if (getdelim(&words, &capacity, '\0', log->file) < 0)
            return -EIO;
        collection.explanation.evidence = NULL;
        collection.logged_words = *words ? words : NULL;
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
