#include "clr/gc_settings.h"

const struct setting_names setting_names[GC_SETTING_COUNT] = {
#define SETTING(id, name, unit, gc_name, variable, property, since, title) \
    {#name, title, variable, property, since, UNIT_##unit},
#include "gctrace/gc_settings.def"
};

_Static_assert(sizeof(struct clr_Settings) == GC_SETTING_COUNT * (sizeof(uint64_t) + sizeof(uint32_t)),
               "the event has every setting, in pairs");

int emit_settings(struct event_origin origin, const struct gc_settings *settings)
{
    struct buffer payload = {0};

    for (const struct setting *pair = settings->of; pair < settings->of + GC_SETTING_COUNT; pair += 2) {
        buffer_u64(&payload, pair[0].value);
        buffer_u64(&payload, pair[1].value);
        buffer_u32(&payload, pair[0].source);
        buffer_u32(&payload, pair[1].source);
    }
    return emit_event(origin, EVENT_Settings, &payload);
}

static struct setting setting_of(uint64_t value, uint32_t source)
{
    return (struct setting){source == SOURCE_ABSENT ? 0 : value,
                            source <= SOURCE_CONTAINER ? source : SOURCE_UNKNOWN};
}

struct gc_settings gc_settings_of(struct payload payload)
{
    struct gc_settings settings = {0};

    for (struct setting *pair = settings.of; pair < settings.of + GC_SETTING_COUNT; pair += 2) {
        uint64_t first = cursor_u64(&payload.bytes);
        uint64_t second = cursor_u64(&payload.bytes);

        pair[0] = setting_of(first, cursor_u32(&payload.bytes));
        pair[1] = setting_of(second, cursor_u32(&payload.bytes));
    }
    return settings;
}

static void add(struct setting *setting, uint64_t value)
{
    if (setting->source == SOURCE_ABSENT)
        *setting = (struct setting){value, SOURCE_UNKNOWN};
}

void gc_settings_add_rundown(struct gc_settings *settings, const struct clr_GCSettingsRundown *rundown)
{
    add(&settings->of[SETTING_Concurrent], (rundown->BitSettings & RUNDOWN_CONCURRENT) != 0);
    add(&settings->of[SETTING_NoAffinitize], (rundown->BitSettings & RUNDOWN_NO_AFFINITIZE) != 0);
    add(&settings->of[SETTING_HardLimit], rundown->HardLimit);
    add(&settings->of[SETTING_Gen0Size], rundown->Gen0MinBudgetConfig);
    add(&settings->of[SETTING_Gen0MaxBudget], rundown->Gen0MaxBudgetConfig);
}
