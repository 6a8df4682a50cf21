#include "run/commands/load.h"

#include "run/io/message.h"
#include "run/launch.h"
#include "source/usdt/library.h"
#include "source/usdt/load.h"

int load_main(struct targets *targets)
{
    char library[PATH_MAX];
    struct error error;
    int status = STATUS_OK;

    if (library_locate(library, &error))
        status = failed(&error);
    else if (targets->command)
        launch_exec(targets->command, library, 0);
    else
        for (size_t i = 0; i < targets->pid_count; i++)
            if (load_now(targets->pids[i], library, &error))
                status = failed(&error);
            else
                say("process %d has the probe library; `gctrace probes` lists what to attach to",
                    targets->pids[i]);
    targets_free(targets);
    return status;
}
