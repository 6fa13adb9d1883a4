/* The head of a response. It is counted, since it may outlive the call that brought it. */
#pragma once

#include "retryd/http/head.h"

struct response {
    struct head head;
    struct framing framing;
    int references;
};

/* With no fields and no body. */
struct response *response_new(int status);
struct response *response_hold(struct response *response);
/* Does nothing with NULL. */
void response_release(struct response *response);
