/* Finds the secrets in protobuf, bare or in frames. Its fields have no names on the wire, so
 * a string is judged by its shape alone. Lengths are written anew, and so the message still parses.
 */
#include "redactor.h"

#include "retryd/rig/frames.h"

/* The ids of common databases, which a replay needs, are shorter than a nameless token. */
enum { SHORTEST_NAMELESS_TOKEN = 30, MAX_VARINT_BYTES = 10 };

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_DELIMITED, WIRE_FIXED32 = 5 };

static bool take_varint(struct slice *rest, uint64_t *number)
{
    *number = 0;
    for (int place = 0; place < MAX_VARINT_BYTES && rest->len; place++) {
        unsigned char byte = (unsigned char)take_bytes(rest, 1).ptr[0];
        *number |= (uint64_t)(byte & 0x7f) << 7 * place;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static struct slice write_varint(uint64_t number, char room[MAX_VARINT_BYTES])
{
    size_t length = 0;
    for (; number >= 0x80; number >>= 7)
        room[length++] = (char)(number | 0x80);
    room[length++] = (char)number;
    return (struct slice){room, length};
}

/* `length` is empty unless the field is a string, bytes or a message. */
struct wire_field {
    struct slice length, value;
};

static bool take_delimited(struct slice *rest, struct wire_field *field)
{
    uint64_t size = 0;
    const char *start = rest->ptr;
    if (!take_varint(rest, &size))
        return false;
    field->length = (struct slice){start, (size_t)(rest->ptr - start)};
    field->value = take_bytes(rest, size);
    return field->value.len == size;
}

static bool take_field(struct slice *rest, struct wire_field *field)
{
    uint64_t tag = 0;
    if (!take_varint(rest, &tag) || tag >> 3 == 0)
        return false;
    enum wire_type type = tag & 7;
    size_t size = type == WIRE_FIXED32 ? 4 : 8;
    *field = (struct wire_field){0};
    if (type == WIRE_FIXED32 || type == WIRE_FIXED64)
        return take_bytes(rest, size).len == size;
    return type == WIRE_VARINT ? take_varint(rest, &tag)
                               : type == WIRE_DELIMITED && take_delimited(rest, field);
}

static bool is_message(struct slice rest)
{
    for (struct wire_field field; rest.len;)
        if (!take_field(&rest, &field))
            return false;
    return true;
}

/* A message may be all printable. Its first field is then a string, or has a tag below 32. */
static bool is_string(struct slice value)
{
    unsigned char tag = (unsigned char)first_of(value);
    return is_text(value) && !((tag < ' ' || (tag & 7) == WIRE_DELIMITED) && is_message(value));
}

static bool is_nameless_token(struct slice text)
{
    return text.len >= SHORTEST_NAMELESS_TOKEN && value_is_credential(text) &&
           segment_is_credential(SLICE(""), text);
}

// NOLINTBEGIN(misc-no-recursion): it stops at MAX_NESTING
static void scan_message(struct redactor *redactor, int nesting, struct slice rest);

/* Returns what takes the value's place, or NULL. */
static struct blob *scan_delimited(const struct redactor *outer, int nesting, struct slice value)
{
    /* Protobuf's own parsers stop here too. A message that lies deeper is emptied unseen. */
    enum { MAX_NESTING = 100 };
    struct redactor inner = redactor_within(outer, value);
    if (is_string(value))
        scan_value(&inner, is_nameless_token(value) ? SECRECY_ALWAYS : SECRECY_UNKNOWN, value);
    else if (!is_message(value))
        return NULL;
    else if (nesting == MAX_NESTING)
        redactor_replace(&inner, value, SLICE(""));
    else
        scan_message(&inner, nesting + 1, value);
    return redactor_changes(&inner, value);
}

static void scan_field(struct redactor *redactor, int nesting, struct wire_field field)
{
    char room[MAX_VARINT_BYTES];
    struct blob *changed = field.length.len ? scan_delimited(redactor, nesting, field.value) : NULL;
    if (!changed)
        return;
    redactor_replace(redactor, field.length, write_varint(blob_slice(changed).len, room));
    redactor_replace(redactor, field.value, blob_slice(changed));
    blob_release(changed);
}

static void scan_message(struct redactor *redactor, int nesting, struct slice rest)
{
    for (struct wire_field field; take_field(&rest, &field);)
        scan_field(redactor, nesting, field);
}
// NOLINTEND(misc-no-recursion)

/* Whether these are messages, each after its length, as `writeDelimitedTo` gives them. */
static bool is_series(struct slice rest)
{
    for (struct wire_field field; rest.len;)
        if (!take_delimited(&rest, &field) || !is_message(field.value))
            return false;
    return true;
}

bool scan_protobuf(struct redactor *redactor, struct slice rest)
{
    if (is_message(rest))
        scan_message(redactor, 0, rest);
    else if (is_series(rest))
        for (struct wire_field field; take_delimited(&rest, &field);)
            scan_field(redactor, 0, field);
    else
        return false;
    return true;
}

/* A frame that is not whole cannot be read, and is dropped. A gateway's error has no frames. */
void scan_frames(struct redactor *redactor, struct slice rest)
{
    char room[FRAME_HEAD_BYTES];
    for (struct frame frame; frame_take(&rest, &frame);) {
        struct blob *changed = scan_delimited(redactor, 0, frame.message);
        if (!changed)
            continue;
        redactor_replace(redactor, frame.head,
                         frame_write_head(frame.flags, blob_slice(changed).len, room));
        redactor_replace(redactor, frame.message, blob_slice(changed));
        blob_release(changed);
    }
    if (is_text(rest))
        scan_value(redactor, SECRECY_UNKNOWN, rest);
    else
        redactor_replace(redactor, rest, SLICE(""));
}

/* Replaces `span`, for which `base64` stands, if `scan` finds a secret in the decoded bytes. */
static void scan_decoded(struct redactor *redactor, struct slice span, struct slice base64,
                         void (*scan)(struct redactor *redactor, struct slice bytes))
{
    struct blob *bytes = frames_from_base64(base64);
    struct redactor inner = redactor_within(redactor, blob_slice(bytes));
    scan(&inner, blob_slice(bytes));
    if (inner.out) {
        struct blob *changed = redactor_finish(&inner, blob_slice(bytes));
        struct blob *encoded = frames_to_base64(blob_slice(changed));
        redactor_replace(redactor, span, blob_slice(encoded));
        blob_release(encoded);
        blob_release(changed);
    }
    blob_release(bytes);
}

void scan_frames_in_base64(struct redactor *redactor, struct slice text)
{
    scan_decoded(redactor, text, text, scan_frames);
}

static void scan_message_or_string(struct redactor *redactor, struct slice bytes)
{
    struct blob *changed = scan_delimited(redactor, 0, bytes);
    if (changed)
        redactor_replace(redactor, bytes, blob_slice(changed));
    blob_release(changed);
}

void scan_binary_metadata(struct redactor *redactor, struct slice value)
{
    static const byte_set in_base64 = {
        ['+'] = 1, ['/' ... '9'] = 1, ['='] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1};
    if (slice_span(value, in_base64) < value.len) {
        scan_value(redactor, SECRECY_UNKNOWN, value);
        return;
    }
    char *padded = xformat("%.*s==", SLICE_ARG(value));
    scan_decoded(redactor, value, slice_of(padded), scan_message_or_string);
    free(padded);
}
