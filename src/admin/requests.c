/* Which requests a query asks for. */
#include "api_call.h"

#include "retryd/http/credential.h"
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
    const char *failed = evhttp_find_header(&call->query, "failed");
    const char *shard = NULL;
    *filter = (struct filter){.outcomes = outcome ? 0 : ~0U};
    if (!api_shard(call, &shard))
        return false;
    snprintf(filter->shard, sizeof filter->shard, "%s", shard ? shard : "");
    if (!read_text(call, "q", filter->words, sizeof filter->words))
        return false;
    if (failed && !is_one_of(failed, "true false"))
        return api_fail(call, 400, "failed is true or false");
    if (failed)
        filter->failure = same_text(failed, "true") ? ONLY_FAILED : ONLY_NOT_FAILED;
    if (outcome && !read_outcomes(slice_of(outcome), &filter->outcomes))
        return api_fail(call, 400, "outcome is ok, recovered, failed, rejected or cancelled");
    return !upstream || !host_port_parse(slice_of(upstream), NO_PORT, &filter->upstream) ||
           api_fail(call, 400, "upstream is HOST or HOST:PORT");
}

bool url_may_have_been(const char *redacted, const char *sent)
{
    struct buffer glob = {0};
    if (!strchr(sent, '/') || !strstr(redacted, REDACTED))
        return false;
    /* What was sent may be given from its scheme, its host or its path on. */
    const char *host = strstr(redacted, "://");
    const char *path = host ? strchr(host + strlen("://"), '/') : NULL;
    const char *start =
        *sent == '/' ? path : (host && !strstr(sent, "://") ? host + strlen("://") : redacted);
    redacted_write_glob(&glob, slice_of(start ? start : redacted));
    bool may = slice_glob(buffer_slice(&glob), slice_of(sent));
    buffer_clear(&glob);
    return may;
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

void filter_write_missing_words(const struct filter *filter, const struct record *record,
                                bool is_recorded, struct buffer *missing)
{
    for (struct slice rest = slice_of(filter->words), item; slice_next_item(&rest, " ", &item);) {
        char *word = slice_dup(item);
        if (!mentions(record, word) &&
            (is_recorded || !record->url || !url_may_have_been(record->url, word)))
            buffer_printf(missing, "%s ", word);
        free(word);
    }
}

bool filter_passes(const struct filter *filter, const struct record *record)
{
    struct buffer missing = {0};
    if (!filter_admits(filter, record))
        return false;
    filter_write_missing_words(filter, record, false, &missing);
    bool has_all = missing.len == 0;
    buffer_clear(&missing);
    return has_all;
}

bool filter_admits(const struct filter *filter, const struct record *record)
{
    const struct host_port *wanted = &filter->upstream;
    struct slice rest = slice_of(record->upstream ? record->upstream : "");
    int64_t port = 0;
    if (!record->id || !(filter->outcomes >> record->outcome & 1) ||
        (*filter->shard && !same_text(filter->shard, record->shard)) ||
        (filter->failure && (filter->failure == ONLY_FAILED) !=
                                (record_has_failed(record) || record_has_error_answer(record))))
        return false;
    return !wanted->host[0] ||
           (slice_consume(&rest, wanted->host) && slice_consume(&rest, ":") &&
            (wanted->port == NO_PORT || (slice_to_number(rest, &port) && port == wanted->port)));
}

/* ---- Wishes ---- */

static const char *add_patterns(const struct wish *wish, struct pattern_list *patterns)
{
    const char *flaw = NULL;
    for (struct slice rest = slice_of(wish->match), text;
         !flaw && pattern_next_pasted(&rest, &text);)
        flaw = pattern_list_add_pasted(patterns, text);
    return flaw;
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
    const char *flaw = add_patterns(wish, &patterns);
    pattern_list_clear(&patterns);
    return !flaw || api_fail(call, 400, "match: %s", flaw);
}

struct pattern_list wish_patterns(const struct wish *wish)
{
    struct pattern_list patterns = {0};
    add_patterns(wish, &patterns);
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
