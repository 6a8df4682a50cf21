/* The source that traces running processes through their diagnostics sockets alone. It needs neither BPF nor
 * root. */
#pragma once

#include "source/source.h"

extern const struct source_type eventpipe_source_type;
