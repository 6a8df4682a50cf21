#include "run/launch.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "run/group_signals.h"
#include "run/io/invoker.h"
#include "run/io/message.h"
#include "source/usdt/library.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128

void launch_exec(char **command, const char *library, uint64_t token)
{
    struct error error;

    if (invoker_become(&error) || (library && library_set_environment(library, token, &error)))
        _exit(failed(&error));
    if (library && access(library, R_OK)) {
        say("the command's user cannot read %s: %m; make it readable, or run `sudo make install`", library);
        _exit(STATUS_FAILED);
    }
    execvp(command[0], command);
    if (errno == ENOENT) {
        say("%s: command not found; give its full path%s", command[0],
            getenv("SUDO_UID") ? ", since sudo has a PATH of its own" : "");
        _exit(STATUS_NOT_FOUND);
    }
    say("cannot run %s: %m; a .dll is run as `dotnet NAME.dll`", command[0]);
    _exit(STATUS_CANNOT_RUN);
}

pid_t launch(char **command, const char *library, uint64_t token, const struct inheritance *inheritance,
             struct error *error)
{
    pid_t child = fork();

    if (child < 0)
        return fail(error, errno, "cannot start %s: %m", command[0]);
    if (child)
        return child;
    setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->signal_mask, NULL);
    launch_exec(command, library, token);
}

void launch_forward(pid_t child, int group_watcher, const struct signalfd_siginfo *signal)
{
    bool has_it = group_signals_saw(group_watcher, (int)signal->ssi_signo) && getpgid(child) == getpgrp();

    if (!has_it && (pid_t)signal->ssi_pid != child)
        kill(child, (int)signal->ssi_signo);
}

int launch_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -WTERMSIG(wait_status);
}

int launch_mirror(int status)
{
    sigset_t set;

    if (status >= 0)
        return status;
    prctl(PR_SET_DUMPABLE, 0); /* the command's core is the one to look at */
    signal(-status, SIG_DFL);
    sigemptyset(&set);
    sigaddset(&set, -status);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(-status);
    return STATUS_SIGNAL_BASE - status;
}
