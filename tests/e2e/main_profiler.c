/* A main profiler, such as an APM agent is. It counts the GCs that it is told of, and prints the count at
 * exit. */
#include <stdio.h>

#include "probe/runtime/corprof.h"

#define SET_EVENT_MASK_2 82
#define HIGH_BASIC_GC 0x10

static unsigned collections;

static hresult ignore(void)
{
    return S_OK;
}

static hresult query(void *self, const struct guid *id, void **out)
{
    static const uint32_t callback_10 = 0xcec5b60e;
    static const uint32_t callback_11 = 0x42350846;

    *out = id->a == callback_10 || id->a == callback_11 ? NULL : self;
    return *out ? S_OK : E_NOINTERFACE;
}

static hresult initialize(void *self, struct com_object *info)
{
    (void)self;
    return COM_METHOD(info, SET_EVENT_MASK_2, uint32_t, uint32_t)(info, 0, HIGH_BASIC_GC);
}

static hresult shut_down(void)
{
    printf("{\"type\":\"profiler\",\"collections\":%u}\n", collections);
    return fflush(stdout) ? E_FAIL : S_OK;
}

static hresult collection_started(void)
{
    collections++;
    return S_OK;
}

static const void *const profiler_methods[] = {query,
                                               ignore,
                                               ignore,
                                               initialize,
                                               shut_down,
                                               [5 ... 72] = ignore,
                                               collection_started,
                                               [74 ... 94] = ignore};
static struct com_object profiler = {profiler_methods};

static hresult create_instance(void *self, void *outer, const struct guid *id, void **out)
{
    (void)self;
    (void)outer;
    return query(&profiler, id, out);
}

static const void *const factory_methods[] = {query, ignore, ignore, create_instance, ignore};
static struct com_object factory = {factory_methods};

hresult DllGetClassObject(const struct guid *class_id, const struct guid *interface_id, void **out)
{
    (void)class_id;
    return query(&factory, interface_id, out);
}
