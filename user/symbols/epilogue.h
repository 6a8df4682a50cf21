/* Guesses the frame of an x86-64 function that has no call frame information, from the code around an address
 * in it. The instruction that makes room on the stack comes before the address. The next one that gives that
 * room back is followed by the registers that were saved. */
#pragma once

#include "base/cursor.h"

/* Of the code on each side of the address. */
#define EPILOGUE_REACH_BYTES 1024

/* From the stack pointer. */
struct guessed_frame {
    uint32_t return_address; /* 0 if there is no guess */
    uint32_t frame_pointer;  /* 0 if it was not saved */
};

/* `offset` is where the address lies in the code. */
struct guessed_frame epilogue_guess_frame(struct cursor code, size_t offset);
