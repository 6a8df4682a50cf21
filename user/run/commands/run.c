#include "run/commands/run.h"

#include "run/commands/lines_observer.h"
#include "run/io/message.h"

int run_main(struct run_options *options)
{
    struct live *live = &options->live;
    struct observer lines = lines_observer(&options->lines);
    struct error error;

    if (!options->has_providers)
        live->trace.options.providers[PROVIDER_RUNTIME] = GC_STATE;
    if (!gives_gc_events(live->trace.options.providers) && !options->lines.events && !live->capture.path)
        say("these providers give no GC lines: add runtime:gc to them, or show their events with --events");
    if (live_open_output(live, &error))
        return failed(&error);
    options->lines.out = live->output_queue.stream;
    options->lines.findings = true;
    live->streams = true;
    live->trace.options.memory = USUAL_MEMORY_SAMPLING;
    live->trace.analysis.counts_objects = options->lines.json;
    /* Only a trace that is recorded has stacks. Its findings name the methods that its report will. */
    live->trace.analysis.profiles_allocations = live->capture.path != NULL;
    live->trace.analysis.profile.follows_objects = true;
    analysis_observe(&live->trace.analysis, &lines);
    return live_run(live);
}
