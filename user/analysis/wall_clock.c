#include "analysis/wall_clock.h"

#include <errno.h>
#include <stdlib.h>

int wall_clock_take(struct wall_clock *clock, const struct event *event)
{
    return growing_add(clock->steps, (struct clock_step){event->time_ns, FIELDS_OF(ClockStep, event).LeadNs});
}

uint64_t wall_clock_at(const struct wall_clock *clock, uint64_t time_ns)
{
    size_t low = 0;

    for (size_t high = clock->steps.count; low < high;) {
        size_t middle = (low + high) / 2;

        if (clock->steps.items[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return time_ns + (low ? clock->steps.items[low - 1].lead_ns : 0);
}

void wall_clock_free(struct wall_clock *clock)
{
    free(clock->steps.items);
}
