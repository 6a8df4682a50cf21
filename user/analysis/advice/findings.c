#include "analysis/advice/findings.h"

#include <stdlib.h>

#include "base/util.h"

#define MIN_DELAY_NS (10 * NS_PER_MS)
#define DELAY_DIVISOR 5

#define FINDING(name) extern const struct finding_kind finding_##name;
#include "findings.def"
#undef FINDING

static int compare_ranks(const void *a, const void *b)
{
    const struct finding_kind *first = *(const void *const *)a;
    const struct finding_kind *second = *(const void *const *)b;

    return first->rank - second->rank ?: strcmp(first->name, second->name);
}

void finding_kinds(const struct finding_kind *kinds[FINDING_KINDS])
{
#define FINDING(name) kinds[FINDING_##name] = &finding_##name;
#include "findings.def"
    qsort(kinds, FINDING_KINDS, sizeof(void *), compare_ranks);
}

size_t findings_of(const struct process_result *process, struct finding findings[FINDING_KINDS])
{
    const struct finding_kind *kinds[FINDING_KINDS];
    size_t count = 0;

    finding_kinds(kinds);
    for (size_t i = 0; i < FINDING_KINDS; i++)
        if (kinds[i]->find(process, &findings[count]))
            findings[count++].kind = kinds[i];
    return count;
}

bool find_delay(const struct process_result *process, struct finding *finding, enum share share)
{
    uint64_t delay_ns = process->totals.causes.share_ns[share];

    *finding = (struct finding){
        .sentence = "Of the {pause} paused, {delay} went to this.",
        .figures = {FIGURE("pause", NS, process->totals.pause_ns), FIGURE("delay", NS, delay_ns)}};
    return delay_ns >= MIN_DELAY_NS && delay_ns >= process->totals.pause_ns / DELAY_DIVISOR;
}
