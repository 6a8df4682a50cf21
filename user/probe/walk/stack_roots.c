/* The walk gives a root's method, but not its thread. A thread that a GC has stopped has all its references
 * on its stack, above the runtime's newest record there. So a root is of the one thread whose stack points
 * into its object. Where several do, it is of the thread of the roots on both sides, since each thread's come
 * together. */
#include "probe/walk/stack_roots.h"

#include <fcntl.h>

#include "base/scope.h"
#include "base/util.h"
#include "clr/heap_walk.h"
#include "probe/runtime/class_info.h"
#include "probe/runtime/method_names.h"
#include "probe/runtime/runtime_types.h"

/* How far into a Thread the bounds of its stack are looked for. */
#define MAX_MEMBER 128
#define MAX_STACK_BYTES (1024ULL * 1024 * 1024)
#define MAX_SEARCHED_BYTES (1024ULL * 1024)
#define PAGE_BYTES 4096
#define MAX_FINALIZER_FRAMES 64
#define FINALIZER_NAME ".NET Finalizer"
#define SEVERAL_THREADS UINT32_MAX

struct rooted {
    struct address_range object;
    uint32_t thread; /* as in struct stack_root, or SEVERAL_THREADS */
};

struct thread_name {
    char text[32];
};

int stack_roots_note(struct stack_roots *roots, struct payload payload)
{
    int result = 0;

    for (payload = clr_read_GCBulkRootEdge(&payload).Values; payload.bytes.left && !result;) {
        struct clr_RootEdge root = clr_read_RootEdge(&payload);

        roots->finalizer_has_work |= root.GCRootKind == WALKED_ROOT_FINALIZER;
        if (root.GCRootKind == WALKED_ROOT_STACK && root.RootedNodeAddress)
            result = growing_add(roots->list, (struct stack_root){root.RootedNodeAddress, root.GCRootID, 0});
    }
    return result;
}

/* A Thread has the two ends of its stack side by side. Empty if it has no record there, as when it has ended.
 */
static struct address_range stack_of(struct own_memory *memory, uintptr_t thread, uintptr_t record)
{
    for (int member = 1; member < MAX_MEMBER; member++) {
        struct address_range stack = {passing_word(memory, thread, member + 1),
                                      passing_word(memory, thread, member)};

        if (stack.start < stack.end && stack.end - stack.start <= MAX_STACK_BYTES &&
            stack.end - stack.start >= 4ULL * PAGE_BYTES && stack.start < record && record < stack.end)
            return stack;
    }
    return (struct address_range){0};
}

/* A root need not be on the heap, as one that points into a stack is not. */
static struct address_range extent_of(struct own_memory *memory, uint64_t object)
{
    uint64_t type = passing_word(memory, object, 0) & ~7ULL;
    uint64_t bytes = 1;

    if (class_of(memory, type))
        bytes = ((const struct method_table *)type)->base_bytes - sizeof(object) +
                (uint64_t)type_element_bytes(type) * (uint32_t)passing_word(memory, object, 1);
    return (struct address_range){object, object + bytes};
}

static int compare_starts(const void *a, const void *b)
{
    return descending(((const struct rooted *)b)->object.start, ((const struct rooted *)a)->object.start);
}

static int compare_to_object(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct rooted *rooted = item;

    return (address >= rooted->object.end) - (address < rooted->object.start);
}

/* Each object once, in order of address. Returns how many. */
static size_t list_objects(const struct stack_roots *roots, struct own_memory *memory, struct rooted *objects)
{
    size_t count = 0;

    for (size_t i = 0; i < roots->list.count; i++)
        objects[i].object.start = roots->list.items[i].object;
    qsort(objects, roots->list.count, sizeof(*objects), compare_starts);
    for (size_t i = 0; i < roots->list.count; i++)
        if (!count || objects[i].object.start >= objects[count - 1].object.end)
            objects[count++].object = extent_of(memory, objects[i].object.start);
    return count;
}

static void search_stack(struct own_memory *memory, struct address_range part, uint32_t thread,
                         struct rooted *objects, size_t count)
{
    uint64_t words[PAGE_BYTES / sizeof(uint64_t)];

    for (uint64_t at = part.start, size; at < part.end; at += size) {
        size = min_u64(PAGE_BYTES - at % PAGE_BYTES, part.end - at);
        if (!own_memory_copy(memory, at, words, (ssize_t)size))
            return;
        for (size_t i = 0; i < size / sizeof(*words); i++) {
            struct rooted *found = bsearch(&words[i], objects, count, sizeof(*objects), compare_to_object);

            if (found)
                found->thread = found->thread && found->thread != thread ? SEVERAL_THREADS : thread;
        }
    }
}

static void assign_threads(struct stack_roots *roots, const struct rooted *objects, size_t count)
{
    struct stack_root *previous = NULL;

    for (struct stack_root *root = roots->list.items; root < roots->list.items + roots->list.count; root++) {
        const struct rooted *found =
            bsearch(&root->object, objects, count, sizeof(*objects), compare_to_object);

        if (!found || !found->thread || found->thread == SEVERAL_THREADS)
            continue;
        root->thread = found->thread;
        while (previous && previous->thread == root->thread && ++previous < root)
            previous->thread = root->thread;
        previous = root;
    }
}

/* Its id, and then the name that the kernel has for it. */
static struct thread_name name_thread(uint32_t tid)
{
    struct thread_name name = {""};
    char path[64];
    char own[16] = "";
    SCOPED_FD int fd = -1;

    snprintf(path, sizeof(path), "/proc/self/task/%u/comm", tid);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, own, sizeof(own)) > 0)
        own[strnlen(own, sizeof(own)) - 1] = '\0';
    if (tid)
        snprintf(name.text, sizeof(name.text), "%u%s%s", tid, *own ? " " : "", own);
    return name;
}

static void add_method(struct buffer *event, struct com_object *info, uintptr_t function)
{
    struct method_name name = {0};

    if (function)
        method_name_of(info, function, &name);
    if (name.utf16)
        buffer_add(event, name.text.wide, name.bytes + sizeof(char16_t));
    else
        buffer_utf16(event, name.text.narrow);
}

static void send_finalizer_stack(struct threads *walker, uintptr_t thread, struct address_range stack,
                                 struct walk_sender *sender)
{
    uint64_t frames[MAX_FINALIZER_FRAMES];
    unsigned count =
        threads_walk_paused(walker, (const uintptr_t *)thread, stack, frames, ARRAY_SIZE(frames));
    uintptr_t function;

    for (unsigned i = 0; i < count; i++)
        if (get_function_at(walker->pinvokes.info, frames[i] - 1, &function))
            add_method(walk_sender_item(sender, EVENT_FinalizerStack), walker->pinvokes.info, function);
}

void stack_roots_send(struct stack_roots *roots, struct threads *walker, struct own_memory *memory,
                      struct walk_sender *sender)
{
    SCOPED_MEMORY struct rooted *objects = array_new(roots->list.count + 1, sizeof(*objects));
    SCOPED_MEMORY struct thread_name *names = array_new(roots->threads.count + 1, sizeof(*names));
    struct com_object *info = walker->pinvokes.info;
    size_t count;

    if (!objects || !names)
        return;
    count = list_objects(roots, memory, objects);
    for (uint32_t i = 0; i < roots->threads.count; i++) {
        uintptr_t thread = roots->threads.items[i];
        uintptr_t record = passing_word(memory, thread, pinvoke_frames_newest_member(&walker->pinvokes));
        struct address_range stack = stack_of(memory, thread, record);

        if (!stack.end || record % sizeof(record))
            continue;
        names[i + 1] = name_thread(get_thread_id(info, thread));
        search_stack(memory, (struct address_range){record, min_u64(stack.end, record + MAX_SEARCHED_BYTES)},
                     i + 1, objects, count);
        if (roots->finalizer_has_work && strstr(names[i + 1].text, FINALIZER_NAME))
            send_finalizer_stack(walker, thread, stack, sender);
    }
    assign_threads(roots, objects, count);
    for (const struct stack_root *root = roots->list.items; root < roots->list.items + roots->list.count;
         root++) {
        struct buffer *event = walk_sender_item(sender, EVENT_StackRoots);

        buffer_u64(event, root->object);
        buffer_utf16(event, names[root->thread].text);
        add_method(event, info, root->method);
    }
}

void stack_roots_free(struct stack_roots *roots)
{
    free(roots->list.items);
    free(roots->threads.items);
}
