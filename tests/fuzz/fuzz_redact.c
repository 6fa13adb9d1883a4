/* The input is a body, which is redacted as each type. JSON must stay JSON, and frames stay frames.
 * No JSON value may hide the secrets that stand round it. */
#include "fuzz.h"

#include "retryd/rig/frames.h"
#include "retryd/rig/redact.h"

#include <jansson.h>

#define SECRET "a planted secret"

static bool is_json(struct slice text)
{
    json_t *json = json_loadb(text.ptr, text.len, JSON_ALLOW_NUL, NULL);
    json_decref(json);
    return json != NULL;
}

static size_t count_frames(struct slice rest)
{
    size_t count = 0;
    for (struct frame frame; frame_take(&rest, &frame);)
        count++;
    return count;
}

static void check_json(struct slice value)
{
    struct buffer body = {0};
    buffer_add_text(&body, "{\"value\":\"" SECRET "\",\"a\":");
    buffer_add(&body, value);
    buffer_add_text(&body, ",\"name\":\"password\",\"pwd\":\"" SECRET "\"}");
    struct blob *kept =
        redact_body((struct redaction){0}, SLICE("application/json"), buffer_slice(&body));
    assert(!contains(blob_slice(kept), SECRET) || contains(value, "planted"));
    assert(is_json(blob_slice(kept)) || !is_json(buffer_slice(&body)));
    blob_release(kept);
    buffer_clear(&body);
}

void fuzz_redact(struct slice input)
{
    struct slice types = SLICE("text/plain json xml html urlencoded multipart/ event-stream script "
                               "proto application/grpc application/grpc-web-text");
    for (struct slice type; slice_next_item(&types, " ", &type);) {
        struct blob *kept = redact_body((struct redaction){0}, type, input);
        if (frame_form_of(type) == FRAMED)
            assert(count_frames(blob_slice(kept)) == count_frames(input));
        blob_release(kept);
    }
    if (is_json(input))
        check_json(input);
}
