#include "cli/outlet.h"

#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"

#define CLOGGED_BYTES ((size_t)1024 * 1024)

static ssize_t take_bytes(void *context, const char *bytes, size_t size)
{
    struct outlet *outlet = context;

    if (outlet->failure)
        return (ssize_t)size;
    buffer_add(&outlet->backlog, bytes, size);
    return outlet->backlog.failed ? 0 : (ssize_t)size;
}

int outlet_open(struct outlet *outlet, const char *path, struct error *error)
{
    int result = output_file_open(&outlet->file, path ?: "-", OUTPUT_RESULT, error);

    if (result)
        return result;
    outlet->stream = fopencookie(outlet, "w", (cookie_io_functions_t){.write = take_bytes});
    return outlet->stream ? 0 : fail(error, ENOMEM, "out of memory");
}

/* A pipe that is writable takes this much without blocking, and without mixing in a launched command's
 * output. */
static size_t next_chunk(const uint8_t *bytes, size_t size)
{
    const uint8_t *line_end = memrchr(bytes, '\n', min_u64(size, PIPE_BUF));

    return line_end ? (size_t)(line_end + 1 - bytes) : min_u64(size, PIPE_BUF);
}

int outlet_fd(const struct outlet *outlet)
{
    return outlet->file && !outlet->failure ? outlet->file->fd : -1;
}

int outlet_fail(struct outlet *outlet, int result)
{
    if (result)
        outlet->backlog.size = outlet->written = 0;
    return outlet->failure = outlet->failure ?: result;
}

uint64_t outlet_drop_since(struct outlet *outlet, size_t waiting)
{
    uint64_t lines = 0;

    fflush(outlet->stream);
    while (outlet_waiting(outlet) > waiting)
        lines += outlet->backlog.bytes[--outlet->backlog.size] == '\n';
    return lines;
}

size_t outlet_waiting(const struct outlet *outlet)
{
    return outlet->backlog.size - outlet->written;
}

int outlet_drain(struct outlet *outlet)
{
    struct buffer *backlog = &outlet->backlog;

    if (outlet->stream && fflush(outlet->stream))
        return outlet_fail(outlet, -ENOMEM);
    if (!outlet_waiting(outlet))
        return outlet->failure;
    while (outlet_waiting(outlet) &&
           poll(&(struct pollfd){.fd = outlet_fd(outlet), .events = POLLOUT}, 1, 0) > 0) {
        const uint8_t *next = backlog->bytes + outlet->written;
        ssize_t written = write(outlet_fd(outlet), next, next_chunk(next, outlet_waiting(outlet)));

        if (written < 0 && errno != EAGAIN)
            return outlet_fail(outlet, -errno);
        if (written <= 0)
            break;
        outlet->written += (size_t)written;
        outlet->has_written = true;
    }
    /* No sooner, or a long backlog would be moved once for each pipeful. */
    if (outlet->written >= outlet_waiting(outlet)) {
        memmove(backlog->bytes, backlog->bytes + outlet->written, outlet_waiting(outlet));
        backlog->size -= outlet->written;
        outlet->written = 0;
    }
    return 0;
}

bool outlet_is_clogged(const struct outlet *outlet)
{
    return outlet_waiting(outlet) > CLOGGED_BYTES;
}

int outlet_close(struct outlet *outlet, bool is_good)
{
    enum output_state state = outlet->has_written ? OUTPUT_PARTIAL : OUTPUT_USELESS;

    close_scoped_file(&outlet->stream);
    buffer_free(&outlet->backlog);
    return output_file_close(outlet->file, is_good && !outlet->failure ? OUTPUT_GOOD : state);
}
