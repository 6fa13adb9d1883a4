/* Checks Basic credentials (RFC 7617) against proxy.auth_file. Hashing is slow by design, so it has
 * a thread, clients with the same credentials share one check, and right ones are remembered. */
#pragma once

#include "retryd/config/secrets.h"
#include "retryd/io/loop.h"

struct authenticator;
struct check;

enum login_state { LOGIN_PENDING, LOGIN_GRANTED, LOGIN_REFUSED, LOGIN_TOO_BUSY };

/* One request's question. */
struct login {
    enum login_state state;
    /* The authenticator's own. */
    struct task *owner;
    struct check *check;
    LIST_ENTRY(login) link;
};

/* NULL if the system has no descriptor or thread to spare. */
struct authenticator *authenticator_new(struct loop *loop);
/* Every login must have ended. */
void authenticator_free(struct authenticator *authenticator);

/* `credentials` is the value of Proxy-Authorization. If the login is still pending on return, the
 * owner is woken when it is not. */
void login_ask(struct login *login, struct authenticator *authenticator,
               const struct secrets *secrets, struct slice credentials, struct task *owner);
/* Needed before the login's memory goes. A zeroed login has ended. */
void login_end(struct login *login);

/* The name in Basic credentials, unchecked, or NULL. The caller frees it. */
char *credentials_user(struct slice credentials);
/* Whether they are the Basic credentials for `pair`, which is USER:PASSWORD. */
bool credentials_are(struct slice credentials, const char *pair);
