#include "format/json/json_methods.h"

#include "base/json.h"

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

static void write_method(FILE *out, uint32_t pid, const struct method *method, const char *module)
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

void methods_write_json(FILE *out, uint32_t pid, const struct identities *identities)
{
    for (const struct method *method = identities->first; method; method = method->next) {
        const struct module *module = identities_module_of(identities, method);

        if (method->ended_ns == NOT_ENDED)
            write_method(out, pid, method, module ? module->path : NULL);
    }
}
