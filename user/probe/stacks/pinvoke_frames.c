#include "probe/stacks/pinvoke_frames.h"

/* In words, from .NET 9 on (vm/amd64/asmconstants.h). */
#define THREAD_NEWEST_FRAME 1
#define FRAME_OLDER 1
#define FRAME_CALLER 3

/* In .NET 8 a Thread starts with a table of virtual methods, and a frame has m_StubSecretArg. */
void pinvoke_frames_init(struct pinvoke_frames *frames, struct com_object *info, uint16_t major_version)
{
    *frames = (struct pinvoke_frames){info, major_version < 9};
}

unsigned pinvoke_frames_newest_member(const struct pinvoke_frames *frames)
{
    return THREAD_NEWEST_FRAME + frames->extra_words;
}

const struct pinvoke_caller *pinvoke_frames_find(const struct pinvoke_frames *frames, const uintptr_t *thread,
                                                 struct address_range stack, uintptr_t sp)
{
    size_t caller_offset = (FRAME_CALLER + frames->extra_words) * sizeof(uintptr_t);
    const struct pinvoke_caller *caller;
    uintptr_t frame;

    if (!thread && !get_current_thread(frames->info, &thread))
        return NULL;
    frame = thread[pinvoke_frames_newest_member(frames)];
    for (uintptr_t newer = stack.start; newer < frame && frame < sp;) {
        newer = frame;
        frame = ((const uintptr_t *)frame)[FRAME_OLDER];
    }
    if (frame < sp || frame > stack.end - caller_offset - sizeof(*caller))
        return NULL;
    caller = (const struct pinvoke_caller *)(frame + caller_offset);
    /* No other kind of record has the stack and frame pointers of the frame that holds it in these places. */
    return caller->ip && sp <= caller->sp && caller->sp <= frame && caller->sp <= caller->fp &&
                   caller->fp < stack.end
               ? caller
               : NULL;
}
