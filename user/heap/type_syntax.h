/* Parses a type's name, as the runtime or C# writes it, into one form. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_SYNTAX_NODES 256
#define MAX_SYNTAX_BYTES 8192
#define NULLABLE_NAME "?"

/* The name is in small letters, without arities, and with dots for nesting. An array is named by its brackets
 * and T? by NULLABLE_NAME, and each has its element as the argument. A star is part of a name. */
struct type_syntax {
    const char *name;
    struct type_syntax *arguments;
    struct type_syntax *next; /* among its owner's arguments */
};

struct type_parser {
    const char *at;
    struct type_syntax nodes[MAX_SYNTAX_NODES];
    size_t node_count;
    char text[MAX_SYNTAX_BYTES];
    size_t text_size;
};

/* NULL if it is malformed or too long. The result lies in the parser. */
const struct type_syntax *type_syntax_parse(struct type_parser *parser, const char *name);
