/* The form of the line-by-line output that is for people. */
#pragma once

#include "analysis/analysis.h"
#include "view/lines.h"

struct observer lines_as_text(struct lines *lines);
