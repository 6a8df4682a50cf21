/* Finds the managed method that called native code, without unwinding that code.
 *
 * The runtime keeps a list of records on each thread's stack, newest first, one for each place where managed
 * code left for native code (Frame, in vm/frames.h). A P/Invoke's record holds the caller's registers, which
 * the runtime's own stack walk resumes from too (InlinedCallFrame::UpdateRegDisplay). */
#pragma once

#include "probe/runtime/code_info.h"

struct pinvoke_frames {
    struct com_object *info;
    unsigned extra_words; /* in front of the fields that are read, in a Thread and in an InlinedCallFrame */
};

/* Fields of InlinedCallFrame. */
struct pinvoke_caller {
    uintptr_t sp;
    uintptr_t ip; /* 0 between calls */
    uintptr_t fp;
};

void pinvoke_frames_init(struct pinvoke_frames *frames, struct com_object *info, uint16_t major_version);

/* Where a Thread points to its newest record, in words. */
unsigned pinvoke_frames_newest_member(const struct pinvoke_frames *frames);

/* Of the P/Invoke within which a thread's frame at `sp` runs; with a NULL `thread`, the calling thread's.
 * NULL if the runtime called that frame's code some other way, or nothing managed did. */
const struct pinvoke_caller *pinvoke_frames_find(const struct pinvoke_frames *frames, const uintptr_t *thread,
                                                 struct address_range stack, uintptr_t sp);
