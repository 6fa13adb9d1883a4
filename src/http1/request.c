#include "retryd/http1/request.h"

struct flaw request_parse(struct request *request, struct slice bytes, const struct scope *scope)
{
    *request = (struct request){0};
    struct flaw flaw = head_parse(&request->head, HEAD_REQUEST, bytes);
    if (!flaw.status)
        flaw = framing_of_request(&request->head, &request->framing);
    return flaw.status ? flaw : request_interpret(request, scope);
}
