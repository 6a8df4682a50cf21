/* A heap snapshot as JSON Lines. Its fields are a public interface, described in docs/json.md. */
#pragma once

#include <stdio.h>

#include "view/heap_report.h"

void heap_write_json(FILE *out, const struct heap_report *report);
