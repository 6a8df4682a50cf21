/* Each process that is traced or read takes a few descriptors. */
#pragma once

#include <sys/resource.h>

/* `previous` may be NULL. */
static inline void raise_open_files(struct rlimit *previous)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    if (previous)
        *previous = limit;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
