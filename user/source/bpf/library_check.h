/* Checks a file that a target says is the probe library, before libbpf maps it and attaches to every site
 * that it lists. Root in a container can make any file. */
#pragma once

#include "base/error.h"

/* Returns a descriptor, or -errno. Until that is closed the kernel holds back anyone who would change the
 * file, where its file system has leases. */
int library_check(int fd, struct error *error);
