/* Answers CONTROL_NAME: finds the methods at a few addresses. It takes a rundown for that, since the
 * profiler's own look-ups are not safe against an unload. */
#pragma once

#include "probe/probe.h"

/* Does nothing unless the consumer has asked. Blocks in the runtime. */
void naming_serve(struct probe *probe, struct consumer *consumer);
