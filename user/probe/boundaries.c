#include "probe/boundaries.h"

#include "base/util.h"
#include "clr/names.h"
#include "gctrace/batch.h"

bool boundaries_init(struct boundaries *boundaries, void (*send)(const void *batch))
{
    boundaries->send = send;
    return !pthread_key_create(&boundaries->pausing, NULL);
}

static void send_boundary(struct boundaries *boundaries, enum boundary boundary, uint32_t tid)
{
    boundaries->send(&(struct batch_boundary){
        .kind = BATCH_BOUNDARY, .boundary = boundary, .tid = tid, .time_ns = monotonic_ns()});
}

void boundaries_before(struct boundaries *boundaries, uint32_t key, uint32_t tid)
{
    if (key == EVENT_GCStart && atomic_fetch_add(&boundaries->gcs, 1) && atomic_load(&boundaries->wanted))
        send_boundary(boundaries, BOUNDARY_NEXT_GC, tid);
    if (key == EVENT_GCRestartEEEnd && pthread_getspecific(boundaries->pausing)) {
        pthread_setspecific(boundaries->pausing, NULL);
        send_boundary(boundaries, BOUNDARY_RESTARTED, tid);
    }
}

void boundaries_after(struct boundaries *boundaries, uint32_t key, uint32_t tid, struct payload payload)
{
    if (key == EVENT_GCSuspendEEBegin) {
        bool watched =
            atomic_load(&boundaries->wanted) && suspension_is_for_gc(clr_read_GCSuspend(&payload).Reason);

        pthread_setspecific(boundaries->pausing, watched ? boundaries : NULL);
        if (watched)
            send_boundary(boundaries, BOUNDARY_SUSPENDING, tid);
    }
    if (key == EVENT_GCSuspendEEEnd)
        atomic_store(&boundaries->gcs, 0);
    if ((key == EVENT_GCSuspendEEEnd || key == EVENT_GCRestartEEBegin) &&
        pthread_getspecific(boundaries->pausing))
        send_boundary(boundaries, key == EVENT_GCSuspendEEEnd ? BOUNDARY_SUSPENDED : BOUNDARY_RESTARTING,
                      tid);
}
