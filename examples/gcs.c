/* Prints each GC of the given processes until they end: cc gcs.c $(pkg-config --cflags --libs gctrace) */
#include <gctrace.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

static void print_gc(void *context, const struct gctrace_target *target, const struct gctrace_gc *gc)
{
    fprintf(context, "process %d: GC %" PRIu32 ", gen%" PRIu32 ", %s, paused %.3f ms, %s\n", target->pid,
            gc->number, gc->generation, gc->reason, (double)gc->pause_ns / 1e6, gc->cause);
    fflush(context);
}

static void print_end(void *context, const struct gctrace_target *target)
{
    fprintf(context, "process %d: %" PRIu64 " GCs, %" PRIu64 " events lost\n", target->pid, target->gcs,
            target->lost_events);
}

static void print_problem(void *context, int pid, int code, const char *message)
{
    (void)context, (void)pid, (void)code;
    fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
    struct gctrace_options options = {.size = sizeof(options),
                                      .context = stdout,
                                      .on_gc = print_gc,
                                      .on_end = print_end,
                                      .on_problem = print_problem};
    struct gctrace *trace = gctrace_new(&options);
    int result = trace ? gctrace_start(trace) : -1;

    for (int i = 1; i < argc && !result; i++)
        result = gctrace_add_pid(trace, (int)strtol(argv[i], NULL, 10));
    while (!result && gctrace_target_count(trace)) {
        poll(&(struct pollfd){.fd = gctrace_fd(trace), .events = POLLIN}, 1, -1);
        result = gctrace_process(trace);
    }
    if (result)
        fprintf(stderr, "%s\n", trace ? gctrace_error(trace) : "out of memory");
    gctrace_free(trace);
    return result != 0;
}
