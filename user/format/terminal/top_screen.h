/* What `gctrace top` draws, and its keys: the list of processes, or one of them in full. */
#pragma once

#include "view/overview.h"

/* A zeroed one shows the list. */
struct top_screen {
    uint32_t pid;       /* of the row that is chosen, or 0 for the first */
    uint32_t drawn_pid; /* of the row that was drawn as chosen, which may have moved since */
    bool is_open;       /* so that process is shown */
    size_t first_row;
    int first_line; /* of an open one */
};

/* The screen must be open. Both refresh the overview. The first returns false if the user has asked to quit.
 */
bool top_screen_take_keys(struct top_screen *top, struct overview *overview, bool *has_taken);
/* `message` is shown at the bottom, if it is not empty. */
void top_screen_draw(struct top_screen *top, struct overview *overview, const char *message);
