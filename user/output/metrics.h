/* The metrics of each traced process. Their names are a public interface, described in docs/metrics.md. */
#pragma once

#include "analysis/analysis.h"

/* A zeroed struct is ready. */
struct metrics {
    struct map meters; /* by pid */
    /* Over all processes, also those that have ended. */
    uint64_t events_lost;
    uint64_t oom_kills;
};

struct observer metrics_observer(struct metrics *metrics);
void metrics_write(const struct metrics *metrics, FILE *out);
void metrics_free(struct metrics *metrics);
