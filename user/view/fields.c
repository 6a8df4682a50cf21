/* What the entries of the .def files refer to, and the tables that are made from them. */
#include "view/fields.h"

#include "analysis/allocation_total.h"
#include "base/util.h"

#define NAMED_BY(function, names)                \
    static const char *function(uint32_t number) \
    {                                            \
        return name_of(&names, number);          \
    }
NAMED_BY(kind_word, gc_kind_names)
NAMED_BY(cause_word, cause_names)
NAMED_BY(generation_word, generation_names)
NAMED_BY(root_word, mark_root_names)
NAMED_BY(share_word, share_keys)
NAMED_BY(phase_word, work_keys)
NAMED_BY(part_word, part_names)
NAMED_BY(charge_word, charge_names)

static const char *condemned_word(uint32_t number)
{
    return condemned_cause(number).name;
}

static bool marked_root(const struct subject *subject, uint32_t root)
{
    return subject->collection->roots[root].duration_ns || subject->collection->roots[root].promoted_bytes;
}

/* The common ones are there from the start, so that a rate sees their first GC. */
static bool has_reason(const struct subject *subject, uint32_t reason)
{
    return subject->process->totals.pause_ns_by_reason[reason].count || reason == REASON_ALLOC_SMALL ||
           reason == REASON_ALLOC_LARGE || reason == REASON_INDUCED;
}

static bool knows_part(const struct subject *subject, uint32_t part)
{
    return account_knows(&subject->process->memory.account, part);
}

static const struct words kinds = {kind_word, GC_FOREGROUND + 1};
static const struct words reasons = {reason_name, REASON_KINDS};
static const struct words condemned_causes = {condemned_word, CONDEMNED_CAUSE_COUNT};
static const struct words phases = {phase_word, WORK_PHASE_COUNT};
static const struct words causes = {cause_word, CAUSE_COUNT};

static const char *const generation_titles[GENERATION_COUNT] = {"Gen0", "Gen1", "Gen2", "LOH", "POH"};
static const char *const share_titles[SHARE_COUNT] = {"Suspension", "GC work", "CPU wait", "Throttled",
                                                      "Memory",     "Stopped", "Restart",  "Unexplained"};

static const struct dimension by_generation = {{generation_word, GENERATION_COUNT},
                                               .label = "generation",
                                               .group = "generations",
                                               .titles = generation_titles};
static const struct dimension by_collected = {{generation_word, GEN2 + 1}, .label = "generation"};
static const struct dimension by_root = {{root_word, MARK_ROOT_COUNT}, .group = "roots", .has = marked_root};
static const struct dimension by_reason = {{reason_name, REASON_KINDS}, .label = "reason", .has = has_reason};
static const struct dimension by_cause = {{cause_word, CAUSE_COUNT}, .label = "cause", .group = "causes"};
static const struct dimension by_phase = {{phase_word, WORK_PHASE_COUNT}, .label = "phase"};
static const struct dimension by_share = {{share_word, SHARE_COUNT}, .titles = share_titles};

static const struct dimension by_part = {{part_word, PART_COUNT}, .label = "part", .has = knows_part};
static const struct dimension by_committed_part = {{part_word, PART_CODE}, .has = knows_part};
static const struct dimension by_charge = {{charge_word, CHARGE_COUNT}, .label = "use"};

static const struct scale in_seconds = {"s", NS_PER_MS, 3};
static const struct scale in_objects = {"objects", 1, 0};

static struct value allocation_rate(const struct allocated *allocated)
{
    return number_if(allocated->running_ns, (uint64_t)((unsigned __int128)allocated->bytes * NS_PER_S /
                                                       max_u64(allocated->running_ns, 1)));
}

static struct value fragmentation(const struct collection *collection, enum generation generation)
{
    uint64_t size_bytes = collection->gc.after_bytes[generation];

    return number_if(
        collection_has_history(collection) && size_bytes,
        divide_rounding(collection->generations[generation].free_after_bytes * 100, max_u64(size_bytes, 1)));
}

static struct value survival(const struct collection *collection, enum generation generation)
{
    int64_t percent = collection_survival_percent(collection, generation);

    return number_if(percent >= 0, (uint64_t)percent);
}

static const char *const allocation_sources[] = {
    [ALLOCATION_BY_GCS] = "gcs", [ALLOCATION_BY_SAMPLES] = "samples"};

/* At the kill, or else at the last exception. NULL if memory did not run out. */
static const struct culprit *culprit_of(const struct memory_log *log)
{
    const struct culprit *culprit = log->kill.is_known ? &log->kill.culprit : &log->exceptions.culprit;

    return (log->kill.is_known || log->exceptions.count) && culprit->grower != NO_GROWER ? culprit : NULL;
}

#define MAY_BE_UNUSED __attribute__((unused))

#define TABLE gc_fields
#define TABLE_FILE "view/gc_fields.def"
#define TABLE_VARIABLES                                                      \
    MAY_BE_UNUSED const struct process_result *process = subject->process;   \
    MAY_BE_UNUSED const struct collection *collection = subject->collection; \
    MAY_BE_UNUSED const struct paired_gc *gc = &collection->gc
#include "view/define_fields.h"

#define TABLE cause_fields
#define TABLE_FILE "view/cause_fields.def"
#define TABLE_VARIABLES const struct explanation *explanation = subject->explanation
#include "view/define_fields.h"

#define TABLE process_fields
#define TABLE_FILE "view/process_fields.def"
#define TABLE_VARIABLES                                                    \
    MAY_BE_UNUSED const struct process_result *process = subject->process; \
    MAY_BE_UNUSED const struct gc_totals *totals = &process->totals
#include "view/define_fields.h"

#define TABLE cause_total_fields
#define TABLE_FILE "view/cause_total_fields.def"
#define TABLE_VARIABLES const struct cause_totals *totals = &subject->process->totals.causes
#include "view/define_fields.h"

#define TABLE memory_fields
#define TABLE_FILE "view/memory_fields.def"
#define TABLE_VARIABLES                                                          \
    MAY_BE_UNUSED const struct process_result *process = subject->process;       \
    const struct memory_log *log = &process->memory;                             \
    const struct memory_sample *sample = &log->sample;                           \
    MAY_BE_UNUSED const struct account *account = &log->account;                 \
    MAY_BE_UNUSED const struct container_memory *container = &sample->container; \
    MAY_BE_UNUSED const struct gc_figures *gc = &sample->gc
#include "view/define_fields.h"
