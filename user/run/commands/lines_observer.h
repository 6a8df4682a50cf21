/* The line-by-line output, in the form that was asked for. */
#pragma once

#include "format/json/json_lines.h"
#include "format/text/text_lines.h"

static inline struct observer lines_observer(struct lines *lines)
{
    return lines->json ? lines_as_json(lines) : lines_as_text(lines);
}
