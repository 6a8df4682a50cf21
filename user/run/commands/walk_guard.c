#include "run/commands/walk_guard.h"

#include "base/units.h"
#include "base/util.h"
#include "run/forced_gc.h"
#include "run/io/message.h"
#include "target/headroom.h"

/* No more than the probe library's own buffers may take. It is also a whole region of small objects. */
#define HARMLESS_BYTES (4U * 1024 * 1024)

/* Each large object is a range of survivors by itself. Should some be lost, no object is larger than its
 * region. */
struct largest {
    uint64_t survivor_bytes;
    uint64_t region_bytes;
};

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    struct largest *largest = context;
    struct payload payload = event->payload;
    uint32_t key = event->type->key;

    if (key == EVENT_GCGenerationRange)
        largest->region_bytes =
            max_u64(largest->region_bytes, clr_read_GCGenerationRange(&payload).RangeUsedLength);
    if (key == EVENT_GCBulkSurvivingObjectRanges || key == EVENT_GCBulkMovedObjectRanges)
        for (payload = clr_read_GCBulkMoved(&payload).Values; payload.bytes.left;)
            largest->survivor_bytes =
                max_u64(largest->survivor_bytes, key == EVENT_GCBulkMovedObjectRanges
                                                     ? clr_read_MovedRange(&payload).RangeLength
                                                     : clr_read_SurvivingRange(&payload).RangeLength);
    if (process->lost)
        largest->survivor_bytes = largest->region_bytes;
    return 0;
}

static int find_largest(pid_t pid, bool knows_room, struct largest *largest)
{
    struct live live = {
        .trace.options = {.ring_bytes = MOVEMENT_RING_BYTES,
                          .providers[PROVIDER_RUNTIME] = {KEYWORD_MOVEMENT, LEVEL_INFORMATIONAL, 1}}};
    struct observer observer = {.event = take_event, .context = largest};
    struct error error;
    int status;

    if (live_open_output(&live, &error))
        return failed(&error);
    if (!targets_add(&live.targets, pid))
        return STATUS_FAILED;
    say("process %d %s little memory to spare, so a first GC finds its largest object", pid,
        knows_room ? "has" : "may have");
    analysis_observe(&live.trace.analysis, &observer);
    status = forced_gc_run(&live, 0);
    if (status || !live.interrupted)
        return status;
    say("stopped before the walk");
    return STATUS_FAILED;
}

int walk_guard(pid_t pid)
{
    SCOPED_PROC struct proc proc;
    struct largest largest = {0};
    struct headroom room;
    int status;

    /* What is wrong with the process is for the walk's own trace to say. */
    if (proc_open(&proc, pid, &(struct error){0}))
        return STATUS_OK;
    room = headroom_of(&proc);
    if (room.known && anonymous_bytes(&proc) <= room.bytes)
        return STATUS_OK;
    status = find_largest(pid, room.known, &largest);
    if (status)
        return status;
    room = headroom_of(&proc);
    if (largest.survivor_bytes > room.bytes)
        say("process %d has an object of up to %s, and room for only %s more. If that is an array of "
            "references, a walk needs as much again and would get the process killed: raise its memory "
            "limit, or add --unguarded",
            pid, BYTES_TEXT(largest.survivor_bytes), BYTES_TEXT(room.bytes));
    else if (!room.known && largest.survivor_bytes > HARMLESS_BYTES)
        say("process %d has an object of up to %s, and its memory limit is unknown, since not all of its "
            "cgroups can be read from here. If that is an array of references, a walk needs as much again "
            "and could get the process killed: run gctrace on the host or in the host's pid namespace, or "
            "add --unguarded",
            pid, BYTES_TEXT(largest.survivor_bytes));
    else
        return STATUS_OK;
    return STATUS_FAILED;
}
