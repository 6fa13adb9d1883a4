/* Shared by the parts of the libcurl transport. */
#pragma once

#include "curl_links.h"
#include "retryd/io/watch.h"
#include "retryd/transport/transport.h"

#include <curl/curl.h>

struct transport {
    CURLM *multi; /* NULL while nothing has used it for a while */
    struct watch_set sockets;
    struct task task;
    int64_t timeout_ms; /* when libcurl wants to be called */
    struct links links;
    int64_t active, max_idle;
    int64_t quiet_since_ms;
};

struct curl_transfer {
    struct transfer public;
    struct transport *transport;
    struct task *owner;
    CURL *easy;
    struct curl_slist *fields, *addresses;
    struct spool *body; /* NULL once the upload is stopped */
    enum freshness freshness;
    bool host_is_address;

    int opened[MAX_ADDRESSES]; /* sockets that it has opened */
    size_t opened_count;
    struct link_key link;
    int socket_errno;

    bool vetoed;         /* the pool offered a connection that would not do */
    bool resend_stopped; /* libcurl tried to send the request again by itself */
    bool paused_in, paused_out;
    bool nudge;
    char error[CURL_ERROR_SIZE];
};

/* Connections are closed after this long without use. */
enum { MAX_IDLE_SECONDS = 30 };

/* curl_multi.c */
void multi_add(struct transport *transport, CURL *easy);
void multi_remove(struct transport *transport, CURL *easy);

/* curl_request.c */
void set_request_options(struct curl_transfer *transfer, const struct transfer_order *order);

/* curl_guard.c */
void set_guard_options(struct curl_transfer *transfer);

/* curl_transfer.c */
void on_transfer_done(struct curl_transfer *transfer, CURLcode code);

/* curl_failure.c */
void explain_failure(struct curl_transfer *transfer, CURLcode code);
