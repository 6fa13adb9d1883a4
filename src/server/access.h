/* Requests that retryd answers itself, before any attempt. */
#pragma once

#include "auth.h"
#include "retryd/call/call.h"
#include "retryd/config/config.h"

struct problem problem_from_flaw(struct flaw flaw);

/* For these, the status is 0 if there is no objection. The explanation may lie in `words`. */
struct problem access_check_client(const struct config *config, const struct address *peer,
                                   struct short_text *words);
struct problem access_check_login(const struct request *request, enum login_state state);
struct problem access_check_request(const struct request *request, const char *pseudonym);
