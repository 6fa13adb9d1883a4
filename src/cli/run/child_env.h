/* The variables and files that make common programs use a proxy and trust its CA. They are set in
 * this process's environment, for a child to inherit. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/certs/bundle.h"

/* An empty variable counts as unset. */
const char *env_or(const char *name, const char *otherwise);

/* Under capture, loopback is better reached without: a refusal then shows as one. */
void child_env_use_proxy(const struct address *proxy, bool spares_loopback);

/* Adds whatever the environment has told those programs to trust. */
void child_env_collect_trust(struct bundle *bundle);
/* Writes its files into `folder`. False with the cause in `why`. */
bool child_env_trust(const struct bundle *bundle, const char *folder, struct buffer *why);
