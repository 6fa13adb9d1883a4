/* The head of a response. It is reference-counted, since it may outlive the call that got it. */
#pragma once

#include "retryd/http/fields.h"

struct response {
    struct head head;
    struct framing framing;
    int references;
    bool is_head_only; /* its sender has ended it with the head, which gRPC calls trailers-only */
};

/* Makes a response with no fields and no body. */
struct response *response_new(int status);
/* Makes a response with no body. Copies the phrase, and empties `fields` into the head. */
struct response *response_from_fields(int status, struct slice phrase, struct fields *fields);
struct response *response_hold(struct response *response);
/* Does nothing with NULL. */
void response_release(struct response *response);

/* Whether the client is to get this field. */
bool response_passes_on(const struct head *head, const struct field *field);
/* Whether its server reads no further request on the connection (RFC 9112 9.3). */
bool response_ends_connection(const struct response *response);
/* Whether the status says that this client may not have the resource, or that it is gone. */
bool status_is_refusal(int status);
