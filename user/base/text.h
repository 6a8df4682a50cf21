/* Text from outside: turning it into valid UTF-8, and showing it so that it stays text. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"

/* Commas, or the white space that `pgrep` and `docker ps -q` put between ids. */
#define LIST_SEPARATORS ", \t\r\n"
/* How much of a container's id people are shown. */
#define SHORT_ID_DIGITS 12

/* Both return valid UTF-8 for the caller to free, or NULL without memory. Invalid sequences are left out. */
char *text_from_utf16(struct utf16 text);
char *text_from_bytes(const void *bytes, size_t size);

/* Writes UTF-8 for a terminal: control and text-direction characters appear as escapes. */
void text_show(FILE *out, const char *text);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* The last part of a path, which may be from Windows. */
const char *text_file_name(const char *path);
