/* A .nettrace file of any version. */
#include "base/scope.h"
#include "fuzz.h"
#include "nettrace/reader.h"

static void read_file(const struct event_sink *sink, void *fd)
{
    struct error error = {""};
    int result = nettrace_read(*(int *)fd, "input", sink, &error);

    EXPECT(result == READ_WHOLE || *error.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED_FD int fd = file_of(bytes, size);

    through_every_output(size % 2, read_file, &fd);
    return 0;
}
