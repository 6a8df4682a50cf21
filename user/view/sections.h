/* The body of a report, as a run of titled tables of text. What they say is written once, here; the text
 * report and the page only lay them out. */
#pragma once

#include "analysis/result.h"
#include "view/section_sink.h"

void sections_write(const struct process_result *process, const struct section_sink *sink);
