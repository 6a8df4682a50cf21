#include "run/io/output_queue.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/util.h"
#include "run/io/progress.h"

#define CLOGGED_BYTES ((size_t)1024 * 1024)

static ssize_t take_bytes(void *context, const char *bytes, size_t size)
{
    struct output_queue *output_queue = context;

    if (output_queue->failure)
        return (ssize_t)size;
    buffer_add(&output_queue->backlog, bytes, size);
    return output_queue->backlog.failed ? 0 : (ssize_t)size;
}

int output_queue_open(struct output_queue *output_queue, const char *path, struct error *error)
{
    int result = output_file_open(&output_queue->file, path ?: "-", OUTPUT_RESULT, error);
    struct stat file;

    if (result)
        return result;
    output_queue->chunk_bytes =
        !fstat(output_queue->file->fd, &file) && S_ISREG(file.st_mode) ? CLOGGED_BYTES : PIPE_BUF;
    output_queue->stream = fopencookie(output_queue, "w", (cookie_io_functions_t){.write = take_bytes});
    return output_queue->stream ? 0 : fail(error, ENOMEM, "out of memory");
}

static size_t next_chunk(const struct output_queue *output_queue, const uint8_t *bytes)
{
    size_t size = min_u64(output_queue_waiting(output_queue), output_queue->chunk_bytes);
    const uint8_t *line_end = memrchr(bytes, '\n', size);

    return line_end ? (size_t)(line_end + 1 - bytes) : size;
}

int output_queue_fd(const struct output_queue *output_queue)
{
    return output_queue->file && !output_queue->failure ? output_queue->file->fd : -1;
}

int output_queue_fail(struct output_queue *output_queue, int result)
{
    if (result)
        output_queue->backlog.size = output_queue->written = 0;
    return output_queue->failure = output_queue->failure ?: result;
}

uint64_t output_queue_drop_since(struct output_queue *output_queue, size_t waiting)
{
    uint64_t lines = 0;

    fflush(output_queue->stream);
    while (output_queue_waiting(output_queue) > waiting)
        lines += output_queue->backlog.bytes[--output_queue->backlog.size] == '\n';
    return lines;
}

size_t output_queue_waiting(const struct output_queue *output_queue)
{
    return output_queue->backlog.size - output_queue->written;
}

int output_queue_drain(struct output_queue *output_queue)
{
    struct buffer *backlog = &output_queue->backlog;

    if (output_queue->stream && fflush(output_queue->stream))
        return output_queue_fail(output_queue, -ENOMEM);
    if (!output_queue_waiting(output_queue))
        return output_queue->failure;
    if (output_queue->file->is_stdout)
        progress_clear();
    while (output_queue_waiting(output_queue) &&
           poll(&(struct pollfd){.fd = output_queue_fd(output_queue), .events = POLLOUT}, 1, 0) > 0) {
        const uint8_t *next = backlog->bytes + output_queue->written;
        ssize_t written = write(output_queue_fd(output_queue), next, next_chunk(output_queue, next));

        if (written < 0 && errno != EAGAIN)
            return output_queue_fail(output_queue, -errno);
        if (written <= 0)
            break;
        output_queue->written += (size_t)written;
        output_queue->has_written = true;
    }
    /* No sooner, or a long backlog would be moved once for each pipeful. */
    if (output_queue->written >= output_queue_waiting(output_queue)) {
        memmove(backlog->bytes, backlog->bytes + output_queue->written, output_queue_waiting(output_queue));
        backlog->size -= output_queue->written;
        output_queue->written = 0;
    }
    return 0;
}

bool output_queue_is_clogged(const struct output_queue *output_queue)
{
    return output_queue_waiting(output_queue) > CLOGGED_BYTES;
}

int output_queue_close(struct output_queue *output_queue, bool is_good)
{
    enum output_state state = output_queue->has_written ? OUTPUT_PARTIAL : OUTPUT_USELESS;

    close_scoped_file(&output_queue->stream);
    buffer_free(&output_queue->backlog);
    return output_file_close(output_queue->file, is_good && !output_queue->failure ? OUTPUT_GOOD : state);
}
