/* What the body of a POST asks for, from one parse of it. In doubt it is a write. No I/O. */
#pragma once

#include "retryd/http/request.h"
#include "retryd/policy/decide.h"

/* A larger body is not looked into. */
enum { MAX_INSPECTED_BYTES = 256 * 1024 };

/* How the body of a POST is to be read, as far as the request's head tells. */
enum post_syntax {
    SYNTAX_OTHER, /* no body can show that this request only reads */
    SYNTAX_UNTYPED,
    SYNTAX_JSON,
    SYNTAX_GRAPHQL, /* a document, or JSON as AppSync's clients send under that type */
    SYNTAX_GIT_LFS,
};

enum post_syntax post_syntax_of(const struct request *request, const struct traits *traits);
/* Whether a body of this syntax could show the POST to be safe, and so is worth waiting for. */
bool post_may_be_safe(enum post_syntax syntax, const struct safe_posts *rules);

struct post_facts {
    bool is_safe;       /* it only reads, and the rules cover it */
    bool seems_to_read; /* enough to spare it blame, never to repeat it */
    /* The body's GraphQL operations or JSON-RPC methods, between spaces. An operation without a
     * name goes by its first field. */
    struct buffer operations;
};

/* Parses a POST's body. The caller clears `operations` in the result. */
struct post_facts post_read(enum post_syntax syntax, const struct safe_posts *rules,
                            struct slice body);
/* Adds the names of those operations to `out`. */
void post_write_operations(struct slice body, struct buffer *out);
