/* How this library uses <sys/sdt.h>: every probe has a semaphore, and its arguments are in registers, the
 * only operand form that libbpf and every bpftrace read alike. */
#pragma once

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): the header's own switch */
#define STAP_SDT_ARG_CONSTRAINT r
#include <sys/sdt.h>

/* The kernel raises it while something is attached to the probe. */
#define SEMAPHORE(provider, name) provider##_##name##_semaphore
#define DEFINE_SEMAPHORE(provider, name) \
    __attribute__((used, section(".probes"))) volatile unsigned short SEMAPHORE(provider, name)

/* For the function that holds a probe: each copy of it would be one more site to attach and detach. */
#if defined(__clang__)
#define PROBE_SITE __attribute__((noinline))
#else
#define PROBE_SITE __attribute__((noipa))
#endif
