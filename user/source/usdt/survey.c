#include "source/usdt/survey.h"

#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "clr/enums.h"
#include "source/usdt/control_socket.h"
#include "target/inspect.h"
#include "target/ipc.h"
#include "target/selection.h"

#define ANSWER_WAIT_NS NS_PER_S
/* Past the answer's, only a file system can be in the way. */
#define SURVEY_WAIT_NS (3 * NS_PER_S)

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

static int survey_runtime(const struct proc *proc, char version[32], struct error *error)
{
    struct control_socket control_socket;
    bool has_library = control_socket_find(&control_socket, proc);
    int result = has_library ? control_socket_check_version(&control_socket, proc, error)
                             : inspect_runtime(proc, error);

    proc_each_mapping(proc, note_folder, version);
    if (!has_library && may_have_socket(result) && !ask(proc, version, &(struct error){0}))
        return 0;
    if (result)
        return result;
    result = inspect_running(proc, error) ?: ask(proc, version, error);
    /* One that has the library needs no socket. */
    return has_library && result != -EBUSY && result != -ETIMEDOUT ? 0 : result;
}

static void run_survey(void *data)
{
    struct survey *survey = data;
    SCOPED_PROC struct proc proc;

    survey->result = proc_open(&proc, survey->proc.pid, &survey->error)
                         ?: survey_runtime(&proc, survey->version, &survey->error)
                         ?: selection_check_consent(&proc, &survey->error);
}

void survey_start(struct survey *survey)
{
    *survey->version = '\0';
    survey->result = child_job_start(&survey->job, survey->proc.pid, SURVEY_WAIT_NS, run_survey, survey,
                                     sizeof(*survey), &survey->error);
}

void survey_finish(struct survey *survey)
{
    struct survey answer;

    if (survey->result)
        return;
    child_job_await(&survey->job);
    if (child_job_finish(&survey->job, &answer, sizeof(answer))) {
        answer.job = survey->job;
        *survey = answer;
    } else {
        survey->result =
            fail(&survey->error, ETIMEDOUT,
                 "process %d cannot be examined: check that its file system answers", survey->proc.pid);
    }
}
