/* The conditions of `compare --fail-if`. */
#pragma once

#include "analysis/compare/differences.h"
#include "base/error.h"

struct condition {
    enum {
        CONDITION_WORSE, /* any measure has risen significantly */
        CONDITION_RISE,  /* one has risen by more than a percentage, and by more than it varies */
        CONDITION_LIMIT, /* one is above a value afterwards */
    } kind;
    enum measure measure;
    double number;
};

/* `worse`, `pause_p99 > +20%` or `resident > 500M`. Returns 0 or -EINVAL. */
int condition_parse(const char *text, struct condition *condition, struct error *error);

/* Returns 1 and the measure if it holds, 0 if not, or -ENODATA if the traces cannot tell. */
int condition_check(const struct condition *condition, const struct comparison *comparison,
                    enum measure *measure);
