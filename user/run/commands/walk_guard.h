/* Keeps a walk of the heap from getting its process killed. The runtime copies each object's references
 * before it sends them, so a huge array of them needs as much memory again. */
#pragma once

#include <sys/types.h>

/* Returns STATUS_OK if the walk may go ahead, and otherwise says why not. Where memory is tight, it forces a
 * GC to learn the size of the largest object. */
int walk_guard(pid_t pid);
