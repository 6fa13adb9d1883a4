#include "transaction.h"

#include "access/access.h"
#include "limits/admission.h"
#include "retryd/call/problem.h"
#include "subscribers.h"

#include "retryd/call/canned.h"
#include "retryd/classify/hints.h"
#include "retryd/classify/traits.h"
#include "retryd/http/grpc.h"

#include <nghttp2/nghttp2.h>

enum { MAX_LOGGED_METHOD = 64, MAX_LOGGED_ID = 128 };
/* How long the last bytes of a write are given to leave and be read, once its client has left. */
enum { DELIVERY_GRACE_MS = 500 };
/* How long a body that its client has left unfinished waits for the server to take more. */
enum { UNFINISHED_PATIENCE_MS = 10000 };

/* ---- Its life ---- */

static char *redacted_url(const struct request *request)
{
    const struct url *url = &request->url;
    struct buffer text = {0};
    if (!request->is_connect)
        buffer_add_text(&text, url->tls ? "https://" : "http://");
    buffer_add(&text, url->authority);
    path_write_redacted(&text, url->path);
    return buffer_take_text(&text);
}

/* The id is made one word, so that it cannot pass for other fields of a text record. */
static char *logged_id(const struct request *request, enum header header)
{
    struct slice rest = slice_first(head_value(&request->head, header), MAX_LOGGED_ID);
    if (rest.len == 0)
        return NULL;
    struct buffer text = {0};
    for (struct slice word; slice_next_item(&rest, " ", &word);) {
        buffer_add_text(&text, text.len ? "%20" : "");
        buffer_add_printable(&text, word);
    }
    return text.len ? buffer_take_text(&text) : NULL;
}

static void describe_request(struct record *record, const struct request *request)
{
    record->request_id = logged_id(request, HEADER_X_REQUEST_ID);
    record->traceparent = logged_id(request, HEADER_TRACEPARENT);
    if (request->head.method.len) {
        record->method = slice_dup(slice_first(request->head.method, MAX_LOGGED_METHOD));
        record->version = head_version(&request->head);
    }
    if (request->url.host_port.host[0]) {
        record->url = redacted_url(request);
        record->upstream = xstrdup(host_port_format(&request->url.host_port).text);
    }
}

struct transaction *transaction_new(struct worker *worker, const struct config *config,
                                    const struct request *request, struct caller *caller,
                                    struct task *owner)
{
    struct transaction *transaction = xmalloc(sizeof *transaction);
    struct record *record = &transaction->record;
    *transaction = (struct transaction){
        worker,
        config,
        .order = {request, .caller = caller, .owner = owner, .record = record,
                  .progress = &transaction->progress, .started_ms = clock_now_ms()},
        .record = {++worker->shared->last_request_id, clock_unix_ms(), caller->address,
                   .listener = caller->listener ? xstrdup(caller->listener) : NULL,
                   .retry_after_ms = NO_RETRY_AFTER},
        .idle_ms = idle_timeout_ms(&config->policy.timeouts),
        .body_wanted_ms = FOREVER_MS,
        .owed_until_ms = clock_now_ms() + DELIVERY_GRACE_MS,
        .awaits_continue = request->expects_continue,
    };
    worker->shared->active_requests++;
    describe_request(record, request);
    return transaction;
}

static void end_call(struct transaction *transaction, struct parting parting)
{
    call_end(transaction->call, parting);
    transaction->call = NULL;
}

void transaction_free(struct transaction *transaction, enum disposal disposal)
{
    if (!transaction)
        return;
    call_free(transaction->call, disposal);
    recycle(transaction->unanswered);
    login_end(&transaction->login);
    order_fini(&transaction->order);
    recycle_sized(transaction, sizeof *transaction);
}

/* ---- Letting it in ---- */

void transaction_let_in(struct transaction *transaction, struct flaw flaw)
{
    const struct order *order = &transaction->order;
    struct short_text words;
    struct problem problem =
        flaw.status ? problem_from_flaw(flaw)
                    : access_check_client(transaction->config, &order->caller->address, &words);
    if (problem.status) {
        transaction_abort(transaction, problem);
        return;
    }
    access_note_identity(order->caller, order->request);
    access_recognise_command(order->caller, order->request, transaction->worker->shared->wrapping);
    access_ask_login(&transaction->login, transaction->worker->authenticator, transaction->config,
                     order->request, order->owner);
}

/* Returns a problem with a status if the request may not enter the chain. */
static struct problem prepare_order(struct transaction *transaction)
{
    struct order *order = &transaction->order;
    struct worker *worker = transaction->worker;
    const struct request *request = order->request;
    int pass = request_count_passes(request, worker->shared->pseudonym);
    struct problem problem = access_check_request(
        request, transaction->config, order->caller->listener, transaction->login.state, pass);
    if (problem.status)
        return problem;
    order_apply_config(order, transaction->config);
    problem = access_check_anonymous(order);
    if (problem.status)
        return problem;
    order->traits.may_be_looping = pass >= SUSPECT_PASS;
    if (order->traits.may_be_looping)
        traits_forbid_retries(&order->traits);
    if (order->route)
        transaction->record.route = xstrdup(order->route->named.name);
    transaction->idle_ms = idle_timeout_ms(&order->policy->timeouts);

    /* An HTTP/2 server may refuse any request unprocessed, after it has read the body. */
    bool has_body = framing_has_content(request->framing);
    bool may_replay = has_body && (order_prefers_http2(order) ||
                                   traits_may_need_replay(&order->traits, &order->policy->retry));
    problem = admission_ask(worker->shared, order, may_replay);
    if (has_body && !problem.status)
        order->body =
            spool_new(&worker->spools, &order->config->limits,
                      request->framing.kind == FRAMING_LENGTH ? request->framing.length : -1,
                      may_replay, order->caller->claim, order->owner);
    return problem;
}

bool transaction_start(struct transaction *transaction)
{
    if (transaction->has_started || transaction->login.state == LOGIN_PENDING)
        return transaction->has_started;
    worker_follow_machine(transaction->worker);
    struct problem problem = prepare_order(transaction);
    if (problem.status)
        transaction_abort(transaction, problem);
    else
        transaction->call = call_start(transaction->worker->chain.first, &transaction->order);
    transaction->has_started = true;
    return true;
}

/* ---- Its upload ---- */

bool transaction_awaits_body(const struct transaction *transaction)
{
    return transaction->order.body && !transaction->is_aborted &&
           !spool_is_whole(transaction->order.body);
}

bool transaction_upload(struct transaction *transaction, struct buffer *content,
                        const struct fields *trailers, int64_t answered_ms)
{
    const struct order *order = &transaction->order;
    transaction->awaits_continue &= content->len == 0;
    size_t count = link_grant_upload(order->caller->link, content->len);
    spool_append(order->body, content, count);
    if (trailers && content->len == 0) {
        spool_finish(order->body, trailers);
        return false;
    }
    bool has_room = spool_has_room(order->body);
    if (!has_room || content->len || transaction->awaits_continue)
        transaction->body_wanted_ms = FOREVER_MS;
    else if (count || transaction->body_wanted_ms == FOREVER_MS)
        transaction->body_wanted_ms = clock_now_ms();
    if (task_timed_out(order->owner, MAX(transaction->body_wanted_ms, answered_ms),
                       transaction->idle_ms))
        transaction_abort(transaction, problem_from_flaw(SILENT_BODY));
    return has_room;
}

static bool has_stood_still(const struct transaction *transaction, int64_t ms)
{
    const struct order *order = &transaction->order;
    return task_timed_out(order->owner,
                          MAX(order->started_ms, transaction->progress.upload_moved_ms), ms);
}

bool transaction_outlives_client(struct transaction *transaction)
{
    const struct order *order = &transaction->order;
    if (!transaction->has_started)
        return true;
    if (!transaction->call || transaction->progress.has_waited || order->traits.read ||
        order->request->is_connect)
        return false;
    /* Beside an answer that may be silent, the engine sets an upload no limit. */
    if (transaction->has_begun && has_stood_still(transaction, transaction->idle_ms))
        return false;
    if (transaction->progress.is_going_out) {
        transaction->owed_until_ms = FOREVER_MS;
        return true;
    }
    if (transaction->owed_until_ms == FOREVER_MS)
        transaction->owed_until_ms = clock_now_ms() + DELIVERY_GRACE_MS;
    return !task_due(order->owner, transaction->owed_until_ms);
}

bool transaction_has_more_to_send(const struct transaction *transaction)
{
    const struct progress *progress = &transaction->progress;
    if (!progress->is_going_out || progress->needs_more_body || progress->has_waited)
        return false;
    /* Directly, a client that gives up during a slow dial has sent nothing. Otherwise the wait ends
     * before the upstream could be blamed for it. */
    return !has_stood_still(transaction, delivery_may_have_left(&progress->delivery)
                                             ? MIN(UNFINISHED_PATIENCE_MS, transaction->idle_ms / 2)
                                             : DELIVERY_GRACE_MS);
}

bool transaction_is_being_delivered(const struct transaction *transaction)
{
    return transaction->progress.is_going_out || clock_now_ms() < transaction->owed_until_ms;
}

/* ---- Its events ---- */

static void note_head(struct transaction *transaction, const struct head *head)
{
    struct record *record = &transaction->record;
    transaction->has_begun = true;
    transaction->awaits_continue = false;
    record->status = head->status;
    if (transaction->order.body)
        spool_end_replays(transaction->order.body);
    if (transaction->order.traits.grpc)
        record->has_grpc_code = grpc_code_in_head(head, &record->grpc_code);
    if (record->status >= FIRST_ERROR_STATUS)
        record->retry_after_ms = hints_wait_ms(head, clock_unix_ms());
}

/* Many clients resend even a write when its connection ends with no byte of an answer. curl and
 * browsers do so on a reused connection, and Java on any. So a write that may have been sent meets
 * such an end only if it would have met the very same directly. */
static bool close_would_invite_repeat(const struct transaction *transaction, struct rupture rupture)
{
    const struct order *order = &transaction->order;
    if (order->traits.read || order->traits.is_safe_post ||
        !delivery_may_have_left(&transaction->progress.delivery))
        return false;
    return (!traits_allow_repeat(&order->traits) && (!rupture.kind || rupture.follows_answer)) ||
           (order->caller->is_reused && !transaction->progress.was_on_kept_connection);
}

/* Whether the client is to meet the failure as it would have directly, with no answer from us. */
static bool goes_unanswered(const struct transaction *transaction,
                            const struct breakdown *breakdown)
{
    const struct request *request = transaction->order.request;
    if (!breakdown->problem || !breakdown->problem->is_network_failure || request->is_connect ||
        request->is_grpc)
        return false;
    /* That reset tells a client to try again with HTTP/1.1, which is for the client to dare. */
    if (request->head.is_http2 && breakdown->rupture.kind == RUPTURE_STREAM &&
        breakdown->rupture.code == NGHTTP2_HTTP_1_1_REQUIRED)
        return true;
    return transaction->config->proxy.on_failure == ON_FAILURE_CLOSE &&
           !close_would_invite_repeat(transaction, breakdown->rupture);
}

static void note_failure(struct transaction *transaction, const struct breakdown *breakdown)
{
    struct record *record = &transaction->record;
    const struct problem *problem = breakdown->problem;
    transaction->has_failed = true;
    record->is_cut = !problem || transaction->has_begun;
    if (!record->is_cut) {
        transaction->answer = problem;
        record->status = problem->status;
        record->has_grpc_code = transaction->order.request->is_grpc;
        record->grpc_code = problem_grpc_code(problem);
        record->retry_after_ms = problem->retry_after_ms;
    }
    if (problem && problem->advice)
        record->advice = problem->advice;
    if (breakdown->why) {
        record->reason = record->is_cut ? REASON_NONE : problem->reason;
        record_set_detail(record, breakdown->why);
    }
}

struct call_event transaction_next(struct transaction *transaction, struct demand demand)
{
    struct record *record = &transaction->record;
    if (!transaction->call)
        return (struct call_event){EVENT_CLOSED};
    struct call_event event = call_next(transaction->call, demand);
    if (event.kind == EVENT_FAILURE && goes_unanswered(transaction, event.breakdown)) {
        transaction->unanswered = xmemdup(event.breakdown, sizeof *event.breakdown);
        transaction->unanswered->problem = NULL;
        event.breakdown = transaction->unanswered;
    }
    if (event.kind == EVENT_INTERIM)
        transaction->awaits_continue &= event.response->head.status != 100;
    else if (event.kind == EVENT_HEAD)
        note_head(transaction, &event.response->head);
    else if (event.kind == EVENT_END && transaction->order.traits.grpc)
        record->has_grpc_code |= grpc_code_in_trailers(event.trailers, &record->grpc_code);
    else if (event.kind == EVENT_FAILURE && !transaction->is_on_record)
        note_failure(transaction, event.breakdown);
    else if (!event.kind && transaction->order.body)
        spool_tidy(transaction->order.body);
    if (event.kind >= EVENT_END)
        record->outcome = event.outcome;
    return event;
}

/* ---- Its end ---- */

void transaction_abort(struct transaction *transaction, struct problem problem)
{
    enum outcome outcome = problem.status < FIRST_ERROR_STATUS ? OUTCOME_OK
                           : problem.is_past_deadline          ? OUTCOME_FAILED
                                                               : OUTCOME_REJECTED;
    if (transaction->is_aborted)
        return;
    transaction->is_aborted = transaction->has_started = true;
    if (delivery_may_have_left(&transaction->progress.delivery) &&
        !transaction->order.traits.repeatable)
        problem = problem_without_invitation(problem);
    end_call(transaction,
             (struct parting){DISPOSAL_CLOSE, outcome, transaction->has_begun ? NULL : &problem});
    if (!transaction->is_on_record)
        transaction->call =
            failed_call_new(outcome, (struct breakdown){FAILURE_CUT, .why = problem.explanation,
                                                        .problem = &problem});
}

static bool is_rescued(const struct transaction *transaction)
{
    const struct record *record = &transaction->record;
    const struct order *order = &transaction->order;
    bool follows_rescue =
        order->caller->was_rescued && !order->caller->is_reused && !order->request->is_connect;
    return (record->outcome == OUTCOME_RECOVERED ||
            (record->outcome == OUTCOME_OK && follows_rescue)) &&
           record->status < FIRST_ERROR_STATUS && !record->grpc_code;
}

void transaction_record(struct transaction *transaction)
{
    struct record *record = &transaction->record;
    if (transaction->is_on_record)
        return;
    /* A filter may have failed in the place of an engine that has yet to list its attempt. */
    if (transaction->has_failed)
        end_call(transaction,
                 (struct parting){DISPOSAL_CLOSE, record->outcome, transaction->answer});
    transaction->is_on_record = true;
    transaction->is_rescued = record->is_rescued = is_rescued(transaction);
    record->duration_ms = clock_now_ms() - transaction->order.started_ms;
    if (transaction->is_quiet)
        record_fini(record);
    else
        subscribers_tell(transaction->worker->shared, &transaction->order);
    transaction->worker->shared->active_requests--;
}

void transaction_stop(struct transaction *transaction, enum outcome outcome, const char *why)
{
    static const enum advice advice[OUTCOME_COUNT] = {
        [OUTCOME_REJECTED] = ADVICE_REQUEST, [OUTCOME_CANCELLED] = ADVICE_APP_LEFT};
    struct record *record = &transaction->record;
    if (transaction->is_on_record)
        return;
    end_call(transaction, (struct parting){DISPOSAL_CLOSE, outcome});
    record->outcome = outcome;
    record->reason = REASON_NONE;
    record->advice = record->awaited && !record->gave_up_waiting ? ADVICE_SLOW : advice[outcome];
    /* An app that drops a response which it no longer wants has met no failure. */
    record->is_cut = outcome == OUTCOME_REJECTED && transaction->has_begun;
    record_set_detail(record, why);
    transaction_record(transaction);
}
