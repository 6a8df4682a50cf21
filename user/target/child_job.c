#include "target/child_job.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "target/file_reader.h"

void child_isolate(int parent)
{
    sigset_t all;

    /* Ctrl-C must not come between a mount and its removal, and the trace's descriptors must not outlive it.
     */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(parent, STDIN_FILENO);
    close_range(STDIN_FILENO + 1, ~0U, 0);
    file_reader_use_no_child();
}

static _Noreturn void run_child(int pipe, void (*work)(void *data), void *data, size_t size)
{
    child_isolate(pipe);
    work(data);
    _exit(write(STDIN_FILENO, data, size) < 0);
}

int child_job_start(struct child_job *job, pid_t target, uint64_t limit_ns, void (*work)(void *data),
                    void *data, size_t size, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        return fail(error, errno, "cannot make a pipe to reach process %d: %m", target);
    *job = (struct child_job){target, fork(), ends[0], monotonic_ns(), monotonic_ns() + limit_ns};
    if (!job->child)
        run_child(ends[1], work, data, size);
    close_fd(&ends[1]);
    if (job->child > 0)
        return 0;
    close_fd(&job->fd);
    return fail(error, errno, "cannot fork to reach process %d: %m", target);
}

void child_job_await(const struct child_job *job)
{
    poll(&(struct pollfd){.fd = job->fd, .events = POLLIN}, 1, ms_until(job->deadline_ns));
}

bool child_job_finish(struct child_job *job, void *data, size_t size)
{
    ssize_t count = read(job->fd, data, size);

    close_fd(&job->fd);
    if (count < 0)
        kill(job->child, SIGKILL);
    /* A child that is stuck in a target's file system may not die at once, and is not waited for. */
    if (waitpid(job->child, NULL, count < 0 ? WNOHANG : 0))
        job->child = 0;
    return count == (ssize_t)size;
}

void child_job_abandon(struct child_job *job)
{
    close_fd(&job->fd);
}

bool child_job_reap(const struct child_job *job)
{
    if (waitpid(job->child, NULL, WNOHANG))
        return true;
    if (monotonic_ns() > job->deadline_ns)
        kill(job->child, SIGKILL);
    return false;
}
