#include "output/columns.h"

#include "base/util.h"

static const char *kind_word(uint32_t value)
{
    return name_of(&gc_kind_names, value);
}

static const char *reason_word(uint32_t value)
{
    return reason_name(value);
}

static const char *condemned_word(uint32_t value)
{
    return condemned_cause(value).name;
}

static const char *cause_word(uint32_t value)
{
    return name_of(&cause_names, value);
}

#define GENERATION(name)                                       \
    {name, "MB", 8, 2, NULL, 0}, {"Surv", "%", 4, 0, NULL, 0}, \
    {                                                          \
        "Frag", "%", 4, 0, NULL, 0                             \
    }

const struct column columns[COLUMN_COUNT] = {
    {"GC", "", 6, 0, NULL, 0},
    {"Start", "s", 9, 3, NULL, 0},
    {"Gen", "", 3, 0, NULL, 0},
    {"Kind", "", 10, 0, kind_word, GC_FOREGROUND + 1},
    {"Reason", "", 17, 0, reason_word, REASON_KINDS},
    {"Pause", "ms", 8, 3, NULL, 0},
    {"Suspend", "ms", 7, 3, NULL, 0},
    {"Alloc", "MB", 8, 2, NULL, 0},
    {"Rate", "MB/s", 7, 0, NULL, 0},
    {"Peak", "MB", 8, 2, NULL, 0},
    {"After", "MB", 8, 2, NULL, 0},
    {"Promoted", "MB", 8, 2, NULL, 0},
    {"Commit", "MB", 8, 2, NULL, 0},
    {"Heaps", "", 5, 0, NULL, 0},
    {"Why this gen", "", 16, 0, condemned_word, CONDEMNED_CAUSE_COUNT},
    GENERATION("Gen0"),
    GENERATION("Gen1"),
    GENERATION("Gen2"),
    GENERATION("LOH"),
    GENERATION("POH"),
    {"Pinned", "objects", 7, 0, NULL, 0},
    {"Finalizable", "MB", 11, 2, NULL, 0},
    {"Handles", "", 8, 0, NULL, 0},
    {"Sync blocks", "", 11, 0, NULL, 0},
    {"Cause", "", 15, 0, cause_word, CAUSE_COUNT},
    {"Suspension", "ms", 11, 3, NULL, 0},
    {"GC work", "ms", 11, 3, NULL, 0},
    {"CPU wait", "ms", 11, 3, NULL, 0},
    {"Throttled", "ms", 11, 3, NULL, 0},
    {"Memory", "ms", 11, 3, NULL, 0},
    {"Stopped", "ms", 11, 3, NULL, 0},
    {"Restart", "ms", 11, 3, NULL, 0},
    {"Unexplained", "ms", 11, 3, NULL, 0},
};

static uint64_t divide_rounding(uint64_t value, uint64_t divisor)
{
    return (value + divisor / 2) / divisor;
}

static uint64_t megabytes(uint64_t bytes)
{
    return divide_rounding(bytes, 10000);
}

static uint64_t if_known(bool known, uint64_t value)
{
    return known ? value : NO_VALUE;
}

void columns_fill(const struct process *process, const struct collection *collection,
                  uint64_t values[COLUMN_COUNT])
{
    const struct paired_gc *gc = &collection->gc;
    const struct allocated *allocated = &collection->allocated;
    bool has_history = collection_has_history(collection);

    values[COLUMN_NUMBER] = gc->number;
    values[COLUMN_START] = divide_rounding(saturating_sub(gc->time_ns, process->first_ns), NS_PER_MS);
    values[COLUMN_GENERATION] = gc->generation;
    values[COLUMN_KIND] = gc->kind;
    values[COLUMN_REASON] = gc->reason;
    values[COLUMN_PAUSE] = divide_rounding(gc->pause_ns, NS_PER_US);
    values[COLUMN_SUSPEND] = divide_rounding(gc->suspend_ns, NS_PER_US);
    values[COLUMN_ALLOCATED] = if_known(allocated->known, megabytes(allocated->bytes));
    values[COLUMN_RATE] = if_known(
        allocated->running_ns, divide_rounding(allocated->bytes * 1000, max_u64(allocated->running_ns, 1)));
    values[COLUMN_PEAK] = if_known(has_history, megabytes(collection->peak_bytes));
    values[COLUMN_AFTER] = megabytes(sum_generations(gc->after_bytes));
    values[COLUMN_PROMOTED] = megabytes(sum_generations(gc->promoted_bytes));
    values[COLUMN_COMMITTED] = if_known(collection->committed_bytes, megabytes(collection->committed_bytes));
    values[COLUMN_HEAPS] = if_known(collection->heaps, collection->heaps);
    values[COLUMN_CONDEMNED] = condemned_cause_of(collection);
    for (enum generation generation = GEN0; generation < GENERATION_COUNT; generation++) {
        uint64_t *three = &values[COLUMN_GENERATIONS + 3 * generation];
        uint64_t size = gc->after_bytes[generation];
        int64_t survival = collection_survival_percent(collection, generation);

        three[0] = megabytes(size);
        three[1] = if_known(survival >= 0, (uint64_t)survival);
        three[2] = if_known(
            has_history && size,
            divide_rounding(collection->generations[generation].free_after_bytes * 100, max_u64(size, 1)));
    }
    values[COLUMN_PINNED] = gc->pinned_objects;
    values[COLUMN_FINALIZABLE] = megabytes(gc->finalizable_bytes);
    values[COLUMN_HANDLES] = gc->handles;
    values[COLUMN_SYNC_BLOCKS] = gc->sync_blocks;
    values[COLUMN_CAUSE] = collection->explanation.cause;
    for (int share = 0; share < SHARE_COUNT; share++)
        values[COLUMN_SHARES + share] = divide_rounding(collection->explanation.share_ns[share], NS_PER_US);
}

char *column_format(const struct column *column, uint64_t value, char *end)
{
    for (int digits = 0; value || digits <= column->decimals; digits++, value /= 10) {
        if (digits && digits == column->decimals)
            *--end = '.';
        *--end = (char)('0' + value % 10);
    }
    return end;
}
