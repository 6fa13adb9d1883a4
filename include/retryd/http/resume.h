/* Continuing a response that was cut: by a range request (RFC 9110 13.1.5, 14), or from a new copy
 * that starts the same. This module alone decides whether two answers are pieces of the same bytes.
 * No I/O. */
#pragma once

#include "retryd/base/units.h"
#include "retryd/http/prefix.h"
#include "retryd/http/response.h"

enum { LENGTH_UNKNOWN = -1 };

enum resume_way {
    RESUME_NEVER,
    RESUME_BY_ETAG,
    RESUME_BY_DATE, /* only from the same server, and what comes again must match */
    RESUME_BY_PREFIX,
};

/* What the client has. With a validator, offsets are into the whole encoded representation, and
 * otherwise into the body. Zeroed, nothing can be resumed. */
struct resume {
    enum resume_way way;
    char *validator; /* an ETag or a date; by prefix, all that the heads must agree on */
    char *encoding;
    int64_t next;  /* the first byte that the client lacks */
    int64_t end;   /* one past the last byte that it is owed, or LENGTH_UNKNOWN */
    int64_t total; /* or LENGTH_UNKNOWN */
    bool without_range;
    /* By date, and for an encoded body: the last bytes that the client has. Any that come again
     * must match. */
    struct buffer tail;
    bool wants_overlap;
    struct prefix *prefix;
    bool ends_with_connection;
};

/* Notes what the client is about to get. `ways` has a bit for each way that the request allows. */
void resume_init(struct resume *resume, const struct response *response, unsigned ways);
void resume_fini(struct resume *resume);

/* The value of Range that asks for the rest. It is sent, with the validator as If-Range, unless
 * `without_range` is set. */
struct short_text resume_range(const struct resume *resume);

/* Returns the part of `bytes` that the client is owed, and notes that it gets them. */
struct slice resume_deliver(struct resume *resume, struct slice bytes);
/* Whether bytes must pass through resume_deliver(), and cannot just be counted in `next`. */
bool resume_reads_body(const struct resume *resume);
/* Whether the client is known to lack bytes, however the current answer ends. */
bool resume_is_short(const struct resume *resume);

/* How far a later answer has come towards the first byte that the client lacks. The client must get
 * nothing meanwhile. It starts zeroed. */
struct rejoin {
    bool fits;    /* its head does */
    int64_t skip; /* bytes still to come that the client already has */
    struct prefix *prefix;
};

void rejoin_fini(struct rejoin *rejoin);

enum resume_fit {
    RESUME_FITS,
    RESUME_ASK_AGAIN, /* this answer proves nothing, but another way of asking may */
    RESUME_MISFITS,
};

/* Checks the head of a later answer. Sets `why` unless the answer fits. */
enum resume_fit resume_accept(struct resume *resume, struct rejoin *rejoin,
                              const struct response *response, const char **why);
/* Takes the next bytes of such an answer, at most `skip`. Returns false if they are not those that
 * the client has. */
bool resume_skip(const struct resume *resume, struct rejoin *rejoin, struct slice bytes);
