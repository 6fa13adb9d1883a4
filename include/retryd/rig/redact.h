/* Takes the secrets out of what a recording keeps, and leaves every other byte, which a replay
 * needs. The time is linear in the input. No I/O.
 *
 * The caller releases each result. Results are blobs, so that a thread that works on a large body
 * does not fill limits.memory. */
#pragma once

#include "retryd/base/blob.h"
#include "retryd/classify/secret_names.h"
#include "retryd/http/credential.h"

enum { MAX_DIGESTS = 8 };

/* Digests tell apart requests that differ only in redacted values. Zeroed, there are none. */
struct digests {
    uint32_t count, items[MAX_DIGESTS];
};

uint32_t digest_of(struct slice value);
bool digests_have(const struct digests *digests, uint32_t digest);
/* Drops a digest that is there already, or for which there is no room. */
void digests_add(struct digests *digests, uint32_t digest);

struct redaction {
    const struct secret_names *names; /* or NULL */
    /* Every secret value becomes the same word, whatever its shape was, so that requests compare
     * equal. */
    bool is_for_matching;
    bool keeps_path;         /* credentials in the segments of a path stay */
    struct digests *digests; /* collects digests of unguessable redacted values; or NULL */
    bool is_of_secret_store; /* the plainest names hold secrets, such as `value` and `data` */
};

/* Whether an absolute URL has a segment such as `secrets`, as the APIs of vaults do. */
bool url_is_of_secret_store(const struct secret_names *names, struct slice url);

/* The URL may be absolute, or start at its path. */
struct blob *redact_url(struct redaction how, struct slice url);
struct blob *redact_field(struct redaction how, struct slice name, struct slice value);
/* Redacts JSON, forms, multipart, XML, HTML, protobuf and text, even if cut. Other binary data
 * stays. */
struct blob *redact_body(struct redaction how, struct slice content_type, struct slice body);
