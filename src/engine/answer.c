/* An attempt reading its answer. */
#include "attempt.h"

#include "retryd/http/tidy.h"
#include "retryd/http/traits.h"

enum { MAX_INTERIM_RESPONSES = 100 };

void response_free(struct response *response)
{
    if (!response)
        return;
    head_fini(&response->head);
    buffer_clear(&response->body);
    body_decoder_fini(&response->decoder);
    recycle(response);
}

static void take_interim(struct attempt *attempt, const struct head *head)
{
    if (head->status == 101) {
        attempt_fail(attempt, FAILURE_MALFORMED, "the upstream switched protocols unasked");
    } else if (++attempt->interims > MAX_INTERIM_RESPONSES) {
        attempt_fail(attempt, FAILURE_MALFORMED, "there were more than 100 interim responses");
    } else {
        attempt->disposal = head->is_tidied ? DISPOSAL_CLOSE : attempt->disposal;
        attempt->told_to_continue |= head->status == 100;
        reply_interim(attempt->order.reply, head);
    }
}

void attempt_take_response(struct attempt *attempt, struct response *response)
{
    const struct head *head = &response->head;
    body_decoder_init(&response->decoder, head, response->framing);
    attempt->response = response;
    attempt->keeps_alive = response_keeps_alive(head);
    attempt->result.status = head->status;
    if (head->status >= FIRST_ERROR_STATUS)
        attempt->result.retry_after_ms = response_retry_after_ms(head, clock_unix_ms());
    attempt->state = ATTEMPT_RECEIVING;
    attempt->progress_ms = clock_now_ms();
}

static void take_head(struct attempt *attempt, struct slice bytes)
{
    struct response *response = xcalloc(sizeof *response);
    struct head *head = &response->head;
    struct flaw flaw =
        response_head_parse(head, &response->framing, bytes,
                            request_method_is(attempt->order.outbound.request, "HEAD"));
    bool switches = head->status == 101 && attempt->order.outbound.request->is_upgrade &&
                    head_find(head, HEADER_UPGRADE);
    if (!flaw.status && head->status == 407 && attempt->path.parent) {
        attempt_fail(attempt, FAILURE_PARENT_REFUSED,
                     "it wants other credentials than parent.url has");
        response_free(response);
        return;
    }
    if (!flaw.status && (head->status >= 200 || switches)) {
        attempt_take_response(attempt, response);
        return;
    }
    if (flaw.status)
        attempt_fail(attempt, flaw.status == 431 ? FAILURE_HEAD_TOO_LARGE : FAILURE_MALFORMED,
                     flaw.why);
    else
        take_interim(attempt, head);
    response_free(response);
}

void attempt_read_heads(struct attempt *attempt)
{
    struct buffer *inbox = &attempt->transfer->inbox;
    size_t limit = (size_t)attempt->order.config->limits.max_header_bytes;
    attempt->heard |= inbox->len > 0;
    while (attempt->state == ATTEMPT_AWAITING) {
        size_t length =
            response_head_measure(slice_first(buffer_slice(inbox), limit), &attempt->scanned);
        if (length) {
            take_head(attempt, slice_first(buffer_slice(inbox), length));
            buffer_drop(inbox, length);
            if (attempt->result.status == 101) {
                transfer_end_answer(attempt->transfer);
                attempt->state = ATTEMPT_WHOLE;
            }
        } else if (!could_be_a_response(buffer_slice(inbox))) {
            attempt_fail(attempt, FAILURE_MALFORMED, "the answer is not HTTP/1.0 or HTTP/1.1");
        } else if (inbox->len >= limit) {
            attempt_fail(attempt, FAILURE_HEAD_TOO_LARGE,
                         "the response head is larger than limits.max_header_size");
        } else if (attempt->transfer->ended) {
            attempt_fail_as_transfer_ended(
                attempt, FAILURE_CLOSED,
                "the upstream closed the connection before it had answered");
        } else {
            return;
        }
    }
}

/* While the owner or its client is the slow one, the upstream's silence means nothing. */
static bool is_held_back(const struct attempt *attempt)
{
    return attempt->state == ATTEMPT_RECEIVING &&
           ((int64_t)attempt->response->body.len > attempt->body_limit ||
            (attempt->bypass && !attempt->bypass->writable));
}

void attempt_run_transfer(struct attempt *attempt)
{
    struct transfer *transfer = attempt->transfer;
    struct response *response = attempt->response;
    bool wants_input = attempt->state < ATTEMPT_WHOLE && !is_held_back(attempt);
    bool may_bypass =
        attempt->bypass && wants_input && response->body.len == 0 && transfer->inbox.len == 0;
    int64_t offered = may_bypass ? response->decoder.remaining : 0;
    transfer->bypass = attempt->bypass;
    transfer->bypass_bytes = offered;
    transfer_run(transfer, wants_input);
    int64_t count = offered - transfer->bypass_bytes;
    if (count == 0)
        return;
    body_decoder_skip(&response->decoder, count);
    attempt->bypassed += count;
    attempt->progress_ms = clock_now_ms();
}

static void end_answer(struct attempt *attempt)
{
    attempt->state = ATTEMPT_WHOLE;
    attempt->keeps_alive &= !attempt->response->decoder.is_untidy;
    /* RFC 9112 9.5: a refusal ends the upload. */
    if (attempt->result.status >= 300)
        transfer_stop_upload(attempt->transfer);
    transfer_end_answer(attempt->transfer);
}

void attempt_read_body(struct attempt *attempt)
{
    struct response *response = attempt->response;
    struct transfer *transfer = attempt->transfer;
    size_t waiting = transfer->inbox.len;
    if (is_held_back(attempt)) {
        attempt->progress_ms = FOREVER_MS;
        return;
    }
    attempt->received -= (int64_t)response->body.len;
    body_decode(&response->decoder, &transfer->inbox, &response->body);
    attempt->received += (int64_t)response->body.len;
    if (transfer->inbox.len != waiting || attempt->progress_ms == FOREVER_MS)
        attempt->progress_ms = clock_now_ms();

    bool closed_cleanly = transfer->ended && transfer->failure == FAILURE_NONE;
    if (response->decoder.state == BODY_WHOLE ||
        (response->framing.kind == FRAMING_CLOSE && closed_cleanly))
        end_answer(attempt);
    else if (response->decoder.state == BODY_BAD)
        attempt_fail(attempt, FAILURE_MALFORMED, response->decoder.why);
    else if (transfer->ended)
        attempt_fail_as_transfer_ended(
            attempt, FAILURE_CUT, "the upstream closed the connection before the end of the body");
}
