/* The `dotnet` program for musl, which NuGet does not have. All that it does is to hand over to the hostfxr
 * of the installation that it is in. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments)
{
    int (*start)(int, char **, const char *host, const char *root, const char *program);
    char host[PATH_MAX];
    char root[PATH_MAX];
    char library[PATH_MAX + 64];
    void *hostfxr;

    if (!realpath("/proc/self/exe", host))
        return 1;
    dirname(memcpy(root, host, sizeof(root)));
    snprintf(library, sizeof(library), "%s/host/libhostfxr.so", root);
    hostfxr = dlopen(library, RTLD_LAZY);
    start = hostfxr ? dlsym(hostfxr, "hostfxr_main_startupinfo") : NULL;
    if (!start) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    snprintf(library, sizeof(library), "%s.dll", host);
    return start(count, arguments, host, root, library);
}
