/* The methods of ICorProfilerInfo12 that say what code is at an address. None of them guards against an
 * unload, so the caller must know that the code is alive. Most fail on a thread that the runtime knows,
 * unless it is in one of the profiler's callbacks; GetCodeInfo, GetFunctionFromIP and GetCurrentThreadID work
 * anywhere. */
#pragma once

#include <stdbool.h>

#include "probe/runtime/corprof.h"

#define CODE_ALIGNMENT 4

#define MODULE_DYNAMIC 0x4
#define MODULE_COLLECTIBLE 0x8
#define MODULE_FLAT_LAYOUT 0x20

struct address_range {
    uintptr_t start;
    uintptr_t end;
};

static inline bool address_range_contains(struct address_range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

/* GetCodeInfo: where a function's first body is. */
static inline bool get_function_code(struct com_object *info, uintptr_t function, struct address_range *code)
{
    uint32_t size = 0;
    hresult result =
        COM_METHOD(info, 5, uintptr_t, uintptr_t *, uint32_t *)(info, function, &code->start, &size);

    code->end = code->start + size;
    return result == S_OK && size;
}

/* GetFunctionFromIP. False for a dynamic method, as for native code. */
static inline bool get_function_with_metadata_at(struct com_object *info, uintptr_t address,
                                                 uintptr_t *function)
{
    return COM_METHOD(info, 7, uintptr_t, uintptr_t *)(info, address, function) == S_OK;
}

/* GetCurrentThreadID, which is the address of the runtime's Thread. False on a thread that it does not know.
 */
static inline bool get_current_thread(struct com_object *info, const uintptr_t **thread)
{
    return COM_METHOD(info, 13, const uintptr_t **)(info, thread) == S_OK && *thread;
}

/* GetFunctionInfo */
static inline bool get_function_token(struct com_object *info, uintptr_t function, uintptr_t *module,
                                      uint32_t *token)
{
    return COM_METHOD(info, 15, uintptr_t, void *, uintptr_t *, uint32_t *)(info, function, NULL, module,
                                                                            token) == S_OK;
}

/* GetModuleMetaData, for reading. */
static inline bool get_module_metadata(struct com_object *info, uintptr_t module, const struct guid *id,
                                       struct com_object **out)
{
    return COM_METHOD(info, 21, uintptr_t, uint32_t, const struct guid *,
                      struct com_object **)(info, module, 0, id, out) == S_OK;
}

/* GetModuleInfo2. It also succeeds with "incomplete", which is about the module's assembly. */
static inline bool get_module_image(struct com_object *info, uintptr_t module, const uint8_t **base,
                                    uint32_t *flags)
{
    return COM_METHOD(info, 70, uintptr_t, const uint8_t **, uint32_t, void *, void *, void *,
                      uint32_t *)(info, module, base, 0, NULL, NULL, NULL, flags) >= 0;
}

/* GetFunctionFromIP3, which also finds dynamic methods. Without the last argument it takes no lock. */
static inline bool get_function_at(struct com_object *info, uintptr_t address, uintptr_t *function)
{
    return COM_METHOD(info, 88, uintptr_t, uintptr_t *, void *)(info, address, function, NULL) == S_OK;
}

/* GetDynamicFunctionInfo. False for a function that has metadata. */
static inline bool get_dynamic_name(struct com_object *info, uintptr_t function, char16_t *name,
                                    uint32_t capacity)
{
    uint32_t length;

    return COM_METHOD(info, 89, uintptr_t, void *, void *, void *, uint32_t, uint32_t *,
                      char16_t *)(info, function, NULL, NULL, NULL, capacity, &length, name) == S_OK;
}

/* GetCodeInfo4. It succeeds for any address in managed code, but gives the body of code that holds it only
 * for the body's first byte; else something that does not start there. */
static inline bool get_code_from(struct com_object *info, uintptr_t address, struct address_range *code)
{
    uintptr_t start_and_size[2] = {0};
    uint32_t count;
    hresult result = COM_METHOD(info, 92, uintptr_t, uint32_t, uint32_t *,
                                uintptr_t *)(info, address, 1, &count, start_and_size);

    *code = (struct address_range){start_and_size[0], start_and_size[0] + start_and_size[1]};
    return result == S_OK;
}
