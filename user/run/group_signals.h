/* Tells a signal that was sent to gctrace alone from one that was sent to its whole process group, as by
 * Ctrl-C or `kill %1`, and so has reached a launched command already. The signal itself does not say which,
 * so an idle process stands in the group and is asked whether it got one too. */
#pragma once

#include <stdbool.h>

/* Returns the descriptor to ask through, or -1. That process ends when that is closed. `arguments` are the
 * last of the program's. */
int group_signals_watch(char **arguments);

bool group_signals_saw(int group_watcher, int signal);
