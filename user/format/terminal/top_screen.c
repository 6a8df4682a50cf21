#include "format/terminal/top_screen.h"

#include <ctype.h>
#include <curses.h>
#include <limits.h>

#include "base/scope.h"
#include "base/text.h"
#include "format/terminal/screen.h"
#include "format/text/text_findings.h"
#include "format/text/text_table.h"
#include "view/memory_sections.h"
#include "view/summary.h"

#define ESCAPE 27
#define INDENT 4
#define LIST_KEYS \
    "Enter opens, q quits, r reverses. Sort: pId Name Container Memory Gc Used Alloc Paused Worst Finding"
#define SHORT_LIST_KEYS "Enter opens, q quits. Sort by the keys i n c m g u a p w f; r reverses"
#define OPEN_KEYS "Arrows and pages scroll, Esc goes back, q quits"

/* Where each column is. Those that do not fit the width go on in a further line. */
struct layout {
    int line[OVERVIEW_COLUMNS];
    int x[OVERVIEW_COLUMNS];
    int width[OVERVIEW_COLUMNS];
    int lines;
};

static struct layout lay_out(void)
{
    struct layout layout = {.lines = 1};
    int spare = COLS + 1;
    int x = 0;

    for (int column = 0; column < OVERVIEW_COLUMNS; column++)
        spare -= overview_headings[column].width + 1;
    for (int column = 0; column < OVERVIEW_COLUMNS; column++) {
        bool is_name = column == OVERVIEW_NAME || column == OVERVIEW_CONTAINER;
        int width = overview_headings[column].width + (is_name && spare > 0 ? spare / 2 : 0);

        if (x + width > COLS) {
            layout.lines++;
            x = INDENT;
        }
        layout.line[column] = layout.lines - 1;
        layout.x[column] = x;
        layout.width[column] = width;
        x += width + 1;
    }
    return layout;
}

static void draw_bar(int y, const char *text, attr_t attribute)
{
    attrset(attribute);
    mvhline(y, 0, ' ' | attribute, COLS);
    screen_draw(text, COLS);
    attrset(A_NORMAL);
}

static void draw_cells(const struct layout *layout, int y, const struct label cells[OVERVIEW_COLUMNS],
                       attr_t attribute)
{
    for (int line = 0; line < layout->lines; line++)
        draw_bar(y + line, "", attribute);
    attrset(attribute);
    for (int column = 0; column < OVERVIEW_COLUMNS; column++) {
        char text[6 * sizeof(cells->text)] = "";
        FILE *out = fmemopen(text, sizeof(text), "w");
        int width = layout->width[column];
        int padding;

        if (!out)
            continue;
        text_show(out, cells[column].text);
        fclose(out);
        padding = overview_headings[column].unit == UNIT_TEXT
                      ? 0
                      : (int)saturating_sub((uint64_t)width, strlen(text));
        if (move(y + layout->line[column], layout->x[column] + padding) == OK)
            screen_draw(text, width - padding);
    }
    attrset(A_NORMAL);
}

static size_t chosen_row(const struct top_screen *top, const struct overview *overview)
{
    for (size_t i = 0; i < overview->rows.count; i++)
        if (overview->rows.items[i]->process->pid == top->pid)
            return i;
    return 0;
}

/* Between the title, the headings and the two lines at the bottom. */
static size_t rows_in_view(const struct layout *layout)
{
    return max_u64(1, saturating_sub((uint64_t)LINES, 3 + (uint64_t)layout->lines) / (uint64_t)layout->lines);
}

static void draw_list(struct top_screen *top, const struct overview *overview)
{
    struct layout layout = lay_out();
    size_t chosen = chosen_row(top, overview);
    size_t count = overview->rows.count;
    size_t in_view = rows_in_view(&layout);
    struct label headings[OVERVIEW_COLUMNS];
    char title[128];

    top->drawn_pid = count ? overview->rows.items[chosen]->process->pid : 0;
    top->first_row = min_u64(min_u64(top->first_row, saturating_sub(count, in_view)), chosen);
    top->first_row = max_u64(top->first_row, saturating_sub(chosen + 1, in_view));
    snprintf(title, sizeof(title), "%zu .NET process%s by %s%s. The figures of GCs are of the last minute.",
             count, count == 1 ? "" : "es", overview_headings[overview->sorted_by].title,
             overview->is_reversed ? ", reversed" : "");
    draw_bar(0, title, A_BOLD);
    for (int column = 0; column < OVERVIEW_COLUMNS; column++)
        headings[column] = label_of(overview_headings[column].title, SIZE_MAX);
    draw_cells(&layout, 1, headings, A_BOLD);
    for (size_t i = top->first_row; i < min_u64(count, top->first_row + in_view); i++) {
        int y = 1 + (int)(i - top->first_row + 1) * layout.lines;

        draw_cells(&layout, y, overview->rows.items[i]->cells, i == chosen ? A_REVERSE : A_NORMAL);
    }
    draw_bar(LINES - 1, (size_t)COLS > strlen(LIST_KEYS) ? LIST_KEYS : SHORT_LIST_KEYS, A_REVERSE);
}

static char *text_of_process(const struct overview_row *row)
{
    struct process_result view;
    char *text = NULL;
    size_t size;
    struct text_table table = {.out = open_memstream(&text, &size)};
    struct section_sink sink = text_table_sink(&table);

    if (!table.out)
        return NULL;
    recent_view(&row->recent, row->process, &view);
    summary_write_header(table.out, row->process);
    findings_write_while_watching(table.out, &view);
    overview_write_gcs(row, &sink);
    memory_sections_write(row->process, &sink);
    fclose(table.out);
    return text;
}

/* How much of the text goes into one line, which ends between two words if it can. It is measured by drawing
 * it on the last line, which is drawn over later. */
static size_t fitting_length(const char *text, int x)
{
    const char *rest = move(LINES - 1, x) == OK ? screen_draw(text, COLS - x) : text;
    const char *space = *rest && *rest != '\n' ? memrchr(text, ' ', (size_t)(rest + 1 - text)) : NULL;

    if (rest == text)
        return strcspn(text, "\n");
    return (size_t)((space && space > text + strspn(text, " ") ? space : rest) - text);
}

/* Returns how many lines the text has. With a `skipped` beyond them it draws none. */
static int draw_lines(char *text, int skipped)
{
    int count = 0;

    for (int x = 0; *text; count++) {
        char *end = text + fitting_length(text, x);
        char ending = *end;

        *end = '\0';
        if (count >= skipped && count - skipped < LINES - 2 && move(count - skipped, x) == OK)
            screen_draw(text, COLS - x);
        *end = ending;
        x = ending == '\n' ? 0 : x ?: (int)min_u64(strspn(text, " ") + INDENT, (uint64_t)COLS / 2);
        text = end + (ending == '\n' || ending == ' ');
    }
    return count;
}

static void draw_process(struct top_screen *top, const struct overview *overview)
{
    const struct overview_row *row = map_find(&overview->by_pid, top->pid);
    SCOPED_MEMORY char *text = row ? text_of_process(row) : NULL;

    if (text) {
        top->first_line =
            (int)min_u64((uint64_t)top->first_line,
                         saturating_sub((uint64_t)draw_lines(text, INT_MAX) + 2, (uint64_t)LINES));
        draw_lines(text, top->first_line);
    } else {
        draw_bar(0, "The process has ended.", A_BOLD);
    }
    draw_bar(LINES - 1, OPEN_KEYS, A_REVERSE);
}

void top_screen_draw(struct top_screen *top, struct overview *overview, const char *message)
{
    overview_refresh(overview);
    erase();
    if (top->is_open)
        draw_process(top, overview);
    else
        draw_list(top, overview);
    if (*message)
        draw_bar(LINES - 2, message, A_BOLD);
    refresh();
}

static int64_t movement_of(int key, int64_t page)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -page;
    case KEY_NPAGE:
    case ' ':
        return page;
    case KEY_HOME:
        return -INT16_MAX;
    case KEY_END:
        return INT16_MAX;
    default:
        return 0;
    }
}

static uint64_t moved(uint64_t place, int64_t movement)
{
    return movement < 0 ? saturating_sub(place, (uint64_t)-movement) : place + (uint64_t)movement;
}

static void take_list_key(struct top_screen *top, struct overview *overview, int key)
{
    struct layout layout = lay_out();
    int64_t movement = movement_of(key, (int64_t)rows_in_view(&layout));
    bool opens = key == '\n' || key == '\r' || key == KEY_ENTER || key == KEY_RIGHT;

    if (overview->rows.count && (movement || opens)) {
        top->pid = top->pid ?: top->drawn_pid;
        top->pid = overview->rows
                       .items[min_u64(moved(chosen_row(top, overview), movement), overview->rows.count - 1)]
                       ->process->pid;
        top->is_open = opens;
        top->first_line = 0;
    }
    overview->is_reversed ^= key == 'r';
    top->drawn_pid = key == 'r' ? 0 : top->drawn_pid;
    for (enum overview_column column = 0; column < OVERVIEW_COLUMNS; column++)
        if (key && key == overview_headings[column].key) {
            overview->sorted_by = column;
            overview->is_reversed = false;
            top->pid = top->drawn_pid = 0;
        }
}

bool top_screen_take_keys(struct top_screen *top, struct overview *overview, bool *has_taken)
{
    for (int key; (key = getch()) != ERR; *has_taken = true) {
        key = key < KEY_MIN ? tolower(key) : key;
        if (key == 'q')
            return false;
        if (!top->is_open && !overview_refresh(overview))
            take_list_key(top, overview, key);
        else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE || key == '\n')
            top->is_open = false;
        else
            top->first_line =
                (int)min_u64(moved((uint64_t)top->first_line, movement_of(key, LINES - 3)), INT16_MAX);
    }
    return true;
}
