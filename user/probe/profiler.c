/* What the runtime loads: a COM class factory and a notification-only profiler, for each of the two
 * instances. The objects are static, so reference counts mean nothing. */
#include <errno.h>

#include "base/util.h"
#include "probe/deliver.h"
#include "probe/lifecycle.h"
#include "probe/steering.h"

struct instance_object {
    const void *const *methods;
    enum instance instance;
};

static struct probe probe;

static const struct guid profiler_interfaces[] = {
    {0x00000000, 0x0000, 0x0000, {0xc0, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x46}}, /* IUnknown */
    {0x176fbed1, 0xa55c, 0x4796, {0x98, 0xca, 0xa9, 0xda, 0x0e, 0xf8, 0x83, 0xe7}}, /* ICorProfilerCallback */
    {0x8a8cc829, 0xccf2, 0x49fe, {0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a}},
    {0x4fd2ed52, 0x7731, 0x4b8d, {0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5}},
    {0x7b63b2e3, 0x107d, 0x4d48, {0xb2, 0xf6, 0xf6, 0x1e, 0x22, 0x94, 0x70, 0xd2}},
    {0x8dfba405, 0x8c9f, 0x45f8, {0xbf, 0xfa, 0x83, 0xb1, 0x4c, 0xef, 0x78, 0xb5}},
    {0xfc13df4b, 0x4448, 0x4f4f, {0x95, 0x0c, 0xba, 0x8d, 0x19, 0xd0, 0x0c, 0x36}},
    {0xf76a2dba, 0x1d52, 0x4539, {0x86, 0x6c, 0x2a, 0xa5, 0x18, 0xf9, 0xef, 0xc3}},
    {0x5bed9b15, 0xc079, 0x4d47, {0xbf, 0xe2, 0x21, 0x5a, 0x14, 0x0c, 0x07, 0xe0}},
    {0x27583ec3, 0xc8f5, 0x482f, {0x80, 0x52, 0x19, 0x4b, 0x8c, 0xe4, 0x70, 0x5a}},
    {0xcec5b60e, 0xc69c, 0x495f, {0x87, 0xf6, 0x84, 0xd2, 0x8e, 0xe1, 0x6f, 0xfb}},
    {0x42350846,
     0xaaed,
     0x47f7,
     {0xb1, 0x28, 0xfd, 0x0c, 0x98, 0x88, 0x1c, 0xde}}, /* ICorProfilerCallback11 */
};

static const struct guid profiler_info12 = {
    0x27b24ccd, 0x1cb1, 0x47c5, {0x96, 0xee, 0x98, 0x19, 0x0d, 0xc3, 0x09, 0x59}};

static hresult ignore(void)
{
    return S_OK;
}

static uint32_t count_reference(void)
{
    return 1;
}

static hresult query_profiler(struct instance_object *self, const struct guid *id, void **out)
{
    *out = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(profiler_interfaces); i++)
        if (!memcmp(id, &profiler_interfaces[i], sizeof(*id)))
            *out = self;
    return *out ? S_OK : E_NOINTERFACE;
}

static void session_changed(const void *session, uint32_t is_enabled, uint8_t level, uint64_t keywords)
{
    int callers_errno = errno;

    (void)is_enabled, (void)level, (void)keywords;
    if (sessions_note_change(&probe.sessions, session != NULL))
        steering_request(&probe);
    errno = callers_errno;
}

static void runtime_session_changed(const void *session, uint32_t is_enabled, uint8_t level,
                                    uint64_t keywords)
{
    atomic_store(&probe.sessions.keywords, keywords);
    session_changed(session, is_enabled, level, keywords);
}

static hresult begin(struct instance_object *self, struct com_object *runtime, bool at_startup)
{
    struct com_object *info;
    hresult result = query_interface(runtime, &profiler_info12, &info);

    probe.sessions.callback = session_changed;
    probe.sessions.runtime_callback = runtime_session_changed;
    return result == S_OK ? lifecycle_initialize(&probe, self->instance, info, at_startup) : result;
}

static hresult initialize(struct instance_object *self, struct com_object *runtime)
{
    return begin(self, runtime, true);
}

static hresult initialize_for_attach(struct instance_object *self, struct com_object *runtime)
{
    return begin(self, runtime, false);
}

static hresult shut_down(void)
{
    lifecycle_exit(&probe);
    return S_OK;
}

/* The runtime does not call Shutdown on every way out. */
__attribute__((destructor)) static void at_exit(void)
{
    lifecycle_exit(&probe);
}

/* The runtime passes more arguments, which are of no use here. */
static hresult event_delivered(struct instance_object *self, uintptr_t provider, uint32_t id,
                               uint32_t version, uint32_t metadata_size, const void *metadata,
                               uint32_t payload_size, const void *payload)
{
    struct runtime_event event = {
        provider, id, version, metadata, metadata_size, {cursor_over(payload, payload_size), sizeof(void *)}};
    int callers_errno = errno;

    deliver(&probe, self->instance, &event);
    errno = callers_errno;
    return S_OK;
}

/* The managed half of the runtime's own provider is among the last things that start-up makes. Those of the
 * native half are made before any profiler loads, and the steering thread's are the library's own. */
static hresult provider_created(void)
{
    if (!pthread_equal(pthread_self(), probe.sessions.thread))
        atomic_store(&probe.runtime_started, true);
    return S_OK;
}

static hresult assembly_unloading(void)
{
    unloads_note(&probe.unloads, NULL, 0);
    return S_OK;
}

static hresult exception_thrown(struct instance_object *self, const uintptr_t *exception)
{
    int callers_errno = errno;

    (void)self;
    deliver_exception(&probe, exception);
    errno = callers_errno;
    return S_OK;
}

static hresult dynamic_method_unloading(struct instance_object *self, uintptr_t function)
{
    unloads_note(&probe.unloads, probe.sessions.info[self->instance], function);
    return S_OK;
}

static hresult load_as_notification_only(struct instance_object *self, int32_t *answer)
{
    (void)self;
    *answer = 1;
    return S_OK;
}

static const void *const profiler_methods[] = {
    [0] = query_profiler,
    [1 ... 2] = count_reference,
    [3] = initialize,
    [4] = shut_down,
    [5 ... 10] = ignore,
    [11] = assembly_unloading,
    [12 ... 53] = ignore,
    [54] = exception_thrown,
    [55 ... 79] = ignore,
    [80] = initialize_for_attach,
    [81 ... 93] = ignore,
    [94] = dynamic_method_unloading,
    [95] = event_delivered,
    [96] = provider_created,
    [97] = load_as_notification_only,
};

static struct instance_object profilers[] = {{profiler_methods, INSTANCE_BASE},
                                             {profiler_methods, INSTANCE_EXTRA}};

static hresult query_factory(struct instance_object *self, const struct guid *id, void **out)
{
    (void)id;
    *out = self;
    return S_OK;
}

static hresult create_instance(struct instance_object *self, void *outer, const struct guid *id, void **out)
{
    (void)outer;
    return query_profiler(&profilers[self->instance], id, out);
}

static const void *const factory_methods[] = {query_factory, count_reference, count_reference,
                                              create_instance, ignore};

static struct instance_object factories[] = {{factory_methods, INSTANCE_BASE},
                                             {factory_methods, INSTANCE_EXTRA}};

__attribute__((visibility("default"))) hresult DllGetClassObject(const struct guid *class_id,
                                                                 const struct guid *interface_id, void **out);

hresult DllGetClassObject(const struct guid *class_id, const struct guid *interface_id, void **out)
{
    for (int instance = 0; instance < INSTANCE_COUNT; instance++) {
        const uint8_t id[sizeof(*class_id)] = PROBE_CLSID((uint8_t)instance);

        if (!memcmp(class_id, id, sizeof(id)))
            return query_factory(&factories[instance], interface_id, out);
    }
    return CLASS_E_CLASSNOTAVAILABLE;
}
