/* Gathers what the library adds to a walk into events. Each starts with a count and the runtime's instance,
 * and then has its items. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Set the first three, and leave the rest zeroed. */
struct walk_sender {
    void (*send)(void *context, uint32_t key, const struct buffer *payload);
    void *context;
    bool *given_up; /* by whoever cannot go on; nothing is sent after that */

    uint32_t key;
    uint32_t count;
    struct buffer event;
    FILE *text; /* for writing a name, from walk_sender_open_text on */
    char *text_bytes;
    size_t text_size;
};

/* Returns where to write an item of that event. */
struct buffer *walk_sender_item(struct walk_sender *sender, uint32_t key);
void walk_sender_flush(struct walk_sender *sender);

bool walk_sender_open_text(struct walk_sender *sender);
/* What has been written to `text` since the last call. */
const char *walk_sender_take_text(struct walk_sender *sender);

void walk_sender_free(struct walk_sender *sender);
