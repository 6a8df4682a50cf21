#include "symbols/live/aot_types.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "clr/samples.h"

#define TABLE_PREFIX "_ZTV"
/* Of an object that holds a class's static references. Classes with the same layout share one such type. */
#define STATICS_PREFIX "__GCStaticEEType_"
#define STATICS_NAME "[static fields]"
#define CORE_LIBRARY "S_P_CoreLib_"
#define MAX_DESCRIBED 1000000

static bool names_a_type(const char *symbol)
{
    return text_after(symbol, TABLE_PREFIX) || text_after(symbol, STATICS_PREFIX);
}

static void read_symbols(struct aot_types *types, pid_t pid)
{
    struct code_map map;
    struct stat program;

    types->tried = true;
    code_map_open(&map, pid, true);
    for (size_t i = 0;
         i < map.count && !types->base && !fstatat(map.proc.dir, "exe", &program, AT_STATX_DONT_SYNC); i++) {
        const struct code_mapping *range = &map.ranges[i];

        if (!range->other_file || range->file_id.inode != program.st_ino)
            continue;
        types->symbols.is_wanted = names_a_type;
        elf_symbols_read(&types->symbols, &map, range->other_file);
        types->base = range->start - elf_symbols_address(&types->symbols, range->offset);
    }
    code_map_close(&map);
}

/* A symbol is the prefix, the length of the rest, and then the assembly, namespace and name, with `_` for a
 * dot. */
static char *name_from(const char *symbol)
{
    const char *rest = text_after(symbol, TABLE_PREFIX);
    char *name;

    if (!rest)
        return text_from_bytes(STATICS_NAME, strlen(STATICS_NAME));
    rest += strspn(rest, "0123456789");
    name = text_from_bytes(rest, strlen(rest));
    for (char *at = name; at && (at = strstr(at, CORE_LIBRARY));)
        memmove(at, at + strlen(CORE_LIBRARY), strlen(at + strlen(CORE_LIBRARY)) + 1);
    return name;
}

/* The runtime builds some instances of generic types itself, in memory from malloc. */
static bool is_built_at_run_time(const struct aot_types *types, uint64_t address)
{
    return types->symbols.end_address && address - types->base >= types->symbols.end_address;
}

static int describe(struct aot_types *types, const struct event_sink *sink, const struct event *cause,
                    uint64_t address)
{
    struct event_type type =
        event_type_of(PROVIDER_RUNTIME, (uint16_t)EVENT_BulkType, 0, LEVEL_INFORMATIONAL, KEYWORD_TYPE);
    struct event event = {.type = &type, .pid = cause->pid, .tid = cause->tid, .time_ns = cause->time_ns};
    __attribute__((cleanup(buffer_free))) struct buffer payload = {0};
    SCOPED_MEMORY char *name = NULL;
    const char *symbol;
    char built[48];

    if (map_find(&types->described, address) || map_count(&types->described) == MAX_DESCRIBED)
        return 0;
    if (!map_get(&types->described, address, 1))
        return -ENOMEM;
    if (!types->tried)
        read_symbols(types, (pid_t)cause->pid);
    symbol = elf_symbols_name(&types->symbols, address - types->base);
    if (!symbol && !is_built_at_run_time(types, address))
        return 0;
    snprintf(built, sizeof(built), "[type built at run time %" PRIx64 "]", address);
    name = symbol ? name_from(symbol) : text_from_bytes(built, strlen(built));
    buffer_u32(&payload, 1); /* count */
    buffer_u16(&payload, 0); /* instance */
    buffer_u64(&payload, address);
    buffer_add(&payload, (uint8_t[17]){0}, 17); /* module, token, flags and element type */
    buffer_utf16(&payload, name ?: "");
    buffer_u32(&payload, 0); /* type arguments */
    event.payload = (struct payload){cursor_over(payload.bytes, payload.size), sizeof(uint64_t)};
    return payload.failed || !name ? -ENOMEM : sink->take(sink->context, &event);
}

int aot_types_describe(struct aot_types *types, const struct event_sink *sink, const struct event *event)
{
    struct payload payload = event->payload;
    int result = 0;

    if (is_allocation_sample(event->type->key))
        return describe(types, sink, event, allocation_sample_read(event->type->key, &payload).type_id);
    if (event->type->key == EVENT_GCBulkNode)
        for (payload = clr_read_GCBulkNode(&payload).Values; payload.bytes.left && !result;)
            result = describe(types, sink, event, clr_read_Node(&payload).TypeID);
    return result;
}

void aot_types_free(struct aot_types *types)
{
    elf_symbols_free(&types->symbols);
    map_clear(&types->described, NULL);
}
