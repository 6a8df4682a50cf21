/* The page on which to explore a snapshot. What is small is folded, so that it stays under 10 MB for any
 * heap. */
#pragma once

#include "view/heap_report.h"

/* Of a complete snapshot. Returns 0 or -ENOMEM. */
int heap_page_write(FILE *out, const struct heap_report *report);
