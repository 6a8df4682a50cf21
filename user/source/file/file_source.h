/* The source that reads a .nettrace file or pipe once, from its start to its end. */
#pragma once

#include "source/source.h"

extern const struct source_type file_source_type;

/* Returns what source_read_all does. */
int file_source_read(int fd, const char *name, const struct event_sink *sink, struct error *error);
