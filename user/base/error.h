/* How failures travel: a function returns a negative errno, and leaves a message that names the cause and
 * the remedy. Only the command line prints it. */
#pragma once

struct error {
    char text[1000];
};

void error_format(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sets the message, in which %m stands for errno's text, and yields -code. */
#define fail(error, code, ...)              \
    ({                                      \
        int fail_result = -(code);          \
        error_format((error), __VA_ARGS__); \
        fail_result < 0 ? fail_result : -1; \
    })
