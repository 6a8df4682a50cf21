/* What a trace has enough of to be judged, for when it has no finding. */
#pragma once

#include "analysis/result.h"

/* Visits first the subjects that were judged, with a NULL `lack`, and then the others. */
void checks_each(const struct process_result *process, bool only_memory,
                 void (*visit)(void *context, const char *subject, const char *lack), void *context);
