/* Uses libgctrace as another agent would. Each line of standard input is a call, such as "enable 0
 * runtime:gc", and each result and callback is a line of JSON. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gctrace.h"

static struct gctrace *trace;

static void on_start(void *context, const struct gctrace_target *target)
{
    (void)context;
    printf("{\"type\":\"start\",\"pid\":%d,\"runtime\":\"%s\",\"container\":\"%s\",\"nested\":%d}\n",
           target->pid, target->runtime, target->container_name ?: "", gctrace_process(trace));
}

static void on_gc(void *context, const struct gctrace_target *target, const struct gctrace_gc *gc)
{
    (void)context;
    printf(
        "{\"type\":\"gc\",\"pid\":%d,\"number\":%u,\"generation\":%u,\"reason\":\"%s\",\"pause_ns\":%" PRIu64
        ",\"after_bytes\":%" PRIu64 ",\"cause\":\"%s\"}\n",
        target->pid, gc->number, gc->generation, gc->reason, gc->pause_ns, gc->after_bytes, gc->cause);
}

static void on_event(void *context, const struct gctrace_target *target, const struct gctrace_event *event)
{
    (void)context;
    printf("{\"type\":\"event\",\"pid\":%d,\"id\":%u,\"size\":%zu,\"fields\":%s}\n", target->pid, event->id,
           event->payload_size, gctrace_event_fields(trace));
}

static void on_memory(void *context, const struct gctrace_target *target, const struct gctrace_memory *memory)
{
    (void)context;
    printf("{\"type\":\"memory\",\"pid\":%d,\"resident_bytes\":%" PRIu64 ",\"parts\":{", target->pid,
           memory->resident_bytes);
    for (size_t i = 0; i < memory->part_count; i++)
        printf("%s\"%s\":%" PRIu64, i ? "," : "", memory->parts[i].name, memory->parts[i].resident_bytes);
    puts("}}");
}

static void on_end(void *context, const struct gctrace_target *target)
{
    (void)context;
    printf("{\"type\":\"end\",\"pid\":%d,\"gcs\":%" PRIu64 ",\"complete\":%d}\n", target->pid, target->gcs,
           target->complete);
}

static void on_problem(void *context, int pid, int code, const char *message)
{
    (void)context;
    printf("{\"type\":\"problem\",\"pid\":%d,\"code\":%d,\"message\":\"%s\"}\n", pid, code, message);
}

static int call(const char *name, const char *first, const char *second)
{
    int number = first ? (int)strtol(first, NULL, 10) : 0;

    if (!strcmp(name, "pid"))
        return gctrace_add_pid(trace, number);
    if (!strcmp(name, "container"))
        return gctrace_add_container(trace, first);
    if (!strcmp(name, "enable"))
        return gctrace_enable(trace, number, second);
    if (!strcmp(name, "disable"))
        return gctrace_disable(trace, number, second);
    return strcmp(name, "start") ? gctrace_finish(trace) : gctrace_start(trace);
}

int main(void)
{
    struct gctrace_options options = {.size = sizeof(options),
                                      .on_start = on_start,
                                      .on_gc = on_gc,
                                      .on_event = on_event,
                                      .on_end = on_end,
                                      .on_problem = on_problem,
                                      .on_memory = on_memory};
    char line[256];

    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    trace = gctrace_new(&options);
    for (;;) {
        struct pollfd fds[] = {{.fd = 0, .events = POLLIN}, {.fd = gctrace_fd(trace), .events = POLLIN}};
        char *rest = line;
        const char *words[3];
        int result;

        poll(fds, 2, -1);
        if (fds[1].revents && gctrace_process(trace))
            return 1;
        if (!fds[0].revents)
            continue;
        if (!fgets(line, sizeof(line), stdin))
            break;
        for (int i = 0; i < 3; i++)
            words[i] = strsep(&rest, " \n");
        result = call(words[0], words[1], words[2]);
        printf("{\"type\":\"result\",\"code\":%d,\"message\":\"%s\"}\n", result,
               result ? gctrace_error(trace) : "");
    }
    gctrace_free(trace);
    return 0;
}
