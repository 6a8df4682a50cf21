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

uint64_t wall_offset_ns(void)
{
    for (;;) {
        uint64_t before_ns = monotonic_ns();
        uint64_t wall_ns = clock_ns(CLOCK_REALTIME);

        if (monotonic_ns() - before_ns < CLOCK_STEP_NS / 2)
            return wall_ns - before_ns;
    }
}
