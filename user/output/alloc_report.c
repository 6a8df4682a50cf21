#include "output/alloc_report.h"

#include "base/scope.h"
#include "base/stream.h"
#include "output/html.h"
#include "output/summary.h"

EMBED(flame_script, "flame.js");

static struct json_object *json_site(const char *type, const struct process *process,
                                     const struct allocation_site *site)
{
    struct json_object *line = json_process_line(type, process->pid);
    struct json_object *stack = json_object_new_array();

    if (site->type) {
        json_put_text(line, "type_name", site->type->name);
        json_put_text(line, "heap", name_of(&heap_names, site->heap));
        json_put_count(line, "bytes", site->bytes);
    }
    json_put_count(line, site->type ? "samples" : "calls", site->samples);
    for (size_t i = 0; i < site->stack.depth; i++)
        json_append(stack, json_object_new_string(site->stack.frames[i]));
    json_put(line, "stack", stack);
    return line;
}

static void write_json(FILE *out, const struct process *process, const struct allocations *allocations)
{
    for (size_t i = 0; i < allocations->site_count; i++)
        json_write(out, json_site("alloc", process, allocations->sites[i]));
    for (size_t i = 0; i < allocations->died_count; i++)
        json_write(out, json_site("died", process, allocations->died[i]));
    for (size_t i = 0; i < allocations->promoted_count; i++)
        json_write(out, json_site("promoted", process, allocations->promoted[i]));
    for (size_t i = 0; i < allocations->collect_count; i++)
        json_write(out, json_site("collect", process, allocations->collects[i]));
    if (allocations->live) {
        struct json_object *line = json_process_line("survival", process->pid);

        json_put_count(line, "gcs", allocations->lifetimes.gcs);
        json_put_count(line, "full_gcs", allocations->lifetimes.full_gcs);
        json_put_known(line, "alive_bytes", allocations->lifetimes.full_gcs, allocations->bytes);
        json_put_known(line, "died_bytes", allocations->lifetimes.full_gcs, allocations->died_bytes);
        json_put_count(line, "promoted_bytes", allocations->promoted_bytes);
        json_put_count(line, "unexamined_bytes", allocations->lifetimes.unexamined_bytes);
        json_put_count(line, "unknown_bytes", allocations->lifetimes.unknown_bytes);
        json_write(out, line);
    }
}

/* A flame graph has what no full GC has examined too, under a root of its own. */
static const char promoted_frame[] = "[not examined by a full GC]";

static size_t graphed_count(const struct allocations *allocations)
{
    return allocations->site_count + allocations->promoted_count;
}

static const struct allocation_site *graphed_site(const struct allocations *allocations, size_t index)
{
    return index < allocations->site_count ? allocations->sites[index]
                                           : allocations->promoted[index - allocations->site_count];
}

/* The format has no escapes, so what would end a frame or a line is replaced. */
static void write_folded_frame(FILE *out, const char *name, char separator)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        putc(*at == ';' || *at < ' ' || *at == 0x7f ? '_' : *at, out);
    putc(separator, out);
}

static void write_folded(FILE *out, const struct allocations *allocations)
{
    for (size_t i = 0; i < graphed_count(allocations); i++) {
        const struct allocation_site *site = graphed_site(allocations, i);

        if (site->list == LIST_PROMOTED)
            write_folded_frame(out, promoted_frame, ';');
        for (size_t frame = site->stack.depth; frame--;)
            write_folded_frame(out, site->stack.frames[frame], ';');
        write_folded_frame(out, site->type->name, ' ');
        fprintf(out, "%llu\n", (unsigned long long)site->bytes);
    }
}

/* The page's data has each name once, and stacks as numbers. */
static struct json_object *name_number(struct map *numbers, struct json_object *names, const char *name)
{
    size_t *number = map_get(numbers, (uintptr_t)name, sizeof(*number));

    if (number && !*number) {
        json_append(names, json_object_new_string(name));
        *number = json_object_array_length(names);
    }
    return json_object_new_uint64(number ? *number - 1 : 0);
}

static void write_page(FILE *out, const struct process *process, const struct allocations *allocations)
{
    struct json_object *head = json_object_new_object();
    struct json_object *names = json_object_new_array();
    struct map numbers = {0};

    html_begin_data(out);
    fputs("{\"sites\":[", out);
    for (size_t i = 0; names && i < graphed_count(allocations); i++) {
        const struct allocation_site *site = graphed_site(allocations, i);
        struct json_object *row = json_object_new_array();

        json_append(row, json_object_new_uint64(site->bytes));
        if (site->list == LIST_PROMOTED)
            json_append(row, name_number(&numbers, names, promoted_frame));
        for (size_t frame = site->stack.depth; frame--;)
            json_append(row, name_number(&numbers, names, site->stack.frames[frame]));
        json_append(row, name_number(&numbers, names, site->type->name));
        fputs(i ? "," : "", out);
        html_write_json(out, row);
    }
    map_clear(&numbers, NULL);
    html_put_summary(head, process);
    json_put(head, "names", names);
    fputs("],\"head\":", out);
    html_write_json(out, head);
    putc('}', out);
    html_end_data(out);
}

static struct allocations *allocations_of(struct alloc_report *report, const struct process *process)
{
    struct allocations *allocations = map_get(&report->processes, process->pid, sizeof(*allocations));

    if (allocations)
        allocations->live = report->live;
    return allocations;
}

static int take_event(void *context, const struct process *process, const struct event *event)
{
    struct allocations *allocations = allocations_of(context, process);

    return allocations ? allocations_take(allocations, event) : -ENOMEM;
}

static void release(void *allocations)
{
    allocations_free(allocations);
}

static int write_process(void *context, const struct process *process)
{
    struct alloc_report *report = context;
    struct allocations *allocations = allocations_of(report, process);

    if (!allocations || allocations_finish(allocations, process_sample_scale(process)))
        return -ENOMEM;
    report->usable |= allocations->live ? allocations->lifetimes.gcs : allocations->samples;
    report->unknown_frames += allocations->unknown_frames;
    if (report->text)
        alloc_write_text(report->text, process, allocations, report->top);
    if (report->json)
        write_json(report->json, process, allocations);
    if (report->folded)
        write_folded(report->folded, allocations);
    if (report->page && graphed_count(allocations))
        write_page(report->page, process, allocations);
    if (report->pprof_file)
        pprof_add(&report->pprof, process, allocations);
    release(allocations);
    map_remove(&report->processes, allocations);
    return 0;
}

void alloc_report_begin(struct alloc_report *report)
{
    if (report->page)
        html_begin(report->page, report->live ? "Live allocations" : "Allocations");
    if (report->pprof_file)
        pprof_begin(&report->pprof, report->pprof_file, report->live);
}

struct observer alloc_report_observer(struct alloc_report *report)
{
    return (struct observer){.event = take_event, .ended = write_process, .context = report};
}

void alloc_report_free(struct alloc_report *report)
{
    map_clear(&report->processes, release);
}

int alloc_report_end(struct alloc_report *report)
{
    if (report->page)
        html_end(report->page, flame_script);
    return report->pprof_file ? pprof_end(&report->pprof) : 0;
}
