/* Which kinds of evidence the running kernel has, by the types that it describes and not by its version. */
#pragma once

#include <stdint.h>

/* A bit for each enum evidence_kind. */
uint32_t evidence_kinds_in_kernel(void);
