/* The answers in a HAR file, ready to be replayed. It never changes once it is read. */
#pragma once

#include "retryd/config/rig.h"
#include "retryd/observe/json.h"
#include "retryd/rig/content_coding.h"
#include "retryd/rig/redact.h"

struct recorded_answer {
    int status;
    struct blob *phrase, *head, *body; /* the head is packed fields */
    struct digests digests;            /* of its request */
    struct blob *asked;                /* those packed fields of its request that it depends on */
    int64_t open_ms;       /* for how long a stream was open when its app left; 0 if it is whole */
    struct blob *trailers; /* packed */
};

/* The answers that match one request, in recorded order. The caller frees `items`. */
struct recorded_answers {
    const struct recorded_answer **items;
    size_t count;
    uint64_t id; /* of this list */
};

struct recorded_request {
    struct slice method;
    const struct url *url;
    struct content_format format;
    struct slice body;
    bool takes_304;
    struct slice fields; /* packed */
};

/* Adds the bytes of an entry's `content` or `postData` to `out`. Returns what is wrong, or NULL. */
const char *har_read_text(const json_t *content, struct buffer *out);

/* `ignored` lists query parameters. Both lists must outlive the result. Returns NULL with the cause
 * in `why`. If it has only left entries out, `why` says so beside a result. */
struct recording *recording_read(const char *path, const struct text_list *ignored,
                                 const struct secret_names *names, struct buffer *why);
void recording_free(struct recording *recording);

/* Finds the answers for this method and URL with the same body, or else the same GraphQL operation.
 * A value recorded as redacted matches any value, but its own value first. */
struct recorded_answers recording_find(const struct recording *recording,
                                       const struct recorded_request *request);
/* Whether an entry is for an http URL with that port. */
bool recording_has_cleartext(const struct recording *recording, uint16_t port);
/* The method and URL of the entry most like the request, or NULL if the recording is empty. */
const char *recording_nearest(const struct recording *recording,
                              const struct recorded_request *request);
