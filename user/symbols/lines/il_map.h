/* Says which IL a place in a method's machine code was compiled from. The JIT keeps that table with the code,
 * and a ReadyToRun image has it in the same form. The runtime's own events would give it too, but before .NET
 * 10 only by making a copy for every method, which stays in the process. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define NO_IL UINT32_MAX

/* Where a statement's code starts. */
struct il_bound {
    uint32_t native_offset;
    uint32_t il_offset; /* NO_IL for a prologue, an epilogue, and what the JIT has added */
};

/* A zeroed one is empty; free `bounds.items`. They are in order of native offset. */
struct il_map {
    GROWING(struct il_bound, bounds);
};

/* Both leave the cursor failed, and the map empty, if bytes are missing. The first takes what r2r_debug_info
 * gives, and the second what the header of JIT-compiled code points to. */
void il_map_read_image(struct il_map *map, struct cursor *debug_info, unsigned image_major);
void il_map_read_jitted(struct il_map *map, struct cursor *debug_info, unsigned runtime_major);

/* Code that has no IL belongs to the statement before it, or else to the method's start. */
uint32_t il_map_offset_at(const struct il_map *map, uint32_t native_offset);
