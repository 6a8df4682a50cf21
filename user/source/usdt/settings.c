#include "source/usdt/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>

#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "symbols/bundle.h"
#include "target/file_reader.h"

#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define MAX_CONFIG_BYTES ((size_t)1024 * 1024)
#define CONFIG_ENDING ".runtimeconfig.json"

static struct json_object *read_config(int handle, uint64_t offset, uint64_t size)
{
    SCOPED_MEMORY char *text = size <= MAX_CONFIG_BYTES ? calloc(size + 1, 1) : NULL;

    if (!text || file_reader_read(handle, text, size, offset) <= 0)
        return NULL;
    return json_tokener_parse(text_after(text, "\xef\xbb\xbf") ?: text);
}

/* Within the process's root. A relative one is right until the process changes its folder. */
static void find_config(const struct proc *proc, char path[static 3 * PATH_MAX])
{
    char arguments[MAX_COMMAND_BYTES];
    size_t length = proc_read_words(proc, "cmdline", arguments, sizeof(arguments));
    const char *assembly = entry_assembly_in(arguments, length);
    const char *given = NULL;
    char start[PATH_MAX] = "";

    for_each_word (word, arguments, assembly ? assembly - arguments : 0)
        given = strcmp(word, "--runtimeconfig") ? given : word + strlen(word) + 1;
    if ((!assembly || *(given ?: assembly) != '/') &&
        readlinkat(proc->dir, assembly ? "cwd" : "exe", start, sizeof(start) - 1) < 0)
        *path = '\0';
    else if (given)
        sprintf(path, "%s/%s", start, given);
    else if (assembly)
        sprintf(path, "%s/%.*s" CONFIG_ENDING, start, (int)(strlen(assembly) - strlen(".dll")), assembly);
    else
        sprintf(path, "%s" CONFIG_ENDING, start);
}

static void note_bundled(void *config, const struct bundle_entry *entry)
{
    if (memmem(entry->path.at, entry->path.left, CONFIG_ENDING, strlen(CONFIG_ENDING)))
        *(struct bundle_entry *)config = *entry;
}

static struct json_object *config_of(const struct proc *proc)
{
    SCOPED_FD int root = openat(proc->dir, "root", O_PATH | O_CLOEXEC);
    SCOPED_FD int program = openat(proc->dir, "exe", O_PATH | O_CLOEXEC);
    SCOPED_FD int copy = -1;
    struct bundle_entry bundled = {0};
    char path[3 * PATH_MAX];

    if (root < 0 || program < 0)
        return NULL;
    find_config(proc, path);
    copy = file_reader_copy_path(root, path, program, MAX_CONFIG_BYTES);
    if (copy >= 0)
        return read_config(copy, 0, (uint64_t)file_reader_size(copy));
    bundle_each(program, note_bundled, &bundled);
    return read_config(program, bundled.offset, bundled.size);
}

/* What follows the setting's name at the start of the text, or NULL. The hard limit also has forms in percent
 * and for each heap, whose names start with its own. */
static const char *after_name(const char *text, const char *name)
{
    const char *rest = text ? text_after(text, name) : NULL;

    return rest && strstr(name, "HardLimit") ? strchrnul(rest, '=') : rest;
}

static void note_properties(struct gc_settings *settings, struct json_object *properties)
{
    json_object_object_foreach (properties, key, value) {
        for (enum gc_setting setting = 0; setting < GC_SETTING_COUNT; setting++) {
            const char *property = setting_names[setting].property;
            const char *rest = property ? after_name(key, property) : NULL;

            if (rest && !*rest && value)
                settings->of[setting].source = SOURCE_RUNTIMECONFIG;
        }
    }
}

/* The runtime ignores a value that is no hexadecimal number, such as `true`. */
static void note_variables(struct gc_settings *settings, const struct proc *proc)
{
    SCOPED_MEMORY char *text = malloc(MAX_ENVIRONMENT_BYTES);
    size_t length = text ? proc_read_words(proc, "environ", text, MAX_ENVIRONMENT_BYTES) : 0;

    for_each_word (word, text, length) {
        const char *name = text_after(word, "DOTNET_") ?: text_after(word, "COMPlus_");

        for (enum gc_setting setting = 0; setting < GC_SETTING_COUNT; setting++) {
            const char *rest = after_name(name, setting_names[setting].variable);

            if (rest && *rest == '=' && isxdigit((unsigned char)rest[1 + strspn(rest + 1, " \t")]))
                settings->of[setting].source = SOURCE_ENVIRONMENT;
        }
    }
}

static void find_sources(struct gc_settings *settings, const struct proc *proc)
{
    struct json_object *config = config_of(proc);
    struct json_object *properties = NULL;

    for (enum gc_setting setting = 0; setting < GC_SETTING_COUNT; setting++)
        settings->of[setting].source = config ? SOURCE_DEFAULT : SOURCE_UNKNOWN;
    if (config && !json_pointer_get(config, "/runtimeOptions/configProperties", &properties) &&
        json_object_is_type(properties, json_type_object))
        note_properties(settings, properties);
    json_object_put(config);
    note_variables(settings, proc);
}

bool settings_must_ask(struct settings_question *question, const struct proc *proc)
{
    if (question->stage != SETTINGS_UNASKED || monotonic_ns() < question->next_look_ns)
        return false;
    question->next_look_ns = monotonic_ns() + LOOK_INTERVAL_NS;
    if (!proc_runtime_threads(proc).finalizer)
        return false;
    find_sources(&question->settings, proc);
    question->stage = SETTINGS_ASKED;
    return true;
}

void settings_take_answer(struct settings_question *question, const struct gc_setting_values *answer)
{
    struct setting *of = question->settings.of;

    if (question->stage != SETTINGS_ASKED)
        return;
    for (enum gc_setting setting = 0; setting < GC_SETTING_COUNT; setting++)
        of[setting] = answer->known >> setting & 1
                          ? (struct setting){answer->values[setting], of[setting].source}
                          : (struct setting){0};
    /* The GC tells what was asked of DATAS, which needs Server GC and a free choice of the heap count. */
    of[SETTING_Datas].value =
        of[SETTING_Datas].value == 1 && of[SETTING_Server].value && !setting_is_given(of[SETTING_HeapCount]);
    if (of[SETTING_HardLimit].value && of[SETTING_HardLimit].source == SOURCE_DEFAULT)
        of[SETTING_HardLimit].source = SOURCE_CONTAINER;
    question->stage = answer->known ? SETTINGS_ANSWERED : SETTINGS_REPORTED;
}

int settings_report(struct settings_question *question, struct event_origin origin)
{
    if (question->stage != SETTINGS_ANSWERED)
        return 0;
    question->stage = SETTINGS_REPORTED;
    return emit_settings(origin, &question->settings);
}
