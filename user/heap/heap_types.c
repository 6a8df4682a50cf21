#include "heap/heap_types.h"

#include <ctype.h>

#include "base/scope.h"
#include "base/text.h"
#include "symbols/identities.h"

const char ELEMENT_FIELD[] = "[]";
const char LOADER_ALLOCATOR_FIELD[] = "[loader allocator]";

bool name_is_of_framework(const char *name)
{
    return assembly_is_of_framework(name) || text_after(name, "Interop+") || text_after(name, "Internal.") ||
           text_after(name, "MS.") || *name == '[';
}

void name_drop_arity(char *name)
{
    char *out = name;

    for (const char *in = name; *in;) {
        size_t rank = *in == '[' ? strspn(in + 1, ",") + 2 : 0;

        if (*in == '`' && isdigit((unsigned char)in[1])) {
            in += 1 + strspn(in + 1, "0123456789");
        } else if (rank && in[rank - 1] == ']') {
            out = (char *)memmove(out, in, rank) + rank;
            in += rank;
        } else {
            *out++ = (char)(*in == '[' ? '<' : *in == ']' ? '>' : *in);
            in++;
        }
    }
    *out = '\0';
}

/* As the runtime's own events have it: only a type's arguments say what they are nested in. They also have
 * backslashes before some characters, which are dropped. The caller frees it. */
static char *short_name(const char *name)
{
    const char *plus = NULL;
    char *copy;
    char *out;

    /* A compiler's name starts with an angle bracket, and arguments come after a name. */
    for (const char *at = name; *at && *at != '[' && (*at != '<' || at == name || strchr("+<", at[-1])); at++)
        plus = *at == '+' ? at : plus;
    out = copy = strdup(plus ? plus + 1 : name);
    for (const char *in = copy; in && (*out = *in); in++)
        out += *in != '\\';
    return copy;
}

static bool is_array(const char *name)
{
    const char *open = strrchr(name, '[');

    return open && open != name && !strcmp(open + 1 + strspn(open + 1, ",*"), "]");
}

/* A short name without a namespace may be of a type that is nested in any. */
static bool is_users(const struct graph_type *given, uint32_t lacks)
{
    if (given->has_module)
        return !given->is_of_framework;
    return !name_is_of_framework(given->name) && !text_after(given->name, "<>f__") &&
           (!(lacks & LACKS_FULL_NAMES) || strcspn(given->name, ".") < strcspn(given->name, "[<"));
}

static struct heap_type *add_type(struct heap_types *types, const struct graph_type *given, uint32_t lacks)
{
    char *name = (lacks & LACKS_FULL_NAMES ? short_name : strdup)(given->name);
    struct heap_type *type;

    if (name && (lacks & LACKS_ARITY) && *name != '[')
        name_drop_arity(name);
    type = name ? map_get_key(&types->by_name, name, strlen(name) + 1, sizeof(*type)) : NULL;
    free(name);
    if (!type)
        return NULL;
    if (!type->name) {
        type->name = map_key_of(type, &(size_t){0});
        type->index = (uint32_t)types->count;
        type->is_array = is_array(type->name);
        type->is_users = !type->is_array && is_users(given, lacks);
        types->items[types->count++] = type;
    }
    type->id_count++;
    types->has_unknown |= type->is_unknown = given->is_unknown;
    return type;
}

static bool add_fields(struct heap_types *types, struct numbered_type *numbered,
                       const struct graph_type *given)
{
    numbered->fields = calloc(given->fields.count + 1, sizeof(void *));
    for (size_t i = 0; numbered->fields && i < given->fields.count; i++) {
        SCOPED_MEMORY char *name = NULL;
        int length = asprintf(&name, "%s%s", numbered->type->is_array ? "[]." : "", given->fields.items[i]);
        const void *kept = length < 0 ? NULL : map_get_key(&types->field_names, name, (size_t)length + 1, 1);

        if (!kept)
            return false;
        numbered->fields[numbered->field_count++] =
            *given->fields.items[i] ? map_key_of(kept, &(size_t){0}) : NULL;
    }
    return numbered->fields;
}

bool heap_types_name(struct heap_types *types, const struct heap_graph *graph)
{
    types->by_number = calloc(graph->types.count + 1, sizeof(*types->by_number));
    types->items = calloc(graph->types.count + 1, sizeof(void *));
    if (!types->by_number || !types->items)
        return false;
    while (types->number_count < graph->types.count) {
        const struct graph_type *given = &graph->types.items[types->number_count];
        struct numbered_type *numbered = &types->by_number[types->number_count++];

        numbered->type = add_type(types, given, graph->lacks);
        if (!numbered->type || !add_fields(types, numbered, given))
            return false;
    }
    return true;
}

struct heap_type *heap_types_find(const struct heap_types *types, const char *name)
{
    return map_find_key(&types->by_name, name, strlen(name) + 1);
}

void heap_types_free(struct heap_types *types)
{
    for (size_t i = 0; i < types->number_count; i++)
        free(types->by_number[i].fields);
    free(types->by_number);
    free(types->items);
    map_clear(&types->by_name, NULL);
    map_clear(&types->field_names, NULL);
}
