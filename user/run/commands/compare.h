/* gctrace compare: two trace files side by side. */
#pragma once

#include "analysis/compare/condition.h"

#define MAX_CONDITIONS 32

struct compare_options {
    const char *paths[2]; /* before, after */
    const char *page_path;
    bool json;
    struct condition conditions[MAX_CONDITIONS];
    const char *condition_texts[MAX_CONDITIONS];
    size_t condition_count;
};

int compare_main(const struct compare_options *options);
