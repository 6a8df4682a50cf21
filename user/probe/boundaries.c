#include "probe/boundaries.h"

#include "base/util.h"
#include "clr/enums.h"

bool boundaries_init(struct boundaries *boundaries, struct staging *staging)
{
    boundaries->staging = staging;
    return !pthread_key_create(&boundaries->pausing, NULL);
}

static bool is_boundary(struct boundaries *boundaries, uint32_t key, const struct payload *payload,
                        enum boundary *boundary)
{
    bool watched;

    switch (key) {
    case EVENT_GCSuspendEEBegin:
        *boundary = BOUNDARY_SUSPENDING;
        watched =
            atomic_load(&boundaries->wanted) && suspension_is_for_gc(FIELDS_IN(GCSuspend, payload).Reason);
        pthread_setspecific(boundaries->pausing, watched ? boundaries : NULL);
        return watched;
    case EVENT_GCStart:
        *boundary = BOUNDARY_NEXT_GC;
        return atomic_fetch_add(&boundaries->gcs, 1) && atomic_load(&boundaries->wanted);
    case EVENT_GCSuspendEEEnd:
        *boundary = BOUNDARY_SUSPENDED;
        atomic_store(&boundaries->gcs, 0);
        break;
    case EVENT_GCRestartEEBegin:
        *boundary = BOUNDARY_RESTARTING;
        break;
    case EVENT_GCRestartEEEnd:
        *boundary = BOUNDARY_RESTARTED;
        break;
    default:
        return false;
    }
    return pthread_getspecific(boundaries->pausing) != NULL;
}

static bool is_reported(enum boundary boundary)
{
    return boundary == BOUNDARY_NEXT_GC || boundary == BOUNDARY_RESTARTED;
}

bool boundaries_at(struct boundaries *boundaries, uint32_t key, const struct payload *payload,
                   enum boundary *boundary)
{
    bool found = is_boundary(boundaries, key, payload, boundary);

    if (found && is_reported(*boundary))
        atomic_store(&boundaries->staging->held_ns, monotonic_ns());
    return found;
}

void boundaries_send(struct boundaries *boundaries, enum boundary boundary, const struct record *record)
{
    boundaries->staging->send(&(struct batch_boundary){
        .kind = BATCH_BOUNDARY, .boundary = boundary, .tid = record->tid, .time_ns = record->time_ns});
    if (is_reported(boundary))
        atomic_store(&boundaries->staging->held_ns, 0);
}
