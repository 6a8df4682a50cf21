/* Two traces side by side. */
#pragma once

#include "analysis/compare/differences.h"
#include "view/section_sink.h"

/* Calls `visit` for each setting that both traces know, and for each finding that either has. */
void comparison_each_setting(const struct comparison *comparison,
                             void (*visit)(void *context, const char *name, const char *before,
                                           const char *after),
                             void *context);
void comparison_each_finding(const struct comparison *comparison,
                             void (*visit)(void *context, const char *name, bool before, bool after),
                             void *context);

void comparison_sections_write(const struct comparison *comparison, const struct section_sink *sink);
