/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The runtime's event providers, and the one rule that says whether an event passes a provider's state.
 * Shared by the BPF programs, the probe library and the loader. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* The first four numbers are keys of the pinned state map, so they never change. */
enum provider {
    PROVIDER_RUNTIME,
    PROVIDER_RUNDOWN,
    PROVIDER_STRESS,
    PROVIDER_PRIVATE,
    PROVIDER_COUNT,
    /* What gctrace itself says about a process. It has no state and is never filtered. */
    PROVIDER_GCTRACE = PROVIDER_COUNT,
    /* Any other provider that a file holds. */
    PROVIDER_FOREIGN,
};

/* Events of PROVIDER_GCTRACE below this id are the loader's own, which no target may send. */
#define FIRST_LIBRARY_EVENT 100

#define PROVIDER_NAMES(prefix)                                                                       \
    {                                                                                                \
        prefix##"Microsoft-Windows-DotNETRuntime", prefix##"Microsoft-Windows-DotNETRuntimeRundown", \
            prefix##"Microsoft-Windows-DotNETRuntimeStress",                                         \
            prefix##"Microsoft-Windows-DotNETRuntimePrivate", prefix##"GCTrace",                     \
    }

enum {
    LEVEL_CRITICAL = 1,
    LEVEL_INFORMATIONAL = 4,
    LEVEL_VERBOSE = 5,
};

/* The newest major version of .NET whose events and inner workings have been checked. */
#define LAST_KNOWN_RUNTIME 11

#define KEYWORD_GC 0x1ULL
#define KEYWORD_HANDLES 0x2ULL
#define KEYWORD_LOADER 0x8ULL
#define KEYWORD_JIT 0x10ULL
#define KEYWORD_TYPE 0x80000ULL
#define KEYWORD_HEAP_DUMP 0x100000ULL
#define KEYWORD_SAMPLED_HIGH 0x200000ULL
#define KEYWORD_MOVEMENT 0x400000ULL /* it also gives the generations' ranges */
#define KEYWORD_HEAP_COLLECT 0x800000ULL
#define KEYWORD_TYPE_NAMES 0x1000000ULL
#define KEYWORD_SAMPLED_LOW 0x2000000ULL
#define KEYWORD_METHOD_DETAILS 0x4000000000ULL
#define KEYWORD_ALLOCATION_SAMPLING 0x80000000000ULL

/* Of the rundown provider: GC settings, modules, and JIT and precompiled methods, as at a session's end. */
#define RUNDOWN_KEYWORDS 0x139ULL
#define KEYWORD_START_RUNDOWN 0x40ULL
#define KEYWORD_END_RUNDOWN 0x100ULL

struct provider_state {
    __u64 keywords;
    __u32 level; /* 0 means verbose */
    __u32 enabled;
};

static inline __u32 provider_level(const struct provider_state *state)
{
    return state->level == 0 || state->level > LEVEL_VERBOSE ? LEVEL_VERBOSE : state->level;
}

static inline bool provider_passes(const struct provider_state *state, __u64 keywords, __u32 level)
{
    return state->enabled && level <= provider_level(state) && (!keywords || (keywords & state->keywords));
}

/* The least state under which the runtime says when each GC and pause begins and ends. */
#define GC_STATE ((struct provider_state){.keywords = KEYWORD_GC, .level = LEVEL_INFORMATIONAL, .enabled = 1})

static inline bool gives_gc_events(const struct provider_state providers[PROVIDER_COUNT])
{
    return provider_passes(&providers[PROVIDER_RUNTIME], KEYWORD_GC, LEVEL_INFORMATIONAL);
}

/* Widens `into` so that it passes everything that `other` passes. */
static inline void provider_merge(struct provider_state *into, const struct provider_state *other)
{
    if (!other->enabled)
        return;
    if (!into->enabled || provider_level(other) > provider_level(into))
        into->level = provider_level(other);
    into->keywords = other->keywords | (into->enabled ? into->keywords : 0);
    into->enabled = 1;
}

static inline bool provider_same(const struct provider_state *a, const struct provider_state *b)
{
    if (!a->enabled || !b->enabled)
        return !a->enabled && !b->enabled;
    return a->keywords == b->keywords && provider_level(a) == provider_level(b);
}
