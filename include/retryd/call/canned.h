/* Calls that give a ready-made response or failure, and send nothing. */
#pragma once

#include "retryd/base/blob.h"
#include "retryd/call/call.h"

/* Makes a call that gives this response. Takes the response, the body and the trailers. With
 * `trailers` NULL, the response is cut after the body. */
struct call *canned_call_new(struct response *response, struct buffer *body,
                             struct fields *trailers, bool is_abrupt);
/* Gives a response with no fields and no body. */
struct call *canned_call_empty(int status);
/* Takes the response, and holds a reference to `body`. The body has no declared length, and is cut
 * after its last byte. */
struct call *canned_call_for_cut_stream(struct response *response, struct blob *body);
/* Answers a CONNECT that has its connection. It takes the stream, and gives it after a 200. */
struct call *canned_call_for_tunnel(struct stream *stream);
/* Makes a call that answers `request` with these parts and a Content-Length. Clears `fields`, and
 * holds a reference to `body`, which may be NULL. */
struct call *canned_call_from_fields(const struct request *request, int status, struct slice phrase,
                                     struct fields *fields, struct blob *body);

/* Gives a FAILURE with that outcome. It copies the breakdown, with its words and its problem. */
struct call *failed_call_new(enum outcome outcome, struct breakdown breakdown);
/* Gives the FAILURE of a request that retryd does not let through. */
struct call *refused_call_new(struct problem problem);
/* The 503 for a request that meets one of retryd's own limits. */
struct problem problem_of_no_room(const char *explanation);
