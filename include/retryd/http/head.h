/* The head of a message, as fields, whichever protocol has brought it. */
#pragma once

#include "retryd/base/buffer.h"
#include "retryd/http/header.h"

enum { MAX_FIELDS = 1000, MAX_CONNECTION_OPTIONS = 32, MAX_TRAILER_BYTES = 32 * 1024 };

struct field {
    struct slice name;
    struct slice value;
    enum header header;
    bool hop_by_hop;    /* by its name, or because Connection lists it */
    bool is_plain_line; /* it lies in its head's bytes just as HTTP/1 writes it */
};

/* Owns a copy of the bytes; every slice points into that. Zeroed, it is empty. */
struct head {
    char *bytes;
    int minor_version; /* 1 with HTTP/2, which has all that HTTP/1.1 has */
    bool is_http2;
    struct slice method, target; /* of a request */
    int status;                  /* of a response */
    struct slice phrase;
    bool is_tidied;
    uint32_t size; /* bytes charged to the memory account */
    struct field *fields;
    size_t field_count;
    uint64_t present;   /* a bit for each enum header */
    struct slice *hops; /* the names that Connection makes hop-by-hop */
    size_t hop_count;
};

/* With no fields, `fields` may be NULL, to which C does not let even 0 be added. */
static inline const struct field *head_fields_end(const struct head *head)
{
    return head->field_count ? head->fields + head->field_count : head->fields;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here
#define FOR_EACH_FIELD(each, head)                                                                 \
    for (const struct field *each = (head)->fields, *each##_end = head_fields_end(head);           \
         (each) != each##_end; (each)++)

// NOLINTEND(bugprone-macro-parentheses)

/* How the end of a body shows. */
enum framing_kind {
    FRAMING_NONE,
    FRAMING_LENGTH,
    FRAMING_CHUNKED, /* no length is declared, but the end is marked */
    FRAMING_CLOSE,
};

struct framing {
    enum framing_kind kind;
    int64_t length; /* for FRAMING_LENGTH */
};

/* Whether any body byte can follow. */
bool framing_has_content(struct framing framing);

/* Why a message is not acceptable, with the status that a request gets for it; 0 if no flaw. */
struct flaw {
    int status;
    const char *why;
};

#define NO_FLAW ((struct flaw){0, NULL})
#define BAD_MESSAGE(why) ((struct flaw){400, why})

/* The field's name and value must outlive the head. */
void head_add(struct head *head, struct field field);
/* Frees the spare room in the head's array of fields. */
void head_shrink(struct head *head);
/* Charges the head to the memory account. A parser calls this once it knows both sizes. */
void head_charge(struct head *head, size_t length, size_t field_count);
void head_fini(struct head *head);

/* The first field of that name, or NULL. */
const struct field *head_find(const struct head *head, enum header header);
/* The value of the first field of that name, or an empty slice. */
struct slice head_value(const struct head *head, enum header header);
/* As head_value(), for a name that has no enum header. */
struct slice head_value_named(const struct head *head, const char *name);
size_t head_count(const struct head *head, enum header header);
/* The field as a time since the Unix epoch, or -1 if it is not a date with a time of day. */
int64_t head_date_ms(const struct head *head, enum header header);
/* Whether any field of that name has `item` in its comma-separated list. */
bool head_lists(const struct head *head, enum header header, const char *item);
/* Whether Connection makes a header or a trailer of this name hop-by-hop. */
bool head_names_hop(const struct head *head, struct slice name);

/* "1.0", "1.1" or "2". */
const char *head_version(const struct head *head);
/* Writes the value of Via with which this message is passed on (RFC 9110 7.6.3). */
void head_write_via_value(const struct head *head, const char *pseudonym, struct buffer *out);
