/* The hot path: what happens to an event, on the thread that fired it and under whatever locks that holds. */
#pragma once

#include "probe/probe.h"

struct runtime_event {
    uintptr_t provider_handle;
    uint32_t id;
    uint32_t version;
    const void *metadata;
    uint32_t metadata_size;
    struct payload payload;
};

void deliver(struct probe *probe, enum instance instance, const struct runtime_event *event);

/* Likewise for an exception that is thrown, while the library has asked to be told. */
void deliver_exception(struct probe *probe, const uintptr_t *exception);
