#include "cli/outlet.h"

#include <limits.h>
#include <poll.h>

#include "base/scope.h"
#include "base/util.h"
#include "cli/files.h"

#define CLOGGED_BYTES ((size_t)1024 * 1024)

static ssize_t take_bytes(void *context, const char *bytes, size_t size)
{
    struct outlet *outlet = context;

    buffer_add(&outlet->backlog, bytes, size);
    return outlet->backlog.failed ? 0 : (ssize_t)size;
}

int outlet_open(struct outlet *outlet, const char *path, struct error *error)
{
    *outlet = (struct outlet){.fd = open_result_fd(path ? path : "-", error),
                              .to_empty = path && strcmp(path, "-") != 0};
    if (outlet->fd < 0)
        return outlet->fd;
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

int outlet_replace_old(struct outlet *outlet)
{
    if (outlet->to_empty && ftruncate(outlet->fd, 0) && errno != EINVAL)
        return -errno;
    outlet->to_empty = false;
    return 0;
}

size_t outlet_waiting(const struct outlet *outlet)
{
    return outlet->backlog.size - outlet->written;
}

int outlet_drain(struct outlet *outlet)
{
    struct buffer *backlog = &outlet->backlog;

    if (outlet->stream && fflush(outlet->stream))
        return -ENOMEM;
    if (!outlet_waiting(outlet))
        return 0;
    if (outlet_replace_old(outlet))
        return -errno;
    while (outlet_waiting(outlet) && poll(&(struct pollfd){.fd = outlet->fd, .events = POLLOUT}, 1, 0) > 0) {
        const uint8_t *next = backlog->bytes + outlet->written;
        ssize_t written = write(outlet->fd, next, next_chunk(next, outlet_waiting(outlet)));

        if (written < 0 && errno != EAGAIN)
            return -errno;
        if (written <= 0)
            break;
        outlet->written += (size_t)written;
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

void outlet_close(struct outlet *outlet)
{
    close_scoped_file(&outlet->stream);
    close_fd(&outlet->fd);
    buffer_free(&outlet->backlog);
}
