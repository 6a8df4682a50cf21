/* Native code that keeps something else in the frame pointer, or leaves it alone, as optimised code may. */
#if defined(__x86_64__)
__asm__(".globl call_with_frame_pointer, call_without_frame\n"
        "call_with_frame_pointer: push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret\n"
        "call_without_frame: push %rax; call *%rdi; pop %rax; ret");
#else
__asm__(
    ".globl call_with_frame_pointer, call_without_frame\n"
    "call_with_frame_pointer: stp x29, x30, [sp, -16]!; mov x29, x1; blr x0; ldp x29, x30, [sp], 16; ret\n"
    "call_without_frame: str x30, [sp, -16]!; blr x0; ldr x30, [sp], 16; ret");
#endif
