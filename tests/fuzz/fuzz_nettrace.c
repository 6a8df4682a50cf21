/* A .nettrace file of any version. */
#include "base/scope.h"
#include "fuzz.h"
#include "source/file/file_source.h"

static void read_file(const struct event_sink *sink, void *fd)
{
    struct error error = {""};
    int result = file_source_read(*(int *)fd, "input", sink, &error);

    EXPECT(result == SOURCE_ENDED || *error.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED_FD int fd = file_of(bytes, size);

    through_every_output(size % 2, read_file, &fd);
    return 0;
}
