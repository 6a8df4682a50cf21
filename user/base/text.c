#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>

static char *convert(const char *encoding, const void *bytes, size_t size)
{
    size_t room = size + size / 2; /* two bytes of UTF-16 make three of UTF-8 at most */
    char *text = malloc(room + 1);
    char *in = (char *)bytes;
    char *out = text;
    iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);

    if ((intptr_t)converter == -1) {
        free(text);
        return NULL;
    }
    if (text) {
        if (size)
            iconv(converter, &in, &size, &out, &room);
        *out = '\0';
    }
    iconv_close(converter);
    return text;
}

char *text_from_utf16(struct utf16 text)
{
    return convert("UTF-16LE", text.bytes, text.units * 2);
}

char *text_from_bytes(const void *bytes, size_t size)
{
    return convert("UTF-8", bytes, size);
}

void text_show(FILE *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x20 || *at == 0x7f) {
            fprintf(out, "\\x%02x", *at);
        } else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f) {
            fprintf(out, "\\u%04x", *++at);
        } else if (at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae) ||
                                     (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9))) {
            fprintf(out, "\\u%04x", 0x2000U | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU));
            at += 2;
        } else {
            putc(*at, out);
        }
    }
}

char *text_trim(char *text)
{
    size_t length;

    while (isspace((unsigned char)*text))
        text++;
    length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

const char *text_after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}
