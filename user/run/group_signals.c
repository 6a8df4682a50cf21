#include "run/group_signals.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/scope.h"
#include "base/util.h"

#define NAME "signal-watcher"
/* The members of a group get a signal one after the other. */
#define SIGNAL_WAIT_NS (20 * NS_PER_MS)
#define ANSWER_WAIT_MS 500

/* So that `pkill gctrace`, with or without -f, does not take it for gctrace. */
static void change_name(char **arguments)
{
    char *start = program_invocation_name;

    while (arguments[1])
        arguments++;
    strncpy(start, NAME, (size_t)(*arguments + strlen(*arguments) - start));
    prctl(PR_SET_NAME, NAME);
}

static _Noreturn void stand_by(int fd, char **arguments)
{
    sigset_t set;
    int number;

    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    change_name(arguments);
    dup2(fd, STDIN_FILENO);
    close_range(STDIN_FILENO + 1, ~0U, 0);
    while (recv(STDIN_FILENO, &number, sizeof(number), 0) == sizeof(number)) {
        sigemptyset(&set);
        sigaddset(&set, number);
        number = sigtimedwait(&set, NULL, &(struct timespec){.tv_nsec = SIGNAL_WAIT_NS});
        send(STDIN_FILENO, &number, sizeof(number), 0);
    }
    _exit(0);
}

int group_signals_watch(char **arguments)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        return -1;
    if (!fork())
        stand_by(pair[1], arguments);
    close(pair[1]);
    return pair[0];
}

bool group_signals_saw(int group_watcher, int signal)
{
    int answer = 0;

    if (send(group_watcher, &signal, sizeof(signal), MSG_NOSIGNAL) > 0 &&
        poll(&(struct pollfd){.fd = group_watcher, .events = POLLIN}, 1, ANSWER_WAIT_MS) > 0)
        recv(group_watcher, &answer, sizeof(answer), 0);
    return answer == signal;
}
