/* The list of files in a single-file application. They are appended to its executable, and the runtime maps
 * its assemblies from there. */
#pragma once

#include "base/cursor.h"

/* How far an executable is searched for the list's place. A host is at most the size of a runtime. */
#define MAX_HOST_BYTES ((uint64_t)64 * 1024 * 1024)

struct bundle_entry {
    uint64_t offset;
    uint64_t size;
    struct cursor path;
};

/* Calls `visit` for each file that is stored as it is, and not compressed. Any other executable has none. */
void bundle_each(int fd, void (*visit)(void *context, const struct bundle_entry *entry), void *context);
