/* Requests that retryd answers itself, before any attempt. */
#pragma once

#include "auth.h"
#include "retryd/call/call.h"
#include "retryd/config/config.h"
#include "retryd/filters/exemption.h"

/* Keeps what the request says of who it is. In a tunnel, the CONNECT's user stays. */
void access_note_identity(struct caller *caller, const struct request *request);
/* An anonymous caller that shows the credentials of a wrapped command is known from then on. */
void access_recognise_command(struct caller *caller, const struct request *request,
                              const struct wrapping *wrapping);
/* As login_ask(), if the request needs credentials. */
void access_ask_login(struct login *login, struct authenticator *authenticator,
                      const struct config *config, const struct request *request,
                      struct task *owner);

/* These two give a status of 0 if there is no objection. The explanation may lie in `words`. `pass`
 * is from request_count_passes(). */
struct problem access_check_client(const struct config *config, const struct address *peer,
                                   struct short_text *words);
struct problem access_check_request(const struct request *request, const struct config *config,
                                    const char *listener, enum login_state login, int pass);
/* An anonymous caller reads no answer, so it gains nothing by a request that it could as well have
 * sent itself. This objects to any other. The order must have its configuration. */
struct problem access_check_anonymous(const struct order *order);
