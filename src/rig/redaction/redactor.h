/* What the scanners of each syntax share. A scanner walks over a part of the input, and names the
 * spans that are to be replaced, from left to right. None needs its input to be well formed. */
#pragma once

#include "retryd/rig/redact.h"

struct redactor {
    struct redaction how;
    /* Any syntax may lie within any other. This reads the inner text, in whichever it has. */
    void (*scan_nested)(struct redactor *redactor, enum secrecy secrecy, struct slice value);
    int depth;          /* of texts within texts, such as JSON in a parameter of a URL */
    bool is_code;       /* a script, in which a name alone proves nothing */
    bool is_oauth;      /* the text at hand is a step of OAuth, in which `code` is a secret */
    bool is_rereading;  /* the text at hand has been read as markup already */
    const char *copied; /* the input up to here is in `out` */
    char *out;          /* NULL until something is replaced */
    size_t len, capacity;
};

/* redactor.c */
/* Returns the input with all replacements made. */
struct blob *redactor_finish(struct redactor *redactor, struct slice input);
void redactor_replace(struct redactor *redactor, struct slice span, struct slice with);
/* Returns a redactor for a text that lies within, or is a copy of, a part of the input. */
struct redactor redactor_within(const struct redactor *outer, struct slice text);
/* Like redactor_finish(), but returns NULL if nothing has been replaced. */
struct blob *redactor_changes(struct redactor *redactor, struct slice input);
/* Returns the secrecy of a name that is nested in something of the secrecy `outer`. */
enum secrecy redactor_judge(const struct redactor *redactor, enum secrecy outer, struct slice name);
bool redactor_is_secret(const struct redactor *redactor, enum secrecy secrecy, struct slice value);
/* Notes the digest of a value that is being replaced, if that is safe. */
void redactor_note(struct redactor *redactor, enum secrecy secrecy, struct slice value);
/* Replaces a value that is known to be secret. Of a JWT, the signature alone may be replaced. */
void redactor_hide(struct redactor *redactor, struct slice value);
/* Replaces the value if it is secret. Returns false if it still needs to be looked into. */
bool redactor_settle(struct redactor *redactor, enum secrecy secrecy, struct slice value);

/* redact_values.c */
/* Replaces the value if it is secret, or else looks for secrets inside it. */
void scan_value(struct redactor *redactor, enum secrecy secrecy, struct slice value);
/* Looks inside a value whose escapes have been undone in a copy. NULL if it holds no secret. */
struct blob *scan_copy(const struct redactor *redactor, enum secrecy secrecy, struct slice copy);
/* Replaces `span` with `draft`, which is what reading it as markup has made of it, or is NULL if
 * that has found nothing. Markup may only seem so, and therefore the text is read once more as
 * plain. */
void scan_again(struct redactor *redactor, enum secrecy secrecy, struct slice span,
                const struct blob *draft);

/* redact_urls.c */
/* As scan_value(), for a value that may have percent-escapes. */
void scan_parameter_value(struct redactor *redactor, enum secrecy secrecy, struct slice value);
void scan_url(struct redactor *redactor, struct slice url);
void scan_parameters(struct redactor *redactor, struct slice rest, const char *separators);

/* redact_text.c */
void scan_text(struct redactor *redactor, struct slice text);
void scan_code(struct redactor *redactor, struct slice code);
/* Extends the first `length` bytes to the end of a private key that begins in them. A page puts
 * tags between the lines of a key. */
size_t length_with_private_key(struct slice text, size_t length);

/* redact_body.c */
void scan_nested(struct redactor *redactor, enum secrecy secrecy, struct slice value);
void scan_body(struct redactor *redactor, struct slice content_type, struct slice body);

/* redact_json.c */
/* Takes a number, a literal, or a word that lacks its quotes. */
void scan_scalar(struct redactor *redactor, enum secrecy secrecy, struct slice scalar);
void scan_json(struct redactor *redactor, enum secrecy outer, struct slice rest);
void scan_events(struct redactor *redactor, struct slice rest);

/* redact_markup.c */
/* Whether the names of the elements say what they hold, which in HTML they do not. */
bool fragment_is_xml(const struct redactor *redactor, struct slice fragment);
void scan_xml(struct redactor *redactor, struct slice rest);
void scan_html(struct redactor *redactor, struct slice rest);

/* redact_protobuf.c */
/* Returns false, and does nothing, unless all of `rest` is one message or a series of them. */
bool scan_protobuf(struct redactor *redactor, struct slice rest);
/* Takes the frames of gRPC, gRPC-Web and Connect. */
void scan_frames(struct redactor *redactor, struct slice rest);
void scan_frames_in_base64(struct redactor *redactor, struct slice text);
/* Takes a value of gRPC's binary metadata, which is base64 with or without padding. */
void scan_binary_metadata(struct redactor *redactor, struct slice value);

static inline bool has_part(struct slice text, const char *part)
{
    return slice_search(text, slice_of(part)) < text.len;
}

/* The first byte, or NUL. */
static inline char first_of(struct slice text)
{
    return (char)(text.len ? text.ptr[0] : '\0');
}

/* Moves the first `count` bytes out of `rest`. */
static inline struct slice take_bytes(struct slice *rest, size_t count)
{
    struct slice taken = slice_first(*rest, count);
    *rest = slice_skip(*rest, count);
    return taken;
}

static inline struct slice take_until(struct slice *rest, const char *mark)
{
    return take_bytes(rest, slice_search(*rest, slice_of(mark)));
}

/* Takes a text in the quotes that `rest` starts with, and gives what is between them. */
struct slice take_quoted(struct slice *rest);
struct slice without_leading_blanks(struct slice text);
/* Unlike slice_trim(), it takes off newlines too. */
struct slice trimmed(struct slice text);
bool is_text(struct slice bytes);
