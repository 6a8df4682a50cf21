/* The JSON form of the line-by-line output. Its fields are a public interface, described in docs/json.md. */
#pragma once

#include "analysis/analysis.h"
#include "view/lines.h"

struct observer lines_as_json(struct lines *lines);

/* The "process" line. `why_not` is NULL for a process that can be traced. */
struct json_object *json_description(uint32_t pid, const struct description *description,
                                     const char *why_not);
