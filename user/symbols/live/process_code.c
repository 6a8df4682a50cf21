#include "symbols/live/process_code.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

#define REFRESH_PAUSE_NS (50 * NS_PER_MS)

int process_code_take(struct process_code *code, const struct event *event)
{
    uint32_t key = event->type->key;

    if (key == EVENT_ClockStep)
        code->wall_lead_ns = FIELDS_OF(ClockStep, event).LeadNs;
    if (key == EVENT_Process) {
        SCOPED_MEMORY char *version = text_from_utf16(FIELDS_OF(Process, event).RuntimeVersion);

        code->runtime_major = version ? (unsigned)strtoul(version, NULL, 10) : 0;
    }
    /* The next look at the mappings will not be in vain. */
    if (key == EVENT_MethodLoadVerbose &&
        !code_map_find(&code->map, FIELDS_OF(Method, event).MethodStartAddress))
        code->next_refresh_ns = 0;
    /* The images say all that is needed of precompiled code. */
    if (!code->map.keeps_all || key == EVENT_BulkType ||
        (key == EVENT_MethodDCEndVerbose &&
         !(FIELDS_OF(Method, event).MethodFlags & (METHOD_JITTED | METHOD_DYNAMIC))))
        return 0;
    return identities_take(&code->jitted, event);
}

void process_code_free(struct process_code *code)
{
    code_map_close(&code->map);
    identities_free(&code->jitted);
}

bool process_code_catch_up(struct process_code *code, const struct event *event)
{
    if (code->gone || code->refreshed_ns > event->time_ns)
        return false;
    code->refreshed_ns = clock_ns(CLOCK_REALTIME) - code->wall_lead_ns;
    code->gone = !code_map_refresh(&code->map);
    return !code->gone;
}

bool process_code_look_again(struct process_code *code, const struct event *event)
{
    return monotonic_ns() >= code->next_refresh_ns && process_code_catch_up(code, event);
}

void process_code_note_vain_look(struct process_code *code)
{
    code->next_refresh_ns = monotonic_ns() + REFRESH_PAUSE_NS;
}
