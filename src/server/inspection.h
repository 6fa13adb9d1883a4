/* Holds an order back until its body has come, so that what that says can decide its fate. */
#pragma once

#include "retryd/call/call.h"

/* The caller copies the body into `content` as it comes. Before the service gets the order, its
 * content and traits are set: unless the body is too large, or pauses for a second. */
struct call *inspection_start(struct service *service, struct order *order,
                              const struct buffer *content);
/* Of a call that inspection_start() has returned. */
bool inspection_is_over(const struct call *call);
