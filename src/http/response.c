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

bool response_passes_on(const struct head *head, const struct field *field)
{
    if (field->header == HEADER_CONTENT_LENGTH) /* RFC 9110 8.6 */
        return head->status >= 200 && head->status != 204 &&
               field == head_find(head, HEADER_CONTENT_LENGTH);
    /* A retryd further up has had its say; the client hears ours. */
    return !field->hop_by_hop && field->header != HEADER_RETRYD_ATTEMPTS &&
           field->header != HEADER_RETRYD_REASON;
}
