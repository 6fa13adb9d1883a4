#include "retryd/http/head.h"

#include "retryd/base/account.h"
#include "retryd/base/units.h"

#include <assert.h>
#include <curl/curl.h>
#include <string.h>

static_assert(HEADER_COUNT <= 64, "head.present has a bit for each");

void head_add(struct head *head, struct field field)
{
    head->fields = array_extend(head->fields, head->field_count, sizeof field);
    head->fields[head->field_count++] = field;
    head->present |= UINT64_C(1) << field.header;
}

void head_shrink(struct head *head)
{
    struct field *roomy = head->fields;
    if (!roomy)
        return;
    head->fields = xmemdup(roomy, head->field_count * sizeof *roomy);
    recycle(roomy);
}

void head_charge(struct head *head, size_t length, size_t field_count)
{
    head->size = (uint32_t)(length + field_count * sizeof *head->fields);
    memory_charge(head->size);
}

void head_fini(struct head *head)
{
    memory_refund(head->size);
    recycle(head->bytes);
    recycle(head->fields);
    recycle(head->hops);
    *head = (struct head){0};
}

static bool has(const struct head *head, enum header header)
{
    return head->present >> header & 1;
}

const struct field *head_find(const struct head *head, enum header header)
{
    if (!has(head, header))
        return NULL;
    const struct field *field = head->fields;
    while (field->header != header)
        field++;
    return field;
}

struct slice head_value(const struct head *head, enum header header)
{
    const struct field *field = head_find(head, header);
    return field ? field->value : SLICE("");
}

struct slice head_value_named(const struct head *head, const char *name)
{
    FOR_EACH_FIELD (field, head)
        if (slice_is_nocase(field->name, name))
            return field->value;
    return SLICE("");
}

size_t head_count(const struct head *head, enum header header)
{
    size_t count = 0;
    if (!has(head, header))
        return 0;
    FOR_EACH_FIELD (field, head)
        count += field->header == header;
    return count;
}

int64_t head_date_ms(const struct head *head, enum header header)
{
    char *text = slice_dup(head_value(head, header));
    /* curl_getdate() would also accept a date with no time of day. */
    time_t seconds = strchr(text, ':') ? curl_getdate(text, NULL) : -1;
    free(text);
    return seconds < 0 ? -1 : MIN((int64_t)seconds, FOREVER_MS / SECOND_MS) * SECOND_MS;
}

bool head_lists(const struct head *head, enum header header, const char *item)
{
    if (!has(head, header))
        return false;
    FOR_EACH_FIELD (field, head) {
        if (field->header != header)
            continue;
        struct slice rest = field->value;
        struct slice listed;
        while (slice_next_item(&rest, ",", &listed))
            if (slice_is_nocase(listed, item))
                return true;
    }
    return false;
}

bool head_names_hop(const struct head *head, struct slice name)
{
    for (size_t i = 0; i < head->hop_count; i++)
        if (slice_equal_nocase(name, head->hops[i]))
            return true;
    return false;
}

bool framing_has_content(struct framing framing)
{
    return framing.kind == FRAMING_LENGTH ? framing.length > 0 : framing.kind != FRAMING_NONE;
}

const char *head_version(const struct head *head)
{
    return head->is_http2 ? "2" : head->minor_version ? "1.1" : "1.0";
}

void head_write_via_value(const struct head *head, const char *pseudonym, struct buffer *out)
{
    buffer_add_text(out, head_version(head));
    buffer_add_text(out, " ");
    buffer_add_text(out, pseudonym);
}
