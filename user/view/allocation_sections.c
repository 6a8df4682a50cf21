#include "view/allocation_sections.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

struct cell {
    char text[320];
};

static struct cell share_of(const struct profile *profile, uint64_t bytes)
{
    struct cell share;

    snprintf(share.text, sizeof(share.text), "%.1f%%",
             100.0 * (double)bytes / (double)max_u64(profile->lists[LIST_MAIN].bytes, 1));
    return share;
}

/* A PDB has the paths of the machine that built it, which may have run Windows. */
static struct cell line_of(const struct place *place)
{
    const char *name = text_file_name(place->file);
    struct cell line;

    snprintf(line.text, sizeof(line.text), "%s:%" PRIu64, strlen(name) < 256 ? name : "...", place->number);
    return line;
}

static void write_methods(const struct allocation_profile *allocations, size_t top,
                          const struct section_sink *sink)
{
    const struct profile *profile = &allocations->stacks;
    const char *title = allocations->options.live ? "Alive, by method" : "By method";

    if (profile_has_ages(allocations))
        BEGIN(sink, title, "Own", "Share", "Inclusive", "Mean age", "Method");
    else
        BEGIN(sink, title, "Own", "Share", "Inclusive", "Method");
    for (size_t i = 0; i < profile->method_count && i < top; i++) {
        const struct frame *method = profile->methods[i];
        struct cell share = share_of(profile, method->own.bytes);

        if (profile_has_ages(allocations))
            ROW(sink, BYTES_TEXT(method->own.bytes), share.text, BYTES_TEXT(method->inclusive_bytes),
                method->own.samples ? TIME_TEXT(sampled_mean_age_ns(&method->own)) : "-", method->name);
        else
            ROW(sink, BYTES_TEXT(method->own.bytes), share.text, BYTES_TEXT(method->inclusive_bytes),
                method->name);
    }
    END(sink, NULL);
}

static void write_lines(const struct allocation_profile *allocations, size_t top,
                        const struct section_sink *sink)
{
    const struct profile *profile = &allocations->stacks;

    BEGIN(sink, allocations->options.live ? "Alive, by line" : "By line", "Own", "Share", "Line", "Method");
    for (size_t i = 0; i < profile->line_count && i < top; i++) {
        const struct place *line = profile->lines[i];

        ROW(sink, BYTES_TEXT(line->own_bytes), share_of(profile, line->own_bytes).text, line_of(line).text,
            line->frame->name);
    }
    END(sink, NULL);
}

static void write_types(const struct allocation_profile *allocations, size_t top,
                        const struct section_sink *sink)
{
    const struct profile *profile = &allocations->stacks;
    const char *amount = allocations->options.live ? "Alive" : "Allocated";

    if (allocations->options.native)
        BEGIN(sink, "By the function that was called", amount, "Share", "Samples", "Function");
    else
        BEGIN(sink, allocations->options.live ? "Types with most alive" : "Most allocated types", amount,
              "Share", "Samples", "Type");
    for (size_t i = 0; i < profile->type_count && i < top; i++) {
        const struct profile_type *type = profile->types[i];

        ROW(sink, BYTES_TEXT(type->bytes), share_of(profile, type->bytes).text, COUNT_TEXT(type->samples),
            type->name);
    }
    END(sink, NULL);
}

/* The first frame that is not the runtime's own way into the GC. */
static const char *collect_caller(const struct site *site)
{
    for (size_t i = 0; i < site->depth; i++) {
        const char *name = site->frames[i]->name;

        if (strncmp(name, "System.GC.", strlen("System.GC.")) != 0 && !strstr(name, "IL_STUB"))
            return name;
    }
    return UNKNOWN_FRAME;
}

void allocation_sections_write(const struct allocation_profile *allocations, size_t top,
                               const struct section_sink *sink)
{
    const struct sites *collects = &allocations->stacks.lists[LIST_COLLECTS];

    write_methods(allocations, top, sink);
    write_lines(allocations, top, sink);
    write_types(allocations, top, sink);
    BEGIN(sink, "Callers of GC.Collect, by stack", "Calls", "Caller");
    for (size_t i = 0; i < collects->count && i < top; i++)
        ROW(sink, COUNT_TEXT(collects->items[i]->sum.samples), collect_caller(collects->items[i]));
    END(sink, NULL);
}
