#include "probe/gc/gc_activity.h"

#include <fcntl.h>

#include "base/futex.h"
#include "base/scope.h"
#include "clr/pairing.h"

#define BACKGROUND_WAIT_NS (60 * NS_PER_S)
#define RESTART_WAIT_NS (5 * NS_PER_S)
#define LOOK_INTERVAL_MS 2
/* A background GC's thread sleeps for a moment around each pause. */
#define CALM_LOOKS 2

void gc_activity_note(struct gc_activity *activity, uint32_t key, const struct payload *payload)
{
    if (key == EVENT_GCSuspendEEBegin || key == EVENT_GCRestartEEEnd)
        atomic_store(&activity->paused, key == EVENT_GCSuspendEEBegin);
    if (key == EVENT_GCRestartEEEnd && atomic_load(&activity->awaited))
        futex_wake(&activity->paused);
    if (key == EVENT_GCStart && FIELDS_IN(GCStart, payload).Type != GC_BLOCKING)
        atomic_store(&activity->in_background, true);
    if (key == EVENT_GCEnd && FIELDS_IN(GCEnd, payload).Depth == GEN2)
        atomic_store(&activity->in_background, false);
}

/* No event tells of a background GC that began before the session did. */
static bool background_thread_works(void)
{
    SCOPED_DIR DIR *threads = opendir("/proc/self/task");

    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        char text[64] = {0};
        SCOPED_FD int fd = -1;

        snprintf(text, sizeof(text), "%.20s/stat", entry->d_name);
        fd = openat(dirfd(threads), text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 &&
            (strstr(text, "(.NET BGC) R") || strstr(text, "(.NET BGC) D")))
            return true;
    }
    return false;
}

void gc_activity_await_restart(struct gc_activity *activity)
{
    uint64_t deadline_ns = monotonic_ns() + RESTART_WAIT_NS;

    atomic_store(&activity->awaited, true);
    futex_wait(&activity->paused, true, deadline_ns);
    atomic_store(&activity->awaited, false);
    /* The end of a pause is missed if the session stops during it. */
    if (monotonic_ns() >= deadline_ns)
        atomic_store(&activity->paused, false);
}

void gc_activity_await_background(struct gc_activity *activity)
{
    uint64_t deadline_ns = monotonic_ns() + BACKGROUND_WAIT_NS;

    /* Likewise the end of a background GC. */
    atomic_store(&activity->in_background, false);
    for (int calm = 0; calm < CALM_LOOKS && monotonic_ns() < deadline_ns;) {
        gc_activity_await_restart(activity);
        sleep_ms(LOOK_INTERVAL_MS);
        calm = atomic_load(&activity->in_background) || background_thread_works() ? 0 : calm + 1;
    }
}
