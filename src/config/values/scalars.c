/* Keys that hold one value. */
#include "retryd/base/suggest.h"
#include "retryd/classify/shown_urls.h"
#include "types.h"

#include <inttypes.h>

static bool expected(const struct option_info *option, struct buffer *why)
{
    buffer_add_text(why, "expected ");
    option_describe(option, why);
    return false;
}

/* The index of `text` in `words`, or -1. */
static int find_word(const char *const *words, struct slice text)
{
    for (int i = 0; words[i]; i++)
        if (slice_is_nocase(text, words[i]))
            return i;
    return -1;
}

static bool means_off(struct slice text)
{
    return find_word((const char *const[]){"off", "no", "false", NULL}, text) >= 0;
}

static bool parse_switch(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    bool on = find_word((const char *const[]){"on", "yes", "true", "1", NULL}, text) >= 0;
    *(bool *)field = on;
    return on || means_off(text) || slice_is(text, "0") || expected(option, why);
}

static void format_switch(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    buffer_add_text(out, *(const bool *)field ? "on" : "off");
}

static bool parse_auto_switch(const struct option_info *option, struct slice text, void *field,
                              struct buffer *why)
{
    bool is_auto = slice_is_nocase(text, "auto");
    bool on = false;
    bool is_valid = is_auto || parse_switch(option, text, &on, why);
    *(enum auto_switch *)field = is_auto ? SWITCH_AUTO : on ? SWITCH_ON : SWITCH_OFF;
    return is_valid;
}

static void format_auto_switch(const struct option_info *option, const void *field,
                               struct buffer *out)
{
    (void)option;
    buffer_add_text(out, (const char *[]){"off", "on", "auto"}[*(const enum auto_switch *)field]);
}

static bool parse_keyword(const struct option_info *option, struct slice text, void *field,
                          struct buffer *why)
{
    static const char *const synonyms[][2] = {
        {"incremental", "linear"}, {"honour", "honor"}, {"warn", "warning"}};
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (slice_is_nocase(text, synonyms[i][0]))
            text = slice_of(synonyms[i][1]);
    int index = find_word(option->words, text);
    if (index >= 0) {
        *(int *)field = index;
        return true;
    }
    struct suggestion near = {.typed = text};
    for (const char *const *word = option->words; *word; word++)
        suggestion_offer(&near, *word);
    expected(option, why);
    return near.best && complain(why, "; did you mean %s?", near.best);
}

static void format_keyword(const struct option_info *option, const void *field, struct buffer *out)
{
    buffer_add_text(out, option->words[*(const int *)field]);
}

/* ---- Numbers: the kinds differ only in how they are spelled ---- */

static bool read_number(const struct value_type *type, struct slice text, int64_t *value)
{
    struct slice number;
    if (type == &type_duration)
        return duration_parse(text, value);
    if (type == &type_size)
        return size_parse(text, value);
    if (type == &type_bandwidth)
        return bandwidth_parse(text, value);
    if (type == &type_factor)
        return decimal_parse(text, 1000, value);
    if (type == &type_percent)
        return slice_cut(&text, '%', &number) && text.len == 0 &&
               decimal_parse(slice_trim(number), 10, value);
    return slice_to_number(text, value);
}

static void write_number(const struct value_type *type, int64_t value, struct buffer *out)
{
    if (type == &type_size)
        buffer_add_text(out, size_format(value).text);
    else if (type == &type_bandwidth)
        buffer_add_text(out, bandwidth_format(value).text);
    else if (type == &type_factor)
        buffer_printf(out, "%g", (double)value / 1000);
    else if (type == &type_percent)
        buffer_printf(out, "%g%%", (double)value / 10);
    else if (type == &type_count)
        buffer_printf(out, "%" PRId64, value);
    else
        buffer_add_text(out, duration_format(value).text);
}

static bool lacks_unit(const struct value_type *type, struct slice text, struct buffer *why)
{
    int64_t thousandths = 0;
    if (!decimal_parse(text, 1000, &thousandths))
        return false;
    if (type == &type_duration && thousandths % 1000)
        complain(why, "a duration needs a unit; write %.*ss", SLICE_ARG(text));
    else if (type == &type_duration)
        complain(why, "a duration needs a unit; write %.*sms or %.*ss", SLICE_ARG(text),
                 SLICE_ARG(text));
    else if (type == &type_size)
        complain(why, "a size needs a unit; write %.*sB, %.*sKiB or %.*sMiB", SLICE_ARG(text),
                 SLICE_ARG(text), SLICE_ARG(text));
    else if (type == &type_bandwidth)
        complain(why, "a bandwidth needs a unit; write %.*skbit or %.*sMbit", SLICE_ARG(text),
                 SLICE_ARG(text));
    else if (type == &type_percent)
        complain(why, "a share needs a percent sign; write %g%%",
                 (double)thousandths / (thousandths > 0 && thousandths < 1000 ? 10 : 1000));
    return why->len > 0;
}

static bool parse_number_as(const struct value_type *type, const struct option_info *option,
                            struct slice text, int64_t *value, struct buffer *why)
{
    if ((option->flags & MAY_BE_OFF) && means_off(text))
        *value = type == &type_duration ? FOREVER_MS : SETTING_OFF;
    else if ((option->flags & MAY_BE_EMPTY) && text.len == 0)
        *value = SETTING_OFF;
    else if ((option->flags & MAY_BE_AUTO) && slice_is_nocase(text, "auto"))
        *value = SETTING_AUTO;
    else if (!read_number(type, text, value))
        return !lacks_unit(type, text, why) && expected(option, why);
    else if (*value < option->min || *value > option->max)
        return expected(option, why);
    return true;
}

static bool parse_number(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    return parse_number_as(option->type, option, text, field, why);
}

static void format_number(const struct option_info *option, const void *field, struct buffer *out)
{
    int64_t value = *(const int64_t *)field;
    if (value == SETTING_OFF || value == FOREVER_MS)
        buffer_add_text(out, option->flags & MAY_BE_EMPTY ? "" : "off");
    else if (value == SETTING_AUTO)
        buffer_add_text(out, "auto");
    else
        write_number(option->type, value, out);
}

static bool parse_duration_range(const struct option_info *option, struct slice text, void *field,
                                 struct buffer *why)
{
    struct duration_range *range = field;
    struct slice low = slice_first(text, slice_search(text, SLICE("..")));
    struct slice high = low.len < text.len ? slice_skip(text, low.len + 2) : text;
    return parse_number_as(&type_duration, option, slice_trim(low), &range->min_ms, why) &&
           parse_number_as(&type_duration, option, slice_trim(high), &range->max_ms, why) &&
           (range->min_ms <= range->max_ms || complain(why, "the shorter time comes first"));
}

static void format_duration_range(const struct option_info *option, const void *field,
                                  struct buffer *out)
{
    const struct duration_range *range = field;
    write_number(option->type, range->min_ms, out);
    if (range->max_ms != range->min_ms)
        buffer_printf(out, "..%s", duration_format(range->max_ms).text);
}

static bool parse_hedge(const struct option_info *option, struct slice text, void *field,
                        struct buffer *why)
{
    struct hedge_policy *hedge = field;
    *hedge = (struct hedge_policy){.after_ms = FOREVER_MS};
    if (!slice_consume(&text, "p"))
        return parse_number_as(&type_duration, option, text, &hedge->after_ms, why);
    return (decimal_parse(text, 10, &hedge->per_mille) && hedge->per_mille >= 500 &&
            hedge->per_mille < 1000) ||
           complain(why, "expected a percentile from p50 to p99.9");
}

static void format_hedge(const struct option_info *option, const void *field, struct buffer *out)
{
    const struct hedge_policy *hedge = field;
    if (hedge->per_mille)
        buffer_printf(out, "p%g", (double)hedge->per_mille / 10);
    else
        format_number(option, &hedge->after_ms, out);
}

/* ---- Text ---- */

void clear_text(void *field)
{
    free(*(char **)field);
    *(char **)field = NULL;
}

bool parse_text(const struct option_info *option, struct slice text, void *field,
                struct buffer *why)
{
    (void)option, (void)why;
    *(char **)field = text.len ? slice_dup(text) : NULL;
    return true;
}

static bool parse_path(const struct option_info *option, struct slice text, void *field,
                       struct buffer *why)
{
    const char *home = getenv("HOME");
    int word = option->words ? find_word(option->words, text) : -1;
    if ((option->flags & MAY_BE_OFF) && means_off(text))
        text = SLICE("off");
    else if (word >= 0)
        text = slice_of(option->words[word]);
    if (text.len == 0)
        return !option->words || expected(option, why);
    if (!slice_consume(&text, "~/"))
        *(char **)field = slice_dup(text);
    else if (home)
        *(char **)field = xformat("%s/%.*s", home, SLICE_ARG(text));
    else
        return complain(why, "HOME is not set, so ~ means nothing; write the full path");
    return true;
}

void format_text(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    const char *text = *(char *const *)field;
    buffer_add_text(out, text ? text : "");
}

static bool parse_base_url(const struct option_info *option, struct slice text, void *field,
                           struct buffer *why)
{
    (void)option;
    struct base_url *base = field;
    if (text.len == 0)
        return true;
    while (text.len && text.ptr[text.len - 1] == '/')
        text.len--;
    base->text = slice_dup(text);
    const char *flaw = url_parse(slice_of(base->text), &base->url);
    if (!flaw && slice_find(base->url.path, "?# \t") < base->url.path.len)
        flaw = "a base URL has no query, fragment or space";
    return !flaw || complain(why, "%s", flaw);
}

const struct value_type type_switch = {"on or off", parse_switch, format_switch};
const struct value_type type_auto_switch = {"on or off", parse_auto_switch, format_auto_switch};
const struct value_type type_keyword = {"", parse_keyword, format_keyword};
const struct value_type type_count = {"a whole number", parse_number, format_number};
const struct value_type type_factor = {"a number", parse_number, format_number};
const struct value_type type_percent = {"a share", parse_number, format_number};
const struct value_type type_duration = {"a duration", parse_number, format_number};
const struct value_type type_bandwidth = {"a bandwidth", parse_number, format_number};
const struct value_type type_size = {"a size", parse_number, format_number};
const struct value_type type_duration_range = {"a duration, or two joined by `..`,",
                                               parse_duration_range, format_duration_range};
const struct value_type type_hedge = {"a percentile such as p95, or a duration", parse_hedge,
                                      format_hedge};
const struct value_type type_path = {"a path", parse_path, format_text, clear_text};
const struct value_type type_base_url = {"a URL", parse_base_url, format_text, clear_text};

void option_describe(const struct option_info *option, struct buffer *out)
{
    const char *separator = *option->type->name ? ", or " : "";
    buffer_add_text(out, option->type->name);
    if (option->max) {
        buffer_add_text(out, " from ");
        write_number(option->type, option->min, out);
        buffer_add_text(out, " to ");
        write_number(option->type, option->max, out);
    }
    for (const char *const *word = option->words; word && *word; word++) {
        buffer_printf(out, "%s%s", separator, *word);
        separator = word[1] && word[2] ? ", " : " or ";
    }
    if (option->flags & MAY_BE_AUTO)
        buffer_add_text(out, ", or auto");
    if (option->flags & MAY_BE_OFF)
        buffer_add_text(out, ", or off");
}

char *option_shown_value(const struct secret_names *names, const struct option_info *option,
                         const char *value)
{
    return option->flags & HOLDS_URLS     ? urls_without_credentials(names, value)
           : option->flags & HOLDS_QUERY  ? query_without_credentials(names, value)
           : option->flags & HOLDS_HEADER ? header_without_credentials(names, value)
                                          : xstrdup(value);
}
