/* The methods of ICorProfilerInfo12 that describe types, and list modules and threads. A type's id is the
 * address of its MethodTable, which the runtime reads without a check. */
#pragma once

#include "probe/runtime/code_info.h"

#define MAX_TYPE_ARGUMENTS 32

struct class_info {
    uintptr_t module;
    uint32_t token;
    uintptr_t parent;
    uint32_t argument_count;
    uintptr_t arguments[MAX_TYPE_ARGUMENTS];
};

/* IsArrayClass */
static inline bool get_array_info(struct com_object *info, uintptr_t type, uintptr_t *element, uint32_t *rank)
{
    return COM_METHOD(info, 11, uintptr_t, uint32_t *, uintptr_t *, uint32_t *)(info, type, &(uint32_t){0},
                                                                                element, rank) == S_OK;
}

/* GetClassIDInfo2. False for an array or a pointer. */
static inline bool get_class_info(struct com_object *info, uintptr_t type, struct class_info *out)
{
    return COM_METHOD(info, 41, uintptr_t, uintptr_t *, uint32_t *, uintptr_t *, uint32_t, uint32_t *,
                      uintptr_t *)(info, type, &out->module, &out->token, &out->parent, MAX_TYPE_ARGUMENTS,
                                   &out->argument_count, out->arguments) == S_OK;
}

struct field_offset {
    uint32_t token;
    uint32_t offset; /* from the start of the object; in a struct, from that of its first field */
};

/* GetClassLayout: the instance fields that a class adds to its parent's. With no room, it only counts them.
 */
static inline uint32_t get_class_layout(struct com_object *info, uintptr_t type, struct field_offset *fields,
                                        uint32_t room)
{
    uint32_t count = 0;

    return COM_METHOD(info, 40, uintptr_t, struct field_offset *, uint32_t, uint32_t *,
                      uint32_t *)(info, type, fields, room, &count, &(uint32_t){0}) == S_OK
               ? count
               : 0;
}

/* GetThreadInfo: the kernel's id of a thread, or 0. */
static inline uint32_t get_thread_id(struct com_object *info, uintptr_t thread)
{
    uint32_t tid = 0;

    COM_METHOD(info, 12, uintptr_t, uint32_t *)(info, thread, &tid);
    return tid;
}

/* GetAppDomainStaticAddress, or 0. It looks the field up by module and token, so it is of no use for a
 * generic class. */
static inline uintptr_t get_static_address(struct com_object *info, uintptr_t type, uint32_t field,
                                           uintptr_t domain)
{
    uintptr_t address = 0;

    COM_METHOD(info, 50, uintptr_t, uint32_t, uintptr_t, uintptr_t *)(info, type, field, domain, &address);
    return address;
}

/* These two give an enumerator, or NULL. Neither is for a pause: the first is refused there, and the second
 * takes the pause's own lock. */
static inline struct com_object *enumerate_modules(struct com_object *info)
{
    struct com_object *ids = NULL;

    return COM_METHOD(info, 66, struct com_object **)(info, &ids) == S_OK ? ids : NULL;
}

static inline struct com_object *enumerate_threads(struct com_object *info)
{
    struct com_object *ids = NULL;

    return COM_METHOD(info, 71, struct com_object **)(info, &ids) == S_OK ? ids : NULL;
}

/* 0 at the end. */
static inline uintptr_t enumerator_next(struct com_object *ids)
{
    uintptr_t id = 0;

    return ids && COM_METHOD(ids, 7, uint32_t, uintptr_t *, uint32_t *)(ids, 1, &id, &(uint32_t){0}) == S_OK
               ? id
               : 0;
}

/* A module's IMetaDataImport, or NULL. Only for metadata that cannot be read in place. */
static inline struct com_object *import_metadata(struct com_object *info, uintptr_t module)
{
    static const struct guid id = {
        0x7dac8207, 0xd3ae, 0x4c75, {0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44}};
    struct com_object *import;

    return get_module_metadata(info, module, &id, &import) ? import : NULL;
}

static inline void release_object(struct com_object *object)
{
    if (object)
        ((uint32_t(*)(struct com_object *))object->methods[2])(object);
}
