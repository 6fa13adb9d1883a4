#include "retryd/http/response.h"

struct response *response_new(int status)
{
    struct response *response = xmalloc(sizeof *response);
    *response = (struct response){{.minor_version = 1, .status = status}, .references = 1};
    return response;
}

struct response *response_hold(struct response *response)
{
    response->references++;
    return response;
}

void response_release(struct response *response)
{
    if (!response || --response->references > 0)
        return;
    head_fini(&response->head);
    recycle(response);
}
