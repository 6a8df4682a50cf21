#include "analysis/causes/evidence.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/util.h"

static void add_times(struct evidence_times *times, const struct clr_PauseEvidence *record,
                      const struct evidence_times *earlier, enum pause_phase last_phase)
{
    const uint64_t delay_ns[PHASE_COUNT][DELAY_COUNT] = {
        {record->SuspendWaitNs, record->SuspendFaultNs, record->SuspendReclaimNs, record->SuspendThrottledNs},
        {record->CollectWaitNs, record->CollectFaultNs, record->CollectReclaimNs, record->CollectThrottledNs},
        {record->RestartWaitNs, record->RestartFaultNs, record->RestartReclaimNs, record->RestartThrottledNs},
    };
    const uint64_t stopped_ns[PHASE_COUNT] = {record->SuspendStoppedNs, record->CollectStoppedNs,
                                              record->RestartStoppedNs};

    for (enum pause_phase phase = 0; phase <= last_phase; phase++) {
        times->stopped_ns[phase] += saturating_sub(stopped_ns[phase], earlier->stopped_ns[phase]);
        for (int delay = 0; delay < DELAY_COUNT; delay++)
            times->delay_ns[phase][delay] +=
                saturating_sub(delay_ns[phase][delay], earlier->delay_ns[phase][delay]);
    }
    if (last_phase >= PHASE_COLLECTING)
        times->work_ns += saturating_sub(record->WorkNs, earlier->work_ns);
    times->contenders_ns += saturating_sub(record->AllRivalsNs, earlier->contenders_ns);
}

static bool keep(char **text, struct utf16 given)
{
    free(*text);
    return (*text = text_from_utf16(given)) != NULL;
}

int evidence_add(struct evidence *evidence, uint32_t pid, const struct clr_PauseEvidence *record,
                 const struct evidence_times *earlier, enum pause_phase last_phase)
{
    bool has_suspension = earlier->work_ns == 0;
    bool kept = true;

    evidence->records++;
    add_times(&evidence->times, record, earlier, last_phase);
    if (record->RivalNs > evidence->contender.held_ns) {
        kept &= keep(&evidence->contender.name, record->RivalName);
        evidence->contender.pid = record->RivalPid;
        evidence->contender.is_self = record->RivalPid == pid;
        evidence->contender.held_ns = record->RivalNs;
    }
    if (record->QuotaNs) {
        kept &= keep(&evidence->quota.cgroup, record->QuotaCgroup);
        evidence->quota.quota_ns = record->QuotaNs;
        evidence->quota.period_ns = record->PeriodNs;
    }
    if (record->MemoryLimitBytes && record->MemoryUsageBytes >= evidence->memory.usage_bytes) {
        kept &= keep(&evidence->memory.cgroup, record->MemoryCgroup);
        evidence->memory.limit_bytes = record->MemoryLimitBytes;
        evidence->memory.usage_bytes = record->MemoryUsageBytes;
    }
    if (has_suspension && record->LateTid && record->LateNs > evidence->late.late_ns) {
        kept &=
            keep(&evidence->late.stack, record->LateStack) && keep(&evidence->late.name, record->LateName);
        evidence->late.tid = record->LateTid;
        evidence->late.state = record->LateState;
        evidence->late.late_ns = record->LateNs;
    }
    return kept ? 0 : -ENOMEM;
}

void evidence_clear(struct evidence *evidence)
{
    free(evidence->contender.name);
    free(evidence->quota.cgroup);
    free(evidence->memory.cgroup);
    free(evidence->late.name);
    free(evidence->late.stack);
    *evidence = (struct evidence){0};
}

uint64_t evidence_delay_ns(const struct evidence *evidence, enum thread_state delay)
{
    uint64_t sum_ns = 0;

    for (int phase = 0; phase < PHASE_COUNT; phase++)
        sum_ns += evidence->times.delay_ns[phase][delay - FIRST_DELAY];
    return sum_ns;
}

unsigned evidence_contender_percent(const struct evidence *evidence)
{
    uint64_t all_ns = max_u64(evidence->times.contenders_ns, evidence->contender.held_ns);

    return (unsigned)percent_of(evidence->contender.held_ns, all_ns);
}
