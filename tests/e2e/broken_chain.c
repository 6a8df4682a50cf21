/* Native code that keeps something other than a frame pointer in that register, as optimised code may. */
#if defined(__x86_64__)
__asm__(".globl call_with_frame_pointer\n"
        "call_with_frame_pointer: push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret");
#else
__asm__(
    ".globl call_with_frame_pointer\n"
    "call_with_frame_pointer: stp x29, x30, [sp, -16]!; mov x29, x1; blr x0; ldp x29, x30, [sp], 16; ret");
#endif
