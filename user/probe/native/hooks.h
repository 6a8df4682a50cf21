/* The functions that other libraries call in place of malloc and its kin while those are sampled. A library
 * may have kept a pointer to one, so each goes on working for as long as the process lives. They are given no
 * context, which is why their state is global. */
#pragma once

#include "probe/native/imports.h"
#include "probe/native/sampler.h"

struct hooks {
    struct native_sampler sampler;
    /* The runtime is about to look a function up, perhaps in a library that it has just loaded. */
    void (*before_lookup)(void);
};

extern struct hooks hooks;
extern struct imports hooked_imports;
