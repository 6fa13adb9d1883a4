/* Keys of the test rig: actions, timelines, and names of other sections. */
#include "types.h"

#include <inttypes.h>

const char *const side_names[SIDE_COUNT + 1] = {"upstream", "client", NULL};

const char *fault_kind_name(enum fault_kind kind)
{
    static const char *const names[FAULT_KIND_COUNT] = {
        "", "status", "refuse", "reset", "hang", "dns", "cut", "delay", "lose-response"};
    return names[kind];
}

/* Splits "word rest". */
static struct slice first_word(struct slice *text)
{
    struct slice word = slice_first(*text, slice_find(*text, " \t"));
    *text = slice_trim(slice_skip(*text, word.len));
    return word;
}

static bool parse_action(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    struct fault_action *action = field;
    struct slice word = first_word(&text);
    *action = (struct fault_action){FAULT_NONE};
    for (int kind = FAULT_STATUS; kind < FAULT_KIND_COUNT; kind++)
        if (slice_is_nocase(word, fault_kind_name(kind)))
            action->kind = kind;
    switch (action->kind) {
    case FAULT_STATUS:
        return (slice_to_number(text, &action->amount) && action->amount >= 200 &&
                action->amount <= LAST_STATUS) ||
               complain(why, "expected a status from 200 to 599, as in `status 503`");
    case FAULT_CUT:
        return (size_parse(text, &action->amount) && action->amount <= 1024 * GIB) ||
               complain(why, "expected a size with its unit, as in `cut 10KiB`");
    case FAULT_DELAY:
        return (duration_parse(text, &action->amount) && action->amount <= 24 * HOUR_MS) ||
               complain(why, "expected a duration up to 24h with its unit, as in `delay 2s`");
    default:
        return (action->kind && text.len == 0) || complain(why, "expected %s", option->type->name);
    }
}

static void format_action(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    const struct fault_action *action = field;
    buffer_add_text(out, fault_kind_name(action->kind));
    if (action->kind == FAULT_STATUS)
        buffer_printf(out, " %" PRId64, action->amount);
    else if (action->kind == FAULT_CUT || action->kind == FAULT_DELAY)
        buffer_printf(
            out, " %s",
            (action->kind == FAULT_CUT ? size_format : duration_format)(action->amount).text);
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
        if (item.len && (!duration_parse(item, &ms) || ms == 0 || ms > 24 * HOUR_MS))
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
        complain(why, "there is no [listener %.64s]", name);
}

const struct value_type type_action = {"`status CODE`, `refuse`, `reset`, `hang`, `dns`, `cut "
                                       "SIZE`, `delay DURATION` or `lose-response`",
                                       parse_action, format_action};
const struct value_type type_timeline = {"steps such as `4g 20s, offline 15s, repeat`",
                                         parse_timeline,
                                         format_timeline,
                                         clear_timeline,
                                         false,
                                         verify_timeline};
const struct value_type type_network_name = {"a network's name", parse_text, format_text,
                                             clear_text,         false,      verify_network};
const struct value_type type_listener_name = {"a listener's name", parse_text, format_text,
                                              clear_text,          false,      verify_listener};
