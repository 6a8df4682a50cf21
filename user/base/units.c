#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define SECONDS_PER_DAY 86400
#define MAX_DURATION_NS (3650.0 * SECONDS_PER_DAY * NS_PER_S)
#define MAX_SIZE_BYTES 0x1p60

struct suffix {
    const char *spellings; /* each between spaces */
    double factor;
};

static const struct suffix time_units[] = {
    {" ns nsec ", 1},
    {" us usec \xc2\xb5s \xce\xbcs microsecond microseconds ", 1e3},
    {" ms msec millisecond milliseconds ", 1e6},
    {" s sec secs second seconds ", 1e9},
    {" m min mins minute minutes ", 60e9},
    {" h hr hrs hour hours ", 3600e9},
    {" d day days ", SECONDS_PER_DAY * 1e9},
    {0},
};

static const struct suffix size_units[] = {
    {" b byte bytes ", 1},
    {" k kb ki kib ", 0x1p10},
    {" m mb mi mib ", 0x1p20},
    {" g gb gi gib ", 0x1p30},
    {0},
};

static const char *skip_space(const char *at)
{
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

/* A plain decimal: strtod alone would also take signs, exponents, hexadecimal and "inf". */
static bool read_number(const char **at, double *number)
{
    size_t length = strspn(*at, "0123456789.");
    char *end;

    *number = strtod(*at, &end);
    if (!length || end != *at + length)
        return false;
    *at = skip_space(end);
    return true;
}

static bool read_unit(const char **at, const struct suffix *units, double *factor)
{
    size_t length = strcspn(*at, "0123456789. \t\r\n");
    char word[24];

    if (!length || length > sizeof(word) - 3)
        return false;
    snprintf(word, sizeof(word), " %.*s ", (int)length, *at);
    for (; units->spellings; units++) {
        if (strcasestr(units->spellings, word)) {
            *factor = units->factor;
            *at = skip_space(*at + length);
            return true;
        }
    }
    return false;
}

/* One bare number, or a run of numbers that each have a unit. */
static bool read_quantity(const char *text, const struct suffix *units, double bare_factor, double *total)
{
    const char *at = skip_space(text);
    bool first = true;

    *total = 0;
    do {
        double number;
        double factor = bare_factor;

        if (!read_number(&at, &number) || ((*at || !first) && !read_unit(&at, units, &factor)))
            return false;
        *total += number * factor;
        first = false;
    } while (*at);
    return true;
}

/* Returns how many colon-separated parts there are, or 0 if the text is not of that form. */
static int read_clock(const char *text, double *total_ns)
{
    static const double seconds[] = {1, 60, 3600, SECONDS_PER_DAY};
    double parts[ARRAY_SIZE(seconds)];
    const char *at = skip_space(text);
    int count = 0;

    for (;; at = skip_space(at + 1)) {
        if (count == ARRAY_SIZE(parts) || !read_number(&at, &parts[count++]))
            return 0;
        if (*at != ':')
            break;
    }
    *total_ns = 0;
    for (int i = 0; i < count; i++)
        *total_ns += parts[count - 1 - i] * seconds[i] * 1e9;
    return *at ? 0 : count;
}

int parse_duration(const char *text, uint64_t *duration_ns, struct error *error)
{
    double total_ns = 0;
    int clock_parts = read_clock(text, &total_ns);

    if (clock_parts == 2)
        return fail(error, EINVAL, "'%s' could be hh:mm or mm:ss: write hh:mm:ss, or use a unit as in 90s",
                    text);
    if (!clock_parts && !read_quantity(text, time_units, 1e9, &total_ns))
        return fail(error, EINVAL,
                    "'%s' is not a duration: write 500ms, 1.5s, 5m, 2h, a number of seconds or hh:mm:ss",
                    text);
    if (total_ns > MAX_DURATION_NS)
        return fail(error, ERANGE, "the duration '%s' is over ten years: give a shorter one", text);
    *duration_ns = (uint64_t)(total_ns + 0.5);
    return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    double total;

    if (!read_quantity(text, size_units, 1, &total) || total > MAX_SIZE_BYTES)
        return fail(error, EINVAL, "'%s' is not a size: write 256K, 8M or a number of bytes", text);
    *bytes = (uint64_t)total;
    return 0;
}

/* Three significant digits, in the largest of the units (each 1000 of the one before) that fits. */
static struct shown show_scaled(uint64_t value, const char *const *units)
{
    double scaled = (double)value;
    const char *const *unit = units;
    int decimals = 0;
    struct shown shown;

    for (; scaled >= 999.5 && unit[1]; unit++)
        scaled /= 1000;
    if (unit != units)
        decimals = (scaled < 99.95) + (scaled < 9.995);
    snprintf(shown.text, sizeof(shown.text), "%.*f %s", decimals, scaled, *unit);
    return shown;
}

struct shown show_count(uint64_t count)
{
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%llu", (unsigned long long)count);
    return shown;
}

struct shown shown_of(const char *text)
{
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%s", text ?: "");
    return shown;
}

struct shown show_millicores(uint64_t millicores)
{
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%g CPU%s", (double)millicores / 1000,
             millicores == 1000 ? "" : "s");
    return shown;
}

struct shown show_percent(uint64_t percent)
{
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%llu%%", (unsigned long long)percent);
    return shown;
}

struct shown show_change(int64_t change, struct shown (*show)(uint64_t))
{
    const char *sign = change < 0 ? "-" : "+";
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%s%.40s", change ? sign : "",
             show(change < 0 ? -(uint64_t)change : (uint64_t)change).text);
    return shown;
}

struct shown show_duration(uint64_t duration_ns)
{
    return show_scaled(duration_ns, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct shown show_long_duration(uint64_t duration_ns)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"days", 86400}, {"hours", 3600}, {"min", 60}};
    struct shown shown = show_duration(duration_ns);

    for (size_t i = ARRAY_SIZE(units); i-- && duration_ns / NS_PER_S >= 2 * units[i].seconds;)
        snprintf(shown.text, sizeof(shown.text), "%.1f %s",
                 (double)duration_ns / NS_PER_S / (double)units[i].seconds, units[i].name);
    return shown;
}

struct shown show_bytes(uint64_t bytes)
{
    return show_scaled(bytes, (const char *const[]){"B", "kB", "MB", "GB", "TB", NULL});
}

struct shown show_timestamp(uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_S);
    struct shown shown;
    struct tm time;
    size_t length = strftime(shown.text, sizeof(shown.text), "%FT%T", gmtime_r(&seconds, &time));

    snprintf(shown.text + length, sizeof(shown.text) - length, ".%09lluZ", unix_ns % NS_PER_S);
    return shown;
}

static struct tm local_time(uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_S);
    struct tm time = {0};

    localtime_r(&seconds, &time);
    return time;
}

/* Not strftime, which would take much of the time of a report on many GCs. */
struct shown show_time_of_day(uint64_t unix_ns)
{
    struct tm time = local_time(unix_ns);
    struct shown shown = {"00:00:00.000"};
    const int fields[] = {time.tm_hour, time.tm_min, time.tm_sec, (int)(unix_ns % NS_PER_S / NS_PER_MS)};
    const int last_digits[] = {1, 4, 7, 11};

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        for (int rest = fields[i], at = last_digits[i]; rest; rest /= 10)
            shown.text[at--] = (char)('0' + rest % 10);
    return shown;
}

struct shown show_moment(uint64_t unix_ns)
{
    struct tm time = local_time(unix_ns);
    long minutes = labs(time.tm_gmtoff) / 60;
    struct shown shown;
    size_t length = strftime(shown.text, sizeof(shown.text), "%F", &time);

    snprintf(shown.text + length, sizeof(shown.text) - length,
             minutes ? " %.12s UTC%c%02ld:%02ld" : " %.12s UTC", show_time_of_day(unix_ns).text,
             time.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return shown;
}

struct shown show_value(enum unit unit, struct value value)
{
    struct shown shown;

    switch (unit) {
    case UNIT_NS:
        return show_long_duration(value.number);
    case UNIT_BYTES:
        return show_bytes(value.number);
    case UNIT_PERCENT:
        return show_percent(value.number);
    case UNIT_TIME:
        return show_time_of_day(value.number);
    case UNIT_FLAG:
        return value.number ? (struct shown){"yes"} : (struct shown){"no"};
    case UNIT_BYTES_PER_SECOND:
        snprintf(shown.text, sizeof(shown.text), "%.40s/s", BYTES_TEXT(value.number));
        return shown;
    case UNIT_REAL_PERCENT:
        snprintf(shown.text, sizeof(shown.text), "%.1f%%", value.real);
        return shown;
    default:
        return show_count(value.number);
    }
}

int parse_share(const char *text, double *share, struct error *error)
{
    char *rest;
    double percent = strtod(text, &rest);

    if (rest[strspn(rest, "% \t\r\n")] || !(percent > 0 && percent <= 100))
        return fail(error, EINVAL, "'%s' is no share of a limit: give one such as 85%%", text);
    if (percent <= 1 && !strchr(rest, '%'))
        return fail(error, EINVAL, "'%s' can mean two things: write %g%% or %g%%", text, 100 * percent,
                    percent);
    *share = percent / 100;
    return 0;
}

uint32_t positive_number(const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);

    return number < 1 || number > INT32_MAX || end[strspn(end, " \t\r\n")] ? 0 : (uint32_t)number;
}
