/* The JSON lines about memory. They return 0 or -errno. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

/* For the event that has just come, if it has a line. */
int json_write_memory_event(FILE *out, const struct process_result *process, const struct event *event);

/* For the end: the growth, and the last sample's largest mappings. */
int json_write_memory_details(FILE *out, const struct process_result *process);
