/* uthash, set to leave an item out when memory runs short, where it would otherwise exit. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define table_added(item) ((item)->hh.tbl != NULL)

/* Empties a table, and passes each item to `release`. */
#define table_free(head, release)                                     \
    do {                                                              \
        __typeof__(head) table_item = (head);                         \
        HASH_CLEAR(hh, head);                                         \
        for (void *table_next; table_item; table_item = table_next) { \
            table_next = table_item->hh.next;                         \
            release(table_item);                                      \
        }                                                             \
    } while (0)
