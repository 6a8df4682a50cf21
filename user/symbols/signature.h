/* Reads the method signatures of a ReadyToRun image, and writes them as the runtime names such methods. */
#pragma once

#include "symbols/ecma.h"

/* Where a signature's tokens belong. Either function may return NULL, and the names then show a question
 * mark. */
struct signature_scope {
    const struct ecma *own;
    const struct ecma *(*module)(void *context, uint32_t index);
    const struct ecma *(*corelib)(void *context);
    void *context;
};

/* Any may be NULL. Type arguments end with a line feed each. */
struct signature_out {
    FILE *owner;
    FILE *name;
    FILE *arguments;
};

/* Steps over a signature. Returns the method's token, or 0 if it makes no sense. */
uint32_t signature_read_method(struct cursor *bytes, const struct signature_scope *scope,
                               struct signature_out out);
