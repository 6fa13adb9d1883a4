/* The variables and files that make common programs use a proxy and trust its CA. They are set in
 * this process's environment, for a child to inherit. */
#pragma once

#include "own_trust.h"
#include "retryd/base/address.h"
#include "retryd/certs/bundle.h"

#include <jansson.h>

/* Returns a variable's value, or `otherwise` if it is unset or empty. */
const char *env_or(const char *name, const char *otherwise);

/* Whether Java's options name a proxy for plain HTTP. Java does not read http_proxy. */
bool child_env_java_has_proxy(void);

/* Sets the proxy variables, with `credentials` unless those are NULL. `spares_loopback` is for
 * capture, where loopback is better reached without the proxy: a refused connection then shows as
 * one. */
void child_env_use_proxy(const struct address *proxy, int java_port, const char *credentials,
                         bool spares_loopback);

/* Adds the certificates that the system and the environment already tell programs to trust. */
void child_env_collect_trust(struct bundle *bundle);
/* Has programs trust `bundle`, by files in `folder`. Returns false with the cause in `why`. */
bool child_env_trust(const struct bundle *bundle, const char *folder, enum audience audience,
                     struct buffer *why);

/* Hands over an object with each variable that has been set here, and its earlier value or null. */
json_t *child_env_take_earlier(void);
