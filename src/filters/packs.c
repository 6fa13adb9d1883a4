/* The packets are those of gitprotocol-common(5) and gitprotocol-pack(5): four hex digits of
 * length, and in a side band one byte that names it. */
#include "retryd/filters/packs.h"

#include "retryd/base/account.h"

#include <stdlib.h>

#define EMPTY_PACKET "0005\1"

enum { LENGTH_BYTES = 4, BAND_OF_DATA = 1, BAND_OF_PROGRESS = 2 };
enum { FILLER_BYTES_PER_SECOND = 64 * 1024, FIRST_FILLER_BYTES = 4096, RELEASE_BYTES = 64 * 1024 };

struct pack_call {
    struct call call;
    struct call *inner;
    const struct order *order;
    struct spool_store *spools;
    enum {
        PASSING, /* before the head, and for a body that is not held or no longer */
        OPENING, /* the lines before the pack pass */
        HOLDING,
        RELEASING,
    } state;
    struct response *response; /* without a length, since filler changes that */
    struct buffer in, out;
    size_t packet_left;          /* of a packet that is being held */
    struct call_event postponed; /* the end of the inner call, which follows `in` */
    struct breakdown breakdown;

    struct spool *held;
    struct limits_config limits;
    struct claim claim;
    int64_t owed_bytes; /* of filler, for what has been held */
    int64_t allowed_bytes, allowed_ms;
};

static struct call_event give(struct pack_call *call, enum event_kind kind, size_t count)
{
    buffer_move(&call->out, &call->in, count);
    return (struct call_event){kind, .data = &call->out};
}

static struct call_event fail(struct pack_call *call, enum failure failure, const char *why)
{
    call->breakdown = (struct breakdown){failure, .why = why};
    return (struct call_event){EVENT_FAILURE, .breakdown = &call->breakdown};
}

/* ---- Holding ---- */

static void begin_to_hold(struct pack_call *call)
{
    const struct order *order = call->order;
    call->limits = order->config->limits;
    call->limits.replay_body_bytes = INT64_MAX;
    claim_init(&call->claim, &order->request->url.host_port, &order->caller->address);
    call->held = spool_new(call->spools, &call->limits, -1, true, &call->claim, order->owner);
    call->allowed_bytes = FIRST_FILLER_BYTES;
    call->allowed_ms = clock_now_ms();
    call->state = HOLDING;
}

static void stop_holding(struct pack_call *call)
{
    call->state = call->held ? RELEASING : PASSING;
    if (call->held) {
        spool_finish(call->held, &(struct fields){0});
        spool_start_reading(call->held);
    }
}

static struct call_event hold(struct pack_call *call)
{
    size_t count = MIN(call->packet_left, call->in.len);
    int64_t packet_bytes = (int64_t)strlen(EMPTY_PACKET);
    spool_append(call->held, &call->in, count);
    call->packet_left -= count;
    call->allowed_bytes = MIN(call->allowed_bytes + (clock_now_ms() - call->allowed_ms) *
                                                        FILLER_BYTES_PER_SECOND / SECOND_MS,
                              FILLER_BYTES_PER_SECOND);
    call->allowed_ms = clock_now_ms();
    call->owed_bytes = MIN(call->owed_bytes + (int64_t)count, call->allowed_bytes);
    for (; call->owed_bytes >= packet_bytes;
         call->owed_bytes -= packet_bytes, call->allowed_bytes -= packet_bytes)
        buffer_add_text(&call->out, EMPTY_PACKET);
    /* Even an empty one tells the engine that the server is not silent. */
    return (struct call_event){EVENT_FILLER, .data = &call->out, .held = (int64_t)count};
}

static struct call_event release(struct pack_call *call)
{
    struct slice bytes = slice_first(spool_peek(call->held), memory_fit(RELEASE_BYTES));
    if (spool_reading(call->held) == SPOOL_UNREADABLE)
        return fail(call, FAILURE_LOCAL, "the spool file cannot be read");
    if (spool_reading(call->held) == SPOOL_ALL_READ) {
        spool_free(call->held);
        claim_release(&call->claim);
        call->held = NULL;
        call->state = PASSING;
        task_wake(call->order->owner);
    }
    if (bytes.len == 0)
        return NO_EVENT;
    buffer_add(&call->out, bytes);
    spool_advance(call->held, bytes.len);
    return (struct call_event){EVENT_DATA, .data = &call->out};
}

/* ---- Packets ---- */

/* Returns the length of the packet that `bytes` begin with, or 0 if they are none. Those that only
 * end a section have a length of their own. */
static size_t measure(struct slice bytes)
{
    static const byte_set hex_digits = {['0' ... '9'] = 1, ['a' ... 'f'] = 1, ['A' ... 'F'] = 1};
    char digits[LENGTH_BYTES + 1] = "";
    memcpy(digits, bytes.ptr, LENGTH_BYTES);
    return slice_span(slice_of(digits), hex_digits) < LENGTH_BYTES
               ? 0
               : MAX(strtoul(digits, NULL, 16), LENGTH_BYTES);
}

/* Deals with the start of `in`. It gives no event if it needs more, or has changed the state. */
static struct call_event take_packet(struct pack_call *call)
{
    struct slice bytes = buffer_slice(&call->in);
    if (call->packet_left)
        return bytes.len ? hold(call) : NO_EVENT;
    if (bytes.len < LENGTH_BYTES)
        return NO_EVENT;
    size_t length = measure(bytes);
    if (bytes.len < MIN(length, LENGTH_BYTES + strlen("\1PACK")))
        return NO_EVENT;
    struct slice content = slice_skip(slice_first(bytes, length), LENGTH_BYTES);
    int band = content.len ? content.ptr[0] : 0;
    if (call->state == OPENING && slice_is(slice_first(content, strlen("\1PACK")), "\1PACK"))
        begin_to_hold(call);
    bool is_filler = band == BAND_OF_PROGRESS ||
                     (band == BAND_OF_DATA && content.len == 1 && length == LENGTH_BYTES + 1);
    if (is_filler || (call->state == OPENING && length))
        return bytes.len < length ? NO_EVENT
                                  : give(call, is_filler ? EVENT_FILLER : EVENT_DATA, length);
    if (band == BAND_OF_DATA) {
        call->packet_left = length;
        return hold(call);
    }
    /* This is the pack's end, the server's last words, or no packet at all. */
    stop_holding(call);
    return NO_EVENT;
}

/* The inner call has ended, and `in` has no whole packet. */
static struct call_event take_end(struct pack_call *call)
{
    if (call->postponed.kind == EVENT_FAILURE)
        return call->postponed;
    if (call->state == HOLDING)
        return fail(call, FAILURE_CUT, "the body ended within the pack");
    stop_holding(call);
    return NO_EVENT;
}

/* Returns whether more of the body has come, or its end. */
static bool fetch(struct pack_call *call, struct demand demand)
{
    struct call_event event =
        call_next(call->inner, (struct demand){demand.paused, demand.stops_upload});
    if (event.kind == EVENT_DATA)
        buffer_move(&call->in, event.data, event.data->len);
    else
        call->postponed = event;
    return event.kind != EVENT_NONE;
}

static struct call_event sort_packets(struct pack_call *call, struct demand demand)
{
    while (call->state == OPENING || call->state == HOLDING) {
        if (call->held && !spool_has_room(call->held)) {
            if (spool_is_writing(call->held))
                return NO_EVENT;
            stop_holding(call);
            break;
        }
        struct call_event event = take_packet(call);
        if (event.kind || (call->state != OPENING && call->state != HOLDING))
            return event;
        if (call->postponed.kind)
            return take_end(call);
        if (!fetch(call, demand))
            break;
    }
    return NO_EVENT;
}

/* ---- As a call ---- */

static struct response *without_length(const struct head *head)
{
    struct fields fields = {0};
    FOR_EACH_FIELD (field, head)
        if (response_passes_on(head, field) && field->header != HEADER_CONTENT_LENGTH)
            fields_add(&fields, field->name, field->value);
    struct response *response = response_from_fields(head->status, head->phrase, &fields);
    response->head.is_tidied = head->is_tidied;
    response->framing.kind = FRAMING_CHUNKED;
    return response;
}

static struct call_event take_head(struct pack_call *call, struct call_event event)
{
    const struct response *response = event.response;
    const struct head *head = &response->head;
    if (head->status != 200 || head_find(head, HEADER_CONTENT_ENCODING) ||
        !slice_is(head_value(head, HEADER_CONTENT_TYPE), "application/x-git-upload-pack-result") ||
        !framing_has_content(response->framing))
        return event;
    call->state = OPENING;
    event.response = call->response = without_length(head);
    return event;
}

static struct call_event pass(struct pack_call *call, struct demand demand)
{
    struct call_event event = call->postponed;
    if (call->in.len)
        return demand.paused ? NO_EVENT : give(call, EVENT_DATA, call->in.len);
    call->postponed = NO_EVENT;
    event = event.kind ? event : call_next(call->inner, demand);
    return event.kind == EVENT_HEAD ? take_head(call, event) : event;
}

static struct call_event next(struct call *public, struct demand demand)
{
    struct pack_call *call = CONTAINER_OF(public, struct pack_call, call);
    if (call->state != PASSING && demand.paused)
        return NO_EVENT;
    struct call_event event = sort_packets(call, demand);
    if (event.kind || call->state == OPENING || call->state == HOLDING)
        return event;
    return call->state == RELEASING ? release(call) : pass(call, demand);
}

static void free_call(struct call *public, struct parting parting)
{
    struct pack_call *call = CONTAINER_OF(public, struct pack_call, call);
    call_end(call->inner, parting);
    spool_free(call->held);
    claim_release(&call->claim);
    response_release(call->response);
    buffer_clear(&call->in);
    buffer_clear(&call->out);
    free(call);
}

struct call *pack_filter_start(struct service *service, struct order *order)
{
    const struct pack_filter *filter = CONTAINER_OF(service, struct pack_filter, service);
    if (!traits_hold_packs(&order->traits, &order->policy->retry))
        return call_start(filter->next, order);
    struct pack_call *call = xmalloc(sizeof *call);
    *call = (struct pack_call){
        {next, free_call}, call_start(filter->next, order), order, filter->spools};
    return &call->call;
}
