#include "run/commands/probes.h"

#include "base/json.h"
#include "base/scope.h"
#include "base/util.h"
#include "run/io/message.h"
#include "source/usdt/library.h"

static const struct {
    const char *name;
    const char *arguments;
    const char *description;
} probes[] = {
#define PROBE(name, keywords, level, arguments, description) {"dotnet:" #name, arguments, description},
#include "gctrace/probes.def"
};

static void write_json(const char *library)
{
    for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
        struct json_object *line = json_line("probe");

        json_put_text(line, "name", probes[i].name);
        json_put_text(line, "arguments", probes[i].arguments);
        json_put_text(line, "description", probes[i].description);
        json_put_text(line, "library", library);
        json_write(stdout, line);
    }
}

static void write_text(const char *library)
{
    SCOPED_MEMORY char *profilers = library_profiler_list(library, "");

    printf("Library: %s\n\n", library);
    for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
        printf("%s(%s)\n    %s\n", probes[i].name, probes[i].arguments, probes[i].description);
    printf("\nArguments are 64-bit integers, or UTF-8 where marked str. For example:\n"
           "    sudo gctrace load -p PID\n"
           "    sudo bpftrace -e 'usdt:%s:dotnet:pause_end { @us = hist(arg0 / 1000); }'\n"
           "\nA process loads the library by itself if it starts with:\n"
           "    CORECLR_ENABLE_NOTIFICATION_PROFILERS=1\n"
           "    CORECLR_NOTIFICATION_PROFILERS='%s'\n",
           library, profilers ? profilers : "");
}

int probes_main(bool json)
{
    char library[PATH_MAX];
    struct error error;

    if (library_locate(library, &error))
        return failed(&error);
    (json ? write_json : write_text)(library);
    return finish_output(stdout);
}
