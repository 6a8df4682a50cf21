/* gctrace alloc: who allocates, live or from a file. */
#pragma once

#include "run/live.h"

struct sampling {
    const char *name;
    uint64_t keywords;
    uint32_t wants;
};

/* The first is the default, and one without a name ends them. */
extern const struct sampling samplings[];

enum alloc_file {
    FILE_FOLDED,
    FILE_PPROF,
    FILE_PAGE,
    FILE_COUNT,
};

struct alloc_options {
    struct live live;
    const char *path; /* of a trace to read */
    const struct sampling *sampling;
    const char *result_paths[FILE_COUNT];
    bool json;
    struct profile_options profile;
    size_t top; /* how many rows each table of the text has */
};

static inline bool samples_by_type(const struct sampling *sampling)
{
    return sampling->keywords & (KEYWORD_SAMPLED_HIGH | KEYWORD_SAMPLED_LOW);
}

int alloc_main(struct alloc_options *options);
