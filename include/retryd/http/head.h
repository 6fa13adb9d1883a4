/* The head of an HTTP/1 message, and a strict parser for it (RFC 9112 2 to 5). No I/O. */
#pragma once

#include "retryd/base/buffer.h"
#include "retryd/http/header.h"

enum { MAX_FIELDS = 1000, MAX_CONNECTION_OPTIONS = 32 };

struct field {
    struct slice name;
    struct slice value;
    enum header header;
    bool hop_by_hop; /* by its name, or because Connection lists it */
};

/* Owns a copy of the bytes; every slice points into that. Zeroed, it is empty. */
struct head {
    char *bytes;
    int minor_version;
    struct slice method, target; /* of a request */
    int status;                  /* of a response */
    struct slice phrase;
    bool is_tidied;
    struct field *fields;
    size_t field_count;
    uint64_t present;   /* a bit for each enum header */
    struct slice *hops; /* the names that Connection makes hop-by-hop */
    size_t hop_count;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here
#define FOR_EACH_FIELD(each, head)                                                                 \
    for (const struct field *each = (head)->fields, *each##_end = each + (head)->field_count;      \
         (each) < each##_end; (each)++)

// NOLINTEND(bugprone-macro-parentheses)

enum head_kind {
    HEAD_REQUEST,
    HEAD_RESPONSE,
    HEAD_TIDIED, /* a response that tidy.c has rewritten: values may have control bytes */
};

/* Why a message is not acceptable, with the status that a request gets for it. 0: it is. */
struct flaw {
    int status;
    const char *why;
};

#define NO_FLAW ((struct flaw){0, NULL})

/* The length of the head that `input` starts with, blank line included, or 0 if it is not all
 * there. `scanned` starts at 0 and carries the progress from one call to the next. */
size_t head_measure(struct slice input, size_t *scanned);

/* Parses what head_measure() found. Call head_fini() whatever the result. */
struct flaw head_parse(struct head *head, enum head_kind kind, struct slice bytes);
/* Gives back the memory that it does not need. */
void head_shrink(struct head *head);
void head_fini(struct head *head);

/* One "name: value" line without its ending. */
struct flaw field_parse(struct slice line, enum head_kind kind, struct field *field);
void field_write(struct buffer *out, struct slice name, struct slice value);
/* Upgrade is hop-by-hop, so passing it on means saying it afresh. */
void head_write_upgrade(const struct head *head, struct buffer *out);
/* The Via line for passing this message on (RFC 9110 7.6.3). */
void head_write_via(const struct head *head, const char *pseudonym, struct buffer *out);
bool is_token(struct slice text);

/* The first field of that name, or NULL. */
const struct field *head_find(const struct head *head, enum header header);
/* Its value, or an empty slice. */
struct slice head_value(const struct head *head, enum header header);
size_t head_count(const struct head *head, enum header header);
/* Its value as a time since the Unix epoch, or -1 if it is not a date with a time of day. */
int64_t head_date_ms(const struct head *head, enum header header);
/* Whether any field of that name has `item` in its comma-separated list. */
bool head_lists(const struct head *head, enum header header, const char *item);
/* Whether Connection makes a header or a trailer of this name hop-by-hop. */
bool head_names_hop(const struct head *head, struct slice name);
