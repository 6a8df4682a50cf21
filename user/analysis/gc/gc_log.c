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

/* Over half of a collection's words are zero, so only the others are kept, after a bit for each. Within
 * a group of 64 the last comes first. */
static bool write_collection(FILE *file, const struct collection *collection)
{
    struct packed packed;
    size_t count = 0;

    for (size_t group = 0; group < ARRAY_SIZE(packed.present); group++) {
        uint64_t present = 0;

        for (size_t i = min_u64(WORDS, 64 * (group + 1)); i-- > 64 * group;) {
            uint64_t word;

            memcpy(&word, (const char *)collection + i * sizeof(word), sizeof(word));
            packed.words[count] = word;
            count += word != 0;
            present = 2 * present + (word != 0);
        }
        packed.present[group] = present;
    }
    packed.count = count;
    return fwrite_unlocked(&packed, offsetof(struct packed, words) + count * sizeof(*packed.words), 1, file);
}

static bool read_collection(FILE *file, struct collection *collection)
{
    struct packed packed;
    size_t count;

    if (!fread_unlocked(&packed, offsetof(struct packed, words), 1, file) || packed.count > WORDS ||
        fread_unlocked(packed.words, sizeof(*packed.words), packed.count, file) != packed.count)
        return false;
    count = packed.count;
    memset(collection, 0, sizeof(*collection));
    for (size_t group = ARRAY_SIZE(packed.present); group--;)
        for (uint64_t bits = packed.present[group]; bits && count; bits &= bits - 1)
            memcpy((char *)collection + (64 * group + (size_t)__builtin_ctzll(bits)) * sizeof(*packed.words),
                   &packed.words[--count], sizeof(*packed.words));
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
                   fwrite_unlocked(words ?: "", strlen(words ?: "") + 1, 1, log->file)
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
