/* The history and the recording, as the API gives them. Recorded contents are searched on a thread.
 */
#include "api_call.h"

#include "retryd/http/credential.h"
#include "retryd/io/offload.h"
#include "retryd/rig/recording.h"

#include <event2/buffer.h>

enum { MAX_SEARCHES = 16 };

struct search {
    struct job job;
    struct admin *admin;
    struct evhttp_request *request;       /* evhttp keeps it for us even if its client leaves */
    void (*begin)(struct search *search); /* on the loop, once the recording is complete */
    struct filter filter;
    struct wish wish;
    bool wants_unkept; /* only the requests whose body the recording lacks */
    int64_t limit, id;
    struct har_copy copy;
    json_t *records;
};

static bool is_recording(const struct api_call *call)
{
    return call->shared->rig && call->config->rig.record;
}

static bool may_read_contents(struct api_call *call)
{
    if (!rig_is_on(call))
        return false;
    if (!is_recording(call))
        return api_fail(call, 409, "nothing is recorded; set rig.record = on");
    return api_is_trusted_with(call, "recorded contents");
}

/* ---- A search's life ---- */

static void on_recording_complete(void *context)
{
    struct search *search = xmemdup(context, sizeof *search);
    search->begin(search);
}

static void copy_recording(struct search *search)
{
    const char *shard = search->filter.shard;
    search->copy = har_copy(search->admin->shared->rig->har, *shard ? shard : NULL);
}

/* Waits for pending jobs, since the entry of a large exchange may still be in the making. */
static void start(struct api_call *call, struct search search)
{
    struct admin *admin = search.admin = call->admin;
    search.request = call->request;
    struct search *waiting = xmemdup(&search, sizeof search);
    if (search.job.work && !admin->searcher)
        admin->searcher = offload_new(admin->loop);
    bool has_room = !search.job.work || (admin->searcher && admin->search_count < MAX_SEARCHES);
    if (has_room &&
        har_await_jobs(call->shared->rig->har, admin->loop, on_recording_complete, waiting)) {
        admin->search_count += search.job.work != NULL;
        return;
    }
    api_fail(call, 429, "too many calls are waiting for the recording already");
    free(waiting);
}

static void end(struct search *search)
{
    search->admin->search_count -= search->job.work != NULL;
    har_copy_fini(&search->copy);
    free(search);
}

static void on_piece_sent(const void *bytes, size_t count, void *piece)
{
    (void)bytes, (void)count;
    blob_release(piece);
}

static void add_piece(void *request, struct blob *piece)
{
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
        blob_release(piece);
    else
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), blob_slice(piece).ptr,
                               blob_slice(piece).len, on_piece_sent, piece);
}

static void send_pieces(struct search *search)
{
    api_respond(&(struct api_call){.request = search->request}, 200, "application/json", SLICE(""));
    end(search);
}

/* ---- Entries ---- */

static json_t *load_entry(struct blob *text)
{
    return text ? json_loadb(blob_slice(text).ptr, blob_slice(text).len, 0, NULL) : NULL;
}

/* A body that is not text, such as a form with a picture, is searched for the text that it holds.
 */
static void write_searchable(const json_t *content, struct buffer *out)
{
    size_t start = out->len;
    har_read_text(content, out);
    for (char *bytes = (char *)buffer_text(out); start < out->len; start++)
        bytes[start] = (char)(bytes[start] ? bytes[start] : '\n');
}

static bool body_fits(const struct wish *wish, const json_t *entry)
{
    struct buffer body = {0};
    if (*wish->body)
        write_searchable(json_object_get(json_object_get(entry, "request"), "postData"), &body);
    bool fits = strstr(buffer_text(&body), wish->body) != NULL;
    buffer_clear(&body);
    return fits;
}

static const char *url_of(const json_t *entry)
{
    return json_text_or_empty(json_object_get(entry, "request"), "url");
}

static bool entry_mentions(const json_t *entry, const char *words)
{
    const json_t *response = json_object_get(entry, "response");
    const json_t *trailer = NULL;
    size_t at = 0;
    if (!*words)
        return true;
    struct buffer text = {0};
    char *decoded = must(evhttp_uridecode(url_of(entry), 1, NULL));
    buffer_printf(&text, "%s %s ", url_of(entry), decoded);
    json_array_foreach (json_object_get(response, "_trailers"), at, trailer)
        buffer_printf(&text, "%s ", json_text_or_empty(trailer, "value"));
    write_searchable(json_object_get(json_object_get(entry, "request"), "postData"), &text);
    buffer_add_text(&text, " ");
    write_searchable(json_object_get(response, "content"), &text);
    bool has_all = true;
    for (struct slice rest = slice_of(words), item;
         has_all && slice_next_item(&rest, " ", &item);) {
        char *word = slice_dup(item);
        has_all = strcasestr(buffer_text(&text), word) || url_may_have_been(url_of(entry), word);
        free(word);
    }
    buffer_clear(&text);
    free(decoded);
    return has_all;
}

static bool lacks_body(const struct search *search, const json_t *record, const json_t *entry)
{
    return entry ? json_text_at(json_object_get(entry, "request"), "comment") != NULL
                 : search->copy.dropped && !same_text(json_text_at(record, "method"), "CONNECT");
}

/* ---- The list of requests ---- */

/* A record has no query values, so its entry is asked where there is one. */
static bool is_wanted(const struct search *search, const struct pattern_list *patterns,
                      const json_t *record, const char *missing_words)
{
    const struct wish *wish = &search->wish;
    bool needs_entry = search->copy.items && (*wish->body || search->wants_unkept ||
                                              *missing_words || strchr(wish->match, '?'));
    json_t *entry =
        needs_entry
            ? load_entry(har_copy_find(&search->copy, (uint64_t)json_number_at(record, "id")))
            : NULL;
    bool fits = wish_fits_head(wish, patterns, json_text_or_empty(record, "method"),
                               entry ? url_of(entry) : json_text_or_empty(record, "url"),
                               json_number_at(record, "status")) &&
                body_fits(wish, entry) &&
                (!search->wants_unkept || lacks_body(search, record, entry)) &&
                entry_mentions(entry, missing_words);
    json_decref(entry);
    return fits;
}

/* Each item of `records` is a record, and those of the query's words that it lacks. */
static void choose_records(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    struct pattern_list patterns = wish_patterns(&search->wish);
    json_t *chosen = json_array();
    const json_t *pair = NULL;
    size_t at = 0;
    json_array_foreach (search->records, at, pair)
        if ((int64_t)json_array_size(chosen) < search->limit &&
            is_wanted(search, &patterns, json_array_get(pair, 0),
                      json_string_value(json_array_get(pair, 1))))
            json_array_append(chosen, json_array_get(pair, 0));
    json_decref(search->records);
    search->records = chosen;
    pattern_list_clear(&patterns);
}

static void gather_records(struct search *search)
{
    struct recent *recent = search->admin->shared->recent;
    const struct wish *wish = &search->wish;
    bool takes_all = !search->copy.items && !*wish->match && !*wish->method && !wish->status;
    int64_t most = takes_all ? search->limit : HISTORY_RECORDS;
    search->records = json_array();
    HOLD(&recent->lock);
    for (uint64_t number = recent->end;
         number > recent->first && (int64_t)json_array_size(search->records) < most;) {
        const struct record *record = recent_at(recent, --number);
        if (!filter_admits(&search->filter, record))
            continue;
        struct buffer missing = {0};
        bool is_recorded = search->copy.items && har_copy_find(&search->copy, record->id);
        filter_write_missing_words(&search->filter, record, is_recorded, &missing);
        if (is_recorded || missing.len == 0)
            json_array_append_new(search->records,
                                  json_pack("[oo]", record_to_json(record),
                                            json_string_nocheck(buffer_text(&missing))));
        buffer_clear(&missing);
    }
}

static void begin_list(struct search *search)
{
    copy_recording(search);
    gather_records(search);
    offload_submit(search->admin->searcher, &search->job);
}

static void send_list(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    api_respond_json(&(struct api_call){.request = search->request}, 200, search->records);
    end(search);
}

static bool names_query_value(const char *match)
{
    for (const char *at = strchr(match, '?'); at && (at = strchr(at + 1, '='));)
        if (at[1] != '*' && strncmp(at + 1, REDACTED, strlen(REDACTED)) != 0)
            return true;
    return false;
}

void serve_requests(struct api_call *call)
{
    struct search search = {{choose_records, send_list}, call->admin, .begin = begin_list};
    if (!api_allows_parameters(
            call, "upstream outcome failed shard q limit match method status body unkept") ||
        !api_filter(call, &search.filter) || !api_wish(call, &search.wish) ||
        !api_limit(call, HISTORY_RECORDS, HISTORY_RECORDS, &search.limit))
        return;
    search.wants_unkept = same_text(evhttp_find_header(&call->query, "unkept"), "true");
    /* Without the recording, these would quietly match nothing. */
    bool needs_contents =
        *search.wish.body || search.wants_unkept || names_query_value(search.wish.match);
    if (needs_contents && !may_read_contents(call))
        return;
    if (is_recording(call) && api_is_trusted(call) && (needs_contents || *search.filter.words)) {
        start(call, search);
        return;
    }
    gather_records(&search);
    choose_records(&search.job);
    api_respond_json(call, 200, search.records);
}

/* ---- One request ---- */

static json_t *find_record(struct recent *recent, int64_t id)
{
    HOLD(&recent->lock);
    for (uint64_t number = recent->first; number < recent->end; number++)
        if (id && recent_at(recent, number)->id == (uint64_t)id)
            return record_to_json(recent_at(recent, number));
    return NULL;
}

static void respond_with_record(struct api_call *call, json_t *record)
{
    if (record)
        api_respond_json(call, 200, record);
    else
        api_fail(call, 404, "the last %d requests have none with that id", HISTORY_RECORDS);
}

/* The entry is JSON already, and may be large, so it goes out as it is. */
static void send_request(struct search *search)
{
    json_t *record = find_record(search->admin->shared->recent, search->id);
    struct blob *entry = har_hold_entry(search->admin->shared->rig->har, (uint64_t)search->id);
    if (!record || !entry) {
        respond_with_record(&(struct api_call){.request = search->request}, record);
        blob_release(entry);
        end(search);
        return;
    }
    char *text = must(json_dumps(record, JSON_COMPACT));
    add_piece(search->request, blob_new(SLICE("{\"entry\":")));
    add_piece(search->request, entry);
    text[0] = ',';
    add_piece(search->request, blob_new(slice_of(text)));
    free(text);
    json_decref(record);
    send_pieces(search);
}

void serve_request(struct api_call *call)
{
    struct search search = {.begin = send_request};
    if (!api_allows_parameters(call, ""))
        return;
    if (!slice_to_number(slice_of(call->name), &search.id))
        api_fail(call, 400, "a request's id is a number");
    else if (is_recording(call) && api_is_trusted(call))
        start(call, search);
    else
        respond_with_record(call, find_record(call->shared->recent, search.id));
}

/* ---- The HAR file ---- */

static void choose_entries(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    struct pattern_list patterns = wish_patterns(&search->wish);
    for (struct har_text *item = search->copy.items; item < search->copy.items + search->copy.count;
         item++) {
        json_t *entry = load_entry(item->text);
        if (!wish_fits_head(&search->wish, &patterns,
                            json_text_or_empty(json_object_get(entry, "request"), "method"),
                            url_of(entry),
                            json_number_at(json_object_get(entry, "response"), "status")) ||
            !body_fits(&search->wish, entry)) {
            blob_release(item->text);
            item->text = NULL;
        }
        json_decref(entry);
    }
    pattern_list_clear(&patterns);
}

static void send_har(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    har_write(&search->copy, add_piece, search->request);
    send_pieces(search);
}

static void begin_har(struct search *search)
{
    copy_recording(search);
    if (search->job.work)
        offload_submit(search->admin->searcher, &search->job);
    else
        send_har(&search->job);
}

void serve_har(struct api_call *call)
{
    struct search search = {.job.done = send_har, .begin = begin_har};
    const struct wish *wish = &search.wish;
    if (!may_read_contents(call) ||
        !api_allows_parameters(call, "shard match method status body") ||
        !api_filter(call, &search.filter) || !api_wish(call, &search.wish))
        return;
    if (*wish->match || *wish->method || *wish->body || wish->status)
        search.job.work = choose_entries;
    start(call, search);
}
