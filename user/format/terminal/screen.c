#include "format/terminal/screen.h"

#include <curses.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>
#include <wchar.h>

#include "base/scope.h"
#include "base/util.h"

/* Not <term.h>, which defines hundreds of common words. */
int setupterm(const char *name, int fd, int *failure);

#define ESCAPE_DELAY_MS 50

bool screen_is_possible(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && setupterm(NULL, STDOUT_FILENO, &(int){0}) == OK &&
           tigetstr("cup");
}

/* A shell that has its terminal back has set modes of its own, and those stay. */
static _Noreturn void restore_if_left(int pipe, const struct termios *before, const struct termios *during,
                                      const char *reset)
{
    struct termios now;
    char byte;

    setsid();
    dup2(pipe, STDIN_FILENO);
    closefrom(STDERR_FILENO);
    if (read(STDIN_FILENO, &byte, 1) == 0 && write(STDOUT_FILENO, reset, strlen(reset)) >= 0 &&
        !tcgetattr(STDOUT_FILENO, &now) && now.c_lflag == during->c_lflag && now.c_oflag == during->c_oflag)
        tcsetattr(STDOUT_FILENO, TCSANOW, before);
    _exit(0);
}

static void start_restorer(struct screen *screen, const struct termios *before)
{
    struct termios during;
    char reset[256];
    int ends[2];

    snprintf(reset, sizeof(reset), "%s%s%s%s", tigetstr("sgr0") ?: "", tigetstr("rmkx") ?: "",
             tigetstr("cnorm") ?: "", tigetstr("rmcup") ?: "");
    if (tcgetattr(STDOUT_FILENO, &during) || pipe2(ends, O_CLOEXEC))
        return;
    screen->restorer = fork();
    if (!screen->restorer)
        restore_if_left(ends[0], before, &during, reset);
    close(ends[0]);
    screen->pipe = ends[1];
}

bool screen_open(struct screen *screen)
{
    static FILE *out; /* `stdout` may have no descriptor */
    struct termios before;

    *screen = (struct screen){.pipe = -1};
    setlocale(LC_CTYPE, "");
    out = out ?: fdopen(STDOUT_FILENO, "w");
    if (!out || tcgetattr(STDOUT_FILENO, &before) || !(screen->curses = newterm(NULL, out, stdin)))
        return false;
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    start_restorer(screen, &before);
    return true;
}

void screen_close(struct screen *screen)
{
    if (!screen->curses)
        return;
    endwin();
    delscreen(screen->curses);
    if (screen->restorer > 0 && !kill(screen->restorer, SIGKILL))
        waitpid(screen->restorer, NULL, 0);
    close_fd(&screen->pipe);
    screen->curses = NULL;
}

const char *screen_draw(const char *text, int width)
{
    while (*text && *text != '\n') {
        wchar_t character;
        size_t length = mbrtowc(&character, text, strnlen(text, MB_LEN_MAX), &(mbstate_t){0});

        if (length > MB_LEN_MAX || wcwidth(character) < 0) {
            character = L'?';
            length = length > MB_LEN_MAX ? 1 : length;
        }
        width -= wcwidth(character);
        if (width < 0)
            break;
        addnstr(character == L'?' ? "?" : text, character == L'?' ? 1 : (int)length);
        text += length;
    }
    return text;
}
