/* A request and its response as a HAR 1.2 entry, with secrets redacted. An entry is begun on the
 * request's loop, from the two heads. The bodies can then be added on any thread. */
#pragma once

#include "retryd/rig/filter.h"

/* `response` is NULL if there was none, and then `head_ms` does not count. */
json_t *har_entry_begin(const struct order *order, const struct response *response,
                        int64_t head_ms);

void har_entry_add_trailers(json_t *entry, const struct secret_names *names, struct slice packed);

/* Both take the body as it was sent, before any Content-Encoding is undone. */
void har_entry_add_request_body(json_t *entry, const struct secret_names *names, struct slice body);
void har_entry_add_response_body(json_t *entry, const struct secret_names *names,
                                 struct slice body);

/* Notes why the entry lacks the request's body. A replay then matches it without one. */
void har_entry_omit_request_body(json_t *entry, const char *why);
/* Notes why the entry lacks the response's body. Such an entry is not replayed. */
void har_entry_omit_response_body(json_t *entry, const char *why);
/* Gives the response the status 0, so that no tool takes it for a whole one. */
void har_entry_note_breaking(json_t *entry);
/* Marks the response as one that retryd has made for want of the server's. It is not replayed. */
void har_entry_note_own_answer(json_t *entry);
/* Marks the response as a stream that its app has left. Call it before the body is added. */
void har_entry_note_leaving(json_t *entry, int64_t after_ms);
