#include "run/commands/rundown.h"

#include <fcntl.h>

#include "base/scope.h"
#include "base/stream.h"
#include "format/json/json_lines.h"
#include "format/json/json_methods.h"
#include "format/text/text_methods.h"
#include "run/io/message.h"

struct listing {
    const struct rundown_options *options;
    struct map processes; /* pid -> struct identities */
    bool incomplete;
};

/* Where perf looks: in the process's own /tmp, by its own id. The file is made anew, and never written
 * through a link that the process has left there. It stays root's, since perf trusts no other's. */
static struct output_file *open_perf_map(const struct process_result *process)
{
    SCOPED_PROC struct proc proc;
    bool alive = !proc_open(&proc, (pid_t)process->pid, &(struct error){0});
    SCOPED_FD int folder =
        alive ? proc_open_path(&proc, "/tmp", O_PATH | O_DIRECTORY) : open("/tmp", O_PATH | O_CLOEXEC);
    struct output_file *file;
    struct error error;
    char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", alive ? proc.own_pid : (pid_t)process->pid);
    if (output_file_open_in(&file, folder, path, &error)) {
        say("process %u: %s", process->pid, error.text);
        return NULL;
    }
    say("writing %s, as process %u sees that folder", path, process->pid);
    return file;
}

static bool check_whole(const struct live *live, const struct process_result *process,
                        const struct identities *identities)
{
    const char *reason = "the rundown was cut short or lost events; try again";

    if (identities_are_full(identities))
        reason = "its methods are past the limit of 512 MiB of names";
    else if (live->targets.command || (process->rundowns && process_is_complete(process)))
        return true;
    else if (process->rundown_outcome == JOB_REFUSED)
        reason = "its runtime gives a rundown only through the diagnostics socket, which is off or gone";
    else if (process->rundown_outcome == JOB_NO_ROOM)
        reason = "a whole rundown does not fit under its memory limit, or that limit cannot be read";
    say("the list for process %u is incomplete: %s", process->pid, reason);
    return false;
}

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    struct identities *identities =
        map_get(&((struct listing *)context)->processes, process->pid, sizeof(*identities));

    return identities ? identities_take(identities, event) : -ENOMEM;
}

static void release(void *identities)
{
    identities_free(identities);
}

static int write_methods(void *context, const struct process_result *process)
{
    struct listing *listing = context;
    const struct rundown_options *options = listing->options;
    FILE *out = options->live.output_queue.stream;
    struct identities *identities = map_find(&listing->processes, process->pid);
    /* An empty map must not replace one that the runtime has written. */
    bool wants_map = options->perf_map && identities->first;
    struct output_file *perf_map = wants_map ? open_perf_map(process) : NULL;
    bool whole;

    if (perf_map)
        methods_write_perf_map(perf_map->stream, identities);
    if (options->json)
        methods_write_json(out, process->pid, identities);
    else if (!options->perf_map)
        methods_write_text(out, process, identities);
    whole = check_whole(&options->live, process, identities);
    if (output_file_close(perf_map, whole ? OUTPUT_GOOD : OUTPUT_PARTIAL) || !whole)
        listing->incomplete = true;
    release(identities);
    map_remove(&listing->processes, identities);
    return wants_map && !perf_map ? -EIO : stream_result(out);
}

int rundown_main(struct rundown_options *options)
{
    struct live *live = &options->live;
    struct listing listing = {.options = options};
    struct lines lines = {.min_pause_ns = UINT64_MAX};
    struct observer observers[] = {{.event = take_event, .ended = write_methods, .context = &listing},
                                   lines_as_json(&lines)};
    struct error error;
    int status;

    if (live_open_output(live, &error))
        return failed(&error);
    live->writes_files = options->perf_map;
    lines.out = live->output_queue.stream;
    live->last_event = EVENT_Rundown;
    live->trace.symbolizer.type_arguments = true;
    live->trace.options.providers[PROVIDER_RUNDOWN] =
        (struct provider_state){RUNDOWN_KEYWORDS, LEVEL_VERBOSE, 1};
    if (live->targets.command)
        live->trace.options.providers[PROVIDER_RUNTIME] = (struct provider_state){
            KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_TYPE | KEYWORD_TYPE_NAMES | KEYWORD_METHOD_DETAILS,
            LEVEL_VERBOSE, 1};
    for (int i = 0; i < 1 + options->json; i++)
        analysis_observe(&live->trace.analysis, &observers[i]);
    status = live_run(live);
    map_clear(&listing.processes, release);
    return status || !listing.incomplete ? status : STATUS_FAILED;
}
