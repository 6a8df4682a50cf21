/* The profiling interface lists no classes, and has no address for a generic class's static, so this reads
 * the runtime's own structures. Their layout is private. So every read is one that cannot fault, members
 * whose place depends on the build are found by what they are known to hold, and a class is believed only if
 * its fields point back at it. On a runtime that has changed, the fields are then merely not found.
 *
 * Offsets are in words. They are from ceeload.h, dacenumerablehash.h, field.h, methodtable.h and
 * threadstatics.h, and for .NET 8 also appdomain.hpp. */
#include "probe/runtime/statics.h"

#include "base/util.h"
#include "probe/runtime/runtime_types.h"

/* How far into a Module or a Thread a member is looked for. */
#define MAX_MEMBER 320
#define MAX_THREADS_EXAMINED 8
#define MAX_HASHED_TYPES 10000000
#define ROW_MASK 0xffffffU
#define ARRAY_DATA 2

/* A FieldDesc is its class, then these bits. */
#define FIELD_WORDS 2
#define FIELD_STATIC (1ULL << 24)
#define FIELD_PER_THREAD (1ULL << 25)
#define FIELD_IN_IMAGE (1ULL << 26)
#define FIELD_HAS_WHOLE_ROW (1ULL << 30) /* else on .NET 8 a hash shares its bits */
#define FIELD_SHORT_ROW_MASK 0x1ffffU
#define FIELD_OFFSET(bits) ((bits) >> 32 & 0x7ffffff)
#define FIELD_IS_BOXED(bits) ((bits) >> 59 == 0x11) /* as a static struct is */
#define FIELD_IS_REFERENCE(bits) ((bits) >> 59 == 0x12)

/* From .NET 9 on, what a class knows of its statics comes before its auxiliary data. */
enum {
    STATICS_TLS_INDEXES = -5,
    STATICS_FIELDS = -4,
    STATICS_REFERENCES = -3,
    STATICS_OWNER = -1,
    TLS_ARRAY = 1, /* of ThreadLocalData, like the next two */
    TLS_COLLECTIBLE_HANDLES = 2,
    TLS_THREAD = 3,
};

/* On .NET 8 each module has a DomainLocalModule, and for each thread a ThreadLocalModule. Both have a table
 * for generic classes, of two words an entry, with its length after it. */
enum {
    DOMAIN_LOCAL_GENERICS = 1,
    DOMAIN_LOCAL_REFERENCES = 4,
    DOMAIN_LOCAL_INDEX = 5,
    THREAD_LOCAL_GENERICS = 0,
    THREAD_LOCAL_REFERENCES = 2,
};

/* Of a method table's flags on .NET 8. With the top bit, as for an array, the low ones mean something else.
 */
#define STATICS_KIND_MASK 0x80000006U
#define STATICS_DYNAMIC 0x2U
#define STATICS_GENERIC 0x4U

struct finder {
    const struct statics_search *search;
    struct own_memory *memory;
    bool by_module; /* .NET 8 */
    /* Members of Module, and one of Thread; 0 until found. */
    int type_map;
    int type_hash;
    int domain_local;
    int thread_locals;
    uint64_t module; /* that keeps the class at hand; for a generic one, not always that of its definition */
    bool collectible;
    bool on_trial; /* until domain_local is found */
};

/* A class with its fields. */
struct owner {
    uint64_t type;
    uint64_t fields;
    bool generic;
    uint64_t generic_index; /* in its module's tables, on .NET 8 */
};

static uint64_t word(struct finder *finder, uint64_t base, int64_t index)
{
    return lasting_word(finder->memory, base, index);
}

static uint64_t passing(struct finder *finder, uint64_t base, int64_t index)
{
    return passing_word(finder->memory, base, index);
}

static uint64_t generic_references(struct finder *finder, uint64_t locals, int table, uint64_t index)
{
    if (index >= passing(finder, locals, table + 1))
        return 0;
    return passing(finder, passing(finder, passing(finder, locals, table), (int64_t)(2 * index)), 0);
}

static uint64_t reference_at(struct finder *finder, uint64_t base, uint64_t bits)
{
    return word(finder, base, (int64_t)(FIELD_OFFSET(bits) / sizeof(base)));
}

/* On .NET 8: whether a class's statics are apart from the others of its module. */
static bool is_kept_apart(struct finder *finder, const struct owner *owner)
{
    return finder->collectible || (word(finder, owner->type, 0) & STATICS_KIND_MASK) == STATICS_DYNAMIC;
}

/* On .NET 8, for a class that is not generic. The answer also shows where a module has its DomainLocalModule,
 * which serves for the rest: the runtime gives none until a class's constructor has ended. */
static uint64_t ask_for_object(struct finder *finder, const struct owner *owner, uint32_t token,
                               uint64_t bits)
{
    uint64_t address =
        get_static_address(finder->search->names->info, owner->type, token, finder->search->domain);

    if (!address && finder->domain_local && !is_kept_apart(finder, owner)) {
        uint64_t locals = word(finder, finder->module, finder->domain_local);

        return reference_at(finder, passing(finder, locals, DOMAIN_LOCAL_REFERENCES), bits);
    }
    if (FIELD_IS_BOXED(bits))
        return saturating_sub(address, sizeof(address));
    for (int member = 1; address && !finder->domain_local && member < MAX_MEMBER; member++)
        if (passing(finder, word(finder, finder->module, member), DOMAIN_LOCAL_REFERENCES) ==
            address - FIELD_OFFSET(bits))
            finder->domain_local = member;
    return word(finder, address, 0);
}

static uint64_t shared_object(struct finder *finder, const struct owner *owner, uint32_t token, uint64_t bits)
{
    uint64_t auxiliary = word(finder, owner->type, METHOD_TABLE_AUXILIARY);
    uint64_t base = 0;

    if (finder->by_module && !owner->generic)
        return ask_for_object(finder, owner, token, bits);
    if (finder->by_module && finder->domain_local && !finder->collectible)
        base = generic_references(finder, word(finder, finder->module, finder->domain_local),
                                  DOMAIN_LOCAL_GENERICS, owner->generic_index);
    /* The low bit says whether the class's constructor has run. */
    if (!finder->by_module && word(finder, auxiliary, STATICS_OWNER) == owner->type)
        base = word(finder, auxiliary, STATICS_REFERENCES) & ~1ULL;
    return reference_at(finder, base, bits);
}

/* On .NET 8: the thread's ThreadLocalModule, from a table that has its length after it. */
static uint64_t module_locals(struct finder *finder, uint64_t thread, int member, uint64_t module_index)
{
    if (module_index >= passing(finder, thread, member + 1))
        return 0;
    return passing(finder, passing(finder, thread, member), (int64_t)module_index);
}

static bool is_thread_locals(struct finder *finder, uint64_t thread, int member)
{
    uint64_t handle;

    if (!finder->by_module)
        return passing(finder, passing(finder, thread, member), TLS_THREAD) == thread &&
               passing(finder, passing(finder, passing(finder, thread, member), TLS_ARRAY), 0) ==
                   finder->search->object_array;
    /* The first module is the core library. */
    handle = passing(finder, module_locals(finder, thread, member, 0), THREAD_LOCAL_REFERENCES);
    return passing(finder, thread, member + 1) <= UINT16_MAX &&
           passing(finder, passing(finder, handle, 0), 0) == finder->search->object_array;
}

static void find_thread_locals(struct finder *finder)
{
    for (size_t i = 0; i < min_u64(finder->search->thread_count, MAX_THREADS_EXAMINED); i++)
        for (int member = 1; !finder->thread_locals && member < MAX_MEMBER; member++)
            if (is_thread_locals(finder, finder->search->threads[i], member))
                finder->thread_locals = member;
}

static uint64_t thread_base_by_module(struct finder *finder, const struct owner *owner, uint64_t thread)
{
    uint64_t index = word(finder, word(finder, finder->module, finder->domain_local), DOMAIN_LOCAL_INDEX);
    uint64_t locals = module_locals(finder, thread, finder->thread_locals, index);
    uint64_t handle = owner->generic
                          ? generic_references(finder, locals, THREAD_LOCAL_GENERICS, owner->generic_index)
                          : passing(finder, locals, THREAD_LOCAL_REFERENCES);
    uint64_t array = finder->domain_local && !is_kept_apart(finder, owner) ? passing(finder, handle, 0) : 0;

    return word(finder, array, 0) == finder->search->object_array ? array + ARRAY_DATA * sizeof(array) : 0;
}

/* The top byte of an index says which of two tables it is into, and their lengths share their first word. */
static uint64_t thread_base_by_class(struct finder *finder, const struct owner *owner, uint64_t thread)
{
    uint64_t index =
        word(finder, word(finder, owner->type, METHOD_TABLE_AUXILIARY), STATICS_TLS_INDEXES) >> 32;
    uint64_t table = index >> 24;
    uint64_t locals = table <= 1 ? passing(finder, thread, finder->thread_locals) : 0;
    uint64_t array;

    index &= ROW_MASK;
    if (!locals || index >= (uint32_t)(passing(finder, locals, 0) >> 32 * table))
        return 0;
    /* An index counts the array's own header. */
    array =
        table ? passing(finder,
                        passing(finder, passing(finder, locals, TLS_COLLECTIBLE_HANDLES), (int64_t)index), 0)
              : word(finder, passing(finder, locals, TLS_ARRAY), (int64_t)index);
    return word(finder, array, 0) == finder->search->object_array ? array : 0;
}

static void search_field(struct finder *finder, const struct owner *owner, struct static_field *field,
                         uint64_t bits)
{
    const struct statics_search *search = finder->search;
    size_t places = !field->per_thread ? 1 : finder->thread_locals ? search->thread_count : 0;

    for (size_t i = 0; i < places; i++) {
        if (!field->per_thread)
            field->object = shared_object(finder, owner, field->token, bits);
        else if (finder->by_module)
            field->object =
                reference_at(finder, thread_base_by_module(finder, owner, search->threads[i]), bits);
        else
            field->object =
                reference_at(finder, thread_base_by_class(finder, owner, search->threads[i]), bits);
        if (field->object && !finder->on_trial)
            search->visit(search->context, field);
    }
}

/* Nothing that is the same in each version says how many fields there are, so they end where one is not the
 * class's. */
static void search_fields(struct finder *finder, const struct owner *owner)
{
    struct static_field field = {.owner = owner->type};
    struct class_info class;

    if (word(finder, owner->fields, 0) != owner->type || !class_of(finder->memory, owner->type) ||
        !get_class_info(finder->search->names->info, owner->type, &class) ||
        owner->generic != (class.argument_count != 0))
        return;
    field.module = type_names_module(finder->search->names, class.module);
    for (int i = 0; field.module && word(finder, owner->fields, i) == owner->type; i += FIELD_WORDS) {
        uint64_t bits = word(finder, owner->fields, i + 1);
        bool is_short = finder->by_module && !(bits & FIELD_HAS_WHOLE_ROW);

        field.token = TOKEN(TABLE_FIELD, (uint32_t)bits & (is_short ? FIELD_SHORT_ROW_MASK : ROW_MASK));
        field.per_thread = bits & FIELD_PER_THREAD;
        if (!ecma_has_field(&field.module->ecma, class.token, field.token))
            break;
        if ((bits & FIELD_STATIC) && !(bits & FIELD_IN_IMAGE) &&
            (FIELD_IS_REFERENCE(bits) || FIELD_IS_BOXED(bits)))
            search_field(finder, owner, &field, bits);
    }
}

/* On .NET 8 a flag says that the fields and the index follow the method table's slots: a word for each eight
 * virtual methods, and a few more. */
static void search_generic(struct finder *finder, uint64_t type)
{
    struct owner owner = {.type = type, .generic = true};
    uint64_t auxiliary = word(finder, type, METHOD_TABLE_AUXILIARY);
    int first = 8 + ((uint16_t)(word(finder, type, 1) >> 32) + 7) / 8;

    if (!finder->by_module && word(finder, auxiliary, STATICS_OWNER) == type)
        owner.fields = word(finder, auxiliary, STATICS_FIELDS);
    if (finder->by_module &&
        (word(finder, type, 0) & STATICS_KIND_MASK & ~STATICS_DYNAMIC) == STATICS_GENERIC) {
        for (int member = first; !owner.fields && member < first + 5; member++) {
            if (word(finder, word(finder, type, member), 0) == type) {
                owner.fields = word(finder, type, member);
                owner.generic_index = word(finder, type, member + 1);
            }
        }
    }
    search_fields(finder, &owner);
}

/* A module's table of arrays and instantiations starts with the module, its heap and its buckets. Those start
 * with their number and one or two words of other use. Each chain ends in 0 or an odd number. Returns whether
 * the table has `wanted`; without one, it searches each type. */
static bool visit_hashed(struct finder *finder, uint64_t table, uint64_t wanted)
{
    uint64_t buckets = passing(finder, table, 0) == finder->module ? word(finder, table, 2) : 0;
    int64_t count = (int64_t)min_u64(word(finder, buckets, 0), MAX_HASHED_TYPES);
    int64_t first = word(finder, buckets, 2) % 2 ? 3 : 2;
    uint64_t steps = 0;

    for (int64_t bucket = first; bucket < first + count; bucket++) {
        for (uint64_t entry = word(finder, buckets, bucket);
             entry && entry % 2 == 0 && steps++ < MAX_HASHED_TYPES; entry = word(finder, entry, 1)) {
            uint64_t type = word(finder, entry, 0) & ~1ULL;

            if (!wanted)
                search_generic(finder, type);
            else if (type == wanted)
                return true;
        }
    }
    return false;
}

static void search_module(struct finder *finder, uintptr_t module)
{
    const struct loaded_module *loaded = type_names_module(finder->search->names, module);
    uint64_t types = finder->type_map ? word(finder, module, finder->type_map) : 0;

    if (!loaded)
        return;
    finder->module = module;
    finder->collectible = loaded->flags & MODULE_COLLECTIBLE;
    for (uint32_t row = 1; loaded->has_tables && row <= loaded->ecma.tables[TABLE_TYPE_DEF].rows; row++) {
        uint64_t type = word(finder, types, row) & ~3ULL;

        if (finder->on_trial && finder->domain_local)
            return;
        search_fields(finder,
                      &(struct owner){.type = type,
                                      .fields = word(finder, class_of(finder->memory, type), CLASS_FIELDS)});
    }
    if (finder->type_hash)
        visit_hashed(finder, word(finder, module, finder->type_hash), 0);
}

/* The core library has System.Object in its map of types by row, and object[] in its hash table. */
static void find_module_members(struct finder *finder)
{
    const struct statics_search *search = finder->search;
    struct class_info class;
    uintptr_t object;

    if (!search->object_array ||
        !get_array_info(search->names->info, search->object_array, &object, &(uint32_t){0}) ||
        !get_class_info(search->names->info, object, &class))
        return;
    finder->module = class.module;
    for (int member = 1; member < MAX_MEMBER && !(finder->type_map && finder->type_hash); member++) {
        uint64_t value = word(finder, class.module, member);

        if (!finder->type_map && (passing(finder, value, class.token & ROW_MASK) & ~3ULL) == object)
            finder->type_map = member;
        else if (!finder->type_hash && visit_hashed(finder, value, search->object_array))
            finder->type_hash = member;
    }
    finder->on_trial = finder->by_module;
    if (finder->on_trial)
        search_module(finder, class.module);
    finder->on_trial = false;
}

void statics_find(const struct statics_search *search)
{
    struct finder finder = {search, search->names->memory, .by_module = search->runtime_major < 9};
    const void *module;

    find_module_members(&finder);
    find_thread_locals(&finder);
    map_for_each (search->modules, module)
        search_module(&finder, *(const uint64_t *)map_key_of(module, &(size_t){0}));
}
