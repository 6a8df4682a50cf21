#include "heap/walk/added_names.h"

#include "base/scope.h"
#include "base/text.h"

#define MAX_FINALIZER_FRAMES 256

/* The compiler keeps a property, a parameter or a local of an async method in a field named <Name>suffix. */
static void strip_decorations(char *name)
{
    char *out = name;

    for (const char *in = name; *in;) {
        size_t length = strcspn(in, ".");
        const char *close = *in == '<' ? strchr(in, '>') : NULL;

        if (close && close > in + 1) {
            out = (char *)memmove(out, in + 1, (size_t)(close - in - 1)) + (close - in - 1);
            in = strchrnul(close, '.');
        } else {
            size_t skipped = text_after(in, "<>4__this") ? strlen("<>4__") : 0;

            out = (char *)memmove(out, in + skipped, length - skipped) + (length - skipped);
            in += length;
        }
        if (*in)
            *out++ = *in++;
    }
    *out = '\0';
}

static int take_type_field(struct heap_walk *walk, struct clr_TypeField field)
{
    const uint32_t *number = map_find(&walk->type_numbers, field.TypeID);
    struct graph_type *type = number && *number ? &walk->graph.types.items[*number - 1] : NULL;
    char *name;

    if (!type || type->fields.count == MAX_REFERENCE_FIELDS)
        return 0;
    name = growing_reserve(type->fields, 1) ? text_from_utf16(field.Name) : NULL;
    if (!name)
        return -ENOMEM;
    strip_decorations(name);
    type->fields.items[type->fields.count++] = name;
    walk->has_fields = true;
    return 0;
}

static int take_stack_root(struct heap_walk *walk, struct clr_StackRoot root)
{
    SCOPED_MEMORY char *method = text_from_utf16(root.Method);
    SCOPED_MEMORY char *thread = text_from_utf16(root.Thread);
    struct root_group *group =
        method && thread ? heap_graph_stack_group(&walk->graph, 0, method, thread) : NULL;

    return group ? growing_add(walk->stack_names, (struct walked_root){root.ObjectID, group, 0}) : -ENOMEM;
}

static int take_finalizer_frame(struct heap_graph *graph, struct clr_FinalizerFrame frame)
{
    char *name;

    if (graph->finalizer_frames.count == MAX_FINALIZER_FRAMES)
        return 0;
    name = growing_reserve(graph->finalizer_frames, 1) ? text_from_utf16(frame.Method) : NULL;
    return name ? growing_add(graph->finalizer_frames, name) : -ENOMEM;
}

int added_names_take(struct heap_walk *walk, uint32_t key, struct payload payload)
{
    int result = 0;

    if (key < EVENT_TypeFields || key > EVENT_FinalizerStack)
        return 0;
    /* All four start alike. */
    cursor_take(&payload.bytes, sizeof(uint32_t) + sizeof(uint16_t));
    while (payload.bytes.left && !result) {
        if (key == EVENT_EdgeFields) {
            struct clr_EdgeField edge = clr_read_EdgeField(&payload);

            result = growing_add(walk->edge_fields, (struct edge_field){edge.Edge, edge.Field});
        } else if (key == EVENT_TypeFields) {
            result = take_type_field(walk, clr_read_TypeField(&payload));
        } else if (key == EVENT_StackRoots) {
            result = take_stack_root(walk, clr_read_StackRoot(&payload));
        } else {
            result = take_finalizer_frame(&walk->graph, clr_read_FinalizerFrame(&payload));
        }
    }
    walk->has_hole |= payload.bytes.failed;
    return result;
}

int added_names_settle_stacks(struct heap_walk *walk)
{
    size_t next = 0;

    for (size_t i = 0; i < walk->roots.count && next < walk->stack_names.count; i++) {
        struct walked_root *root = &walk->roots.items[i];
        const struct walked_root *named = &walk->stack_names.items[next];

        if (root->group->kind != ROOT_STACK || root->address != named->address)
            continue;
        next++;
        root->group->roots--;
        root->group = heap_graph_stack_group(&walk->graph, root->group->flags, named->group->name,
                                             named->group->thread);
        if (!root->group)
            return -ENOMEM;
        root->group->roots++;
    }
    return 0;
}
