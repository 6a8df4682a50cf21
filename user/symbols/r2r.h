/* Says which method is at an address of a ReadyToRun image, from the image alone. The runtime sends no event
 * when it starts to use such code. */
#pragma once

#include "symbols/ecma.h"
#include "symbols/pe.h"

struct r2r {
    struct pe pe;
    struct ecma metadata;
    struct ecma manifest; /* refers to the further assemblies that the native code needs */
    uint16_t major_version;
    struct cursor sections;
    struct cursor debug_info; /* read when it is first needed */
    struct cursor functions;
    uint32_t function_size;
    uint32_t hot_functions; /* those after them are cold parts, which follow no order */
    struct cursor instances;
    /* For each function: 0 for a funclet; else a method's row, or R2R_INSTANCE with an offset in `instances`.
     * A composite image holds the code of several assemblies, and above a row is its assembly's in the
     * manifest. */
    uint64_t *owners;
};

/* After a failure too, call r2r_close. An image without native code opens, and has only its metadata. */
bool r2r_open(struct r2r *image, int fd, uint64_t offset);
void r2r_close(struct r2r *image);

struct r2r_method {
    uint32_t function; /* its index */
    uint32_t rva;      /* with its funclets */
    uint32_t size;
    uint32_t token;
    bool generic;
    /* Bytes from the image, which need not be valid UTF-8. */
    char *owner;
    char *name;
    char *arguments; /* the method's own type arguments, each ended by a line feed */
};

/* Generic instantiations name types of other assemblies. */
struct r2r_resolver {
    const struct r2r *(*find)(void *context, struct cursor assembly_name);
    void *context;
};

bool r2r_method_at(const struct r2r *image, uint32_t rva, const struct r2r_resolver *resolver,
                   struct r2r_method *method);
void r2r_method_free(struct r2r_method *method);

/* What il_map_read_image reads, of a method by its `function`; or a failed cursor. */
struct cursor r2r_debug_info(struct r2r *image, uint32_t function);
