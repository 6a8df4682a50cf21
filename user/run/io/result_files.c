#include "run/io/result_files.h"

#include "run/io/message.h"

int open_results(struct output_file *files[], const char *const paths[], size_t count, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < count && !result; i++)
        result = paths[i] ? output_file_open(&files[i], paths[i], OUTPUT_RESULT, error) : 0;
    return result;
}

bool any_result(struct output_file *const files[], size_t count, bool is_stdout)
{
    for (size_t i = 0; i < count; i++)
        if (files[i] && files[i]->is_stdout == is_stdout)
            return true;
    return false;
}

int close_results(struct output_file *const files[], size_t count, enum output_state state)
{
    int status = STATUS_OK;

    for (size_t i = 0; i < count; i++)
        status |= output_file_close(files[i], state);
    return status;
}
