/* The account of a process's memory, as titled tables. */
#pragma once

#include "analysis/result.h"
#include "view/section_sink.h"

/* Nothing for a process without samples. */
void memory_sections_write(const struct process_result *process, const struct section_sink *sink);
