#include "probe/gc/counted_bytes.h"

#include "base/util.h"
#include "clr/pairing.h"

void counted_bytes_start(struct counted_bytes *counted, allocation_counter *counter)
{
    counted->background_number = 0;
    atomic_store(&counted->counter, counter);
}

bool counted_bytes_note(struct counted_bytes *counted, uint32_t key, const struct payload *payload,
                        struct clr_CountedBytes *news)
{
    allocation_counter *counter = atomic_load_explicit(&counted->counter, memory_order_relaxed);
    bool is_wanted;
    uint64_t total;

    if (key == EVENT_GCStart) {
        struct clr_GCStart start = FIELDS_IN(GCStart, payload);

        counted->background_number = start.Type == GC_BACKGROUND ? start.Count : counted->background_number;
    }
    if (key != EVENT_GCEnd || !counter)
        return false;
    total = counter(false);
    *news = (struct clr_CountedBytes){FIELDS_IN(GCEnd, payload).Count, saturating_sub(total, counted->total)};
    /* When DATAS retires a heap its bytes leave the sum, and the counter stands still until they are made up.
     */
    is_wanted =
        (counted->background_number || counted->after_background) && (news->Bytes || counted->was_rising);
    counted->total = total;
    counted->was_rising = news->Bytes != 0;
    counted->after_background = news->Number == counted->background_number;
    counted->background_number = counted->after_background ? 0 : counted->background_number;
    return is_wanted;
}
