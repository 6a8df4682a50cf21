#include "source/usdt/library.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "gctrace/control.h"

#define LIBRARY_NAME "libgctrace-probe.so"
#define ENABLE_VARIABLE "CORECLR_ENABLE_NOTIFICATION_PROFILERS"
#define LIST_VARIABLE "CORECLR_NOTIFICATION_PROFILERS"

static bool is_in(char path[PATH_MAX], const char *folder, const char *place)
{
    char candidate[PATH_MAX];

    snprintf(candidate, sizeof(candidate), "%s/%s/" LIBRARY_NAME, folder, place);
    return realpath(candidate, path) != NULL;
}

int library_locate(char path[PATH_MAX], struct error *error)
{
    SCOPED_MEMORY char *program = realpath("/proc/self/exe", NULL);
    const char *folder = program ? dirname(program) : NULL;

    if (!folder)
        return fail(error, errno, "cannot find this program's own file: %m; check that /proc is mounted");
    if (is_in(path, folder, ".") || is_in(path, folder, "../lib/gctrace"))
        return 0;
    return fail(error, ENOENT,
                LIBRARY_NAME
                " is neither in %s nor in %s/../lib/gctrace: copy it beside gctrace, or run `make install`",
                folder, folder);
}

int library_locate_for_api(char path[PATH_MAX], struct error *error)
{
    Dl_info module = {0};
    SCOPED_MEMORY char *file =
        dladdr((void *)library_locate_for_api, &module) && strstr(module.dli_fname, "/libgctrace.so")
            ? realpath(module.dli_fname, NULL)
            : NULL;
    const char *folder = file ? dirname(file) : NULL;

    if ((folder && (is_in(path, folder, ".") || is_in(path, folder, "gctrace"))) ||
        !library_locate(path, error) || is_in(path, "/usr/local/lib", "gctrace") ||
        is_in(path, "/usr/lib", "gctrace"))
        return 0;
    *path = '\0';
    return fail(error, ENOENT,
                LIBRARY_NAME
                " is not installed: run `make install`, or give its path in the option probe_library");
}

char *library_profiler_list(const char *path, const char *others)
{
    const char *separator = *others && others[strlen(others) - 1] != ';' ? ";" : "";
    char *list;

    if (asprintf(&list, "%s%s%s=" PROBE_CLSID_TEXT ";%s=" PROBE_CLSID_TEXT ";", others, separator, path,
                 INSTANCE_BASE, path, INSTANCE_EXTRA) < 0)
        return NULL;
    return list;
}

int library_set_environment(const char *path, uint64_t token, struct error *error)
{
    /* The runtime reads the first of these that is set and is for its architecture, so each gets the library.
     */
    static const char *const lists[] = {LIST_VARIABLE "_ARM64", LIST_VARIABLE "_64", LIST_VARIABLE};
    const char *enable = getenv(ENABLE_VARIABLE);
    bool others_enabled = enable && strtol(enable, NULL, 16);
    char token_text[32];
    int failed = 0;

    if (strpbrk(path, ";="))
        return fail(error, EINVAL,
                    "the runtime cannot load %s, whose path has a ';' or '=': move or install gctrace", path);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        const char *others = getenv(lists[i]);
        SCOPED_MEMORY char *list = library_profiler_list(path, others && others_enabled ? others : "");

        if (others || !strcmp(lists[i], LIST_VARIABLE))
            failed |= !list || setenv(lists[i], list, 1);
    }
    snprintf(token_text, sizeof(token_text), "%" PRIx64, token);
    if (failed || setenv(ENABLE_VARIABLE, "1", 1) || setenv(TOKEN_VARIABLE, token_text, 1))
        return fail(error, ENOMEM, "out of memory");
    return 0;
}
