#include "heap/type_query.h"

#include <ctype.h>

#include "base/scope.h"
#include "base/util.h"

#define NAMES_SHOWN 5
#define SEPARATORS "[]<>,"

static const char *const keywords[][2] = {
    {"bool", "boolean"}, {"short", "int16"},  {"ushort", "uint16"}, {"int", "int32"},   {"uint", "uint32"},
    {"long", "int64"},   {"ulong", "uint64"}, {"float", "single"},  {"nint", "intptr"}, {"nuint", "uintptr"},
};

/* The name in small letters, without spaces and arities, with dots for nesting and square brackets for
 * arguments. */
static char *simplified(const char *name)
{
    char *simple = array_new(strlen(name) + 1, 1);
    char *out = simple;

    for (; simple && *name; name++) {
        if (*name == '`')
            name += strspn(name + 1, "0123456789");
        else if (strchr("+<>", *name))
            *out++ = *name == '+' ? '.' : *name == '<' ? '[' : ']';
        else if (!isspace((unsigned char)*name))
            *out++ = (char)tolower((unsigned char)*name);
    }
    return simple;
}

static bool ends_with(const char *name, size_t length, const char *end, size_t end_length)
{
    return end_length <= length && !strncmp(name + length - end_length, end, end_length) &&
           (end_length == length || name[length - end_length - 1] == '.');
}

static bool part_fits(const char *part, size_t length, const char *asked, size_t asked_length)
{
    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
        if (strlen(keywords[i][0]) == asked_length && !strncmp(keywords[i][0], asked, asked_length)) {
            asked = keywords[i][1];
            asked_length = strlen(asked);
        }
    }
    /* The runtime names a nested type without what it is nested in. */
    return ends_with(part, length, asked, asked_length) ||
           (!memchr(part, '.', length) && ends_with(asked, asked_length, part, length));
}

/* Each name in the query may lack its qualifiers. Both are simplified. */
static bool fits(const char *name, const char *query)
{
    for (;;) {
        size_t length = strcspn(name, SEPARATORS);
        size_t asked_length = strcspn(query, SEPARATORS);

        if (!part_fits(name, length, query, asked_length) || name[length] != query[asked_length])
            return false;
        if (!name[length])
            return true;
        name += length + 1;
        query += asked_length + 1;
    }
}

enum fit {
    FIT_NONE,
    FIT_PART, /* only worth suggesting */
    FIT_LOOSE,
    FIT_WHOLE,
    FIT_EXACT,
};

static enum fit fit_of(const char *name, const char *query, const char *simple_query)
{
    SCOPED_MEMORY char *simple = simplified(name);

    if (!strcmp(name, query))
        return FIT_EXACT;
    if (!simple || !simple_query)
        return FIT_NONE;
    if (!strcmp(simple, simple_query))
        return FIT_WHOLE;
    if (fits(simple, simple_query))
        return FIT_LOOSE;
    /* Whatever the arguments, as for List<T> or int?[]. */
    return memmem(simple, strlen(simple), simple_query, strcspn(simple_query, "[?") ?: strlen(simple_query))
               ? FIT_PART
               : FIT_NONE;
}

const struct heap_type *type_query(const struct snapshot *snapshot, const char *query, struct error *error)
{
    SCOPED_MEMORY char *simple_query = simplified(query);
    const struct heap_type *found = NULL;
    enum fit best = FIT_NONE;
    char names[NAMES_SHOWN * 160] = "";
    size_t count = 0;

    for (size_t i = 0; i < snapshot->type_count; i++) {
        enum fit fit = fit_of(snapshot->types[i]->name, query, simple_query);

        if (fit > best) {
            best = fit;
            found = snapshot->types[i];
            count = 0;
            names[0] = '\0';
        }
        if (fit == best && count++ < NAMES_SHOWN)
            snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%.150s", count > 1 ? ", " : "",
                     snapshot->types[i]->name);
    }
    if (best > FIT_PART && count == 1)
        return found;
    if (best == FIT_NONE)
        error_format(error, "no object is of a type like '%.80s': without --why the types are listed", query);
    else
        error_format(error, "'%.80s' %s: give one of %s%s", query,
                     best == FIT_PART ? "fits only part of a type's name" : "fits several types", names,
                     count > NAMES_SHOWN ? ", or another" : "");
    return NULL;
}
