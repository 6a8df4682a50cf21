/* What the symbolizer knows of one running process's code. */
#pragma once

#include "clr/own_events.h"
#include "symbols/code_map.h"
#include "symbols/identities.h"

struct process_code {
    struct code_map map;
    uint64_t refreshed_ns; /* on the clock of events */
    uint64_t wall_lead_ns; /* how far steps have put the wall clock ahead of that */
    uint64_t next_refresh_ns;
    bool gone;
    /* Only if the map keeps all. */
    struct identities jitted;
    unsigned runtime_major;
};

/* Returns 0 or -ENOMEM. */
int process_code_take(struct process_code *code, const struct event *event);
void process_code_free(struct process_code *code);

/* Makes the mappings at least as new as the event, if the process still lives. Returns whether it read them.
 */
bool process_code_catch_up(struct process_code *code, const struct event *event);

/* Likewise for an address that is in none of them, but not soon after a look that was in vain. */
bool process_code_look_again(struct process_code *code, const struct event *event);
void process_code_note_vain_look(struct process_code *code);
