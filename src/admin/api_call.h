/* One request to the admin port, and the handlers that answer it. */
#pragma once

#include "retryd/admin/admin.h"
#include "retryd/io/owners.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

struct admin {
    struct shared *shared;
    struct server *server;
    struct admin_hooks hooks;
    struct evhttp *http;
    struct loop *loop;
    struct viewers *viewers;
    json_t *delays_at_reset;
    struct connections *connections;
    STAILQ_HEAD(, waiting_call) waiting; /* for a reload */
    int waiting_count;
    int64_t resets;
    struct queries *queries;
    struct offload *searcher; /* of the recording; NULL until it is needed */
    int search_count;
};

struct api_call {
    struct admin *admin;
    struct shared *shared;
    struct config *config;
    struct evhttp_request *request;
    struct peer caller; /* known only where the route asks for it */
    char *name;         /* what the route's star stood for, decoded */
    struct evkeyvalq query;
    json_t *body; /* of a write: an object */
};

/* api_call.c */
/* Returns a request header's value, whose `ptr` is NULL if there is no such header. */
struct slice api_header(const struct api_call *call, const char *name);
void api_respond(struct api_call *call, int status, const char *type, struct slice body);
/* Responds with `json`, and releases it. */
void api_respond_json(struct api_call *call, int status, json_t *json);
/* Responds with {"error": ...}, and returns false. */
bool api_fail(struct api_call *call, int status, const char *format, ...) PRINTF_LIKE(3);
void api_add_header(struct api_call *call, const char *name, const char *value);
/* These respond with 400 and return false if the request is wrong. Names are separated by spaces.
 */
bool api_allows_parameters(struct api_call *call, const char *names);
bool api_allows_members(struct api_call *call, const char *names);
/* Read the parameters `shard` (NULL if absent) and `limit`. A bad one gets 400, and gives false. */
bool api_shard(struct api_call *call, const char **shard);
bool api_limit(struct api_call *call, int64_t usual, int64_t most, int64_t *limit);

/* guard.c */
/* The api_is_ checks respond with 403 or 401 on failure; api_needs_no_other_token() only asks. */
bool api_is_from_no_foreign_page(struct api_call *call);
bool api_needs_no_other_token(const struct api_call *call);
bool api_is_authorized(struct api_call *call);
/* Whether the caller has shown a token, or is our own user or root. It only asks. */
bool api_is_trusted(const struct api_call *call);
/* The same, but responds with 403 if not. `what` is a plural that names what the caller wants. */
bool api_is_trusted_with(struct api_call *call, const char *what);

/* queries.c: calls that wait until the requests whose apps have their answers are on record,
 * and if need be until it is known who asks. */
struct queries *queries_new(struct admin *admin, void (*serve)(struct api_call *call));
/* Call this before evhttp_free(). */
void queries_free(struct queries *queries);
void queries_add(struct queries *queries, struct evhttp_request *request, bool needs_caller);

/* reload_api.c */
void serve_reload(struct api_call *call);

/* traffic.c */
void serve_health(struct api_call *call);
void serve_metrics(struct api_call *call);
void serve_status(struct api_call *call);
void serve_upstreams(struct api_call *call);
void serve_forced_breaker(struct api_call *call);

/* traffic_api.c */
void serve_requests(struct api_call *call);
void serve_request(struct api_call *call);
void serve_har(struct api_call *call);

/* requests.c */

/* Which records a query asks for. */
struct filter {
    struct host_port upstream; /* an empty host: any */
    unsigned outcomes;         /* a bit for each */
    char shard[MAX_NAME_LENGTH + 1];
    enum { WHETHER_FAILED_OR_NOT, ONLY_FAILED, ONLY_NOT_FAILED } failure;
    char words[2049]; /* to search for, each by itself */
};

bool api_filter(struct api_call *call, struct filter *filter);
bool filter_passes(const struct filter *filter, const struct record *record);
/* Whether the record passes, leaving the words aside. */
bool filter_admits(const struct filter *filter, const struct record *record);
/* Adds to `missing` the words that the record does not have, each with a space behind it. */
void filter_write_missing_words(const struct filter *filter, const struct record *record,
                                bool is_recorded, struct buffer *missing);
/* Whether `sent` is what the URL may have been before it was redacted. */
bool url_may_have_been(const char *redacted, const char *sent);

/* What a query asks of a request, be it in the history or in the recording. */
struct wish {
    char match[8193], method[33], body[1025]; /* empty: any */
    int status;                               /* 0: any */
};

bool api_wish(struct api_call *call, struct wish *wish);
/* Returns the wish's patterns. The caller clears them. */
struct pattern_list wish_patterns(const struct wish *wish);
bool wish_fits_head(const struct wish *wish, const struct pattern_list *patterns,
                    const char *method, const char *url, int64_t status);

/* rig_api.c */
/* Responds with 409 if it is not. */
bool rig_is_on(struct api_call *call);
void serve_faults(struct api_call *call);
void serve_new_fault(struct api_call *call);
void serve_fault_removal(struct api_call *call);
void serve_network(struct api_call *call);
void serve_new_network(struct api_call *call);
void serve_audit(struct api_call *call);
void serve_emulator(struct api_call *call);
void serve_new_shard(struct api_call *call);
void serve_shard_removal(struct api_call *call);
void serve_reset(struct api_call *call);

/* events.c */
void forget_delays(struct admin *admin);

struct viewers *viewers_new(struct recent *recent, struct loop *loop);
/* Closes the streams of viewers whose token is no longer the admin token. */
void viewers_check_tokens(struct viewers *viewers, struct config *config);
void viewers_free(struct viewers *viewers);
void serve_events(struct api_call *call);

/* The dashboard's files, which the build turns into C. The list ends with a NULL name. */
struct asset {
    const char *name;
    const unsigned char *bytes;
    size_t size;
};

extern const struct asset assets[];

/* connections.c */
struct connections *connections_new(struct evhttp *http, struct loop *loop, int64_t most);
/* Call this after evhttp_free(). */
void connections_free(struct connections *connections);
void connections_come_from(struct connections *connections, struct evconnlistener *listener);
void connections_note_request(struct connections *connections, struct evhttp_request *request);
