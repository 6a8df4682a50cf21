#include "run/io/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/util.h"

#define FIRST_NS (500 * NS_PER_MS)
#define INTERVAL_NS (200 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

static uint64_t due_ns = UINT64_MAX;
static _Atomic bool is_shown;

static ssize_t clear_and_write(void *context, const char *bytes, size_t size)
{
    size_t done = 0;

    (void)context;
    progress_clear();
    for (ssize_t written = 0; done < size && (written = write(STDOUT_FILENO, bytes + done, size - done)) > 0;)
        done += (size_t)written;
    return (ssize_t)done;
}

void progress_init(void)
{
    if (!isatty(STDERR_FILENO) || !strcmp(getenv("TERM") ?: "dumb", "dumb"))
        return;
    due_ns = monotonic_ns() + FIRST_NS;
    if (!isatty(STDOUT_FILENO))
        return;
    stdout = fopencookie(NULL, "w", (cookie_io_functions_t){.write = clear_and_write}) ?: stdout;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
}

bool progress_is_due(void)
{
    if (due_ns == UINT64_MAX || monotonic_ns() < due_ns)
        return false;
    due_ns = monotonic_ns() + INTERVAL_NS;
    return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void progress_show(const char *format, ...)
{
    struct winsize size = {0};
    char text[80];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    dprintf(STDERR_FILENO, CLEAR_LINE "%.*s", size.ws_col - 1, text);
    is_shown = true;
}

void progress_clear(void)
{
    if (is_shown)
        dprintf(STDERR_FILENO, CLEAR_LINE);
    is_shown = false;
}
