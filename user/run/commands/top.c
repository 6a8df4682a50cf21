#include "run/commands/top.h"

#include <poll.h>

#include "base/scope.h"
#include "format/terminal/screen.h"
#include "format/terminal/top_screen.h"
#include "format/text/text_table.h"
#include "run/io/message.h"
#include "view/finding_text.h"

#define DRAW_INTERVAL_NS NS_PER_S
#define TABLE_DURATION_NS (2 * NS_PER_S)
#define TICK_NS (100 * NS_PER_MS)
#define MEMORY_CPU_DIVISOR 50

struct top {
    struct live *live;
    struct overview overview;
    bool has_screen;
    struct screen screen;
    struct top_screen shown;
    uint64_t draw_ns;
    size_t drawn_count;
    /* What gctrace says while it has the screen. The last line is shown there, and all of it afterwards. */
    FILE *messages;
    char *message_text;
    size_t message_size;
};

static const char *last_message(struct top *top)
{
    const char *end;

    if (!top->messages || fflush(top->messages) || !top->message_size)
        return "";
    end = memrchr(top->message_text, '\n', top->message_size - 1);
    return end ? end + 1 : top->message_text;
}

/* Its row goes, and with it the finding. */
static int tell_of_kill(void *context, const struct process_result *process)
{
    struct finding finding;
    SCOPED_MEMORY char *evidence =
        finding_oom_killed.find(process, &finding) ? finding_text(&finding, finding.sentence) : NULL;

    (void)context;
    if (evidence)
        say("the kernel killed process %u (%s) for want of memory. %s", process->pid,
            process_label(process).text, evidence);
    return 0;
}

static bool terminal_is_gone(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};

    return poll(&input, 1, 0) > 0;
}

/* The screen opens only now, so that a trace that cannot start says why as any other does. */
static uint64_t serve(void *context)
{
    struct top *top = context;
    bool has_keys = false;

    if (!top->has_screen)
        return UINT64_MAX;
    if (!top->screen.curses) {
        top->has_screen = screen_open(&top->screen);
        top->messages = open_memstream(&top->message_text, &top->message_size);
        say_to(top->messages);
    }
    if (!top->has_screen || terminal_is_gone() ||
        !top_screen_take_keys(&top->shown, &top->overview, &has_keys)) {
        top->live->interrupted = true;
    } else if (has_keys || monotonic_ns() >= top->draw_ns ||
               top->drawn_count != map_count(&top->overview.by_pid)) {
        top_screen_draw(&top->shown, &top->overview, last_message(top));
        top->drawn_count = map_count(&top->overview.by_pid);
        top->draw_ns = monotonic_ns() + DRAW_INTERVAL_NS;
    }
    return top->draw_ns;
}

static void stop(void *context)
{
    struct top *top = context;
    struct text_table table = {.out = top->live->output_queue.stream};
    struct section_sink sink = text_table_sink(&table);

    screen_close(&top->screen);
    say_to(NULL);
    close_scoped_file(&top->messages);
    fputs(top->message_text ?: "", stderr);
    if (!top->has_screen && !overview_refresh(&top->overview))
        overview_write_table(&top->overview, &sink);
}

int top_main(struct top_options *options)
{
    struct live *live = &options->live;
    struct source_options *source = &live->trace.options;
    struct top top = {
        .live = live, .overview.sorted_by = options->sorted_by, .has_screen = screen_is_possible()};
    struct observer observer = overview_observer(&top.overview);
    struct observer kills = {.ended = tell_of_kill};
    struct error error;
    int status;

    if (live_open_output(live, &error))
        return failed(&error);
    source->providers[PROVIDER_RUNTIME] = GC_STATE;
    source->causes = true;
    source->late_stack_ns = UINT64_MAX;
    source->tick_ns = TICK_NS;
    source->memory = (struct memory_sampling){DRAW_INTERVAL_NS, MEMORY_CPU_DIVISOR, .is_the_aim = true};
    live->trace.analysis.keeps_little = true;
    live->duration_ns = live->duration_ns ?: top.has_screen ? 0 : TABLE_DURATION_NS;
    live->service = (struct service){top.has_screen ? STDIN_FILENO : -1, serve, NULL, stop, &top};
    analysis_observe(&live->trace.analysis, &observer);
    analysis_observe(&live->trace.analysis, &kills);
    status = live_run(live);
    overview_free(&top.overview);
    free(top.message_text);
    return status;
}
