#include "view/suspect_text.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/scope.h"
#include "base/util.h"
#include "view/summary.h"

#define MAX_FRAMES_SHOWN 8
/* A longer way to a service is that of some request or timer, and says nothing. */
#define MAX_STEPS_TO_THE_OWNER 4
/* Less than this part is not worth a word. */
#define LEAST_SHARED 10

struct lines_of_text {
    void (*line)(void *context, const char *label, const char *text);
    void *context;
};

__attribute__((format(printf, 3, 4))) static void add_line(struct lines_of_text lines, const char *label,
                                                           const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) >= 0) {
        lines.line(lines.context, label, text);
        free(text);
    }
    va_end(arguments);
}

static void add_headline(struct lines_of_text lines, const struct suspect *suspect, bool grew,
                         const char *root)
{
    const char *owner = *suspect->owner ? suspect->owner : root;
    const char *colon = suspect->leak ? ": " : "";
    const char *title = suspect->leak ? suspect->leak->title : "";

    if (grew)
        add_line(lines, NULL, "%s grew by %s to %s%s%s", owner, BYTES_TEXT((uint64_t)llabs(suspect->bytes)),
                 BYTES_TEXT(suspect->retained_bytes), colon, title);
    else
        add_line(lines, NULL, "%s holds %s%s%s", owner, BYTES_TEXT(suspect->retained_bytes), colon, title);
}

/* By fields where they are known, with the user's types among them, and otherwise by types. */
static void add_path(struct lines_of_text lines, const struct owned_path *path, const char *root)
{
    size_t first = path->is_users && path->owned > MAX_STEPS_TO_THE_OWNER ? path->owned - 1 : 0;
    SCOPED_MEMORY char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return;
    fputs(root, out);
    if (first)
        fprintf(out, " \u2192 %zu steps", first);
    for (size_t i = first; i < path->count; i++) {
        const struct path_step *step = path->steps[i];
        bool shows_type =
            i + 1 == path->count || i + 1 == path->owned || (step->type && step->type->is_users);

        if (path->fields[i] && i != first)
            fprintf(out, shows_type ? " \u2192 %s (%s)" : " \u2192 %s", path->fields[i], step->name);
        else if (i || shows_type || path->root->kind > ROOT_THREAD_STATIC || !path->fields[1])
            fprintf(out, " \u2192 %s", step->name);
        fputs(step->repeated ? " \u2192 ..." : "", out);
    }
    if (!fclose(out))
        lines.line(lines.context, "Path", text);
}

static void add_pin_stack(struct lines_of_text lines, const struct pin_stack *stack)
{
    const char *frame = stack->frames;

    add_line(lines, "Pinned by", "%" PRIu64 " handle%s from", stack->count, plural(stack->count));
    for (int i = 0; *frame && i < MAX_FRAMES_SHOWN; i++, frame = strchr(frame, '\n') + 1)
        add_line(lines, "", "  %.*s", (int)strcspn(frame, "\n"), frame);
}

static void add_evidence(struct lines_of_text lines, const struct heap_graph *graph,
                         const struct suspect *suspect, const char *more)
{
    if (suspect->path.root->kind == ROOT_OTHER)
        add_line(lines, "Root", "none that the snapshot has; in a .gcdump from PerfView that can be garbage");
    if (suspect->unloaded > 0)
        add_line(lines, "Contexts", "%" PRId64 "%s that cannot finish unloading", suspect->unloaded, more);
    if (suspect->pinned > 0 && suspect->gap_bytes)
        add_line(lines, "Pins",
                 "%" PRId64 "%s; its pinned objects keep %s of free space from being closed up",
                 suspect->pinned, more, BYTES_TEXT(suspect->gap_bytes));
    for (size_t i = 0; i < MAX_PIN_STACKS && suspect->pin_stacks[i].count; i++)
        add_pin_stack(lines, &suspect->pin_stacks[i]);
    for (size_t i = 0; suspect->path.root->kind == ROOT_FINALIZER && i < graph->finalizer_frames.count; i++)
        add_line(lines, i ? "" : "Finalizer", "%s %s", i ? "  from" : "is in",
                 graph->finalizer_frames.items[i]);
}

void suspect_describe(const struct heap_report *report, const struct suspect *suspect,
                      void (*line)(void *context, const char *label, const char *text), void *context)
{
    struct lines_of_text lines = {line, context};
    SCOPED_MEMORY char *root = root_words(suspect->path.root);
    bool grew = report->suspects->are_of_growth;
    const char *more = grew ? " more" : "";

    add_headline(lines, suspect, grew, root ?: "");
    if (suspect->count)
        add_line(lines, "Type", "%s, with %" PRId64 "%s items", suspect_type_name(suspect), suspect->count,
                 more);
    else
        add_line(lines, "Type", "%s", suspect_type_name(suspect));
    for (size_t i = 0; i < MAX_CONTENTS && suspect->contents[i].type; i++) {
        const struct content *content = &suspect->contents[i];

        if (content->count > 0)
            add_line(lines, i ? "" : "Holds", "%s%s in %" PRId64 " of %s",
                     BYTES_TEXT((uint64_t)content->bytes), more, content->count, content->type->name);
        else
            add_line(lines, i ? "" : "Holds", "%s%s in %s", BYTES_TEXT((uint64_t)content->bytes), more,
                     content->type->name);
    }
    if (suspect->shared_bytes > suspect->retained_bytes / LEAST_SHARED)
        add_line(lines, "Shared", "%s of it can also be reached in other ways",
                 BYTES_TEXT(suspect->shared_bytes));
    add_path(lines, &suspect->path, root ?: "");
    add_evidence(lines, &report->snapshot->graph, suspect, more);
    if (suspect->leak)
        line(context, "Remedy", suspect->leak->remedy);
}

const char *no_suspect_words(const struct suspects *suspects)
{
    return suspects->are_of_growth
               ? "No suspect: nothing of yours grew by 256 kB, and nothing of the framework's by 4 MB."
               : "No suspect: no one place holds both 1 MB and a twentieth of the heap.";
}
