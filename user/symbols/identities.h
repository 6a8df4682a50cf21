/* The modules, types and methods of one process, from its rundown and its load events. The runtime reuses ids
 * and addresses after an unload, so a description is never changed: a new one starts a new lifetime, and
 * whatever points to the old one keeps it. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "clr/enums.h"
#include "clr/event.h"

#define MAX_METHOD_BYTES (16U * 1024 * 1024)
#define MAX_IDENTITY_BYTES ((size_t)512 * 1024 * 1024)
#define NOT_ENDED UINT64_MAX
#define UNKNOWN_FRAME "[unknown]"

struct module {
    const char *path;
};

struct type {
    const char *name;            /* empty if the runtime gave none */
    const struct module *module; /* NULL if unknown, as with everything here */
    uint32_t token;
    uint8_t element_kind;
    uint32_t argument_count;
    const uint64_t *argument_ids;
    const struct type *
        *arguments; /* set when the type is first used, by which time they have been described */
};

/* What MethodDetails adds. */
struct instantiation {
    const struct type *owner;
    uint32_t argument_count;
    const struct type *arguments[];
};

/* One body of code. */
struct method {
    const char *name; /* with its owner's */
    const char *signature;
    uint64_t id;
    uint64_t address;
    uint32_t size;
    uint32_t token;
    uint32_t flags;
    bool from_rundown;
    const struct module *module;
    uint64_t module_id; /* a rundown describes a module after its methods */
    const struct instantiation *instantiation;
    const char *image_arguments; /* type arguments by name alone, each ended by a line feed */
    uint64_t began_ns;
    uint64_t ended_ns;
    struct method *next; /* in order of description */
};

/* A zeroed struct is ready. */
struct identities {
    struct map modules; /* these three: id -> pointer to the current description */
    struct map types;
    struct map instantiations;
    struct map pages; /* address / page size -> the methods that have lain there */
    struct method *first;
    struct method *last;
    uint64_t last_hole_ns; /* when events were last missed */
    uint64_t changes;      /* how often an address has changed its meaning */
    struct arena arena;
    size_t index_bytes; /* about what the maps take */
};

/* Returns 0 or -ENOMEM. */
int identities_take(struct identities *identities, const struct event *event);
void identities_free(struct identities *identities);

/* From then on a new description only ends those that it would have replaced. */
bool identities_are_full(const struct identities *identities);

/* The method that is at an address now. */
const struct method *identities_method_at(const struct identities *identities, uint64_t address);

/* The one that was there at a time when no description of it had come yet. */
const struct method *identities_method_then(const struct identities *identities, uint64_t address,
                                            uint64_t time_ns);

const struct module *identities_module_of(const struct identities *identities, const struct method *method);
const struct type *identities_type(struct identities *identities, uint64_t id);

/* With its owner's, for the caller to free; or NULL without memory. */
char *method_full_name(const struct clr_MethodVerbose *given);

/* By the name of its file, or of a method in it. */
static inline bool assembly_is_of_framework(const char *name)
{
    return !strncmp(name, "System.", strlen("System.")) || !strncmp(name, "Microsoft.", strlen("Microsoft."));
}

static inline bool method_is_precompiled(const struct method *method)
{
    return (method->flags & METHOD_FROM_IMAGE) ||
           !(method->flags & (METHOD_JITTED | METHOD_DYNAMIC | METHOD_HELPER));
}
