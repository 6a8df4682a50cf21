#include "heap/type_query.h"

#include <fnmatch.h>

#include "base/scope.h"
#include "base/util.h"
#include "heap/type_syntax.h"

#define NAMES_SHOWN 5

/* All are of structs. C#'s other keywords are their types' names. */
static const char *const keywords[][2] = {
    {"bool", "boolean"}, {"short", "int16"},   {"ushort", "uint16"},   {"int", "int32"},
    {"uint", "uint32"},  {"long", "int64"},    {"ulong", "uint64"},    {"float", "single"},
    {"nint", "intptr"},  {"nuint", "uintptr"}, {"byte", "byte"},       {"sbyte", "sbyte"},
    {"char", "char"},    {"double", "double"}, {"decimal", "decimal"},
};

enum fit {
    FIT_NONE,
    FIT_PART, /* only worth suggesting */
    FIT_PATTERN,
    FIT_ANNOTATED, /* as string? does: a class's question mark is not in its type */
    FIT_LOOSE,
    FIT_WHOLE,
    FIT_EXACT,
};

struct query {
    const char *text;
    const struct type_syntax *syntax; /* NULL if it is malformed */
    bool short_names;                 /* nested types may lack what they are nested in */
    struct type_parser own_parser;
    struct type_parser parser;
};

static bool ends_with(const char *name, const char *end)
{
    size_t before = strlen(name) - strlen(end);

    return strlen(end) < strlen(name) && !strcmp(name + before, end) && name[before - 1] == '.';
}

/* The type's name, if that is a keyword, or a pointer to one. */
static const char *keyword_type(const char *asked)
{
    size_t length = strcspn(asked, "*");

    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
        if (strlen(keywords[i][0]) == length && !strncmp(keywords[i][0], asked, length))
            return keywords[i][1];
    return NULL;
}

static bool pattern_fits(const char *name, const char *pattern)
{
    for (const char *rest = name; rest; rest = strchr(rest, '.') ? strchr(rest, '.') + 1 : NULL)
        if (!fnmatch(pattern, rest, FNM_NOESCAPE))
            return true;
    return false;
}

static enum fit name_fit(const struct query *query, const char *name, const char *asked)
{
    char spelled[64] = "";

    if (keyword_type(asked))
        snprintf(spelled, sizeof(spelled), "system.%s%s", keyword_type(asked), strchrnul(asked, '*'));
    if (!strcmp(name, asked) || !strcmp(name, spelled))
        return FIT_WHOLE;
    if (ends_with(name, asked) || (query->short_names && !strchr(name, '.') && ends_with(asked, name)))
        return FIT_LOOSE;
    return *name != '[' && strchr(asked, '*') && pattern_fits(name, asked) ? FIT_PATTERN : FIT_NONE;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_SYNTAX_NODES
static enum fit syntax_fit(const struct query *query, const struct type_syntax *type,
                           const struct type_syntax *asked)
{
    enum fit fit = name_fit(query, type->name, asked->name);
    bool is_open = !asked->arguments && asked->name[strlen(asked->name) - 1] == '*';

    if (asked->arguments && !strcmp(asked->name, NULLABLE_NAME)) {
        bool is_struct =
            keyword_type(asked->arguments->name) || ends_with(asked->arguments->name, "valuetuple");

        if (!strcmp(type->name, "system.nullable") && type->arguments)
            return syntax_fit(query, type->arguments, asked->arguments);
        /* By itself on the heap, an int? is a boxed int. */
        return is_struct && asked != query->syntax
                   ? FIT_NONE
                   : min_u64(FIT_ANNOTATED, syntax_fit(query, type, asked->arguments));
    }
    /* A star at the end also stands for arguments and brackets. */
    if (is_open && *type->name == '[' && type->arguments)
        return min_u64(FIT_PATTERN, syntax_fit(query, type->arguments, asked));
    if (is_open && fit == FIT_PATTERN)
        return fit;
    for (type = type->arguments, asked = asked->arguments; fit && type && asked;
         type = type->next, asked = asked->next)
        fit = min_u64(fit, syntax_fit(query, type, asked));
    return type || asked ? FIT_NONE : fit;
}

static const char *element_name(const struct type_syntax *type)
{
    while (type->arguments && strchr("[?", *type->name))
        type = type->arguments;
    return type->name;
}

static enum fit fit_of(struct query *query, const char *name)
{
    const struct type_syntax *type = query->syntax ? type_syntax_parse(&query->parser, name) : NULL;

    if (!strcmp(name, query->text))
        return FIT_EXACT;
    if (!type)
        return strcasestr(name, query->text) ? FIT_PART : FIT_NONE;
    /* Whatever the arguments, as for List<T>. */
    return syntax_fit(query, type, query->syntax)
               ?: strstr(element_name(type), element_name(query->syntax)) ? FIT_PART
                                                                          : FIT_NONE;
}

static void explain(const struct snapshot *snapshot, const char *query, enum fit best, struct error *error)
{
    char names[NAMES_SHOWN * 160] = "";
    size_t count = 0;

    for (size_t i = 0; i < snapshot->types.count; i++) {
        if (snapshot->types.items[i]->selected && count++ < NAMES_SHOWN)
            snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%.150s", count > 1 ? ", " : "",
                     snapshot->types.items[i]->name);
        snapshot->types.items[i]->selected = false;
    }
    if (best == FIT_NONE)
        error_format(error, "no object is of a type like '%.80s': without --why the types are listed", query);
    else
        error_format(error, "'%.80s' %s: give one of %s%s", query,
                     best == FIT_PART ? "fits only part of a type's name" : "fits several types", names,
                     count > NAMES_SHOWN ? ", or another" : "");
}

unsigned type_query_fit(const char *text, const char *name)
{
    struct query query;

    query.text = text;
    query.short_names = false;
    query.syntax = type_syntax_parse(&query.own_parser, text);
    return fit_of(&query, name);
}

size_t type_query(struct snapshot *snapshot, const char *text, struct error *error)
{
    struct query query = {.text = text, .short_names = snapshot_has_short_names(snapshot)};
    enum fit best = FIT_NONE;
    size_t count = 0;

    query.syntax = type_syntax_parse(&query.own_parser, text);
    for (size_t i = 0; i < snapshot->types.count; i++)
        best = max_u64(best, fit_of(&query, snapshot->types.items[i]->name));
    for (size_t i = 0; i < snapshot->types.count; i++)
        count += snapshot->types.items[i]->selected = fit_of(&query, snapshot->types.items[i]->name) == best;
    if (best == FIT_PATTERN || (best > FIT_PATTERN && count == 1))
        return count;
    explain(snapshot, text, best, error);
    return 0;
}
