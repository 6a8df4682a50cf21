#include "agent/self_metrics.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/scope.h"
#include "base/util.h"
#include "format/prometheus/exposition.h"

static void write_one(FILE *out, const char *name, const char *type, const char *help, uint64_t value)
{
    struct family family = family_begin(out, name, type, help);

    family_sample(&family, "", "", value, NULL);
}

static uint64_t cpu_ns(int whose)
{
    struct rusage usage = {0};

    getrusage(whose, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static uint64_t resident_bytes(void)
{
    SCOPED_FILE FILE *sizes = proc_open_in(AT_FDCWD, "/proc/self/statm");
    char line[128];
    const char *second = sizes && fgets(line, sizeof(line), sizes) ? strchr(line, ' ') : NULL;

    return second ? strtoull(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

static uint64_t open_descriptors(void)
{
    SCOPED_DIR DIR *entries = opendir("/proc/self/fd");
    uint64_t count = 0;

    while (entries && readdir(entries))
        count++;
    return saturating_sub(count, 3); /* ".", "..", and the listing's own */
}

static void write_recorder(FILE *out, struct recorder *recorder)
{
    struct family family = family_begin(out, "gctrace_agent_captures_total", "counter",
                                        "Captures that the flight recorder was due to make.");

    for (uint32_t trigger = 0; trigger < TRIGGER_COUNT; trigger++)
        for (uint32_t outcome = 0; outcome < CAPTURE_OUTCOME_COUNT; outcome++)
            family_sample(&family, "", "", recorder->captures[trigger][outcome], "trigger",
                          name_of(&trigger_names, trigger), "outcome",
                          name_of(&capture_outcome_names, outcome), NULL);
    write_one(out, "gctrace_agent_recorder_bytes", "gauge", "Memory that holds recent events.",
              recorder->bytes);
    write_one(out, "gctrace_agent_recorder_crowded_out_bytes_total", "counter",
              "Recent events that left the recorder early, for want of room.", recorder->crowded_out_bytes);
}

void self_metrics_write(FILE *out, struct source_counts counts, const struct analysis *analysis,
                        struct recorder *recorder, size_t switched_off, uint64_t log_lines_dropped)
{
    struct family family = family_begin(out, "gctrace_agent_info", "gauge", "The agent's version.");

    family_sample(&family, "", "", 1, "version", GCTRACE_VERSION, NULL);
    family =
        family_begin(out, "gctrace_agent_processes", "gauge", "The .NET processes that the agent has found.");
    family_sample(&family, "", "", saturating_sub(counts.traced, switched_off), "state", "traced", NULL);
    family_sample(&family, "", "", switched_off, "state", "disabled", NULL);
    family_sample(&family, "", "", counts.starting, "state", "starting", NULL);
    family_sample(&family, "", "", counts.refused, "state", "untraceable", NULL);
    family_sample(&family, "", "", counts.opted_out, "state", "opted_out", NULL);
    write_one(out, "gctrace_agent_missed_processes_total", "counter",
              "Processes that ended before they could be traced.", counts.missed);
    write_one(out, "gctrace_agent_events_lost_total", "counter",
              "Events that were lost, of all processes so far.", analysis->events_lost);
    write_one(out, "gctrace_agent_oom_kills_total", "counter",
              "Traced processes that the kernel killed for want of memory.", analysis->oom_kills);
    write_recorder(out, recorder);
    write_one(out, "gctrace_agent_log_lines_dropped_total", "counter",
              "Lines left out of the log, whose reader had stalled.", log_lines_dropped);
    write_one(out, "gctrace_agent_cpu_seconds_total", "counter", "CPU time of the agent and its helpers.",
              cpu_ns(RUSAGE_SELF) + cpu_ns(RUSAGE_CHILDREN));
    write_one(out, "gctrace_agent_resident_memory_bytes", "gauge", "The agent's resident memory.",
              resident_bytes());
    write_one(out, "gctrace_agent_open_descriptors", "gauge", "The agent's open file descriptors.",
              open_descriptors());
}
