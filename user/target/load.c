#include "target/load.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "gctrace/control.h"
#include "target/door.h"
#include "target/file_reader.h"
#include "target/inspect.h"
#include "target/lend.h"

#define LOAD_WAIT_NS (5 * NS_PER_S)
/* After its own deadline the child has this long to clean up before it is killed. */
#define CLEAN_UP_NS (2 * NS_PER_S)
/* A process that is older and has no diagnostics socket will never have one. */
#define SOCKET_DUE_NS (2 * NS_PER_S)
#define RETRY_MS 5

#define HRESULT_RUNTIME_STARTING 0x8013135BU
#define HRESULT_MAIN_SLOT_TAKEN 0x8013136AU
#define HRESULT_LIBRARY_NOT_FOUND 0x8007007EU

struct outcome {
    int result;
    struct error error;
};

struct attempt {
    struct proc proc;
    struct temp_folder folder;
    uint64_t deadline_ns;
};

static int attach_instance(const struct attempt *attempt, enum instance instance, const char *path,
                           struct error *error)
{
    const uint8_t class_id[] = PROBE_CLSID((uint8_t)instance);
    const struct proc *proc = &attempt->proc;
    uint32_t hresult = 0;

    for (;; sleep_ms(RETRY_MS)) {
        int result = ipc_attach_profiler(proc, &attempt->folder, class_id, path, attempt->deadline_ns,
                                         &hresult, error);
        bool starting = result ? result == -EAGAIN && proc_age_ns(proc) < SOCKET_DUE_NS
                               : hresult == HRESULT_RUNTIME_STARTING;

        if (starting && monotonic_ns() < attempt->deadline_ns)
            continue;
        if (result || !hresult || hresult == HRESULT_ALREADY_LOADED)
            return result;
        break;
    }
    if (hresult == HRESULT_RUNTIME_STARTING)
        return fail(
            error, EBUSY,
            "the runtime in process %d has not finished starting: if it waits for a diagnostic port, resume "
            "it and try again",
            proc->pid);
    if (hresult == HRESULT_LIBRARY_NOT_FOUND)
        return fail(
            error, ENOENT,
            "process %d cannot load the probe library: make the file readable by all, and check that it is "
            "built for the process's architecture and that SELinux or AppArmor lets the process map it",
            proc->pid);
    return fail(error, EIO, "the runtime in process %d refused the probe library with error 0x%08X: %s",
                proc->pid, hresult,
                hresult == HRESULT_MAIN_SLOT_TAKEN
                    ? "it has all the profilers that it takes; restart it with fewer"
                    : "gctrace needs .NET 8 or later, and its own libgctrace-probe.so");
}

static int attach(const struct attempt *attempt, const char *path, struct error *error)
{
    int result = attach_instance(attempt, INSTANCE_BASE, path, error);

    return result ? result : attach_instance(attempt, INSTANCE_EXTRA, path, error);
}

static bool sees_same_file(const struct proc *proc, const char *path)
{
    SCOPED_FD int fd = proc_open_path(proc, path, O_PATH);
    struct stat theirs;
    struct stat ours;

    return fd >= 0 && !fstat(fd, &theirs) && !stat(path, &ours) && theirs.st_dev == ours.st_dev &&
           theirs.st_ino == ours.st_ino;
}

static int attach_on_loan(const struct attempt *attempt, const char *library, struct error *error)
{
    char path[PATH_MAX];
    struct loan loan;
    SCOPED_MEMORY char *version = NULL;
    int result = loan_begin(&loan, &attempt->proc, &attempt->folder, library, error);

    /* A folder that cannot take a mount point seldom has a socket, which is then the trouble to tell of. */
    if (result)
        return ipc_runtime_version(&attempt->proc, &attempt->folder, attempt->deadline_ns, &version, error)
                   ?: result;
    snprintf(path, sizeof(path), "%s/%s", attempt->folder.path, loan.name);
    result = attach(attempt, path, error);
    loan_end(&loan, &attempt->proc, &attempt->folder);
    return result;
}

/* Returns 1 if the library is there already. */
static int await_runtime(struct attempt *attempt, pid_t pid, struct error *error)
{
    for (;; sleep_ms(RETRY_MS)) {
        struct door door;
        int result = proc_open(&attempt->proc, pid, error);

        if (result)
            return result;
        if (door_find(&door, &attempt->proc))
            return 1;
        result = inspect_runtime(&attempt->proc, error);
        if (result != -EAGAIN || monotonic_ns() >= attempt->deadline_ns)
            return result ? result : inspect_running(&attempt->proc, error);
        proc_close(&attempt->proc);
    }
}

/* Runs in the child, whose exit releases what this opens. */
static int load(pid_t pid, const char *library, struct error *error)
{
    struct attempt attempt = {.deadline_ns = monotonic_ns() + LOAD_WAIT_NS};
    struct door door;
    int result = await_runtime(&attempt, pid, error);

    if (!result)
        result = temp_folder_open(&attempt.folder, &attempt.proc, error);
    if (result)
        return result > 0 ? 0 : result;
    /* By its path if that works, since a mount leaves the file nameless in /proc/PID/maps. */
    result = sees_same_file(&attempt.proc, library) ? attach(&attempt, library, error) : -ENOENT;
    if (result == -ENOENT)
        result = attach_on_loan(&attempt, library, error);
    if (!result && !door_find(&door, &attempt.proc))
        return fail(
            error, EIO,
            "the probe library did not start in process %d, which may be out of threads or descriptors, or "
            "forbidden to call memfd_create: restart it with higher limits",
            pid);
    if (result && proc_open(&attempt.proc, pid, &(struct error){0}) == -ESRCH)
        return fail(error, ESRCH,
                    "process %d exited before it could be traced: launch it with `gctrace run --`", pid);
    return result;
}

static _Noreturn void run_child(int pipe, pid_t pid, const char *library)
{
    struct outcome outcome = {0};
    sigset_t all;

    /* Ctrl-C must not come between a mount and its removal, and the trace's descriptors must not outlive it.
     */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(pipe, STDIN_FILENO);
    close_range(STDIN_FILENO + 1, ~0U, 0);
    file_reader_use_no_child();
    outcome.result = load(pid, library, &outcome.error);
    _exit(write(STDIN_FILENO, &outcome, sizeof(outcome)) < 0);
}

int load_start(struct load_job *job, pid_t pid, const char *library, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        return fail(error, errno, "cannot make a pipe to load process %d: %m", pid);
    *job =
        (struct load_job){pid, fork(), ends[0], monotonic_ns(), monotonic_ns() + LOAD_WAIT_NS + CLEAN_UP_NS};
    if (!job->child)
        run_child(ends[1], pid, library);
    close_fd(&ends[1]);
    if (job->child > 0)
        return 0;
    close_fd(&job->fd);
    return fail(error, errno, "cannot fork to load process %d: %m", pid);
}

int load_finish(struct load_job *job, struct error *error)
{
    struct outcome outcome;
    ssize_t size = read(job->fd, &outcome, sizeof(outcome));

    close_fd(&job->fd);
    if (size < 0)
        kill(job->child, SIGKILL);
    /* A child that is stuck in a target's file system may not die at once, and is not waited for. */
    if (waitpid(job->child, NULL, size < 0 ? WNOHANG : 0))
        job->child = 0;
    if (size != sizeof(outcome))
        return fail(
            error, ETIMEDOUT,
            "loading the probe library into process %d did not finish: check that its file system answers",
            job->target);
    *error = outcome.error;
    return outcome.result;
}

void load_abandon(struct load_job *job)
{
    close_fd(&job->fd);
}

bool load_reap(const struct load_job *job)
{
    if (waitpid(job->child, NULL, WNOHANG))
        return true;
    if (monotonic_ns() > job->deadline_ns)
        kill(job->child, SIGKILL);
    return false;
}

int load_now(pid_t pid, const char *library, struct error *error)
{
    struct load_job job;
    int result = load_start(&job, pid, library, error);

    if (result)
        return result;
    poll(&(struct pollfd){.fd = job.fd, .events = POLLIN}, 1, ms_until(job.deadline_ns));
    return load_finish(&job, error);
}
