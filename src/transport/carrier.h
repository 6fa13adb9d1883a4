/* What the two carriers of transfers, ours and libcurl, have in common. */
#pragma once

#include "retryd/transport/transport.h"

/* Connections are closed after this long without use. */
enum { MAX_IDLE_SECONDS = 30 };

/* As the functions of these names in transport.h. */
struct transfer_methods {
    void (*run)(struct transfer *transfer, bool wants_input);
    void (*stop_upload)(struct transfer *transfer);
    void (*end_answer)(struct transfer *transfer);
    struct stream *(*take_stream)(struct transfer *transfer);
    void (*free)(struct transfer *transfer, enum disposal disposal);
};

struct private_pool {
    struct shelf *shelf;
    void *curl_share;
};

void transfer_fail(struct transfer *transfer, enum failure failure, const char *why);
void transfer_fail_to_connect(struct transfer *transfer, int error);

/* A request and its answer on a stream of ours. Zeroed, it has no request to send. */
struct conversation {
    struct stream *stream; /* NULL until it is connected */
    struct buffer head;    /* until it is sent */
    struct spool *body;    /* NULL once all of it is queued, or the upload is stopped */
    bool chunked, upload_was_stopped, answer_has_ended;
};

void conversation_init(struct conversation *conversation, const struct transfer_order *order);
/* Leaves the stream alone. */
void conversation_fini(struct conversation *conversation);
/* These do what the transfer's methods of the same names ask for. */
void conversation_run(struct conversation *conversation, struct transfer *transfer,
                      bool wants_input);
void conversation_stop_upload(struct conversation *conversation);
void conversation_end_answer(struct conversation *conversation, struct transfer *transfer);
struct stream *conversation_take_stream(struct conversation *conversation,
                                        struct transfer *transfer);
bool conversation_has_sent_all(const struct conversation *conversation);

/* native_pool.c and native_transfer.c */
struct pool;
struct transfer *native_start(struct pool *pool, const struct transfer_order *order,
                              struct task *owner);

/* curl_multi.c and curl_transfer.c */
struct multi;
struct multi *multi_new(struct loop *loop, const struct transport_options *options,
                        _Atomic int64_t *connections);
void multi_free(struct multi *multi);
void *multi_share_new(void);
void multi_share_free(void *share);
struct transfer *multi_start(struct multi *multi, const struct transfer_order *order,
                             struct task *owner);
