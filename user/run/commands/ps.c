#include "run/commands/ps.h"

#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "format/json/json_lines.h"
#include "format/text/text_table.h"
#include "run/io/descriptor_limit.h"
#include "run/io/message.h"
#include "source/usdt/survey.h"
#include "target/container.h"
#include "target/file_reader.h"

/* Each that does not answer takes a second, so they are all asked together. */
#define MAX_SURVEYS 256

struct listing {
    const struct selection *selection;
    bool json;
    struct section_sink table;
    struct arena reasons;
    size_t count;
    struct survey *surveys;
    size_t survey_count;
};

struct row {
    pid_t pid;
    const char *runtime;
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

static void list(struct listing *listing, const struct survey *survey)
{
    SCOPED_MEMORY char *command = proc_command(&survey->proc);
    struct row row = {.pid = survey->proc.pid,
                      .runtime = survey->version,
                      .command = command,
                      .why_not = survey->result ? survey->error.text : NULL};

    container_of(&survey->proc, &row.container);
    listing->count++;
    if (listing->json)
        write_json(&row);
    else
        add_row(listing, &row);
}

static void finish_surveys(struct listing *listing)
{
    for (struct survey *survey = listing->surveys; survey < listing->surveys + listing->survey_count;
         survey++) {
        survey_finish(survey);
        if (survey->result != -ESRCH)
            list(listing, survey);
        proc_close(&survey->proc);
    }
    listing->survey_count = 0;
}

static void start_survey(void *context, pid_t pid)
{
    struct listing *listing = context;
    struct survey *survey = &listing->surveys[listing->survey_count];

    if (proc_open(&survey->proc, pid, &survey->error) ||
        !selection_takes(listing->selection, &survey->proc)) {
        proc_close(&survey->proc);
        return;
    }
    survey_start(survey);
    if (++listing->survey_count == MAX_SURVEYS)
        finish_surveys(listing);
}

int ps_main(const struct selection *selection, bool json)
{
    static struct survey surveys[MAX_SURVEYS];
    struct text_table table = {.out = stdout};
    struct listing listing = {
        .selection = selection, .json = json, .table = text_table_sink(&table), .surveys = surveys};

    BEGIN(&listing.table, NULL, "PID", "RUNTIME", "CONTAINER", "ID", "POD", "TRACEABLE", "COMMAND");
    raise_open_files(NULL);
    proc_each_runtime(start_survey, &listing);
    finish_surveys(&listing);
    file_reader_close();
    END(&listing.table, NULL);
    for (size_t i = 0; i < listing.reasons.count; i++) {
        fputs(i ? "" : "\n", stdout);
        text_show(stdout, listing.reasons.pieces[i]);
        putchar('\n');
    }
    if (!listing.count)
        say("no .NET process is running%s", selection->selectors.count ? " there" : "");
    arena_free(&listing.reasons);
    return finish_output(stdout);
}
