#include "analysis/gc/gc_log.h"

#include <fcntl.h>
#include <limits.h>

#include "base/scope.h"
#include "base/util.h"

#define BUFFER_BYTES ((size_t)64 * 1024)
#define WORDS (sizeof(struct collection) / sizeof(uint64_t))

struct packed {
    uint64_t count;
    uint64_t present[(WORDS + 63) / 64];
    uint64_t words[WORDS];
};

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

/* Over half of a collection's words are zero, so only the others are kept, after a bit for each. */
static bool write_collection(FILE *file, const struct collection *collection)
{
    uint64_t words[WORDS];
    struct packed packed = {0};
    size_t count = 0;

    memcpy(words, collection, sizeof(words));
    for (size_t i = 0; i < WORDS; i++) {
        packed.present[i / 64] |= (uint64_t)(words[i] != 0) << i % 64;
        packed.words[count] = words[i];
        count += words[i] != 0;
    }
    packed.count = count;
    return fwrite_unlocked(&packed, offsetof(struct packed, words) + count * sizeof(*words), 1, file);
}

static bool read_collection(FILE *file, struct collection *collection)
{
    uint64_t words[WORDS] = {0};
    struct packed packed;
    size_t count = 0;

    if (!fread_unlocked(&packed, offsetof(struct packed, words), 1, file) || packed.count > WORDS ||
        fread_unlocked(packed.words, sizeof(*words), packed.count, file) != packed.count)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(packed.present); i++)
        for (uint64_t bits = packed.present[i]; bits && count < packed.count; bits &= bits - 1)
            words[64 * i + (size_t)__builtin_ctzll(bits)] = packed.words[count++];
    memcpy(collection, words, sizeof(words));
    return true;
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
    return write_collection(log->file, collection) &&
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
    while (!result && read_collection(log->file, &collection)) {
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
