/* Which requests a query asks for. */
#include "api_call.h"

#include "retryd/http/target.h"

#include <stdio.h>

static bool read_outcomes(struct slice list, unsigned *outcomes)
{
    for (struct slice item; slice_next_item(&list, ",", &item);) {
        int outcome = 0;
        while (outcome < OUTCOME_COUNT && !slice_is(item, outcome_name(outcome)))
            outcome++;
        if (outcome == OUTCOME_COUNT)
            return false;
        *outcomes |= 1U << outcome;
    }
    return *outcomes != 0;
}

static bool read_text(struct api_call *call, const char *name, char *text, size_t size)
{
    const char *given = evhttp_find_header(&call->query, name);
    return snprintf(text, size, "%s", given ? given : "") < (int)size ||
           api_fail(call, 400, "%s has up to %zu characters", name, size - 1);
}

bool api_filter(struct api_call *call, struct filter *filter)
{
    const char *upstream = evhttp_find_header(&call->query, "upstream");
    const char *outcome = evhttp_find_header(&call->query, "outcome");
    const char *shard = NULL;
    *filter = (struct filter){.outcomes = outcome ? 0 : ~0U};
    if (!api_shard(call, &shard))
        return false;
    snprintf(filter->shard, sizeof filter->shard, "%s", shard ? shard : "");
    if (!read_text(call, "q", filter->words, sizeof filter->words))
        return false;
    if (outcome && !read_outcomes(slice_of(outcome), &filter->outcomes))
        return api_fail(call, 400, "outcome is ok, recovered, failed, rejected or cancelled");
    return !upstream || !host_port_parse(slice_of(upstream), NO_PORT, &filter->upstream) ||
           api_fail(call, 400, "upstream is HOST or HOST:PORT");
}

static bool mentions(const struct record *record, const char *words)
{
    const char *texts[] = {record->url, record->request_id, record->traceparent};
    int64_t id = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i] && strcasestr(texts[i], words))
            return true;
    if (slice_to_number(slice_of(words + (*words == '#')), &id))
        return (uint64_t)id == record->id || (*words != '#' && id == record->status);
    return same_text(record->shard, words) ||
           (record->method && strcasecmp(record->method, words) == 0);
}

bool filter_passes(const struct filter *filter, const struct record *record)
{
    const struct host_port *wanted = &filter->upstream;
    struct slice rest = slice_of(record->upstream ? record->upstream : "");
    int64_t port = 0;
    if (!record->id || !(filter->outcomes >> record->outcome & 1) ||
        (*filter->shard && !same_text(filter->shard, record->shard)) ||
        (*filter->words && !mentions(record, filter->words)))
        return false;
    return !wanted->host[0] ||
           (slice_consume(&rest, wanted->host) && slice_consume(&rest, ":") &&
            (wanted->port == NO_PORT || (slice_to_number(rest, &port) && port == wanted->port)));
}

/* ---- Wishes ---- */

/* A pasted URL serves as a pattern, without its scheme. */
static const char *add_pattern(const struct wish *wish, struct pattern_list *patterns)
{
    struct slice text = slice_of(wish->match);
    if (!slice_consume(&text, "http://"))
        slice_consume(&text, "https://");
    return text.len ? pattern_list_add(patterns, text) : NULL;
}

bool api_wish(struct api_call *call, struct wish *wish)
{
    const char *status = evhttp_find_header(&call->query, "status");
    int64_t number = 0;
    if (!read_text(call, "match", wish->match, sizeof wish->match) ||
        !read_text(call, "method", wish->method, sizeof wish->method) ||
        !read_text(call, "body", wish->body, sizeof wish->body))
        return false;
    if (status && (!slice_to_number(slice_of(status), &number) || number < 100 || number > 999))
        return api_fail(call, 400, "status is a number from 100 to 999");
    wish->status = (int)number;
    struct pattern_list patterns = {0};
    const char *flaw = add_pattern(wish, &patterns);
    pattern_list_clear(&patterns);
    return !flaw || api_fail(call, 400, "match: %s", flaw);
}

struct pattern_list wish_patterns(const struct wish *wish)
{
    struct pattern_list patterns = {0};
    add_pattern(wish, &patterns);
    return patterns;
}

bool wish_fits_head(const struct wish *wish, const struct pattern_list *patterns,
                    const char *method, const char *url, int64_t status)
{
    struct url parsed;
    return (!*wish->method || slice_is_nocase(slice_of(method), wish->method)) &&
           (!wish->status || status == wish->status) &&
           (!patterns->count || (!url_parse_target(slice_of(url), &parsed) &&
                                 pattern_list_matches(patterns, &parsed.host_port, &parsed.path)));
}
