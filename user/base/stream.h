/* The result of a run of writes to a stream. */
#pragma once

#include <errno.h>
#include <stdio.h>

/* 0, or the negative errno of the write that failed. Call it straight after the writes. */
static inline int stream_result(FILE *out)
{
    if (!ferror(out))
        return 0;
    return errno ? -errno : -EIO;
}
