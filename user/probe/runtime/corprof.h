/* The part of the runtime's profiling interface that the library calls. These are COM objects: the first word
 * of one points to a table of functions, and each function's place in it is fixed. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <uchar.h>

typedef int32_t hresult;
#define S_OK 0
#define E_NOINTERFACE ((hresult)0x80004002)
#define E_FAIL ((hresult)0x80004005)
#define CLASS_E_CLASSNOTAVAILABLE ((hresult)0x80040111)

struct guid {
    uint32_t a;
    uint16_t b;
    uint16_t c;
    uint8_t d[8];
};

struct com_object {
    const void *const *methods;
};

struct provider_config {
    const char16_t *name;
    uint64_t keywords;
    uint32_t level;
    const char16_t *filter;
};

#define COM_METHOD(object, slot, ...) ((hresult(*)(struct com_object *, __VA_ARGS__))(object)->methods[slot])

static inline hresult query_interface(struct com_object *object, const struct guid *id,
                                      struct com_object **out)
{
    return COM_METHOD(object, 0, const struct guid *, struct com_object **)(object, id, out);
}

/* The rest are methods of ICorProfilerInfo12. */

/* Returns once there has been a full, blocking GC. */
static inline hresult force_gc(struct com_object *info)
{
    return ((hresult(*)(struct com_object *))info->methods[28])(info);
}

static inline hresult get_runtime_version(struct com_object *info, uint16_t version[3])
{
    return COM_METHOD(info, 67, void *, void *, uint16_t *, uint16_t *, uint16_t *, void *, uint32_t, void *,
                      void *)(info, NULL, NULL, &version[0], &version[1], &version[2], NULL, 0, NULL, NULL);
}

#define MONITOR_EXCEPTIONS 0x40

/* Also asks for AssemblyUnloadStarted (0x8) and DynamicMethodUnloaded (0x4, high), and for the callbacks of
 * `more`. It takes no lock, and any thread may call it. */
static inline hresult monitor_event_pipe(struct com_object *info, uint32_t more)
{
    return COM_METHOD(info, 82, uint32_t, uint32_t)(info, 0x8 | more, 0x80 | 0x4);
}

static inline hresult start_session(struct com_object *info, uint32_t count,
                                    const struct provider_config *configs, uint64_t *session)
{
    return COM_METHOD(info, 101, uint32_t, const struct provider_config *, int32_t,
                      uint64_t *)(info, count, configs, 0, session);
}

static inline hresult stop_session(struct com_object *info, uint64_t session)
{
    return COM_METHOD(info, 103, uint64_t)(info, session);
}

/* The runtime passes more arguments. `session` is NULL when one stops, and the rest is of all together. */
typedef void provider_callback(const void *session, uint32_t is_enabled, uint8_t level, uint64_t keywords);

/* Makes a provider without events, which is called back as each session that names it starts and stops. It
 * takes ICorProfilerInfo14, which came with .NET 8. */
static inline hresult create_provider(struct com_object *info, const char16_t *name,
                                      provider_callback *callback, uintptr_t *handle)
{
    static const struct guid info14 = {
        0xf460e352, 0xd76d, 0x4fe9, {0x83, 0x5f, 0xf6, 0xaf, 0x9d, 0x6e, 0x86, 0x2d}};

    return query_interface(info, &info14, &info)
               ?: COM_METHOD(info, 113, const char16_t *, provider_callback *, uintptr_t *)(info, name,
                                                                                            callback, handle);
}

static inline hresult get_provider_name(struct com_object *info, uintptr_t provider, char16_t *name,
                                        uint32_t capacity)
{
    uint32_t length;

    return COM_METHOD(info, 105, uintptr_t, uint32_t, uint32_t *, char16_t *)(info, provider, capacity,
                                                                              &length, name);
}
