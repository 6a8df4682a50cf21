#include "fuzz.h"

#include <sys/mman.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

int file_of(const void *bytes, size_t size)
{
    int fd = memfd_create("input", 0);

    EXPECT(pwrite(fd, bytes, size, 0) == (ssize_t)size);
    return fd;
}

static ssize_t keep(void *text, const char *bytes, size_t size)
{
    buffer_add(text, bytes, size);
    return (ssize_t)size;
}

static int check(void *context)
{
    struct buffer *text = context;
    SCOPED_MEMORY char *valid = text_from_bytes(text->bytes, text->size);

    for (size_t i = 0; i < text->size; i++)
        EXPECT(text->bytes[i] >= ' ' || text->bytes[i] == '\n');
    EXPECT(valid && strlen(valid) == text->size);
    buffer_free(text);
    free(text);
    return 0;
}

FILE *checked_output(void)
{
    return fopencookie(calloc(1, sizeof(struct buffer)), "w",
                       (cookie_io_functions_t){.write = keep, .close = check});
}

void lone_link_open(struct lone_link *lone, const struct event_sink *sink, int channel)
{
    *lone = (struct lone_link){.kernel = {.options.evidence = true, .evidence_kinds = ALL_EVIDENCE}};
    lone->link = (struct link){
        .kernel = &lone->kernel,
        .proc = {.pid = getpid(), .dir = -1},
        .fd = channel,
        .slot = &lone->slot,
        .order = {.sink = sink, .pid = 1},
        .pauses.stacks.readers = &lone->readers,
        .command = strdup("fuzz"),
        .greeted = true,
        .confirmed = true,
    };
}
