/* What the fuzz targets share. A target aborts if its input breaks a property. */
#pragma once

#include "retryd/base/buffer.h"
#include "retryd/base/random.h"

#include <assert.h>

typedef void fuzz_target(struct slice input);

fuzz_target fuzz_body, fuzz_config, fuzz_head, fuzz_hello, fuzz_http2, fuzz_post, fuzz_range,
    fuzz_redact, fuzz_url;

/* NULL if there is none of that name. */
fuzz_target *fuzz_find(const char *name);
/* Runs the target after expanding each {COUNT*TEXT}, by which a small input reaches the limits. */
void fuzz_run(fuzz_target *target, struct slice input);

/* Cuts an input into pieces, the same way on every run. */
struct splitter {
    struct slice rest;
    struct random random;
    int64_t most;
};

enum split { SPLIT_NOT, SPLIT_FINELY, SPLIT_COARSELY, SPLIT_COUNT };

/* SPLIT_FINELY cuts at every byte of an input below 1 KiB. */
struct splitter splitter_of(struct slice input, enum split split);
bool splitter_next(struct splitter *splitter, struct slice *piece);

struct request;
/* It must be well-formed on HTTP/2, where a server may otherwise end a shared connection. */
void check_http2_hop(const struct request *request);

bool buffers_equal(const struct buffer *a, const struct buffer *b);
bool starts_with(struct slice text, struct slice prefix);
bool contains(struct slice text, const char *wanted);
/* Whether it is free of CR, LF and NUL, which would end a line or a C string. */
bool stays_on_its_line(struct slice text);
/* Whether it is all ASCII from ! to ~. */
bool is_visible(struct slice text);
