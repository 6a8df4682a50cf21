#include "target/survey.h"

#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "clr/names.h"
#include "target/door.h"
#include "target/inspect.h"
#include "target/ipc.h"

#define ANSWER_WAIT_NS NS_PER_S

static void keep_version(char version[32], const char *text)
{
    snprintf(version, 32, "%.*s", (int)strspn(text, "0123456789."), text);
}

static bool note_folder(void *version, const struct mapping *mapping)
{
    const char *folder = shared_runtime_folder(mapping->path);

    if (folder)
        keep_version(version, folder);
    return folder != NULL;
}

/* An application that brings its own runtime shows its version nowhere else. */
static int ask(const struct proc *proc, char version[32], struct error *error)
{
    SCOPED_MEMORY char *answer = NULL;
    struct temp_folder folder;
    int result = temp_folder_open(&folder, proc, error);

    if (!result)
        result = ipc_runtime_version(proc, &folder, monotonic_ns() + ANSWER_WAIT_NS, &answer, error);
    if (answer && !*version)
        keep_version(version, answer);
    temp_folder_close(&folder);
    return result;
}

int survey_runtime(const struct proc *proc, char version[32], struct error *error)
{
    struct door door;
    bool has_library = door_find(&door, proc);
    int result = has_library ? 0 : inspect_runtime(proc, error);

    *version = '\0';
    proc_each_mapping(proc, note_folder, version);
    result = result ?: inspect_running(proc, error) ?: ask(proc, version, error);
    /* One that has the library needs no socket. */
    return has_library && result != -EBUSY && result != -ETIMEDOUT ? 0 : result;
}
