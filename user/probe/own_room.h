/* The memory that this process can still take, as far as it can see that itself. bpftrace has no loader to
 * say it. */
#pragma once

#include "gctrace/control.h"

/* It counts as known if the process can read a memory cgroup that it is in. */
struct room own_room(void);
