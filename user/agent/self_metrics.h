/* The agent's metrics about itself: what it covers, what it has lost, and what it costs. */
#pragma once

#include "agent/recorder.h"
#include "source/source.h"

void self_metrics_write(FILE *out, struct source_counts counts, const struct analysis *analysis,
                        struct recorder *recorder, size_t switched_off, uint64_t log_lines_dropped);
