/* What calls of one kind have in common: the method, the upstream, the path with ids folded, the
 * names of the parameters, and the operation. An example: "POST a.test:443/v1/{id}?page&size Pay".
 */
#pragma once

#include "retryd/call/order.h"

/* Here and below, `facts` may be NULL. The caller frees the result. */
char *call_kind_of(const struct request *request, const struct body_facts *facts);
/* Takes the text up to the next space, slash, ? or &. The separator is 0 after the last part. */
struct slice call_kind_next_part(const char **rest, char *separator);
/* A star in the pattern stands for any text within one part. */
bool call_kind_matches(const char *pattern, const char *kind);

/* Writes the names of the request's operations, between spaces, to an empty buffer. They are those
 * of GraphQL, JSON-RPC, X-Amz-Target or SOAPAction. */
void call_write_operations(const struct request *request, const struct body_facts *facts,
                           struct buffer *out);
/* Whether those names, or else the path, say that it only reads. That is enough to spare a request
 * blame, and never to repeat it. */
bool call_is_named_like_a_read(const struct request *request, struct slice operations);
