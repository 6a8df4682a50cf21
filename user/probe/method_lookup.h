/* Answers CONTROL_NAME: asks the runtime for the JIT-compiled methods at a few addresses. */
#pragma once

#include "probe/probe.h"

/* Does nothing unless the consumer has asked. */
void method_lookup_serve(struct probe *probe, struct consumer *consumer);
