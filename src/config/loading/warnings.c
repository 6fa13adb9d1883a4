#include "warnings.h"

#include <stdio.h>

static bool retries_a_permanent_error(const struct status_set *statuses)
{
    return status_set_has(statuses, 400) || status_set_has(statuses, 401) ||
           status_set_has(statuses, 403) || status_set_has(statuses, 404);
}

static const char *find_advice(const struct retry_policy *retry, const void *field, bool in_route)
{
    if ((field == &retry->statuses || field == &retry->any_method_statuses) &&
        retries_a_permanent_error(field))
        return "400, 401, 403 and 404 rarely change when a request is repeated";
    if (field == &retry->idempotency_key && retry->idempotency_key == KEY_ADD && !in_route)
        return "`add` outside a [route] repeats writes to every upstream, also to those that "
               "ignore the key";
    if (field == &retry->methods && !in_route &&
        (method_set_has(field, SLICE("POST")) || method_set_has(field, SLICE("PATCH"))))
        return "outside a [route], this repeats POST or PATCH to every upstream";
    if ((field == &retry->base_delay_ms || field == &retry->max_delay_ms) &&
        retry->base_delay_ms > retry->max_delay_ms)
        return "base_delay is longer than max_delay, which caps it";
    return NULL;
}

void advise(const struct setting *setting, const struct config *config, const struct policy *policy,
            const void *field, struct config_notes *notes)
{
    const char *advice = find_advice(&policy->retry, field, policy != &config->policy);
    const struct parent_config *parent = &config->parent;
    bool is_parent =
        field == &parent->url || field == &parent->http_url || field == &parent->https_url;
    const char *password = is_parent ? ((const struct parent_url *)field)->password : NULL;
    if (is_parent && parent_password_is_placeholder(field))
        advice =
            "the password is the placeholder that `check --dump` prints; put the real one back";
    else if (password && *password && setting->source == SOURCE_FILE)
        warn_if_others_can_read(config->path, setting->origin, notes);
    if (advice)
        note_add(notes, WARNING, setting->order, setting->origin, "%s: %s", setting->key, advice);
}

void warn_if_shadowed(const struct config *config, const struct route *route,
                      const struct setting *first, struct config_notes *notes)
{
    for (struct pattern *pattern = route->match.items;
         pattern < route->match.items + route->match.count; pattern++) {
        /* A route that takes the pattern's own text, stars and all, takes all that it stands for.
         */
        struct host_port host_port = {.port = pattern->port};
        struct slice path = slice_of(pattern->path ? pattern->path : "");
        snprintf(host_port.host, sizeof host_port.host, "%s", pattern->host);
        const struct route *taker = config_route(config, &host_port, pattern->path ? &path : NULL);
        if (!taker || taker == route ||
            !pattern_list_includes(&taker->match,
                                   &(struct pattern_list){.items = pattern, .count = 1}))
            continue;
        struct buffer text = {0};
        pattern_write(pattern, &text);
        note_add(notes, WARNING, first->order, first->origin,
                 "[route %s] never gets %s, since [route %s] comes first and shadows it; put the "
                 "narrower route first, or merge them",
                 route->named.name, buffer_text(&text), taker->named.name);
        buffer_clear(&text);
    }
}
