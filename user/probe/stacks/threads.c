#include "probe/stacks/threads.h"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "probe/stacks/machine_code.h"

/* The frames that are left out cost time too, so their number is bounded as well. */
#define MAX_SKIPPED_FRAMES 512
#define RED_ZONE_BYTES 128
#define STACK_ALIGNMENT 16
/* Precompiled code records the address of an earlier instruction than the call's. */
#define PINVOKE_SETUP_BYTES 256
#define MAX_HOLDER_BYTES 4096

/* Widens a range, which starts as one address, to the segment that holds it. */
static int widen_to_segment(struct dl_phdr_info *object, size_t size, void *context)
{
    struct address_range *range = context;

    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        struct address_range segment = {start, start + header->p_memsz};

        if (header->p_type == PT_LOAD && address_range_contains(segment, range->start)) {
            *range = segment;
            return 1;
        }
    }
    return 0;
}

static struct address_range segment_of(const void *address)
{
    struct address_range range = {(uintptr_t)address, (uintptr_t)address};

    dl_iterate_phdr(widen_to_segment, &range);
    return range;
}

bool threads_init(struct threads *threads, const void *runtime_function)
{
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

static struct address_range stack_bounds(struct threads *threads)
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
    return (struct address_range){(uintptr_t)low, (uintptr_t)high};
}

/* The same on x86-64 and arm64. */
struct frame {
    uintptr_t caller;
    uintptr_t return_address;
};

/* The registers of a frame at the moment when its callee returns. A walk has ended if `ip` is 0. */
struct registers {
    uintptr_t ip;
    uintptr_t sp;
    uintptr_t fp;
    enum address_origin origin;
};

static bool is_native(const struct threads *threads, uintptr_t address)
{
    return address_range_contains(threads->runtime_code, address) ||
           address_range_contains(threads->own_code, address);
}

/* Each step goes up and stays on this stack, so all that is read is mapped, and the walk ends. */
static struct registers step_by_link(struct registers at, uintptr_t stack_end)
{
    const struct frame *frame = (const struct frame *)at.fp;

    if (!frame || at.fp < at.sp || at.fp % sizeof(void *) || at.fp > stack_end - sizeof(*frame))
        return (struct registers){0};
    return (struct registers){frame->return_address, (uintptr_t)(frame + 1), frame->caller, FROM_CALL};
}

static struct registers step_by_size(struct registers at, uint32_t bytes, uintptr_t stack_end)
{
    /* A fault hides whether the stack pointer was aligned. The word above a return address always is. */
    const uintptr_t *slot = (const uintptr_t *)((at.sp + bytes) | STACK_ALIGNMENT / 2);

    if ((uintptr_t)slot > stack_end - sizeof(*slot))
        return (struct registers){0};
    return (struct registers){*slot, (uintptr_t)(slot + 1), at.fp, FROM_CALL};
}

/* For a frame of the library or of the runtime. */
static struct registers step_native(const struct threads *threads, struct registers at, uintptr_t stack_end)
{
    struct registers caller = step_by_link(at, stack_end);
    struct cursor code;
    uint32_t bytes;

    if (!HAS_UNLINKED_FRAMES || !address_range_contains(threads->runtime_code, at.ip) ||
        !machine_code_may_hide_caller((const uint8_t *)at.ip))
        return caller;
    code = cursor_over((const void *)at.ip, threads->runtime_code.end - at.ip);
    bytes = machine_code_helper_frame_bytes(code);
    if (bytes)
        return step_by_size(at, bytes, stack_end);
    if (caller.ip && machine_code_is_fault_wrapper(code))
        return (struct registers){caller.ip + 1, caller.sp + RED_ZONE_BYTES, caller.fp, FROM_FAULT};
    return caller;
}

/* Other libraries need not keep frame pointers, so a walk resumes at the P/Invoke that called them. Returns
 * whether it does, for a frame that is not known to be managed. On arm64 none is, and so links are followed
 * until one would miss the caller. */
static bool skip_to_pinvoke(const struct threads *threads, const uintptr_t *thread, struct registers *at,
                            struct address_range stack)
{
    const struct pinvoke_caller *caller = pinvoke_frames_find(&threads->pinvokes, thread, stack, at->sp);

    if (!caller || (at->fp == caller->fp && at->ip - caller->ip < PINVOKE_SETUP_BYTES))
        return false;
    if (!HAS_UNLINKED_FRAMES) {
        struct registers linked = step_by_link(*at, stack.end);

        if (linked.ip && linked.sp <= caller->sp)
            return false;
    }
    *at = (struct registers){caller->ip, caller->sp, caller->fp, FROM_CALL};
    return true;
}

/* `thread` is NULL for the calling one. The frames of another end where they are no longer known to be sound.
 */
static unsigned walk(struct threads *threads, const uintptr_t *thread, struct address_range stack,
                     struct registers at, uint64_t *frames, unsigned max_frames)
{
    unsigned count = 0;

    frame_shapes_refresh(&threads->shapes);
    for (unsigned skipped = 0; at.ip && count < max_frames && skipped < MAX_SKIPPED_FRAMES;) {
        struct frame_shape shape;
        bool managed;

        if (is_native(threads, at.ip)) {
            at = step_native(threads, at, stack.end);
            skipped++;
            continue;
        }
        if (frame_shapes_is_linked(&threads->shapes, at.ip)) {
            do {
                frames[count++] = at.ip;
                at = step_by_link(at, stack.end);
            } while (count < max_frames && frame_shapes_is_linked(&threads->shapes, at.ip));
            continue;
        }
        managed = frame_shapes_find(&threads->shapes, at.ip, at.origin, &shape);
        if (!managed && skip_to_pinvoke(threads, thread, &at, stack)) {
            skipped++;
            continue;
        }
        if (thread && !managed && HAS_UNLINKED_FRAMES)
            break;
        frames[count++] = at.ip;
        if (managed && shape.kind == FRAME_REPLACING)
            at.fp = step_by_link(at, stack.end).fp;
        if (managed && shape.kind != FRAME_LINKED)
            at = step_by_size(at, shape.bytes, stack.end);
        else
            at = step_by_link(at, stack.end);
        at.origin = managed ? FROM_CALL : FROM_UNKNOWN_CODE;
    }
    return count;
}

unsigned threads_walk_stack(struct threads *threads, uint64_t *frames, unsigned max_frames)
{
    struct address_range stack = stack_bounds(threads);
    uintptr_t own = (uintptr_t)__builtin_frame_address(0);

    /* On a signal's own stack nothing is known about the memory above. */
    if (!address_range_contains(stack, own))
        return 0;
    return walk(threads, NULL, stack, step_by_link((struct registers){.sp = own, .fp = own}, stack.end),
                frames, max_frames);
}

/* The runtime's function that holds the record has called another. The link that that one saved is the
 * nearest below the record which returns into the runtime and leads above the record. */
static struct registers holder_of(const struct threads *threads, uintptr_t record, struct address_range stack)
{
    uintptr_t lowest = record - min_u64(record - stack.start, MAX_HOLDER_BYTES);

    for (uintptr_t fp = (record & -(uintptr_t)STACK_ALIGNMENT) - sizeof(struct frame); fp >= lowest;
         fp -= STACK_ALIGNMENT) {
        struct registers at = step_by_link((struct registers){.sp = fp, .fp = fp}, stack.end);

        if (address_range_contains(threads->runtime_code, at.ip) && at.fp - record < MAX_HOLDER_BYTES)
            return at;
    }
    return (struct registers){0};
}

unsigned threads_walk_paused(struct threads *threads, const uintptr_t *thread, struct address_range stack,
                             uint64_t *frames, unsigned max_frames)
{
    const struct pinvoke_caller *caller = pinvoke_frames_find(&threads->pinvokes, thread, stack, stack.start);
    uintptr_t record = thread[pinvoke_frames_newest_member(&threads->pinvokes)];

    if (!address_range_contains(stack, record))
        return 0;
    return walk(threads, thread, stack,
                caller ? (struct registers){caller->ip, caller->sp, caller->fp, FROM_CALL}
                       : holder_of(threads, record, stack),
                frames, max_frames);
}
