#include "probe/gc/tick_cycle.h"

/* Of 32. A periodic program repeats four ticks in five or more. */
#define REPEATS_OF_A_CYCLE 22
/* What the GC counts beside a large object. */
#define PADDING_BYTES 1024
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

/* The compiler's own takes a function from libgcc, which the library does not link. */
static unsigned count_bits(uint32_t bits)
{
    unsigned count = 0;

    for (int i = 0; i < 32; i++)
        count += bits >> i & 1;
    return count;
}

void tick_cycle_seek(struct tick_cycle *cycle, bool is_sought)
{
    atomic_store(&cycle->is_sought, is_sought);
    if (is_sought)
        return;
    atomic_store(&cycle->repeats, 0);
    atomic_store(&cycle->was_found, false);
}

bool tick_cycle_note(struct tick_cycle *cycle, const struct clr_GCAllocationTick *tick)
{
    uint64_t hash = (tick->TypeID * HASH_FACTOR + tick->ObjectSize) * HASH_FACTOR + tick->AllocationAmount64;
    uint32_t repeats = atomic_load(&cycle->repeats) << 1;

    /* A tick that stands for its own object alone hides nothing. */
    if (tick->AllocationAmount64 < tick->ObjectSize + PADDING_BYTES)
        return false;
    for (int i = 0; i < RECENT_TICKS; i++)
        repeats |= atomic_load_explicit(&cycle->recent[i], memory_order_relaxed) == hash;
    atomic_store(&cycle->recent[atomic_fetch_add(&cycle->count, 1) % RECENT_TICKS], hash);
    atomic_store(&cycle->repeats, repeats);
    return count_bits(repeats) >= REPEATS_OF_A_CYCLE && !atomic_exchange(&cycle->was_found, true);
}
