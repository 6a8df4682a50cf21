/* gctrace rundown: the methods that have code in a process. */
#include <fcntl.h>

#include "base/scope.h"
#include "cli/cli.h"
#include "cli/live.h"
#include "output/lines.h"
#include "output/methods.h"
#include "target/proc.h"

struct arguments {
    struct live live;
    struct methods methods;
    struct output_file *perf_map; /* of the process that is ending */
    bool incomplete;
};

enum {
    OPTION_JSON = 0x200,
    OPTION_PERF_MAP,
};

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
    {"perf-map", OPTION_PERF_MAP, NULL, 0, "Write /tmp/perf-PID.map, by which perf and bpftrace name frames",
     0},
    {0},
};

/* Where perf looks: in the process's own /tmp, by its own id. The file is made anew, and never written
 * through a link that the process has left there. It stays root's, since perf trusts no other's. */
static FILE *open_perf_map(void *context, const struct process *process)
{
    struct arguments *arguments = context;
    SCOPED_PROC struct proc proc;
    bool alive = !proc_open(&proc, (pid_t)process->pid, &(struct error){0});
    SCOPED_FD int folder =
        alive ? proc_open_path(&proc, "/tmp", O_PATH | O_DIRECTORY) : open("/tmp", O_PATH | O_CLOEXEC);
    struct error error;
    char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", alive ? proc.own_pid : (pid_t)process->pid);
    if (output_file_open_in(&arguments->perf_map, folder, path, &error)) {
        say("process %u: %s", process->pid, error.text);
        return NULL;
    }
    say("writing %s, as process %u sees that folder", path, process->pid);
    return arguments->perf_map->stream;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    (void)argument;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key == OPTION_JSON)
        arguments->methods.json = true;
    else if (key == OPTION_PERF_MAP)
        arguments->methods.open_perf_map = open_perf_map;
    else if (key == ARGP_KEY_SUCCESS && !arguments->live.targets.pid_count &&
             !arguments->live.targets.command)
        wrong_call(state, "it needs a target: -p PID, --container ID, --cgroup PATH or -- COMMAND");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "-p PID[,PID...]\n-- COMMAND...",
    .doc = "Lists the methods that have code in a process: JIT-compiled, dynamic, and the precompiled ones "
           "that it has used. "
           "Given a command, it lists them when that ends, with the full type arguments of those that were "
           "compiled."
           "\vExamples:\n"
           "  sudo gctrace rundown -p 4242\n"
           "  sudo gctrace rundown -p 4242 --perf-map",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

static bool check_whole(const struct arguments *arguments, const struct process *process)
{
    const char *reason = "the rundown was cut short or lost events; try again";

    if (arguments->methods.was_too_many)
        reason = "its methods are past the limit of 512 MiB of names";
    else if (arguments->live.targets.command || (process->rundowns && process_is_complete(process)))
        return true;
    else if (process->rundown_outcome == JOB_REFUSED)
        reason = "its runtime gives a rundown only through the diagnostics socket, which is off or gone";
    else if (process->rundown_outcome == JOB_NO_ROOM)
        reason = "a whole rundown does not fit under its memory limit, or that limit cannot be read";
    say("the list for process %u is incomplete: %s", process->pid, reason);
    return false;
}

static int note_outcome(void *context, const struct process *process)
{
    struct arguments *arguments = context;
    bool whole = check_whole(arguments, process);

    if (output_file_close(arguments->perf_map, whole ? OUTPUT_GOOD : OUTPUT_PARTIAL) || !whole)
        arguments->incomplete = true;
    arguments->perf_map = NULL;
    return 0;
}

int command_rundown(int argc, char **argv)
{
    struct arguments arguments = {.live.targets.only_present = true};
    struct live *live = &arguments.live;
    struct lines lines = {.min_pause_ns = UINT64_MAX};
    struct observer observers[] = {methods_observer(&arguments.methods),
                                   {.ended = note_outcome, .context = &arguments},
                                   lines_as_json(&lines)};
    struct error error;
    int status;

    parse_arguments(&parser, argc, argv, &arguments);
    if (live_open_output(live, &error))
        return failed(&error);
    arguments.methods.context = &arguments;
    live->writes_files = arguments.methods.open_perf_map != NULL;
    arguments.methods.out = lines.out = live->output_queue.stream;
    live->last_event = EVENT_Rundown;
    live->trace.symbolizer.type_arguments = true;
    live->trace.options.providers[PROVIDER_RUNDOWN] =
        (struct provider_state){RUNDOWN_KEYWORDS, LEVEL_VERBOSE, 1};
    if (live->targets.command)
        live->trace.options.providers[PROVIDER_RUNTIME] = (struct provider_state){
            KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_TYPE | KEYWORD_TYPE_NAMES | KEYWORD_METHOD_DETAILS,
            LEVEL_VERBOSE, 1};
    for (int i = 0; i < 2 + arguments.methods.json; i++)
        analysis_observe(&live->trace.analysis, &observers[i]);
    status = live_run(live);
    methods_free(&arguments.methods);
    return status || !arguments.incomplete ? status : STATUS_FAILED;
}
