/* The input is a message. It is read as a request in every scope, and as a response. */
#include "fuzz.h"

#include "retryd/classify/hints.h"
#include "retryd/classify/traits.h"
#include "retryd/http/path_template.h"
#include "retryd/http1/request.h"
#include "retryd/http1/tidy.h"

#include <string.h>

static size_t measure(struct slice input, enum split split)
{
    struct splitter splitter = splitter_of(input, split);
    size_t scanned = 0;
    size_t arrived = 0;
    size_t length = 0;
    for (struct slice piece; !length && splitter_next(&splitter, &piece);) {
        arrived += piece.len;
        length = head_measure(slice_first(input, arrived), &scanned);
    }
    assert(length <= arrived && (!length || scanned == 0));
    return length;
}

static bool is_accepted(struct flaw flaw)
{
    assert(flaw.status == 0 || flaw.status == 400 || flaw.status == 431 || flaw.status == 505);
    assert(!flaw.status == !flaw.why);
    return !flaw.status;
}

static void write_head(const struct head *head, enum head_kind kind, struct buffer *out)
{
    if (kind == HEAD_REQUEST)
        buffer_printf(out, "%.*s %.*s HTTP/1.%d\r\n", SLICE_ARG(head->method),
                      SLICE_ARG(head->target), head->minor_version);
    else
        buffer_printf(out, "HTTP/1.%d %d %.*s\r\n", head->minor_version, head->status,
                      SLICE_ARG(head->phrase));
    FOR_EACH_FIELD (field, head)
        field_write(out, field->name, field->value);
    buffer_add_text(out, "\r\n");
}

/* The next hop must read from what we write just what we have read. */
static void check_passing_on(const struct head *head, enum head_kind kind)
{
    struct buffer written = {0};
    struct head again;
    write_head(head, kind, &written);
    assert(measure(buffer_slice(&written), SPLIT_NOT) == written.len);
    struct flaw flaw = head_parse(&again, kind, buffer_slice(&written));
    assert(!flaw.status && again.status == head->status && again.field_count == head->field_count);
    assert(slice_equal(again.method, head->method) && slice_equal(again.target, head->target));
    assert(is_visible(head->method) && stays_on_its_line(head->target) &&
           stays_on_its_line(head->phrase) && head->field_count <= MAX_FIELDS);
    for (size_t i = 0; i < head->field_count; i++) {
        const struct field *field = &head->fields[i];
        assert(field->name.len && is_visible(field->name) && stays_on_its_line(field->value));
        assert(slice_equal(again.fields[i].name, field->name));
        assert(slice_equal(again.fields[i].value, field->value));
        assert(field->hop_by_hop || !slice_is_nocase(field->name, "transfer-encoding"));
        assert(field->hop_by_hop || !slice_is(field->name, "X-Hop") ||
               !head_lists(head, HEADER_CONNECTION, "x-hop"));
    }
    head_fini(&again);
    buffer_clear(&written);
}

/* Every field that speaks of framing must agree with the framing that was chosen. */
static void check_framing(const struct head *head, struct framing framing,
                          enum framing_kind unspoken)
{
    size_t spoken = 0;
    FOR_EACH_FIELD (field, head) {
        if (slice_is_nocase(field->name, "transfer-encoding")) {
            assert(framing.kind == FRAMING_CHUNKED && slice_is_nocase(field->value, "chunked"));
            assert(head->minor_version == 1 && spoken == 0);
            spoken++;
        } else if (slice_is_nocase(field->name, "content-length")) {
            char *digits = slice_dup(field->value);
            assert(field->value.len && strspn(digits, "0123456789") == field->value.len);
            assert(framing.kind == FRAMING_LENGTH && strtoll(digits, NULL, 10) == framing.length);
            free(digits);
            spoken++;
        }
    }
    assert(spoken || framing.kind == unspoken);
}

static void check_destination(const struct request *request)
{
    const struct url *url = &request->url;
    const struct scope *scope = request->scope;
    struct host_port named;
    assert(url->host_port.host[0] && url->host_port.port > 0 && url->host_port.port <= UINT16_MAX);
    assert(is_visible(url->authority) && stays_on_its_line(url->path));
    assert(url->path.len == 0 || slice_find(url->path, "/?#") == 0);
    const char *why = host_port_parse(url->authority, NO_PORT, &named);
    assert(!why);
    if (!scope) {
        assert(strcmp(named.host, url->host_port.host) == 0);
        return;
    }
    /* Nothing in a request leads it out of its scope. */
    assert(url->tls == scope->url.tls && url->host_port.port == scope->url.host_port.port);
    assert(!url->tls || strcmp(url->host_port.host, scope->url.host_port.host) == 0);
    assert(starts_with(url->path, scope->url.path));
    assert(slice_find(slice_skip(url->path, scope->url.path.len), "/?#") == 0);
}

/* An empty `scope_url` stands for no scope. */
static void check_request(struct slice bytes, const char *scope_url, int scope_kind)
{
    struct scope scope = {.kind = scope_kind};
    struct request request;
    url_parse(slice_of(scope_url), &scope.url);
    if (is_accepted(request_parse(&request, bytes, *scope_url ? &scope : NULL))) {
        if (!*scope_url)
            check_passing_on(&request.head, HEAD_REQUEST);
        check_framing(&request.head, request.framing, FRAMING_NONE);
        check_destination(&request);
        if (!request.is_connect && !request.is_upgrade)
            check_http2_hop(&request);
        assert(scope_kind != SCOPE_TUNNEL || request.scope);
        assert(!request.is_connect || !framing_has_content(request.framing));
        struct path_template template = path_template_of(request.head.method, request.url.path);
        assert(stays_on_its_line(slice_of(template.text)));
        assert(!request.keep_alive || !head_lists(&request.head, HEADER_CONNECTION, "close"));
        assert(request.max_retries >= 0 && request.timeout_ms > 0);
        assert(request_count_passes(&request, "retryd-1") == 1 ||
               head_find(&request.head, HEADER_VIA) || head_find(&request.head, HEADER_CDN_LOOP));

        struct traits traits =
            request_traits(&request, &(struct policy){.retry.max_retries = 3}, false);
        assert(traits.repeatable == (traits.keyed || traits.post) && traits.max_retries <= 3);
        assert(!traits.hedgeable || (traits.read && !framing_has_content(request.framing)));
    }
    request_fini(&request);
}

static void check_response(struct slice bytes)
{
    struct head head;
    struct framing framing;
    if (is_accepted(head_parse(&head, HEAD_RESPONSE, bytes))) {
        check_passing_on(&head, HEAD_RESPONSE);
        assert(head.status >= 100 && head.status <= 999);
        if (is_accepted(framing_of_response(&head, true, &framing)))
            assert(framing.kind == FRAMING_NONE);
        bool has_framing = is_accepted(framing_of_response(&head, false, &framing));
        if (head.status < 200 || head.status == 204 || head.status == 304)
            assert(framing.kind == FRAMING_NONE && (has_framing || head.status == 304));
        else if (has_framing)
            check_framing(&head, framing, FRAMING_CLOSE);
        int64_t wait_ms = hints_wait_ms(&head, 0);
        assert(wait_ms == NO_RETRY_AFTER || (wait_ms >= 0 && wait_ms <= FOREVER_MS));
    }
    head_fini(&head);
}

/* Each line of the original that any reader might take for framing must agree with ours. */
static void check_nothing_is_hidden(struct slice bytes, struct framing framing)
{
    for (struct slice line; slice_next_item(&bytes, "\r\n", &line);) {
        int64_t length = 0;
        if (slice_consume(&line, "content-length:") && slice_to_number(slice_trim(line), &length))
            assert(framing.kind == FRAMING_CHUNKED ||
                   (framing.kind == FRAMING_LENGTH && framing.length == length));
        else if (slice_consume(&line, "transfer-encoding:") &&
                 slice_is_nocase(slice_trim(line), "chunked"))
            assert(framing.kind == FRAMING_CHUNKED);
    }
}

static void check_tidying(struct slice input)
{
    struct slice bytes = slice_first(input, response_head_measure(input, &(size_t){0}));
    struct head head = {0};
    struct framing framing;
    if (bytes.len && is_accepted(response_head_parse(&head, &framing, bytes, false))) {
        assert(could_be_a_response(bytes));
        check_passing_on(&head, HEAD_TIDIED);
        if (head.status >= 200 && head.status != 204 && head.status != 304) {
            check_framing(&head, framing, FRAMING_CLOSE);
            check_nothing_is_hidden(bytes, framing);
        }
    }
    head_fini(&head);
}

void fuzz_head(struct slice input)
{
    check_tidying(input);
    size_t length = measure(input, SPLIT_NOT);
    assert(measure(input, SPLIT_FINELY) == length && measure(input, SPLIT_COARSELY) == length);
    if (length == 0) {
        assert(!contains(input, "\n\r\n") && !contains(input, "\n\n"));
        return;
    }
    struct slice bytes = slice_first(input, length);
    check_request(bytes, "", SCOPE_BASE_URL);
    check_request(bytes, "https://base.test/v1", SCOPE_BASE_URL);
    check_request(bytes, "https://tunnel.test:8443", SCOPE_TUNNEL);
    check_request(bytes, "http://192.0.2.1:8080", SCOPE_TUNNEL);
    check_response(bytes);
}
