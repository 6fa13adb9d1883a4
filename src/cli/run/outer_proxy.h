/* The proxy that the environment names already, which becomes the private one's parent. */
#pragma once

#include "retryd/config/config.h"

/* Adds "parent.KEY=VALUE" lines, unless `config` sets a parent or listens at the outer proxy's
 * address. It adds a second port to proxy.listen if `java_port` in struct wrapping is called for.
 */
void outer_proxy_write_settings(const struct config *config, struct buffer *out);
