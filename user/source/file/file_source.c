#include "source/file/file_source.h"

#include "base/scope.h"
#include "base/util.h"
#include "nettrace/reader.h"

/* For what lies between blocks. Most of a large block is read straight into its place. */
#define PIECE_BYTES (8 * 1024)

struct file_source {
    struct source source;
    struct source_options options;
    struct reader *reader;
    uint8_t piece[PIECE_BYTES];
};

static int open_file(struct source **opened, const struct source_options *options, struct error *error)
{
    SCOPED_MEMORY struct file_source *file = malloc(sizeof(*file));

    if (!file)
        return fail(error, ENOMEM, "out of memory");
    file->source = (struct source){.type = &file_source_type};
    file->options = *options;
    file->reader = reader_new(&file->options.sink);
    if (!file->reader)
        return fail(error, ENOMEM, "out of memory");
    *opened = &file->source;
    file = NULL;
    return 0;
}

static int descriptor(const struct source *source)
{
    return ((const struct file_source *)source)->options.fd;
}

static int drain(struct source *source, struct error *error)
{
    static const enum source_progress endings[] = {
        [READ_WHOLE] = SOURCE_ENDED, [READ_CUT] = SOURCE_CUT, [READ_DAMAGED] = SOURCE_DAMAGED};
    struct file_source *file = (struct file_source *)source;
    struct iovec places[] = {reader_room(file->reader), {file->piece, sizeof(file->piece)}};
    ssize_t size = TEMP_FAILURE_RETRY(readv(descriptor(source), places, ARRAY_SIZE(places)));
    size_t placed = min_u64((size_t)size, places[0].iov_len);
    int outcome;

    if (size < 0)
        return fail(error, errno, "cannot read %s: %m", file->options.name);
    if (size && (!placed || reader_take(file->reader, cursor_over(places[0].iov_base, placed))) &&
        reader_take(file->reader, cursor_over(file->piece, (size_t)size - placed)))
        return SOURCE_GOES_ON;
    outcome = reader_finish(file->reader, file->options.name, error);
    return outcome < 0 ? outcome : (int)endings[outcome];
}

static void close_file(struct source *source)
{
    reader_free(((struct file_source *)source)->reader);
    free(source);
}

const struct source_type file_source_type = {
    .open = open_file, .descriptor = descriptor, .drain = drain, .close = close_file};

int file_source_read(int fd, const char *name, const struct event_sink *sink, struct error *error)
{
    return source_read_all(&file_source_type, &(struct source_options){.sink = *sink, .fd = fd, .name = name},
                           error);
}
