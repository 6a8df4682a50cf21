#include "probe/walk/walk_sender.h"

#include <stdlib.h>
#include <string.h>

/* With the longest name after it, in UTF-16, an event still fits a batch. */
#define EVENT_BYTES 16384

void walk_sender_flush(struct walk_sender *sender)
{
    *sender->given_up |= sender->event.failed;
    if (sender->count && !*sender->given_up) {
        memcpy(sender->event.bytes, &sender->count, sizeof(sender->count));
        sender->send(sender->context, sender->key, &sender->event);
    }
    sender->count = 0;
    sender->event.size = 0;
}

struct buffer *walk_sender_item(struct walk_sender *sender, uint32_t key)
{
    if (key != sender->key || sender->event.size >= EVENT_BYTES)
        walk_sender_flush(sender);
    sender->key = key;
    if (!sender->count++) {
        buffer_u32(&sender->event, 0);
        buffer_u16(&sender->event, 0);
    }
    return &sender->event;
}

bool walk_sender_open_text(struct walk_sender *sender)
{
    sender->text = open_memstream(&sender->text_bytes, &sender->text_size);
    *sender->given_up |= !sender->text;
    return !*sender->given_up;
}

const char *walk_sender_take_text(struct walk_sender *sender)
{
    putc('\0', sender->text);
    *sender->given_up |= fflush(sender->text) || ferror(sender->text);
    rewind(sender->text);
    return *sender->given_up ? "" : sender->text_bytes;
}

void walk_sender_free(struct walk_sender *sender)
{
    if (sender->text)
        fclose(sender->text);
    free(sender->text_bytes);
    buffer_free(&sender->event);
}
