#include "output/methods.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/stream.h"
#include "base/text.h"
#include "output/summary.h"

/* Types can name each other many times over. */
#define MAX_TYPES_IN_A_LINE 256

static struct json_object *type_as_json(const struct type *type, unsigned *budget)
{
    struct json_object *object = type && *budget ? json_object_new_object() : NULL;
    struct json_object *arguments = object ? json_object_new_array() : NULL;

    if (!object)
        return NULL;
    --*budget;
    json_put_text(object, "name", type->name);
    json_put_text(object, "module", type->module ? type->module->path : NULL);
    json_put_count(object, "token", type->token);
    json_put_count(object, "element_kind", type->element_kind);
    for (uint32_t i = 0; i < type->argument_count; i++)
        json_append(arguments, type_as_json(type->arguments[i], budget));
    json_put(object, "arguments", arguments);
    return object;
}

static void put_instantiation(struct json_object *line, const struct instantiation *instantiation)
{
    struct json_object *names = json_object_new_array();
    struct json_object *details = json_object_new_array();
    unsigned budget = MAX_TYPES_IN_A_LINE;

    for (uint32_t i = 0; i < instantiation->argument_count; i++) {
        const struct type *type = instantiation->arguments[i];

        json_append(names, type ? json_object_new_string(type->name) : NULL);
        json_append(details, type_as_json(type, &budget));
    }
    json_put(line, "type_arguments", names);
    json_put(line, "type_argument_details", details);
    json_put(line, "owner", type_as_json(instantiation->owner, &budget));
}

static void write_json(FILE *out, uint32_t pid, const struct method *method, const char *module)
{
    struct json_object *line = json_process_line("method", pid);

    json_put_text(line, "name", method->name);
    json_put_text(line, "signature", method->signature);
    json_put_text(line, "module", module);
    json_put_count(line, "address", method->address);
    json_put_count(line, "size", method->size);
    json_put_text(line, "code", method_is_precompiled(method) ? "r2r" : "jit");
    json_put_flag(line, "generic", method->flags & METHOD_GENERIC);
    json_put_flag(line, "dynamic", method->flags & METHOD_DYNAMIC);
    json_put_count(line, "token", method->token);
    if (method->instantiation)
        put_instantiation(line, method->instantiation);
    else if (method->image_arguments)
        json_put(line, "type_arguments", json_lines_of(method->image_arguments));
    json_write(out, line);
}

static void write_row(FILE *out, const struct method *method, const char *module)
{
    fprintf(out, "%016" PRIx64 " %7u %-4s %08x ", method->address, method->size,
            method_is_precompiled(method) ? "r2r" : "jit", method->token);
    text_show(out, module ? basename(module) : "?");
    putc('!', out);
    text_show(out, method->name);
    putc('\n', out);
}

static int write_perf_map(FILE *file, const struct identities *identities)
{
    if (!file)
        return -EIO;
    for (const struct method *method = identities->first; method; method = method->next) {
        if (method->ended_ns == NOT_ENDED) {
            fprintf(file, "%" PRIx64 " %x ", method->address, method->size);
            text_show(file, method->name);
            putc('\n', file);
        }
    }
    return 0;
}

static void write_list(const struct methods *methods, const struct process *process,
                       const struct identities *identities)
{
    if (!methods->json) {
        summary_write_header(methods->out, process);
        fprintf(methods->out, "%-16s %7s %-4s %-8s %s\n", "ADDRESS", "SIZE", "CODE", "TOKEN",
                "MODULE!METHOD");
    }
    for (const struct method *method = identities->first; method; method = method->next) {
        const struct module *module = identities_module_of(identities, method);

        if (method->ended_ns == NOT_ENDED && methods->json)
            write_json(methods->out, process->pid, method, module ? module->path : NULL);
        else if (method->ended_ns == NOT_ENDED)
            write_row(methods->out, method, module ? module->path : NULL);
    }
    if (!methods->json)
        summary_write_losses(methods->out, process);
}

static int take_event(void *context, const struct process *process, const struct event *event)
{
    struct identities *identities =
        map_get(&((struct methods *)context)->processes, process->pid, sizeof(*identities));

    return identities ? identities_take(identities, event) : -ENOMEM;
}

static void release(void *identities)
{
    identities_free(identities);
}

static int write_process(void *context, const struct process *process)
{
    struct methods *methods = context;
    struct identities *identities = map_find(&methods->processes, process->pid);
    /* An empty map must not replace one that the runtime has written. */
    int result = methods->open_perf_map && identities->first
                     ? write_perf_map(methods->open_perf_map(methods->context, process), identities)
                     : 0;

    methods->was_too_many = identities_are_full(identities);
    if (methods->json || !methods->open_perf_map)
        write_list(methods, process, identities);
    release(identities);
    map_remove(&methods->processes, identities);
    return result ? result : stream_result(methods->out);
}

struct observer methods_observer(struct methods *methods)
{
    return (struct observer){.event = take_event, .ended = write_process, .context = methods};
}

void methods_free(struct methods *methods)
{
    map_clear(&methods->processes, release);
}
