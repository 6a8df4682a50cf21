#include "run/commands/collect.h"

#include "run/commands/lines_observer.h"
#include "run/forced_gc.h"
#include "run/io/message.h"

struct own_lines {
    struct observer lines;
    size_t shown;
};

static int show_own(void *context, const struct process_result *process, const struct collection *collection)
{
    struct own_lines *own = context;

    if (collection->gc.number != process->forced_number)
        return 0;
    own->shown++;
    return own->lines.collection(own->lines.context, process, collection);
}

int collect_main(struct collect_options *options)
{
    struct live *live = &options->live;
    struct lines lines = {.json = options->json};
    struct own_lines own = {.lines = lines_observer(&lines)};
    struct observer observer = {.collection = show_own, .context = &own};
    size_t asked = live->targets.pid_count;
    struct error error;
    int status;

    if (live_open_output(live, &error))
        return failed(&error);
    lines.out = live->output_queue.stream;
    live->trace.options.causes = true;
    analysis_observe(&live->trace.analysis, &observer);
    status = forced_gc_run(live, 0);
    if (status || own.shown >= asked)
        return status;
    say("the GC began, but its end was not seen");
    return STATUS_FAILED;
}
