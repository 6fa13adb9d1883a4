/* What a second copy of a request would do, as far as its head tells, from tables of what protocols
 * and vendors have defined. No I/O. */
#pragma once

#include "retryd/http/request.h"
#include "retryd/policy/decide.h"

struct effects {
    bool appends;          /* a PUT, which is then a write like a POST */
    bool has_precondition; /* which the first copy of a write can make false */
    bool has_nonce;        /* so that a second copy would be refused */
    enum protocol_post post;
};

struct effects effects_of(const struct request *request);

/* Whether the request's Content-Type is `type`, ignoring parameters such as charset. */
bool request_has_media_type(const struct request *request, const char *type);
/* Returns the unquoted value that follows a prefix such as "charset=", or an empty slice. */
struct slice media_type_parameter(struct slice content_type, const char *prefix);

/* Whether the body is a form that is small enough to be searched for a nonce. */
bool body_may_hold_nonce(const struct request *request);

/* Looks for a nonce in a form as its bytes pass. A scan starts zeroed. */
struct form_scan {
    char name[32]; /* the last bytes of the current name */
    unsigned char length;
    bool is_in_value, has_nonce;
};

void form_scan_add(struct form_scan *scan, struct slice bytes);
