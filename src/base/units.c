#include "retryd/base/units.h"

#include <inttypes.h>
#include <stdio.h>

struct unit {
    const char *name;
    int64_t scale;
};

static const struct unit duration_units[] = {
    {"h", HOUR_MS},     {"m", MINUTE_MS},   {"s", SECOND_MS}, {"ms", 1},
    {"min", MINUTE_MS}, {"sec", SECOND_MS}, {NULL, 0},
};

/* Units are listed largest first, since formatting takes the first that divides evenly. */
static const struct unit size_units[] = {
    {"GiB", GIB}, {"GB", 1000000000}, {"MiB", MIB}, {"MB", 1000000},
    {"KiB", KIB}, {"KB", 1000},       {"B", 1},     {NULL, 0},
};

static const struct unit bandwidth_units[] = {
    {"Gbit", 1000000000},   {"Mbit", 1000000},   {"kbit", 1000},   {"bit", 1},
    {"Gbit/s", 1000000000}, {"Mbit/s", 1000000}, {"kbit/s", 1000}, {NULL, 0},
};

enum { MAX_DECIMALS = 6 };

char *digits_write(char *out, uint64_t number)
{
    char *end = out + 1;
    for (uint64_t power = 1; power <= number / 10; power *= 10)
        end++;
    *end = '\0';
    for (char *digit = end; digit > out; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}

bool decimal_parse(struct slice text, int64_t scale, int64_t *value)
{
    struct slice before_point;
    int64_t whole = 0;
    int64_t fraction = 0;
    int64_t divisor = 1;
    bool has_point = slice_cut(&text, '.', &before_point);
    if ((before_point.len || !has_point) && !slice_to_number(before_point, &whole))
        return false;
    if (has_point && (text.len > MAX_DECIMALS || !slice_to_number(text, &fraction)))
        return false;
    for (size_t i = 0; i < text.len; i++)
        divisor *= 10;
    if (fraction * scale % divisor != 0)
        return false;
    *value = whole >= FOREVER_MS / scale ? FOREVER_MS : whole * scale + fraction * scale / divisor;
    return true;
}

static bool parse_with_unit(struct slice text, const struct unit *units, int64_t *value)
{
    static const byte_set in_number = {['0' ... '9'] = 1, ['.'] = 1};
    struct slice number = slice_first(text, slice_span(text, in_number));
    struct slice name = slice_trim(slice_skip(text, number.len));
    if (name.len == 0)
        return decimal_parse(number, 1, value) && *value == 0;
    for (const struct unit *unit = units; unit->name; unit++)
        if (slice_is_nocase(name, unit->name))
            return decimal_parse(number, unit->scale, value);
    return false;
}

bool duration_parse(struct slice text, int64_t *ms)
{
    return parse_with_unit(text, duration_units, ms);
}

bool size_parse(struct slice text, int64_t *bytes)
{
    return parse_with_unit(text, size_units, bytes);
}

static struct short_text format_with_unit(int64_t value, const struct unit *unit)
{
    struct short_text out = {"0"};
    while (value % unit->scale != 0)
        unit++;
    if (value != 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 "%s", value / unit->scale, unit->name);
    return out;
}

struct short_text duration_format(int64_t ms)
{
    if (ms < SECOND_MS || ms % SECOND_MS == 0)
        return format_with_unit(ms, duration_units);
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.15gs", (double)ms / 1000);
    return out;
}

bool bandwidth_parse(struct slice text, int64_t *bits)
{
    return parse_with_unit(text, bandwidth_units, bits);
}

struct short_text bandwidth_format(int64_t bits)
{
    return format_with_unit(bits, bandwidth_units);
}

struct short_text size_format(int64_t bytes)
{
    return format_with_unit(bytes, size_units);
}
