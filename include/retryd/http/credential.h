/* Whether a text looks like a credential, whatever it is called. No I/O. */
#pragma once

#include "retryd/base/buffer.h"

#define REDACTED "REDACTED"

/* No shorter segment of a path is taken for a credential. */
enum { SHORTEST_SECRET_SEGMENT = 16 };

/* `before` is the path up to the segment. No file name, number, UUID or SHA digest counts. */
bool segment_is_credential(struct slice before, struct slice segment);
/* The first four characters of a segment, which may be shown. */
struct slice segment_shown_part(struct slice segment);
/* Adds a path with "-REDACTED" for all but the shown part of each credential. What is kept goes
 * through `add`. */
void path_cut_credentials(struct buffer *out, struct slice path,
                          void (*add)(struct buffer *, struct slice));
/* The same, with every byte but printable ASCII written as %XX. */
void path_write_without_credentials(struct buffer *out, struct slice path);

/* Judges a value whose name is suspect. Unlike in a path, a shorter word or a UUID counts. */
bool value_is_credential(struct slice value);

/* Whether the value is so long and random that a short digest of it gives nothing away. */
bool value_is_unguessable(struct slice value);

/* The signature of the JWT that `text` starts with. It is empty if there is none. */
struct slice jwt_signature(struct slice text);

/* Adds the glob that matches whatever a redacted URL may have been. */
void redacted_write_glob(struct buffer *out, struct slice text);
