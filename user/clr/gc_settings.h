/* The GC's settings: their names, and a process's values with where each was set. */
#pragma once

#include "base/value.h"
#include "clr/own_events.h"
#include "gctrace/gc_figures.h"

/* The BitSettings of GCSettingsRundown. */
#define RUNDOWN_CONCURRENT 0x1
#define RUNDOWN_LARGE_PAGES 0x2
#define RUNDOWN_NO_AFFINITIZE 0x10

struct setting_names {
    const char *name; /* in gctrace's output */
    const char *title;
    const char *variable;    /* after DOTNET_ or COMPlus_. Its value is hexadecimal */
    const char *property;    /* among the configProperties of runtimeconfig.json, or NULL */
    unsigned property_since; /* the major version of .NET */
    enum unit unit;
};

extern const struct setting_names setting_names[GC_SETTING_COUNT];

/* A zeroed one knows none. A size or a count of 0 means that the GC chooses. */
struct gc_settings {
    struct setting {
        uint64_t value;
        enum setting_source source;
    } of[GC_SETTING_COUNT];
};

int emit_settings(struct event_origin origin, const struct gc_settings *settings);
/* Takes the payload of Settings. */
struct gc_settings gc_settings_of(struct payload payload);

/* Fills in what the runtime's own event has, and `settings` lacks. */
void gc_settings_add_rundown(struct gc_settings *settings, const struct clr_GCSettingsRundown *rundown);

static inline bool setting_is_off(struct setting setting)
{
    return setting.source != SOURCE_ABSENT && !setting.value;
}

static inline bool setting_is_given(struct setting setting)
{
    return setting.source == SOURCE_ENVIRONMENT || setting.source == SOURCE_RUNTIMECONFIG;
}

/* The GC then takes no limit for the whole heap. */
static inline bool settings_limit_each_heap(const struct gc_settings *settings)
{
    return settings->of[SETTING_SmallHardLimit].value != 0;
}

/* NULL if that runtime takes it only from the environment. */
static inline const char *setting_property(enum gc_setting setting, unsigned runtime_major)
{
    return runtime_major >= setting_names[setting].property_since ? setting_names[setting].property : NULL;
}
