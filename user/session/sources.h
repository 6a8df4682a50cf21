/* Which sources of evidence the running kernel has, by the types that it describes and not by its version. */
#pragma once

#include <stdint.h>

/* A bit for each enum evidence_source. */
uint32_t sources_in_kernel(void);
