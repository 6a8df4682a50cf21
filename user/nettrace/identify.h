/* Says what a file is that was given as a trace and is none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* From its first bytes: what it is and what to do, in words that follow "FILE is". */
const char *identify_foreign(const uint8_t *start, size_t size);
