#include "source/source.h"

int source_read_all(const struct source_type *type, const struct source_options *options, struct error *error)
{
    struct source *source;
    int result = type->open(&source, options, error);

    if (result)
        return result;
    while (result == SOURCE_GOES_ON)
        result = type->drain(source, error);
    type->close(source);
    return result;
}

int source_stopped(int result, struct error *error)
{
    return result ? fail(error, -result, "the trace has stopped: %s", strerror(-result)) : 0;
}
