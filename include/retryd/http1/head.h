/* A strict parser for the head of an HTTP/1 message, and its writing (RFC 9112 2 to 5). No I/O. */
#pragma once

#include "retryd/http/head.h"

enum head_kind {
    HEAD_REQUEST,
    HEAD_RESPONSE,
    HEAD_TIDIED, /* a response that tidy.c has rewritten: values may have control bytes */
};

/* The length of the head that `input` starts with, blank line included, or 0 if it is not all
 * there. `scanned` starts at 0 and carries the progress from one call to the next. */
size_t head_measure(struct slice input, size_t *scanned);

/* Parses what head_measure() found. Call head_fini() whatever the result. */
struct flaw head_parse(struct head *head, enum head_kind kind, struct slice bytes);

/* Parses one "name: value" line, given without its line ending. */
struct flaw field_parse(struct slice line, enum head_kind kind, struct field *field);
void field_write(struct buffer *out, struct slice name, struct slice value);

/* Writes the fields of a head, and copies those that follow each other there in one piece. */
struct field_writer {
    struct buffer *out;
    struct slice lines; /* that have yet to be copied */
};

void field_writer_add(struct field_writer *writer, const struct field *field);
/* Call this before anything else is added to the buffer. */
void field_writer_flush(struct field_writer *writer);

/* Writes Upgrade and Connection afresh: they are hop-by-hop, and so are not copied. */
void head_write_upgrade(const struct head *head, struct buffer *out);
/* Writes what the head says of keeping its connection, for a hop that stands for the same one. */
void head_write_persistence(const struct head *head, struct buffer *out);
void head_write_via(const struct head *head, const char *pseudonym, struct buffer *out);
