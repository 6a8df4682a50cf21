#include "symbols/universal.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "symbols/identities.h"

/* The stable ids of the two events. */
#define PROCESS_MAPPING 3
#define PROCESS_SYMBOL 4
#define USER_ADDRESS_BITS 56

struct universal_range {
    uint64_t start;
    uint64_t last; /* some writers give one more, which the next range then holds too */
    uint64_t order;
    const char *name; /* of a symbol; for a mapping, NULL unless it is of a native file */
};

/* The runtime's perf map has "instance void [Assembly] Owner::Method(arguments)[Tier]", and an image's map
 * has "void [Assembly]Owner::Method(arguments)". Both become Owner.Method; anything else stays as it is. */
static void shorten(char *name)
{
    char *separator = strstr(name, "::");
    char *arguments = separator ? strchr(separator, '(') : NULL;
    char *owner = separator;

    if (!arguments)
        return;
    for (int depth = 0; owner > name && (depth || owner[-1] != ' '); owner--)
        depth += !!strchr("]>", owner[-1]) - !!strchr("[<", owner[-1]);
    if (*owner == '[' && memchr(owner, ']', (size_t)(separator - owner)))
        owner = strchr(owner, ']') + 1;
    *arguments = '\0';
    *separator = '.';
    memmove(separator + 1, separator + 2, strlen(separator + 2) + 1);
    memmove(name, owner, strlen(owner) + 1);
}

/* JIT-compiled code is in anonymous memory or in a memfd. */
static bool is_native_file(const char *path)
{
    return !strcmp(path, "[vdso]") || (*path == '/' && !strstr(path, ".dll") &&
                                       !text_after(path, "/memfd:") && !text_after(path, "//anon"));
}

static int take_range(struct universal *universal, const struct event *event)
{
    bool is_symbol = event->type->id == PROCESS_SYMBOL;
    struct universal_ranges *ranges = is_symbol ? &universal->symbols : &universal->mappings;
    struct cursor bytes = event->payload.bytes;
    struct universal_range range = {.order = ranges->count};
    SCOPED_MEMORY char *text = NULL;
    struct cursor name;

    if (universal->names.bytes + ranges->count * sizeof(range) > MAX_IDENTITY_BYTES)
        return 0;
    cursor_varint(&bytes); /* id */
    if (is_symbol)
        cursor_varint(&bytes); /* its mapping's */
    range.start = cursor_varint(&bytes);
    range.last = cursor_varint(&bytes);
    if (!is_symbol)
        cursor_varint(&bytes); /* offset in the file */
    name = cursor_slice(&bytes, cursor_u16(&bytes));
    if (bytes.failed)
        return 0;
    text = text_from_bytes(name.at, name.left);
    if (!text || !array_reserve(ranges->items, ranges->capacity, ranges->count + 1))
        return -ENOMEM;
    if (is_symbol) {
        shorten(text);
        range.name = arena_keep_text(&universal->names, strdup(text));
    } else if (is_native_file(text)) {
        range.name = "";
    }
    ranges->items[ranges->count++] = range;
    return universal->names.failed ? -ENOMEM : 0;
}

int universal_take(struct universal *universal, const struct event *event)
{
    const struct event_type *type = event->type;

    if (event_provider(type) < PROVIDER_FOREIGN ||
        (type->id != PROCESS_SYMBOL && type->id != PROCESS_MAPPING))
        return 0;
    return strcmp(type->provider_name, "Universal.System") ? 0 : take_range(universal, event);
}

static int compare_ranges(const void *a, const void *b)
{
    const struct universal_range *first = a;
    const struct universal_range *second = b;

    return first->start != second->start ? descending(second->start, first->start)
                                         : descending(second->order, first->order);
}

static void sort(struct universal_ranges *ranges)
{
    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_ranges);
}

void universal_finish(struct universal *universal)
{
    sort(&universal->symbols);
    sort(&universal->mappings);
}

static const struct universal_range *range_at(const struct universal_ranges *ranges, uint64_t address)
{
    size_t before = 0; /* how many start at or before it */

    for (size_t step = ranges->count; step; step /= 2)
        while (before + step <= ranges->count && ranges->items[before + step - 1].start <= address)
            before += step;
    return before && address <= ranges->items[before - 1].last ? &ranges->items[before - 1] : NULL;
}

bool universal_name(const struct universal *universal, uint64_t address, const char **name)
{
    const struct universal_range *mapping = range_at(&universal->mappings, address);
    const struct universal_range *symbol = range_at(&universal->symbols, address);

    if ((mapping && mapping->name) || (universal->mappings.count && address >> USER_ADDRESS_BITS))
        return false;
    if (symbol && *symbol->name)
        *name = symbol->name;
    return true;
}

void universal_free(struct universal *universal)
{
    free(universal->symbols.items);
    free(universal->mappings.items);
    arena_free(&universal->names);
}
