/* Loads a profiler library as the runtime would. Built against musl, to show that its loader accepts ours. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

    if (library && dlsym(library, "DllGetClassObject"))
        return 0;
    fprintf(stderr, "%s\n", dlerror());
    return 1;
}
