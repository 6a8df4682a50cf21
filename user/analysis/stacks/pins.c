#include "analysis/stacks/pins.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define HANDLE_PINNED 3
#define HANDLE_ASYNC_PINNED 7

int pins_take(struct pins *pins, const struct event *event)
{
    uint32_t key = event->type->key;
    const struct call_stack **stack;
    struct clr_SetGCHandle handle;

    if (key != EVENT_SetGCHandle && key != EVENT_DestroyGCHandle)
        return key == EVENT_BulkType ? 0 : call_stacks_take(&pins->stacks, event);
    /* Both start with the handle. */
    handle = FIELDS_OF(SetGCHandle, event);
    stack = pins->is_frozen ? NULL : map_find(&pins->by_handle, handle.HandleID);
    if (stack)
        map_remove(&pins->by_handle, stack);
    if (pins->is_frozen || key != EVENT_SetGCHandle || !event->stack.left ||
        (handle.Kind != HANDLE_PINNED && handle.Kind != HANDLE_ASYNC_PINNED))
        return 0;
    stack = map_get(&pins->by_handle, handle.HandleID, sizeof(void *));
    return stack && (*stack = call_stacks_of(&pins->stacks, event)) ? 0 : -ENOMEM;
}

static char *text_of(struct pins *pins, const struct call_stack *stack)
{
    struct place *places[MAX_FRAMES];
    int depth = call_stacks_name(&pins->stacks, stack, &pins->names, false, places);
    char *text = NULL;
    size_t size;
    FILE *out = depth > 0 ? open_memstream(&text, &size) : NULL;

    for (int i = 0; out && i < depth; i++)
        fprintf(out, "%.*s\n", (int)strcspn(places[i]->frame->name, "\n"), places[i]->frame->name);
    if (out)
        fclose(out);
    return text;
}

const char *pins_stack(struct pins *pins, uint64_t handle)
{
    const struct call_stack *const *stack = map_find(&pins->by_handle, handle);
    char **text;

    if (stack && !map_count(&pins->texts))
        call_stacks_finish(&pins->stacks);
    text = stack ? map_get(&pins->texts, (uintptr_t)*stack, sizeof(*text)) : NULL;
    if (text && !*text)
        *text = text_of(pins, *stack);
    return text ? *text : NULL;
}

static void release_text(void *text)
{
    free(*(char **)text);
}

void pins_free(struct pins *pins)
{
    map_clear(&pins->texts, release_text);
    map_clear(&pins->by_handle, NULL);
    profile_free(&pins->names);
    call_stacks_free(&pins->stacks);
}
