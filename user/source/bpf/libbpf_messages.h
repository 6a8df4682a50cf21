/* Keeps libbpf from printing until the end of a scope, unless GCTRACE_DEBUG is set. Its printer belongs to
 * the whole program, which may be someone else's. */
#pragma once

#include <bpf/libbpf.h>
#include <stdlib.h>

static inline libbpf_print_fn_t silence_libbpf(void)
{
    return getenv("GCTRACE_DEBUG") ? NULL : libbpf_set_print(NULL);
}

static inline void restore_libbpf(const libbpf_print_fn_t *printer)
{
    if (*printer)
        libbpf_set_print(*printer);
}

#define QUIET_LIBBPF \
    __attribute__((cleanup(restore_libbpf), unused)) libbpf_print_fn_t printer = silence_libbpf()
