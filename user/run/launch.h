/* Runs a command with the probe library loaded from its start. To whoever started gctrace, the command keeps
 * its standard streams, its signals and its exit status. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/error.h"

/* What gctrace changes for itself, and a command must get as it was. */
struct inheritance {
    sigset_t signal_mask;
    struct sigaction child_action;
    struct rlimit open_files;
};

/* Replaces this process with the command. If that fails it says why, and exits as a shell would. */
_Noreturn void launch_exec(char **command, const char *library, uint64_t token);

/* Returns the pid of the child that runs the command, or -errno. */
pid_t launch(char **command, const char *library, uint64_t token, const struct inheritance *inheritance,
             struct error *error);

/* Passes a signal on, unless the child has had it as well. See group_signals.h. */
void launch_forward(pid_t child, int group_watcher, const struct signalfd_siginfo *signal);

/* The exit status in a wait status, or minus the signal that ended the command. */
int launch_status(int wait_status);

/* For when all is written: returns such a status if it is one to exit with, or ends this process by its
 * signal. */
int launch_mirror(int status);
