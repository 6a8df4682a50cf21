#include "clr/spec.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/enums.h"
#include "clr/event.h"

struct word {
    const char *name;
    uint64_t value;
};

/* Of two names for one value, the first is the one that is printed. */
static const struct word runtime_keywords[] = {
    {"gc", 0x1},
    {"gchandle", 0x2},
    {"assemblyloader", 0x4},
    {"fusion", 0x4},
    {"binder", 0x4},
    {"loader", 0x8},
    {"jit", 0x10},
    {"ngen", 0x20},
    {"startenumeration", 0x40},
    {"endenumeration", 0x80},
    {"security", 0x400},
    {"appdomainresourcemanagement", 0x800},
    {"jittracing", 0x1000},
    {"interop", 0x2000},
    {"contention", 0x4000},
    {"exception", 0x8000},
    {"threading", 0x10000},
    {"jittedmethodiltonativemap", 0x20000},
    {"overrideandsuppressngenevents", 0x40000},
    {"type", 0x80000},
    {"gcheapdump", 0x100000},
    {"gcsampledobjectallocationhigh", 0x200000},
    {"gcheapsurvivalandmovement", 0x400000},
    {"gcheapcollect", 0x800000},
    {"managedheapcollect", 0x800000},
    {"gcheapandtypenames", 0x1000000},
    {"gcsampledobjectallocationlow", 0x2000000},
    {"perftrack", 0x20000000},
    {"stack", 0x40000000},
    {"threadtransfer", 0x80000000},
    {"debugger", 0x100000000},
    {"monitoring", 0x200000000},
    {"codesymbols", 0x400000000},
    {"eventsource", 0x800000000},
    {"compilation", 0x1000000000},
    {"compilationdiagnostic", 0x2000000000},
    {"methoddiagnostic", 0x4000000000},
    {"typediagnostic", 0x8000000000},
    {"jitinstrumentationdata", 0x10000000000},
    {"profiler", 0x20000000000},
    {"waithandle", 0x40000000000},
    {"allocationsampling", 0x80000000000},
    {0},
};

static const struct word rundown_keywords[] = {
    {"gc", 0x1},
    {"loader", 0x8},
    {"jit", 0x10},
    {"ngen", 0x20},
    {"start", 0x40},
    {"end", 0x100},
    {"appdomainresourcemanagement", 0x800},
    {"threading", 0x10000},
    {"jittedmethodiltonativemap", 0x20000},
    {"overrideandsuppressngenevents", 0x40000},
    {"perftrack", 0x20000000},
    {"stack", 0x40000000},
    {"compilation", 0x1000000000},
    {0},
};

static const struct word stress_keywords[] = {{"stack", 0x40000000}, {0}};

static const struct word private_keywords[] = {
    {"gc", 0x1},
    {"gcprivate", 0x1},
    {"binding", 0x2},
    {"ngenforcerestore", 0x4},
    {"fusion", 0x8},
    {"loaderheap", 0x10},
    {"dynamictypeusage", 0x20},
    {"security", 0x400},
    {"interop", 0x2000},
    {"gchandle", 0x4000},
    {"multicorejit", 0x20000},
    {"perftrack", 0x20000000},
    {"stack", 0x40000000},
    {"startup", 0x80000000},
    {0},
};

static const struct word levels[] = {
    {"critical", 1},  {"error", 2}, {"warning", 3},     {"informational", 4}, {"verbose", 5},
    {"logalways", 0}, {"warn", 3},  {"information", 4}, {"info", 4},          {0},
};

static const struct {
    const char *short_name;
    const struct word *keywords;
    uint64_t default_keywords;
} providers_known[PROVIDER_COUNT] = {
    [PROVIDER_RUNTIME] = {"runtime", runtime_keywords, KEYWORD_GC},
    [PROVIDER_RUNDOWN] = {"rundown", rundown_keywords, RUNDOWN_KEYWORDS},
    [PROVIDER_STRESS] = {"stress", stress_keywords, 0},
    [PROVIDER_PRIVATE] = {"private", private_keywords, KEYWORD_GC},
};

const char *spec_short_name(enum provider provider)
{
    return providers_known[provider].short_name;
}

/* Ignores letter case, separators, and the "Keyword" that ends the names in the runtime's documentation. */
static const struct word *find_word(const struct word *words, const char *text)
{
    static const char suffix[] = "keyword";
    char plain[64];
    size_t length = 0;

    for (; *text && length < sizeof(plain) - 1; text++)
        if (!strchr("-_ ", *text))
            plain[length++] = (char)tolower((unsigned char)*text);
    plain[length] = '\0';
    if (length > strlen(suffix) && !strcmp(plain + length - strlen(suffix), suffix))
        plain[length - strlen(suffix)] = '\0';
    for (; words->name; words++)
        if (!strcmp(words->name, plain))
            return words;
    return NULL;
}

static int parse_provider(const char *name, struct error *error)
{
    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        if (!strcasecmp(name, spec_short_name(provider)) || !strcasecmp(name, provider_name(provider)))
            return provider;
    if (find_word(runtime_keywords, name))
        return fail(error, EINVAL,
                    "'%s' is a keyword, not a provider: write runtime:%s, and join keywords with +", name,
                    name);
    return fail(
        error, EINVAL,
        "unknown provider '%s': gctrace traces runtime, rundown, stress and private, or by their full "
        "names %s and so on; for any other provider use dotnet-trace",
        name, provider_name(PROVIDER_RUNTIME));
}

static int unknown_keyword(enum provider provider, const char *text, struct error *error)
{
    char names[sizeof(error->text)] = "";
    size_t length = 0;
    uint64_t previous = 0;

    for (const struct word *word = providers_known[provider].keywords; word->name; word++) {
        if (word->value != previous && length < sizeof(names))
            length += (size_t)snprintf(names + length, sizeof(names) - length, " %s", word->name);
        previous = word->value;
    }
    return fail(error, EINVAL,
                "unknown keyword '%s' for provider %s: give a hexadecimal mask, or join with + any of%s",
                text, spec_short_name(provider), names);
}

static bool parse_mask(const char *text, uint64_t *mask)
{
    char *end;

    errno = 0;
    *mask = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) && !*end && !errno;
}

static int parse_keywords(enum provider provider, char *text, uint64_t *keywords, struct error *error)
{
    *keywords = 0;
    for (char *item; (item = strsep(&text, "+|"));) {
        const struct word *word;
        uint64_t mask = UINT64_MAX;

        item = text_trim(item);
        word = find_word(providers_known[provider].keywords, item);
        if (word)
            mask = word->value;
        else if (strcmp(item, "*") != 0 && strcmp(item, "-1") != 0 && !parse_mask(item, &mask))
            return unknown_keyword(provider, item, error);
        *keywords |= mask;
    }
    return 0;
}

static int parse_level(const char *text, __u32 *level, struct error *error)
{
    const struct word *word = find_word(levels, text);

    if (word)
        *level = (__u32)word->value;
    else if (!text[strspn(text, "0123456789")])
        *level = (__u32)min_u64(strtoull(text, NULL, 10), LEVEL_VERBOSE);
    else
        return fail(error, EINVAL,
                    "unknown level '%s': give 1 to 5, or critical, error, warning, informational or verbose",
                    text);
    return 0;
}

static char *next_part(char **rest)
{
    return *rest ? text_trim(strsep(rest, ":")) : "";
}

static int parse_item(char *item, struct provider_state providers[PROVIDER_COUNT], struct error *error)
{
    int provider = parse_provider(next_part(&item), error);
    char *keywords = next_part(&item);
    char *level = next_part(&item);
    struct provider_state state = {.level = LEVEL_INFORMATIONAL, .enabled = 1};
    uint64_t mask;

    if (provider < 0)
        return provider;
    if (item && *text_trim(item))
        return fail(error, EINVAL, "provider %s takes no arguments, so leave out ':%s'",
                    spec_short_name(provider), item);
    mask = providers_known[provider].default_keywords;
    if ((*keywords && parse_keywords(provider, keywords, &mask, error)) ||
        (*level && parse_level(level, &state.level, error)))
        return -EINVAL;
    state.keywords = mask;
    provider_merge(&providers[provider], &state);
    return 0;
}

int spec_parse(const char *text, struct provider_state providers[PROVIDER_COUNT], struct error *error)
{
    SCOPED_MEMORY char *copy = strdup(text);
    int items = 0;

    if (!copy)
        return fail(error, ENOMEM, "out of memory");
    for (char *rest = copy, *item; (item = strsep(&rest, ",\n"));) {
        if (!*text_trim(item))
            continue;
        if (parse_item(item, providers, error))
            return -EINVAL;
        items++;
    }
    return items ? 0 : fail(error, EINVAL, "no provider is named: write, for example, runtime:gc:verbose");
}

int spec_parse_names(const char *text, bool named[PROVIDER_COUNT], struct error *error)
{
    struct provider_state providers[PROVIDER_COUNT] = {0};

    if (strchr(text, ':'))
        return fail(
            error, EINVAL,
            "'%s' is more than a provider's name: to turn off only some keywords, enable those that are "
            "to stay on",
            text);
    if (spec_parse(text, providers, error))
        return -EINVAL;
    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        named[provider] |= providers[provider].enabled != 0;
    return 0;
}

void spec_print(FILE *out, enum provider provider, const struct provider_state *state)
{
    uint64_t rest = state->keywords;
    char separator = ':';

    fputs(spec_short_name(provider), out);
    for (const struct word *word = providers_known[provider].keywords; word->name; word++) {
        if (rest != UINT64_MAX && (rest & word->value)) {
            fprintf(out, "%c%s", separator, word->name);
            rest &= ~word->value;
            separator = '+';
        }
    }
    if (rest || !state->keywords)
        fprintf(out, "%c0x%" PRIx64, separator, rest);
    fprintf(out, ":%s", levels[provider_level(state) - 1].name);
}

int spec_parse_heaps(char *text, uint32_t *heaps, struct error *error)
{
    static const char *const short_names[] = {"soh", "loh", "poh"};

    *heaps = 0;
    for (const char *word; (word = strsep(&text, LIST_SEPARATORS));) {
        enum heap heap = HEAP_SMALL;

        while (heap <= HEAP_PINNED && strcasecmp(word, name_of(&heap_names, heap)) != 0 &&
               strcasecmp(word, short_names[heap]) != 0)
            heap++;
        if (*word && heap > HEAP_PINNED)
            return fail(error, EINVAL,
                        "'%s' is no heap of the GC's: give small, large or pinned, or use --native", word);
        *heaps |= *word ? 1U << heap : 0;
    }
    return *heaps ? 0 : fail(error, EINVAL, "it needs small, large or pinned");
}
