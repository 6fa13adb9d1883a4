/* Takes the secrets out of what a recording keeps, and leaves the rest, which a replay needs. No
 * I/O. */
#pragma once

#include "retryd/http/head.h"

/* Of a parameter or a member. Narrower than is_credential(), which would take `author`. */
bool is_secret_name(struct slice name);

void redact_url(struct buffer *out, struct slice url);
void redact_field(struct buffer *out, struct slice name, struct slice value);
/* A form's parameters or parts, and JSON's members that are strings or lists of them. */
void redact_body(struct buffer *out, struct slice content_type, struct slice body);
