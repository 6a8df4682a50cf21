/* What gctrace says on standard error, and its exit statuses. */
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_WRONG_CALL = 2,
    STATUS_CONDITION_HOLDS = 3, /* of --fail-if */
};

/* One line on standard error, in which any text from a target stays text. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same under another name than "gctrace". */
void say_as(const char *speaker, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

/* From now on, to that stream; or with NULL, to standard error again. */
void say_to(FILE *stream);
/* From now on, a line that its reader has no room for is dropped and counted. */
void say_never_wait(void);
uint64_t say_dropped(void);
/* Says the message, and returns STATUS_FAILED. */
int failed(const struct error *error);

/* For a command that has written its results: its status, which is a failure if they could not be written. */
int finish_output(FILE *out);
