/* Learns the GC's settings in one process, once its GC has started. Their values come from the probe library,
 * and where each was set from the process's environment, which wins, and its runtimeconfig.json. */
#pragma once

#include "clr/gc_settings.h"
#include "gctrace/control.h"
#include "target/proc.h"

/* A zeroed one has not been asked. */
struct settings_question {
    enum {
        SETTINGS_UNASKED,
        SETTINGS_ASKED,
        SETTINGS_ANSWERED,
        SETTINGS_REPORTED,
    } stage;
    uint64_t next_look_ns;
    struct gc_settings settings;
};

/* For each turn. Returns true once, when the library is to be asked. */
bool settings_must_ask(struct settings_question *question, const struct proc *proc);

void settings_take_answer(struct settings_question *question, const struct gc_setting_values *answer);

/* Sends the event, if there is an answer that has not been sent. Returns what the sink does. */
int settings_report(struct settings_question *question, struct event_origin origin);
