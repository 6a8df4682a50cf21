#include "run/targets.h"

#include "base/scope.h"
#include "run/io/message.h"

bool targets_add(struct targets *targets, pid_t pid)
{
    for (size_t i = 0; i < targets->pid_count; i++)
        if (targets->pids[i] == pid)
            return true;
    if (!array_reserve(targets->pids, targets->pid_capacity, targets->pid_count + 1))
        return false;
    targets->pids[targets->pid_count++] = pid;
    return true;
}

static void add_if_selected(void *context, pid_t pid)
{
    struct targets *targets = context;
    SCOPED_PROC struct proc proc;
    struct error error;

    if (proc_open(&proc, pid, &error) || !selection_takes(&targets->selection, &proc))
        return;
    if (selection_check_consent(&proc, &error))
        say("%s", error.text);
    else if (!targets_add(targets, pid))
        say("process %d is left out: out of memory", pid);
}

int targets_resolve(struct targets *targets)
{
    struct error error;
    int result = selection_resolve(&targets->selection, &error);

    if (result && !(result == -ENOENT && targets->may_be_absent))
        return failed(&error);
    if (!targets->only_present)
        return STATUS_OK;
    proc_each_runtime(add_if_selected, targets);
    selection_free(&targets->selection);
    if (targets->pid_count)
        return STATUS_OK;
    say("no .NET process to take is running there: `sudo gctrace ps` lists them");
    return STATUS_FAILED;
}

void targets_free(struct targets *targets)
{
    free(targets->pids);
    selection_free(&targets->selection);
    *targets = (struct targets){0};
}
