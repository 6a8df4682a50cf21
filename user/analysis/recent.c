#include "analysis/recent.h"

#include "base/util.h"

void recent_advance(struct recent *recent, const struct process_result *process)
{
    uint64_t age_ns = saturating_sub(process->last_ns, recent->newer.began_ns ?: process->first_ns);

    if (age_ns < recent->interval_ns)
        return;
    recent->older = recent->newer;
    recent->newer = (struct recent_period){.began_ns = process->last_ns,
                                           .watched_before_ns = process_watched_ns(process),
                                           .exceptions_before = process->memory.exceptions.count};
}

void recent_add(struct recent *recent, const struct collection *collection)
{
    gc_totals_add(&recent->older.totals, collection);
    gc_totals_add(&recent->newer.totals, collection);
}

void recent_view(const struct recent *recent, const struct process_result *process,
                 struct process_result *view)
{
    uint64_t watched_ns = saturating_sub(process_watched_ns(process), recent->older.watched_before_ns);

    *view = *process;
    view->first_ns = saturating_sub(process->last_ns, watched_ns);
    view->coverage = (struct coverage){.knows_state = process->coverage.knows_state};
    view->totals = recent->older.totals;
    view->totals.growth = process->totals.growth; /* a leak shows only over many full GCs */
    view->memory.exceptions.count -= recent->older.exceptions_before;
}
