#include "probe/threads.h"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The frames that are left out cost time too, so their number is bounded as well. */
#define MAX_SKIPPED_FRAMES 256

/* From .NET 10 on, the x86-64 allocation helpers save the frame pointer beside their return address, this far
 * above their callee's frame, but do not link it into the chain. The allocating method would be missed. */
#define HELPER_SAVE_OFFSET 112
#if defined(__x86_64__)
#define FRAMELESS_HELPERS_SINCE 10
#else
#define FRAMELESS_HELPERS_SINCE UINT16_MAX
#endif

static bool contains(struct code_range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

/* Widens a range, which starts as one address, to the segment that holds it. */
static int widen_to_segment(struct dl_phdr_info *object, size_t size, void *context)
{
    struct code_range *range = context;

    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        struct code_range segment = {start, start + header->p_memsz};

        if (header->p_type == PT_LOAD && contains(segment, range->start)) {
            *range = segment;
            return 1;
        }
    }
    return 0;
}

static struct code_range segment_of(const void *address)
{
    struct code_range range = {(uintptr_t)address, (uintptr_t)address};

    dl_iterate_phdr(widen_to_segment, &range);
    return range;
}

bool threads_init(struct threads *threads, const void *runtime_function, unsigned runtime_major)
{
    threads->frameless_helpers = runtime_major >= FRAMELESS_HELPERS_SINCE;
    threads->runtime_code = segment_of(runtime_function);
    threads->own_code = segment_of((const void *)threads_init);
    return !pthread_key_create(&threads->tid, NULL) && !pthread_key_create(&threads->stack_low, NULL) &&
           !pthread_key_create(&threads->stack_high, NULL);
}

uint32_t threads_current_id(struct threads *threads)
{
    uintptr_t tid = (uintptr_t)pthread_getspecific(threads->tid);

    if (!tid) {
        tid = (uintptr_t)syscall(SYS_gettid);
        pthread_setspecific(threads->tid, (void *)tid);
    }
    return (uint32_t)tid;
}

static struct code_range stack_bounds(struct threads *threads)
{
    char *low = pthread_getspecific(threads->stack_low);
    char *high = pthread_getspecific(threads->stack_high);
    pthread_attr_t attributes;
    size_t size = 0;

    if (!high || !low) {
        low = (char *)threads; /* an empty range, remembered like any other, if the bounds cannot be had */
        if (!pthread_getattr_np(pthread_self(), &attributes)) {
            pthread_attr_getstack(&attributes, (void **)&low, &size);
            pthread_attr_destroy(&attributes);
        }
        high = low + size;
        pthread_setspecific(threads->stack_low, low);
        pthread_setspecific(threads->stack_high, high);
    }
    return (struct code_range){(uintptr_t)low, (uintptr_t)high};
}

/* The same on x86-64 and arm64. */
struct frame {
    const struct frame *caller;
    uintptr_t return_address;
};

static bool is_native(const struct threads *threads, uintptr_t address)
{
    return contains(threads->runtime_code, address) || contains(threads->own_code, address);
}

/* Each step goes up and stays on this stack, so all that is read is mapped, and the walk ends. */
static const struct frame *caller_of(const struct frame *frame, struct code_range stack)
{
    uintptr_t caller = (uintptr_t)frame->caller;

    return caller > (uintptr_t)frame && caller % sizeof(void *) == 0 && caller <= stack.end - sizeof(*frame)
               ? frame->caller
               : NULL;
}

/* Returns the address in the method that called a frameless helper, if `frame` is that of the helper's
 * callee. */
static uintptr_t helpers_caller(const struct threads *threads, const struct frame *frame,
                                const struct frame *caller)
{
    const struct frame *saved = (const struct frame *)((uintptr_t)frame + HELPER_SAVE_OFFSET);

    if (!threads->frameless_helpers || saved + 1 > caller || saved->caller != caller ||
        is_native(threads, saved->return_address))
        return 0;
    return saved->return_address;
}

unsigned threads_walk_stack(struct threads *threads, uint64_t *frames, unsigned max_frames)
{
    struct code_range stack = stack_bounds(threads);
    const struct frame *frame = __builtin_frame_address(0);
    unsigned count = 0;
    unsigned skipped = 0;

    /* On a signal's own stack nothing is known about the memory above. */
    if (!contains(stack, (uintptr_t)frame))
        return 0;
    /* Leftovers in a frame further in can look like a helper's, so the outermost that does is taken. */
    for (; frame && is_native(threads, frame->return_address) && skipped < MAX_SKIPPED_FRAMES; skipped++) {
        const struct frame *caller = caller_of(frame, stack);
        uintptr_t address = caller ? helpers_caller(threads, frame, caller) : 0;

        if (address) {
            frames[0] = address;
            count = 1;
        }
        frame = caller;
    }
    for (; frame && count < max_frames && skipped < MAX_SKIPPED_FRAMES; frame = caller_of(frame, stack)) {
        if (is_native(threads, frame->return_address))
            skipped++;
        else
            frames[count++] = frame->return_address;
    }
    return count;
}
