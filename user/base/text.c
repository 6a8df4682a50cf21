#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/unicode.h"

static char *to_utf8(struct cursor in, uint32_t (*next)(struct cursor *text), size_t max_bytes)
{
    char *text = malloc(max_bytes + 1);
    size_t length = 0;

    if (!text)
        return NULL;
    while (in.left)
        length += utf8_put(text + length, next(&in));
    text[length] = '\0';
    return text;
}

char *text_from_utf16(struct utf16 text)
{
    return to_utf8(cursor_over(text.bytes, text.units * 2), utf16_next, text.units * 3);
}

char *text_from_bytes(const void *bytes, size_t size)
{
    return to_utf8(cursor_over(bytes, size), utf8_next, size);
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

const char *text_file_name(const char *path)
{
    for (const char *slash; (slash = strpbrk(path, "/\\"));)
        path = slash + 1;
    return path;
}
