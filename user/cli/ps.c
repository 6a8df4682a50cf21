/* gctrace ps: the .NET processes, where they run, and whether they can be traced. */
#include "base/scope.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/targets.h"
#include "output/json.h"
#include "output/lines.h"
#include "output/text_table.h"
#include "target/container.h"
#include "target/survey.h"

struct listing {
    struct targets targets;
    bool json;
    struct section_sink table;
    struct arena reasons;
    size_t count;
};

struct row {
    pid_t pid;
    char runtime[32];
    const char *command;
    struct container container;
    const char *why_not;
};

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static void write_json(const struct row *row)
{
    const struct description description = {.command = row->command,
                                            .runtime_version = unless_empty(row->runtime),
                                            .container = unless_empty(row->container.id),
                                            .container_name = unless_empty(row->container.name),
                                            .pod = unless_empty(row->container.pod),
                                            .namespace = unless_empty(row->container.namespace)};

    json_write(stdout, json_description((uint32_t)row->pid, &description, row->why_not));
}

static void add_row(struct listing *listing, const struct row *row)
{
    const struct container *container = &row->container;
    char id[SHORT_ID_DIGITS + 1];
    char pod[sizeof(container->namespace) + sizeof(container->pod)];

    snprintf(id, sizeof(id), "%.*s", SHORT_ID_DIGITS,
             strcmp(container->id, container->name) ? container->id : "");
    snprintf(pod, sizeof(pod), "%s/%s", container->namespace, container->pod);
    ROW(&listing->table, COUNT_TEXT(row->pid), unless_empty(row->runtime) ?: "?",
        unless_empty(container->name) ?: "-", unless_empty(id) ?: "-", *container->pod ? pod : "-",
        row->why_not ? "no" : "yes", row->command ?: "");
    if (row->why_not)
        arena_keep_text(&listing->reasons, strdup(row->why_not));
}

static void list(void *context, pid_t pid)
{
    struct listing *listing = context;
    SCOPED_MEMORY char *command = NULL;
    SCOPED_PROC struct proc proc;
    struct row row = {.pid = pid};
    struct error error;

    if (proc_open(&proc, pid, &error) || !selection_takes(&listing->targets.selection, &proc))
        return;
    command = proc_command(&proc);
    row.command = command;
    container_of(&proc, &row.container);
    if (survey_runtime(&proc, row.runtime, &error) || selection_check_consent(&proc, &error))
        row.why_not = error.text;
    listing->count++;
    if (listing->json)
        write_json(&row);
    else
        add_row(listing, &row);
}

int command_ps(int argc, char **argv)
{
    struct text_table table = {.out = stdout};
    struct listing listing = {.table = text_table_sink(&table)};

    listing.json =
        parse_json_flag("Lists the .NET processes, with their runtimes, containers and pods, and says of "
                        "each whether it can be traced or why not. It loads nothing into them."
                        "\vExamples:\n"
                        "  sudo gctrace ps\n"
                        "  sudo gctrace ps --cgroup /system.slice --json",
                        &selection_parser, &listing.targets, argc, argv);
    BEGIN(&listing.table, NULL, "PID", "RUNTIME", "CONTAINER", "ID", "POD", "TRACEABLE", "COMMAND");
    proc_each_runtime(list, &listing);
    END(&listing.table, NULL);
    for (size_t i = 0; i < listing.reasons.count; i++) {
        fputs(i ? "" : "\n", stdout);
        text_show(stdout, listing.reasons.pieces[i]);
        putchar('\n');
    }
    if (!listing.count)
        say("no .NET process is running%s", listing.targets.selection.selectors.count ? " there" : "");
    arena_free(&listing.reasons);
    targets_free(&listing.targets);
    return finish_output(stdout);
}
