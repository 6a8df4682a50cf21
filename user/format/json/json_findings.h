/* The findings as JSON Lines, and the GC's settings that they refer to. */
#pragma once

#include "analysis/result.h"
#include "base/json.h"

/* With no finding, it writes what was checked. */
void json_write_findings(FILE *out, const struct process_result *process, bool only_memory);

struct json_object *json_gc_settings(const struct gc_settings *settings);
