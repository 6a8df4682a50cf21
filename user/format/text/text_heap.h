/* A heap snapshot as text. */
#pragma once

#include <stdio.h>

#include "view/heap_report.h"

void heap_write_text(FILE *out, const struct heap_report *report);
