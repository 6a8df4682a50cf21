/* What the probe library says of one body of JIT-compiled code, in a CONTROL_METHOD. */
#pragma once

#include "clr/prologue.h"

/* The name follows, with its owner's, to the end of the message. It is empty if there is none to be had. */
struct method_answer {
    uint64_t address;
    uint32_t size;
    uint16_t lasting; /* the code is never unloaded */
    uint16_t utf16;   /* else the name is UTF-8 */
    uint8_t prologue[PROLOGUE_BYTES];
};
