/* Turns a transfer into a call: judges its raw bytes, whichever kind of transfer has brought them.
 */
#pragma once

#include "transfer.h"

/* Takes the transfer. */
struct call *http1_call_new(struct transfer *transfer, const struct order *order, bool has_parent);
