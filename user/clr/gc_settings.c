#include "clr/gc_settings.h"

const struct setting_names setting_names[GC_SETTING_COUNT] = {
#define SETTING(id, name, unit, gc_name, variable, property, since, title) \
    {#name, title, variable, property, since, UNIT_##unit},
#include "gctrace/gc_settings.def"
};

_Static_assert(sizeof(struct clr_Settings) == sizeof(struct gc_settings), "the event has every setting");

int emit_settings(struct event_origin origin, const struct gc_settings *settings)
{
    struct buffer payload = {0};

    for (enum gc_setting setting = 0; setting < GC_SETTING_COUNT; setting++) {
        buffer_u64(&payload, settings->of[setting].value);
        buffer_u32(&payload, settings->of[setting].source);
    }
    return emit_event(origin, EVENT_Settings, &payload);
}

struct gc_settings gc_settings_of(struct payload payload)
{
    struct gc_settings settings = {0};

    for (struct setting *setting = settings.of; setting < settings.of + GC_SETTING_COUNT; setting++) {
        uint64_t value = cursor_u64(&payload.bytes);
        uint32_t source = cursor_u32(&payload.bytes);

        if (source != SOURCE_ABSENT)
            *setting = (struct setting){value, source <= SOURCE_CONTAINER ? source : SOURCE_UNKNOWN};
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
