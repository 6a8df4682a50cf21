#include "source/usdt/load.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "gctrace/control.h"
#include "source/usdt/control_socket.h"
#include "target/bind_mount.h"
#include "target/inspect.h"

#define LOAD_WAIT_NS (5 * NS_PER_S)
/* After its own deadline the child has this long to clean up before it is killed. */
#define CLEAN_UP_NS (2 * NS_PER_S)
#define RETRY_MS 5

#define HRESULT_RUNTIME_STARTING 0x8013135BU
#define HRESULT_MAIN_SLOT_TAKEN 0x8013136AU
#define HRESULT_LIBRARY_NOT_FOUND 0x8007007EU

struct loading {
    pid_t pid;
    const char *library;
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

static int attach_through_mount(const struct attempt *attempt, const char *library, struct error *error)
{
    char path[PATH_MAX];
    struct bind_mount bind_mount;
    SCOPED_MEMORY char *version = NULL;
    int result = bind_mount_begin(&bind_mount, &attempt->proc, &attempt->folder, library, error);

    /* A folder that cannot take a mount point seldom has a socket, which is then the trouble to tell of. */
    if (result)
        return ipc_runtime_version(&attempt->proc, &attempt->folder, attempt->deadline_ns, &version, error)
                   ?: result;
    snprintf(path, sizeof(path), "%s/%s", attempt->folder.path, bind_mount.name);
    result = attach(attempt, path, error);
    bind_mount_end(&bind_mount, &attempt->proc, &attempt->folder);
    return result;
}

/* Returns 1 if the library is there already. */
static int await_runtime(struct attempt *attempt, pid_t pid, struct error *error)
{
    for (;; sleep_ms(RETRY_MS)) {
        struct control_socket control_socket;
        int result = proc_open(&attempt->proc, pid, error);

        if (result)
            return result;
        if (control_socket_find(&control_socket, &attempt->proc))
            return control_socket_check_version(&control_socket, &attempt->proc, error) ?: 1;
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
    struct control_socket control_socket;
    int result = await_runtime(&attempt, pid, error);

    if (!result)
        result = temp_folder_open(&attempt.folder, &attempt.proc, error);
    if (result)
        return result > 0 ? 0 : result;
    /* By its path if that works, since a mount leaves the file nameless in /proc/PID/maps. */
    result = sees_same_file(&attempt.proc, library) ? attach(&attempt, library, error) : -ENOENT;
    if (result == -ENOENT)
        result = attach_through_mount(&attempt, library, error);
    if (!result && !control_socket_find(&control_socket, &attempt.proc))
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

static void run_load(void *data)
{
    struct loading *loading = data;

    loading->result = load(loading->pid, loading->library, &loading->error);
}

int load_start(struct child_job *job, pid_t pid, const char *library, struct error *error)
{
    struct loading loading = {.pid = pid, .library = library};

    return child_job_start(job, pid, LOAD_WAIT_NS + CLEAN_UP_NS, run_load, &loading, sizeof(loading), error);
}

int load_finish(struct child_job *job, struct error *error)
{
    struct loading loading;

    if (!child_job_finish(job, &loading, sizeof(loading)))
        return fail(
            error, ETIMEDOUT,
            "loading the probe library into process %d did not finish: check that its file system answers",
            job->target);
    *error = loading.error;
    return loading.result;
}

int load_now(pid_t pid, const char *library, struct error *error)
{
    struct child_job job;
    int result = load_start(&job, pid, library, error);

    if (result)
        return result;
    child_job_await(&job);
    return load_finish(&job, error);
}
