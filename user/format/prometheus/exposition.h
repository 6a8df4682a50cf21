/* Prometheus's text format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct family {
    FILE *out;
    const char *name;
    bool in_seconds; /* its values are given in nanoseconds */
};

/* Writes the heading. A name that has "_seconds" in it takes its values in nanoseconds. */
struct family family_begin(FILE *out, const char *name, const char *type, const char *help);
/* `labels` come from label_write, and may be empty. More may follow, as name and value, which must need
 * no escapes; NULL ends them. */
void family_sample(const struct family *family, const char *suffix, const char *labels, uint64_t value, ...)
    __attribute__((sentinel));
/* Writes name="value", with a comma before it unless it is the first. Any text stays text; NULL is empty. */
void label_write(FILE *out, const char *name, const char *value);
