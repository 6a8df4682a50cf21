/* Makes the libraries of this process call a hook in place of a function that they import, and undoes that.
 * It changes only the pointers that the dynamic linker has filled in, such as the GOT's, and never code. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum import_kind {
    /* Of the allocator. A library that has bound one of these to something else has another allocator. */
    IMPORT_MALLOC,
    /* Usually built on those, and then seen through them. It is hooked only if the allocator has its own. */
    IMPORT_WRAPPER,
    IMPORT_OF_RUNTIME, /* hooked only in the runtime's own library */
};

struct import {
    const char *name;
    void *hook;
    enum import_kind kind;
    void *real; /* NULL if it is not to be hooked */
    size_t real_bytes;
};

struct imports {
    struct import *list; /* the first is malloc */
    size_t count;
    uintptr_t runtime_code; /* any address in it */
    pthread_mutex_t lock;   /* hold it across a fork, so that the child finds the linker's lock free */
};

struct redirection {
    bool is_whole;  /* else a library was loaded meanwhile, and it is to be done again */
    uint64_t loads; /* see imports_loads */
    uint32_t libraries;
    uint32_t unhooked;
};

/* Once, before the rest. */
void imports_resolve(struct imports *imports);

/* How many libraries have ever been loaded. */
uint64_t imports_loads(struct imports *imports);

/* Waits for any dlopen that is under way on another thread. */
struct redirection imports_redirect(struct imports *imports, bool to_hooks);
