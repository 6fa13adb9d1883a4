/* Keys of the test rig: timelines, lists, and names of other sections. */
#include "values/types.h"

const char *const side_names[SIDE_COUNT + 1] = {"upstream", "client", NULL};

const char *const audit_rule_names[RULE_COUNT] = {
    "unsafe_retry",  "permanent_retry",     "no_backoff",     "no_jitter",
    "endless_retry", "ignored_retry_after", "duplicate_write"};

struct slice first_word(struct slice *text)
{
    struct slice word = slice_first(*text, slice_find(*text, " \t"));
    *text = slice_trim(slice_skip(*text, word.len));
    return word;
}

void text_list_add(struct text_list *list, struct slice text)
{
    list->items = array_extend(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = slice_dup(text);
}

static bool parse_word(const struct option_info *option, struct slice text, void *field,
                       struct buffer *why)
{
    (void)option, (void)why;
    text_list_add(field, text);
    return true;
}

void format_text_list(const struct option_info *option, const void *field, struct buffer *out)
{
    const struct text_list *list = field;
    const char *separator = option->flags & ONE_ITEM_A_LINE ? "\n" : ", ";
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%s", i ? separator : "", list->items[i]);
}

void text_list_clear(void *field)
{
    struct text_list *list = field;
    while (list->count)
        free(list->items[--list->count]);
    free(list->items);
    list->items = NULL;
}

static bool parse_name(const struct option_info *option, struct slice text, void *field,
                       struct buffer *why)
{
    return text.len == 0 || is_section_name(text)
               ? parse_text(option, text, field, why)
               : complain(why, "expected a name of up to 64 letters, digits, - _ and dots");
}

static bool parse_audit_ignore(const struct option_info *option, struct slice text, void *field,
                               struct buffer *why)
{
    (void)option;
    struct slice name;
    bool has_pattern = slice_cut(&text, ':', &name);
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        if (slice_is_nocase(name, audit_rule_names[rule])) {
            const char *flaw = pattern_list_add((struct pattern_list *)field + rule,
                                                has_pattern ? text : SLICE("*"));
            return !flaw || complain(why, "%s", flaw);
        }
    }
    for (int rule = 0; rule < RULE_COUNT; rule++)
        complain(why, "%s%s", rule ? ", " : "the rules are ", audit_rule_names[rule]);
    return false;
}

static void format_audit_ignore(const struct option_info *option, const void *field,
                                struct buffer *out)
{
    (void)option;
    const struct pattern_list *lists = field;
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        for (size_t i = 0; i < lists[rule].count; i++) {
            buffer_printf(out, "%s%s:", out->len ? ", " : "", audit_rule_names[rule]);
            pattern_write(&lists[rule].items[i], out);
        }
    }
}

static void clear_audit_ignore(void *field)
{
    for (int rule = 0; rule < RULE_COUNT; rule++)
        pattern_list_clear((struct pattern_list *)field + rule);
}

static bool parse_timeline(const struct option_info *option, struct slice text, void *field,
                           struct buffer *why)
{
    (void)option;
    struct timeline *timeline = field;
    for (struct slice item; slice_next_item(&text, ",", &item);) {
        size_t count = timeline->count;
        struct slice name = first_word(&item);
        int64_t ms = FOREVER_MS;
        if (timeline->repeats || (count && timeline->steps[count - 1].ms == FOREVER_MS))
            return complain(why, "nothing can follow `repeat` or a step without a duration");
        if (count && item.len == 0 && slice_is_nocase(name, "repeat")) {
            timeline->repeats = true;
            continue;
        }
        if (item.len && (!duration_parse(item, &ms) || ms == 0 || ms > LONGEST_WAIT))
            return complain(why,
                            "expected steps between commas, as in `4g 20s, offline 15s, repeat`");
        if (count == MAX_TIMELINE_STEPS)
            return complain(why, "it has more than %d steps", MAX_TIMELINE_STEPS);
        timeline->steps = array_extend(timeline->steps, count, sizeof *timeline->steps);
        timeline->steps[timeline->count++] = (struct timeline_step){slice_dup(name), ms};
    }
    return true;
}

static void format_timeline(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    const struct timeline *timeline = field;
    for (size_t i = 0; i < timeline->count; i++) {
        buffer_printf(out, "%s%s", i ? ", " : "", timeline->steps[i].network);
        if (timeline->steps[i].ms != FOREVER_MS)
            buffer_printf(out, " %s", duration_format(timeline->steps[i].ms).text);
    }
    buffer_add_text(out, timeline->repeats ? ", repeat" : "");
}

static void clear_timeline(void *field)
{
    struct timeline *timeline = field;
    for (size_t i = 0; i < timeline->count; i++)
        free((char *)timeline->steps[i].network);
    free(timeline->steps);
    *timeline = (struct timeline){0};
}

static void verify_timeline(const struct config *config, const void *field, struct buffer *why)
{
    const struct timeline *timeline = field;
    const struct conditions *own = &CONTAINER_OF(field, struct network, timeline)->conditions;
    if (timeline->count &&
        (own->bits_per_second[DOWN] != SETTING_OFF || own->bits_per_second[UP] != SETTING_OFF ||
         own->latency_ms || own->jitter_ms))
        complain(why, "a network has either a timeline or down, up, latency and jitter");
    for (size_t i = 0; i < timeline->count && why->len == 0; i++) {
        const char *name = timeline->steps[i].network;
        if (!config_lacks_network(config, name, why) &&
            config_network(config, name)->timeline.count)
            complain(why, "%s is a timeline itself, and cannot be a step", name);
    }
}

static void verify_network(const struct config *config, const void *field, struct buffer *why)
{
    const char *name = *(char *const *)field;
    if (name)
        config_lacks_network(config, name, why);
}

static void verify_listener(const struct config *config, const void *field, struct buffer *why)
{
    const char *name = *(char *const *)field;
    if (name && !named_list_find(&config->listeners, name))
        complain(why, "there is no [listener %.*s]", SHORT_ARG(name));
}

const struct value_type type_words = {"a list of names", parse_word, format_text_list,
                                      text_list_clear, true};
const struct value_type type_name = {"a name", parse_name, format_text, clear_text};
const struct value_type type_audit_ignore = {"a list of RULE[:PATTERN]", parse_audit_ignore,
                                             format_audit_ignore, clear_audit_ignore, true};
const struct value_type type_timeline = {"steps such as `4g 20s, offline 15s, repeat`",
                                         parse_timeline, format_timeline, clear_timeline,
                                         .verify = verify_timeline};
const struct value_type type_network_name = {"a network's name", parse_text, format_text,
                                             clear_text, .verify = verify_network};
const struct value_type type_listener_name = {"a listener's name", parse_text, format_text,
                                              clear_text, .verify = verify_listener};
