#include "heap/type_syntax.h"

#include <ctype.h>
#include <string.h>

#define SPACE " \t\r\n"
#define MAX_DEPTH 64
#define MAX_NAME_BYTES 1024
/* A longer tuple has the rest in a tuple of its own. */
#define TUPLE_ITEMS 7

static char peek(struct type_parser *parser)
{
    parser->at += strspn(parser->at, SPACE);
    return *parser->at;
}

static bool take(struct type_parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;

    parser->at += found;
    return found;
}

static struct type_syntax *new_node(struct type_parser *parser, const char *name,
                                    struct type_syntax *arguments)
{
    char *kept = parser->text + parser->text_size;
    size_t size = strlen(name) + 1;

    if (parser->node_count == MAX_SYNTAX_NODES || size > MAX_SYNTAX_BYTES - parser->text_size)
        return NULL;
    parser->text_size += size;
    parser->nodes[parser->node_count] = (struct type_syntax){memcpy(kept, name, size), arguments, NULL};
    return &parser->nodes[parser->node_count++];
}

/* Appends up to where the name ends or its arguments begin. The compiler's own names, such as <Main>d__0,
 * start with a bracket. */
static void take_name(struct type_parser *parser, char name[MAX_NAME_BYTES])
{
    size_t length = strlen(name);
    unsigned open = 0;

    for (peek(parser); *parser->at && length + 1 < MAX_NAME_BYTES; parser->at++) {
        char letter = *parser->at;

        if (letter == '<' && (open || !length || name[length - 1] == '.'))
            open++;
        else if (letter == '>' && open)
            open--;
        else if (!open && strchr("<>[](),?" SPACE, letter))
            break;
        if (letter == '`')
            parser->at += strspn(parser->at + 1, "0123456789");
        else if (letter != '\\')
            name[length++] = (char)(letter == '+' ? '.' : tolower((unsigned char)letter));
    }
    name[length] = '\0';
}

static bool at_array(const struct type_parser *parser)
{
    return *parser->at == '[' && parser->at[1 + strspn(parser->at + 1, "," SPACE)] == ']';
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH
static struct type_syntax *take_type(struct type_parser *parser, unsigned depth);

static struct type_syntax *take_tuple(struct type_parser *parser, unsigned depth)
{
    struct type_syntax *tuple = depth < MAX_DEPTH ? new_node(parser, "system.valuetuple", NULL) : NULL;
    struct type_syntax **end = tuple ? &tuple->arguments : NULL;

    for (int count = 0; end && count < TUPLE_ITEMS; count++, end = &(*end)->next) {
        char label[MAX_NAME_BYTES] = "";

        if (!(*end = take_type(parser, depth + 1)))
            return NULL;
        take_name(parser, label);
        if (!take(parser, ','))
            return take(parser, ')') ? tuple : NULL;
    }
    return end && (*end = take_tuple(parser, depth + 1)) ? tuple : NULL;
}

/* C# gives each of Outer<A>.Inner<B> its own arguments, and the runtime has them all at the end. */
static struct type_syntax *take_named(struct type_parser *parser, unsigned depth)
{
    char name[MAX_NAME_BYTES] = "";
    struct type_syntax *arguments = NULL;
    struct type_syntax **end = &arguments;

    do {
        take_name(parser, name);
        if (peek(parser) == '<' || (*parser->at == '[' && !at_array(parser))) {
            char closing = *parser->at++ == '<' ? '>' : ']';

            do {
                if (!(*end = take_type(parser, depth + 1)))
                    return NULL;
                end = &(*end)->next;
            } while (take(parser, ','));
            if (!take(parser, closing))
                return NULL;
        }
    } while (peek(parser) && strchr(".+*", *parser->at) && strlen(name) + 1 < MAX_NAME_BYTES);
    return *name ? new_node(parser, name, arguments) : NULL;
}

static struct type_syntax *take_type(struct type_parser *parser, unsigned depth)
{
    struct type_syntax *type = NULL;

    if (depth < MAX_DEPTH)
        type = take(parser, '(') ? take_tuple(parser, depth) : take_named(parser, depth);
    while (type && (peek(parser) == '?' || at_array(parser))) {
        char suffix[40] = "";

        for (size_t length = 0; length + 1 < sizeof(suffix) && !strpbrk(suffix, "?]"); peek(parser))
            suffix[length++] = *parser->at++;
        type = new_node(parser, suffix, type);
    }
    return type;
}
// NOLINTEND(misc-no-recursion)

const struct type_syntax *type_syntax_parse(struct type_parser *parser, const char *name)
{
    const struct type_syntax *type;

    parser->at = name;
    parser->node_count = parser->text_size = 0;
    type = take_type(parser, 0);
    return peek(parser) ? NULL : type;
}
