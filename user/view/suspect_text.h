/* A suspect in words, for the text and for the page. */
#pragma once

#include "view/heap_report.h"

/* Gives its headline, whose label is NULL, and then its other lines. One that goes on has an empty label. The
 * texts can come from the target. */
void suspect_describe(const struct heap_report *report, const struct suspect *suspect,
                      void (*line)(void *context, const char *label, const char *text), void *context);

const char *no_suspect_words(const struct suspects *suspects);
