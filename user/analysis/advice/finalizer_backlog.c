#include "analysis/advice/remedies.h"
#include "base/util.h"

#define MIN_OBJECTS 5000
/* A finalizer thread that keeps up is seldom caught with so many. */
#define MIN_OBJECTS_AT_A_GLANCE 20000
#define MIN_RISES 8
#define LEAST_OBJECT_BYTES 24

static bool stays_long(const struct memory_log *log)
{
    return log->sample.gc.age_ns >= NS_PER_S ||
           log->earlier.waiting_for_finalizer >= (log->samples > 1 ? MIN_OBJECTS : MIN_OBJECTS_AT_A_GLANCE);
}

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_log *log = &process->memory;
    const struct finalizer_queue *queue = &process->totals.finalizer_queue;
    uint64_t objects = log->sample.gc.number ? log->sample.gc.waiting_for_finalizer : queue->objects;
    struct finding growth;

    *finding =
        (struct finding){.sentence = queue->rises ? "{objects} dead objects wait for their finalizers, and "
                                                    "each of the last {rises} GCs added to them."
                                                  : "{objects} dead objects wait for their finalizers.",
                         .figures = {FIGURE("objects", COUNT, objects), FIGURE("rises", COUNT, queue->rises)},
                         .cost = max_u64(queue->most_bytes, objects * LEAST_OBJECT_BYTES)};
    /* No event has their whole size. */
    if (finding_gen2_growth.find(process, &growth))
        finding->cost = max_u64(finding->cost, growth.cost);
    return objects >= MIN_OBJECTS && (queue->rises >= MIN_RISES || stays_long(log));
}

static bool concerns(const struct collection *collection)
{
    return collection->gc.finalizable_objects >= MIN_OBJECTS;
}

const struct finding_kind finding_finalizer_backlog = {
    .name = "finalizer-backlog",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "Dead objects queue up for the finalizer thread",
    .remedy = {.advice = "One thread runs all finalizers, and it is stuck or too slow. Dispose these "
                         "objects, with GC.SuppressFinalize in their Dispose, and let no finalizer block.",
               .price = "The thread that disposes an object does that work.",
               .command = SEE_HEAP},
    .samples = SET_SURVIVORS,
    .explains = {&finding_gen2_growth},
    .condition = "5,000 objects wait for their finalizers, and did so at two samples, a second after a GC, "
                 "or in growing numbers at eight GCs",
    .find = find,
    .concerns = concerns,
};
