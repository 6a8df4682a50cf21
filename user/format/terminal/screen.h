/* The whole terminal, through ncurses. A child process puts it back in order if gctrace dies without doing
 * so. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct screen {
    void *curses;
    pid_t restorer;
    int pipe; /* whose end tells that child */
};

/* Whether standard input and output are a terminal that can have a screen. */
bool screen_is_possible(void);

bool screen_open(struct screen *screen);
void screen_close(struct screen *screen);

/* Draws as much of a line of UTF-8 as fits `width` columns, at the cursor. Returns the rest. */
const char *screen_draw(const char *text, int width);
