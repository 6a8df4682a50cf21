/* Preloaded into gctrace, this sets its wall clock alone: ahead by the seconds in the link that CLOCK_FILE
 * names. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *path = clock == CLOCK_REALTIME ? getenv("CLOCK_FILE") : NULL;
    char seconds[32] = "";

    /* A link's target changes in one step, as a clock does. */
    if (path && readlink(path, seconds, sizeof(seconds) - 1) > 0)
        time->tv_sec += strtol(seconds, NULL, 10);
    return result;
}
