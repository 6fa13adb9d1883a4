/* Shared by the parts of an HTTP/1 call:
 *   call.c       its life, and the reading of its stream
 *   request.c    what is sent
 *   response.c   from the bytes that have come to events */
#pragma once

#include "http1/call.h"
#include "retryd/http1/body.h"

struct http1_call {
    struct call call;
    const struct order *order;
    struct stream *stream;
    struct connection *connection; /* that the stream belongs to; NULL for an upgrade */
    enum { UNSENT, READING_HEAD, READING_BODY, FINISHING } state;
    bool is_forwarded, asks_to_close;

    struct buffer head; /* until it is sent */
    struct spool *body; /* NULL once all of it is queued, or the upload is stopped */
    bool upload_was_stopped;
    bool may_be_unread; /* the answer was whole before the upstream had all of the request */

    struct buffer inbox, data;
    struct response *response; /* the latest */
    struct body_decoder decoder;
    size_t scanned;
    int interims;
    bool heard, is_untidy;
    bool has_ended;             /* nothing more will come */
    struct breakdown breakdown; /* why, unless the upstream has closed in good order */
};

/* request.c */
void request_begin(struct http1_call *call, const struct itinerary *itinerary);
/* Sends what is due. Call it on each wake. */
void request_send(struct http1_call *call);
void request_stop_upload(struct http1_call *call);
bool request_is_sent(const struct http1_call *call);

/* response.c */
/* Returns the next event from the bytes in the inbox, without reading more. */
struct call_event response_read(struct http1_call *call, bool paused);
