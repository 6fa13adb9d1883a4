#include "retryd/http/response.h"

struct response *response_new(int status)
{
    struct response *response = xmalloc(sizeof *response);
    *response = (struct response){{.minor_version = 1, .status = status}, .references = 1};
    return response;
}

struct response *response_from_fields(int status, struct slice phrase, struct fields *fields)
{
    struct response *response = response_new(status);
    struct head *head = &response->head;
    size_t length = fields_packed(fields).len;
    buffer_add(&fields->packed, phrase);
    head->bytes = buffer_take_text(&fields->packed);
    head->phrase = (struct slice){head->bytes + length, phrase.len};
    struct field field;
    for (struct slice rest = {head->bytes, length}; fields_next(&rest, &field);)
        head_add(head, (struct field){field.name, field.value, header_named(field.name)});
    head_charge(head, length + phrase.len, head->field_count);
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
    recycle_sized(response, sizeof *response);
}

bool response_passes_on(const struct head *head, const struct field *field)
{
    if (field->header == HEADER_CONTENT_LENGTH) /* RFC 9110 8.6 */
        return head->status >= 200 && head->status != 204 &&
               field == head_find(head, HEADER_CONTENT_LENGTH);
    /* Drop the Retryd headers of another retryd upstream, since the client gets ours. */
    return !field->hop_by_hop && field->header != HEADER_RETRYD_ATTEMPTS &&
           field->header != HEADER_RETRYD_REASON;
}

bool response_ends_connection(const struct response *response)
{
    const struct head *head = &response->head;
    return response->framing.kind == FRAMING_CLOSE ||
           head_lists(head, HEADER_CONNECTION, "close") ||
           (head->minor_version == 0 && !head_lists(head, HEADER_CONNECTION, "keep-alive"));
}

bool status_is_refusal(int status)
{
    return status == 401 || status == 403 || status == 404 || status == 410;
}
