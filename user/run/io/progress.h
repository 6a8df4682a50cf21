/* One line on a terminal that says how far some long work has come. Nothing else ever shows it. */
#pragma once

#include <stdbool.h>

/* Call this first. From then on, writing to `stdout` clears the line. */
void progress_init(void);

/* Whether to show it anew: not for work that is soon done, and some times a second at most. */
bool progress_is_due(void);
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For before anything else is written that could reach the terminal. */
void progress_clear(void);
