#include "run/commands/compare.h"

#include "base/scope.h"
#include "format/html/comparison_page.h"
#include "format/json/json_comparison.h"
#include "format/text/text_table.h"
#include "run/io/descriptor_limit.h"
#include "run/io/message.h"
#include "run/io/result_files.h"
#include "run/replay.h"
#include "view/comparison_sections.h"

struct side {
    struct process_result *process; /* the first that has GCs or samples of memory */
    size_t count;
};

static int keep_process(void *context, struct process_result *process)
{
    struct side *side = context;

    if ((process->totals.count || process->memory.samples) && !side->count++)
        side->process = process;
    else
        process_result_free(process);
    return 0;
}

static int read_side(const char *path, struct side *side)
{
    struct analysis analysis = {.logs_gcs = true, .results = {keep_process, side}};
    struct error error;
    SCOPED_FD int fd = open_trace(path, &error);
    int status = fd < 0 ? failed(&error) : replay(fd, path, &analysis);

    if (analysis.log_failed)
        say("the GCs are kept in a temporary file: set TMPDIR to a folder with room");
    analysis_free(&analysis);
    if (status || side->count == 1)
        return status;
    if (side->count)
        say("%s has %zu processes, and a comparison is of one: record it with `sudo gctrace run -p PID -o "
            "FILE`",
            path, side->count);
    else
        say("%s has neither GCs nor samples of memory: record them with `sudo gctrace run -p PID -o FILE`",
            path);
    return STATUS_FAILED;
}

/* A condition that cannot be checked must not pass for one that does not hold. */
static int check_conditions(const struct compare_options *options, const struct comparison *comparison)
{
    int status = STATUS_OK;

    fflush(stdout);
    for (size_t i = 0; i < options->condition_count; i++) {
        enum measure measure;
        int holds = condition_check(&options->conditions[i], comparison, &measure);

        if (holds > 0) {
            say("--fail-if '%s' holds, for %s", options->condition_texts[i], measure_name(measure));
            status = STATUS_CONDITION_HOLDS;
        } else if (holds) {
            say("--fail-if '%s' cannot be checked, since a trace has too little of that: record for longer, "
                "or set a limit",
                options->condition_texts[i]);
            status = status ?: STATUS_FAILED;
        }
    }
    return status;
}

static int compare_sides(const struct compare_options *options, const struct side sides[2],
                         struct output_file *page)
{
    struct text_table table = {.out = stdout};
    struct section_sink sink = text_table_sink(&table);
    struct comparison comparison;
    int result = comparison_make(&comparison, sides[0].process, sides[1].process);

    if (!result && page)
        result = comparison_page_write(page->stream, &comparison);
    if (result) {
        say("cannot compare the traces: %s", strerror(-result));
        output_file_close(page, OUTPUT_USELESS);
        return STATUS_FAILED;
    }
    if (options->json)
        comparison_write_json(stdout, &comparison);
    else if (!page || !page->is_stdout)
        comparison_sections_write(&comparison, &sink);
    return output_file_close(page, OUTPUT_GOOD) ?: check_conditions(options, &comparison);
}

int compare_main(const struct compare_options *options)
{
    struct output_file *page = NULL;
    struct side sides[2] = {0};
    struct error error;
    int status;

    raise_open_files(NULL);
    if (open_results(&page, &options->page_path, 1, &error))
        return failed(&error);
    outlive_reader_of_stdout();
    status = read_side(options->paths[0], &sides[0]) ?: read_side(options->paths[1], &sides[1]);
    if (status)
        output_file_close(page, OUTPUT_USELESS);
    else
        status = compare_sides(options, sides, page);
    for (int i = 0; i < 2; i++)
        if (sides[i].process)
            process_result_free(sides[i].process);
    return finish_output(stdout) ?: status;
}
