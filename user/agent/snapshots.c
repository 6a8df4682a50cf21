#include "agent/snapshots.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/scope.h"

bool snapshot_is_due(const struct memory_log *log, double share)
{
    const struct container_memory *container = &log->sample.container;
    const struct memory_point *last = log->points.count ? &log->points.items[log->points.count - 1] : NULL;
    bool is_due = last && container->limit_bytes && account_knows(&log->account, PART_GC_OBJECTS) &&
                  (double)container_held_bytes(container) >= share * (double)container->limit_bytes;

    /* The room that the GC keeps for new objects goes with those that live. */
    for (uint32_t grower = 0; is_due && grower < GROWER_COUNT; grower++)
        is_due = grower == GROWER_OF(CHARGE_OWN) || grower == GROWER_OF(CHARGE_PAGE_CACHE) ||
                 last->bytes[grower] <= (grower == PART_GC_FREE ? 2 : 1) * last->bytes[PART_GC_OBJECTS];
    return is_due;
}

/* A process of its own takes the walk, so that the agent goes on with all the others. It has the usual guard
 * against getting the target killed, and it writes with the agent's rights to the file that is open already.
 */
int snapshot_make(const struct pending_capture *capture, int file, uint64_t max_bytes)
{
    char pid[16];
    char *arguments[] = {"gctrace", "heap",        "--save-only", "-p",        pid,
                         "-o",      "/dev/stdout", "--log",       "/dev/null", NULL};
    sigset_t none;
    pid_t child;
    int status;

    snprintf(pid, sizeof(pid), "%u", capture->pid);
    sigemptyset(&none);
    child = fork();
    if (child < 0)
        return -errno;
    if (!child) {
        if (dup2(file, STDOUT_FILENO) >= 0 && !prctl(PR_SET_PDEATHSIG, SIGKILL) &&
            !setrlimit(RLIMIT_FSIZE, &(struct rlimit){max_bytes, max_bytes}) &&
            !sigprocmask(SIG_SETMASK, &none, NULL))
            execve("/proc/self/exe", arguments, environ);
        _exit(127);
    }
    return waitpid(child, &status, 0) == child && !status ? 0 : -ECANCELED;
}
