/* The one table of the names of secrets. Case and punctuation do not count in a name. No I/O. */
#pragma once

#include "retryd/http/request.h"

struct secret_name {
    char *text;    /* as it was written */
    char *pattern; /* its letters, digits and stars, in lower case */
    bool is_taken_out;
};

/* What proxy.secret_names adds to the table, and takes out of it. A zeroed list changes nothing.
 * The last item that matches a name decides. */
struct secret_names {
    struct secret_name *items;
    size_t count;
};

enum secrecy {
    SECRECY_UNKNOWN,  /* the table does not have the name */
    SECRECY_NEVER,    /* it only resembles that of a secret, or has been taken out */
    SECRECY_CURSOR,   /* it says where a list goes on, which a replay must know */
    SECRECY_DETAIL,   /* it describes a secret that it stands within, as `expiry` does */
    SECRECY_PACKAGES, /* the names within it are those of packages, or of their features */
    SECRECY_DOUBTFUL, /* its value is secret if that looks like a credential */
    SECRECY_ALWAYS,
    SECRECY_PACKAGE,  /* as `jsonwebtoken` is: its value is secret unless it names a release */
    SECRECY_PASSWORD, /* a person may have chosen it, so it can have any shape and be guessed */
};

/* Looks up the name of a parameter, a member or an element. In this file, `names` may be NULL. */
enum secrecy secrecy_of_name(const struct secret_names *names, struct slice name);
bool parameter_is_secret(const struct secret_names *names, struct slice name, struct slice value);
/* Looks up a header's name. The answer is never SECRECY_DOUBTFUL, nor above SECRECY_ALWAYS. */
enum secrecy secrecy_of_header(const struct secret_names *names, struct slice name);
bool header_is_secret(const struct secret_names *names, struct slice name);
/* Every cookie is secret, unless its name has been taken out. */
bool cookie_is_secret(const struct secret_names *names, struct slice name);

/* Tells whose rate limit a request counts against. The hash is not fit to protect a secret. */
uint64_t request_credentials_hash(const struct request *request, const struct secret_names *names);
