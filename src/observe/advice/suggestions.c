#include "retryd/observe/suggestions.h"

#include "retryd/config/options.h"

#include <ctype.h>
#include <inttypes.h>

enum { LEAST_REPEATS = 2 };

/* The value that one setting had for a request. */
struct current {
    bool is_for_routes, is_default;
    struct buffer value;
};

static struct current current_of(const struct config *config, const struct record *record,
                                 const struct advice_info *advice)
{
    const struct section_info *section = section_named(slice_of(advice->section));
    const struct option_info *option = option_named(section, slice_of(advice->key));
    struct current current = {section < config_sections + PART_COUNT};
    const struct route *route =
        record->route ? (const struct route *)named_list_find(&config->routes, record->route)
                      : NULL;
    const char *base = route && current.is_for_routes
                           ? (const char *)&route->policy - offsetof(struct config, policy)
                           : (const char *)config;
    option->type->format(option, base + section->offset + option->offset, &current.value);
    current.is_default = same_text(buffer_text(&current.value), option->initial);
    return current;
}

static char *next_value(const struct advice_info *advice, const struct record *record,
                        struct current *current)
{
    const char *now = buffer_text(&current->value);
    if (advice->change == CHANGE_SET)
        return xstrdup(advice->value);
    if (advice->change == CHANGE_ADD_STATUS)
        return xformat("%s%s%d", now, *now ? ", " : "", record->status);
    /* Nothing shorter than the wait that the upstream has asked for would help. */
    int64_t limit_ms = MINUTE_MS; /* for `auto` */
    duration_parse(slice_of(now), &limit_ms);
    if (record->reason == REASON_RETRY_AFTER_TOO_LONG && record->retry_after_ms > limit_ms)
        return xformat("%" PRId64 "s", MAX(1, 2 * record->retry_after_ms / SECOND_MS));
    char *unit = NULL;
    long long number = strtoll(now, &unit, 10);
    return number && !current->is_default ? xformat("%lld%s", 2 * number, unit)
                                          : xstrdup(advice->value);
}

static bool decides_safety(const struct route *route)
{
    const struct option_info *options = config_sections[PART_RETRY].options;
    for (size_t i = 0; options[i].key; i++)
        if ((options[i].flags & DECIDES_SAFETY) && (route->overrides[PART_RETRY] >> i & 1))
            return true;
    return false;
}

/* A suggested route takes a host's requests from the record's route and from those below it. Those
 * below may be there to forbid repeats in any way, as by `max_retries = 0`. */
static bool would_change_safety(const struct config *config, const struct record *record)
{
    struct host_port upstream = {0};
    bool is_below = false;
    host_port_parse(slice_of(record->upstream), NO_PORT, &upstream);
    for (size_t i = 0; i < config->routes.count; i++) {
        const struct route *route = (const struct route *)config->routes.items[i];
        bool is_own = same_text(route->named.name, record->route);
        if (is_own ? decides_safety(route)
                   : is_below && route->overrides[PART_RETRY] &&
                         pattern_list_covers(&route->match, &upstream))
            return true;
        is_below |= is_own;
    }
    return false;
}

static void write_route_heading(const struct config *config, const struct record *record,
                                struct buffer *out)
{
    struct slice name = slice_first(slice_of(record->upstream), MAX_NAME_LENGTH);
    if (record->route)
        buffer_printf(
            out, "; Put this right above [route %s], and copy what else it needs from there.\n",
            record->route);
    else if (config->routes.count)
        buffer_add_text(out, "; Put this below the other routes.\n");
    buffer_add_text(out, "[route ");
    for (size_t i = 0; i < name.len; i++)
        buffer_printf(out, "%c",
                      isalnum((unsigned char)name.ptr[i]) || name.ptr[i] == '.' ? name.ptr[i]
                                                                                : '-');
    buffer_printf(out, "]\nmatch = %s\n", record->upstream);
}

static void append_text(json_t *object, const char *key, const char *separator, const char *text)
{
    const char *before = json_text_or_empty(object, key);
    json_object_set_new(object, key,
                        json_sprintf("%s%s%s", before, *before ? separator : "", text));
}

/* Adds a status to the list in the line that starts with `key`, unless that has it. */
static void add_status(json_t *suggestion, const char *key, int status)
{
    const char *ini = json_text_at(suggestion, "ini");
    const char *line = strstr(ini, key);
    struct slice list = {line, strcspn(line, "\n")};
    char *item = xformat(" %d", status);
    if (slice_search(list, slice_of(item)) == list.len)
        json_object_set_new(
            suggestion, "ini",
            json_sprintf("%.*s,%s%s", (int)(line + list.len - ini), ini, item, line + list.len));
    free(item);
}

/* Only the first route that matches counts, so all changes for one upstream go into one. */
static void gather(json_t *by_heading, const struct cause *cause, const struct config *config)
{
    const struct advice_info *advice = advice_info(cause->first.advice);
    struct current current = current_of(config, &cause->first, advice);
    struct buffer heading = {0};
    if (current.is_for_routes)
        write_route_heading(config, &cause->first, &heading);
    else
        buffer_printf(&heading, "[%s]\n", advice->section);
    char *key = current.is_for_routes ? xformat("%s.%s = ", advice->section, advice->key)
                                      : xformat("%s = ", advice->key);
    char *value = next_value(advice, &cause->first, &current);
    const char *name = buffer_text(&heading);
    bool helps = !same_text(value, buffer_text(&current.value)) &&
                 !(current.is_for_routes && would_change_safety(config, &cause->first));
    if (helps && !json_object_get(by_heading, name))
        json_object_set_new(by_heading, name,
                            json_pack("{so ss sb}", "example",
                                      json_sprintf("%s %s", cause->first.method, cause->first.url),
                                      "ini", name, "may_repeat_write", false));
    json_t *suggestion = helps ? json_object_get(by_heading, name) : NULL;
    json_object_set_new(suggestion, "count",
                        json_integer(json_number_at(suggestion, "count") + cause->count));
    if (!strstr(json_text_or_empty(suggestion, "ini"), key)) {
        append_text(suggestion, "advice", " ", advice->sentence);
        append_text(suggestion, "ini", "", key);
        append_text(suggestion, "ini", value, "\n");
    } else if (advice->change == CHANGE_ADD_STATUS) {
        add_status(suggestion, key, cause->first.status);
    }
    free(value);
    free(key);
    buffer_clear(&heading);
    buffer_clear(&current.value);
}

static json_t *gather_all(struct recent *recent, const struct config *config)
{
    json_t *by_heading = must(json_object());
    HOLD(&recent->lock);
    for (size_t i = 0; i < recent->causes.count; i++) {
        const struct cause *cause = &recent->causes.items[i];
        if (advice_info(cause->first.advice)->key && cause->first.upstream && cause->first.url)
            gather(by_heading, cause, config);
    }
    return by_heading;
}

/* A doubled value can pass its limit. */
static bool loads(const char *ini)
{
    struct config_notes notes = {0};
    struct config *config = config_load(&(struct config_sources){.text = ini}, &notes);
    config_notes_clear(&notes);
    config_release(config);
    return config != NULL;
}

json_t *suggestions_to_json(struct recent *recent, const struct config *config)
{
    json_t *by_heading = gather_all(recent, config);
    json_t *list = must(json_array());
    const char *heading = NULL;
    json_t *suggestion = NULL;
    json_object_foreach (by_heading, heading, suggestion)
        if (json_array_size(list) < MAX_SUGGESTIONS &&
            json_number_at(suggestion, "count") >= LEAST_REPEATS &&
            loads(json_text_at(suggestion, "ini")))
            json_array_append(list, suggestion);
    json_decref(by_heading);
    return list;
}

static void write_suggestion(const json_t *suggestion, struct buffer *out)
{
    buffer_printf(out, "\nSuggestion, after %" PRId64 " requests such as %s:",
                  json_number_at(suggestion, "count"), json_text_or_empty(suggestion, "example"));
    for (struct slice rest = slice_of(json_text_or_empty(suggestion, "ini")), line; rest.len;) {
        slice_cut(&rest, '\n', &line);
        buffer_printf(out, "\n    %.*s", SLICE_ARG(line));
    }
}

void advice_write(const json_t *causes, const json_t *suggestions, struct buffer *out)
{
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach (causes, i, item) {
        buffer_printf(out, "\n  %s", json_text_or_empty(item, "text"));
        if (json_text_at(item, "advice"))
            buffer_printf(out, "\n    %s", json_text_at(item, "advice"));
    }
    json_array_foreach (suggestions, i, item)
        write_suggestion(item, out);
}
