/* The metrics of each traced process. Their names are a public interface, described in docs/metrics.md. */
#pragma once

#include "analysis/analysis.h"

/* A zeroed struct is ready. */
struct metrics {
    struct map series; /* by pid */
};

struct observer metrics_observer(struct metrics *metrics);
void metrics_write(const struct metrics *metrics, FILE *out);
void metrics_free(struct metrics *metrics);
