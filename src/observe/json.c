#include "retryd/observe/json.h"

json_t *json_from_text(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string || !text)
        return string;
    struct buffer printable = {0};
    buffer_add_printable(&printable, slice_of(text));
    string = json_string(buffer_text(&printable));
    buffer_clear(&printable);
    return string;
}

void json_write_line(json_t *json, struct buffer *out)
{
    char *text = must(json_dumps(json, JSON_COMPACT));
    buffer_add_text(out, text);
    buffer_add_text(out, "\n");
    free(text);
    json_decref(json);
}

const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

const char *json_text_or_empty(const json_t *object, const char *key)
{
    return json_text_at(object, key) ? json_text_at(object, key) : "";
}
