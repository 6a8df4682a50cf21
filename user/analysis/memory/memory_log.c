#include "analysis/memory/memory_log.h"

#include <stdlib.h>

#include "analysis/memory/growth.h"
#include "base/text.h"
#include "base/thinning.h"
#include "base/util.h"

const char *grower_name(uint32_t grower)
{
    return grower < PART_COUNT ? name_of(&part_names, grower) : name_of(&charge_names, grower - PART_COUNT);
}

static void clear_mappings(struct large_mappings *mappings)
{
    for (size_t i = 0; i < mappings->list.count; i++)
        free(mappings->list.items[i].name);
    free(mappings->list.items);
    *mappings = (struct large_mappings){0};
}

static char *text_or_null(struct utf16 text)
{
    return text.units ? text_from_utf16(text) : NULL;
}

static int take_mapping(struct large_mappings *mappings, struct clr_MemoryMapping told)
{
    if (told.Area >= AREA_COUNT || mappings->list.count == MAX_LARGE_MAPPINGS)
        return 0;
    if (!growing_reserve(mappings->list, 1))
        return -ENOMEM;
    mappings->list.items[mappings->list.count++] = (struct large_mapping){
        told.Area,      told.Count,
        told.Address,   {told.MappingResidentBytes, told.MappingCommittedBytes, told.MappingSwappedBytes},
        told.FreeBytes, text_or_null(told.Name)};
    return 0;
}

static struct memory_point point_of(const struct memory_sample *sample, const struct account *account)
{
    const struct container_memory *container = &sample->container;
    struct memory_point point = {
        sample->taken_ns, container->limit_bytes, container_held_bytes(container), {0}, {0}};

    for (enum part part = 0; part < PART_COUNT; part++) {
        point.bytes[part] = account->parts[part].resident_bytes;
        point.swapped_bytes[part] = account->parts[part].swapped_bytes;
    }
    if (container->limit_bytes)
        memcpy(&point.bytes[PART_COUNT], container->charged_bytes, sizeof(container->charged_bytes));
    else
        point.held_bytes = account->total.resident_bytes - point.bytes[PART_IMAGES];
    return point;
}

static int take_sample(struct memory_log *log, struct payload payload, size_t max_points)
{
    struct memory_sample sample = memory_sample_of(payload);
    struct clr_Memory texts = clr_read_Memory(&payload);
    const struct memory_sample *earlier = log->samples ? &log->sample : &sample;

    log->earlier.spare_bytes = earlier->areas[AREA_GC_SPARE].resident_bytes;
    log->earlier.waiting_for_finalizer = earlier->gc.waiting_for_finalizer;
    sample.taken_ns = max_u64(sample.taken_ns, log->sample.taken_ns);
    log->samples++;
    log->sample = sample;
    log->account = account_of(&sample);
    log->peak_resident_bytes = max_u64(log->peak_resident_bytes, log->account.total.resident_bytes);
    free(log->cgroup);
    free(log->allocator);
    log->cgroup = text_or_null(texts.Cgroup);
    log->allocator = text_or_null(texts.Allocator);
    clear_mappings(&log->largest);
    log->largest = log->coming;
    log->coming = (struct large_mappings){0};
    if (log->points.count == max_points) {
        struct memory_point *points = log->points.items;
        size_t index = least_missed_sample(points, max_points, sizeof(*points));

        memmove(&points[index], &points[index + 1], (--log->points.count - index) * sizeof(*points));
    }
    return growing_add(log->points, point_of(&log->sample, &log->account));
}

int memory_log_take(struct memory_log *log, const struct event *event, size_t max_points)
{
    struct payload payload = event->payload;
    struct clr_OutOfMemoryKill kill;

    switch (event->type->key) {
    case EVENT_MemoryMapping:
        return take_mapping(&log->coming, clr_read_MemoryMapping(&payload));
    case EVENT_Memory:
        return take_sample(log, payload, max_points);
    case EVENT_OutOfMemoryKill:
        kill = clr_read_OutOfMemoryKill(&payload);
        log->kill = (struct oom_kill){true, event->time_ns, kill.LimitBytes, culprit_of_kill(log, &kill)};
        return 0;
    case EVENT_OutOfMemory:
        log->exceptions = (struct oom_exceptions){log->exceptions.count + 1, event->time_ns,
                                                  gc_figures_of(payload),    log->account,
                                                  log->sample.taken_ns,      {0}};
        log->exceptions.culprit = culprit_of_exception(log, &log->exceptions.gc, event->time_ns);
        return 0;
    default:
        return 0;
    }
}

void memory_log_free(struct memory_log *log)
{
    clear_mappings(&log->largest);
    clear_mappings(&log->coming);
    free(log->points.items);
    free(log->cgroup);
    free(log->allocator);
}
