/* What the library needs to know of the thread that fires an event: its id and its stack. Both are remembered
 * under pthread keys, since `__thread` would tie the library to one C library's loader. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "probe/stacks/frame_shapes.h"
#include "probe/stacks/pinvoke_frames.h"

struct threads {
    pthread_key_t tid;
    pthread_key_t stack_low;
    pthread_key_t stack_high;
    struct address_range runtime_code;
    struct address_range own_code;
    struct frame_shapes shapes;
    struct pinvoke_frames pinvokes;
};

/* `runtime_function` is any address in the runtime's native code. */
bool threads_init(struct threads *threads, const void *runtime_function);

uint32_t threads_current_id(struct threads *threads);

/* Follows frame pointers and steps over the frames that have none, on the calling thread's own stack. Frames
 * of the runtime's native code and of this library are left out. Returns how many return addresses it stored.
 */
unsigned threads_walk_stack(struct threads *threads, uint64_t *frames, unsigned max_frames);

/* The same for another of the runtime's threads, while a GC keeps it from managed code. */
unsigned threads_walk_paused(struct threads *threads, const uintptr_t *thread, struct address_range stack,
                             uint64_t *frames, unsigned max_frames);
