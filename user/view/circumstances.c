#include "view/circumstances.h"

static struct shown show_limit(bool is_known, uint64_t limit, struct shown (*show)(uint64_t))
{
    return is_known && limit ? show(limit) : shown_of(is_known ? "none" : NULL);
}

static struct shown show_setting(enum gc_setting index, struct setting setting)
{
    if (setting.source == SOURCE_ABSENT)
        return shown_of(NULL);
    if (setting_names[index].unit == UNIT_FLAG)
        return shown_of(setting.value ? "on" : "off");
    return setting.value ? show_value(setting_names[index].unit, number_of(setting.value))
                         : shown_of(index == SETTING_HardLimit ? "none" : "not set");
}

static struct circumstance circumstance_of_setting(enum gc_setting index, struct setting setting)
{
    static const char *const sources[] = {[SOURCE_UNKNOWN] = "unknown",
                                          [SOURCE_DEFAULT] = "default",
                                          [SOURCE_ENVIRONMENT] = "the environment",
                                          [SOURCE_RUNTIMECONFIG] = "runtimeconfig.json",
                                          [SOURCE_CONTAINER] = "the container's limit"};

    return (struct circumstance){setting_names[index].name, setting_names[index].title,
                                 show_setting(index, setting), shown_of(sources[setting.source])};
}

static struct circumstance plain(const char *name, const char *title, struct shown value)
{
    return (struct circumstance){.name = name, .title = title, .value = value, .source = {"-"}};
}

struct circumstance circumstance_of(const struct process_result *process, unsigned index)
{
    const struct description *description = &process->description;
    const char *version = description->runtime_version;

    switch (index) {
    case CIRCUMSTANCE_RUNTIME:
        return plain("runtime", "runtime",
                     shown_of(version && !version[strspn(version, "0123456789.")] ? version : NULL));
    case CIRCUMSTANCE_GC_MODE:
        return plain("gc_mode", "GC mode",
                     shown_of(description->mode ? name_of(&gc_mode_names, description->mode) : NULL));
    case CIRCUMSTANCE_LATENCY_MODE:
        return plain("latency_mode", "latency mode",
                     shown_of(process->totals.last_heaps
                                  ? name_of(&pause_mode_names, process->totals.last_pause_mode)
                                  : NULL));
    case CIRCUMSTANCE_CPUS:
        return plain("cpus", "CPUs", show_limit(description->cpus, description->cpus, show_count));
    case CIRCUMSTANCE_CPU_LIMIT:
        return plain("cpu_limit", "CPU quota",
                     show_limit(description->cpus, description->cpu_limit_millicores, show_millicores));
    case CIRCUMSTANCE_MEMORY_LIMIT:
        return plain("memory_limit", "memory limit",
                     show_limit(description->cpus, description->memory_limit_bytes, show_bytes));
    default:
        return circumstance_of_setting(index, process->settings.of[index]);
    }
}

static bool is_worth_a_word(const struct gc_settings *settings, enum gc_setting index)
{
    struct setting setting = settings->of[index];

    return setting_is_given(setting) || (index == SETTING_HardLimit && setting.value) ||
           (index == SETTING_Datas && settings->of[SETTING_Server].value) ||
           (index == SETTING_Concurrent && setting.source != SOURCE_ABSENT);
}

void circumstances_write_summary(FILE *out, const struct process_result *process)
{
    const char *lead = "  Settings    ";

    for (enum gc_setting index = 0; index < GC_SETTING_COUNT; index++) {
        struct circumstance setting = circumstance_of(process, index);

        if (!is_worth_a_word(&process->settings, index))
            continue;
        fprintf(out, "%s%s %s", lead, setting.title, setting.value.text);
        if (process->settings.of[index].source > SOURCE_DEFAULT)
            fprintf(out, " (by %s)", setting.source.text);
        lead = ", ";
    }
    fputs(*lead == ',' ? "\n" : "", out);
    if (process->description.cpu_limit_millicores)
        fprintf(out, "  CPU quota   %s, on %u\n",
                show_millicores(process->description.cpu_limit_millicores).text, process->description.cpus);
}
