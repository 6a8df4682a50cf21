/* `-o FILE`: writes each process of a live trace to a .nettrace file of its own. */
#pragma once

#include "analysis/analysis.h"
#include "run/io/output_file.h"

struct capture {
    /* From the command line. */
    const char *path; /* NULL for no capture */
    bool force;
    bool no_stacks;

    bool lacks_result; /* set by the command before a process ends, if what it was run for did not come */

    int first_fd;
    struct output_file *first; /* the file at `path`, until a process takes it */
    bool failed;               /* a recording was lost or cut short, which has been said */
    struct map files;          /* pid -> struct capture_file */
    uint64_t flushed_ns;
};

/* Checks, before any process is touched, that the files can be written. If `one_is_meant`, the first process
 * gets the path as given; any other has its pid put before the extension. */
int capture_open(struct capture *capture, bool one_is_meant, struct error *error);

struct observer capture_observer(struct capture *capture);
void capture_close(struct capture *capture);
