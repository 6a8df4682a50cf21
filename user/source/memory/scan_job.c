#include "source/memory/scan_job.h"

#include <fcntl.h>
#include <signal.h>

#include "base/scope.h"
#include "base/util.h"

#define STACK_BYTES ((size_t)256 * 1024)
#define STOP_WAIT_NS (100 * NS_PER_MS)

static void release(struct scan_job *job)
{
    if (atomic_fetch_sub(&job->users, 1) > 1)
        return;
    scan_free(&job->scan);
    proc_close(&job->scan.proc);
    free(job);
}

static void *run(void *context)
{
    struct scan_job *job = context;

    job->result = scan_run(&job->scan);
    job->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    atomic_store(&job->done, true);
    release(job);
    return NULL;
}

/* The thread must get none of the program's signals. */
static int start_thread(struct scan_job *job)
{
    pthread_attr_t attributes;
    sigset_t all;
    int result;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    result = pthread_attr_setstacksize(&attributes, STACK_BYTES) ?: pthread_attr_setsigmask_np(&attributes, &all)
                 ?: pthread_create(&job->thread, &attributes, run, job);
    pthread_attr_destroy(&attributes);
    return -result;
}

int scan_job_start(struct scan_job **started, const struct proc *proc, struct gc_addresses gc_addresses)
{
    struct scan_job *job = calloc(1, sizeof(*job));
    int result;

    if (!job)
        return -ENOMEM;
    job->users = 2;
    job->scan.gc_addresses = gc_addresses;
    job->scan.proc = *proc;
    job->scan.proc.dir = fcntl(proc->dir, F_DUPFD_CLOEXEC, 0);
    result = job->scan.proc.dir < 0 ? -errno : start_thread(job);
    if (!result) {
        *started = job;
        return 0;
    }
    proc_close(&job->scan.proc);
    free(job);
    return result;
}

void scan_job_free(struct scan_job *job)
{
    uint64_t deadline_ns = clock_ns(CLOCK_REALTIME) + STOP_WAIT_NS;

    if (!job)
        return;
    atomic_store(&job->scan.cancelled, true);
    if (pthread_timedjoin_np(
            job->thread, NULL,
            &(struct timespec){(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)}))
        pthread_detach(job->thread);
    release(job);
}
