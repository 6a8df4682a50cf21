/* The causes of pauses as members of JSON objects, for the lines and the timeline. */
#pragma once

#include "analysis/result.h"
#include "base/json_writer.h"

/* Adds `cause`, `breakdown`, `evidence` and `late_thread`, or nothing if no explanation is given. */
void json_add_explanation(struct json_writer *writer, const struct explanation *explanation,
                          uint64_t promoted_bytes);
/* The same for a pause that is no whole GC. */
void json_put_explanation(struct json_object *object, const struct explanation *explanation);

/* Likewise `causes`, `breakdown`, `worst_pauses` and `gcs_without_evidence`. */
void json_put_cause_totals(struct json_object *object, const struct process_result *process);

/* The names of the kinds of evidence that are missing; NULL if no evidence was asked for. */
struct json_object *json_missing_evidence(const struct process_result *process);
