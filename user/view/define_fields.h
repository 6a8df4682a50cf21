/* Makes a table from a .def file, which it reads twice: for a function from each entry's value, and for the
 * rows. Define TABLE, its name; TABLE_FILE; and TABLE_VARIABLES, the declarations that the values can use. */
#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

#define FIELD(name, unit, help, expression, ...)                                             \
    static struct value JOIN(TABLE, __LINE__)(const struct subject *subject, uint32_t index) \
    {                                                                                        \
        TABLE_VARIABLES;                                                                     \
        (void)index;                                                                         \
        return expression;                                                                   \
    }
#include TABLE_FILE
#undef FIELD

#define FIELD(id, kind, text, expression, ...) \
    {.name = #id, .unit = UNIT_##kind, .help = text, .get = JOIN(TABLE, __LINE__), __VA_ARGS__},
static const struct field JOIN(TABLE, _rows)[] = {
#include TABLE_FILE
};
#undef FIELD

const struct fields TABLE = {JOIN(TABLE, _rows), ARRAY_SIZE(JOIN(TABLE, _rows))};

#undef TABLE
#undef TABLE_FILE
#undef TABLE_VARIABLES
