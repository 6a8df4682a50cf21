#include "run/io/message.h"

#include <poll.h>

#include "base/scope.h"
#include "base/text.h"
#include "run/io/progress.h"

static bool may_drop;
static FILE *diverted;
static _Atomic uint64_t dropped;

void say_as(const char *speaker, const char *format, va_list arguments)
{
    char text[2 * sizeof(struct error)];

    vsnprintf(text, sizeof(text), format, arguments);
    flockfile(stderr);
    progress_clear();
    if (may_drop && !poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0)) {
        dropped++;
    } else {
        fprintf(diverted ?: stderr, "%s: ", speaker);
        text_show(diverted ?: stderr, text);
        putc('\n', diverted ?: stderr);
    }
    funlockfile(stderr);
}

void say_to(FILE *stream)
{
    diverted = stream;
}

void say_never_wait(void)
{
    may_drop = true;
}

uint64_t say_dropped(void)
{
    return dropped;
}

void say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say_as("gctrace", format, arguments);
    va_end(arguments);
}

int failed(const struct error *error)
{
    say("%s", error->text);
    return STATUS_FAILED;
}

int finish_output(FILE *out)
{
    if ((!fflush(out) && !ferror(out)) || errno == EPIPE)
        return STATUS_OK;
    say("cannot write the results: %m");
    return STATUS_FAILED;
}
