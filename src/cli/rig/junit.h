/* A JUnit report, as CI systems read it. */
#pragma once

#include "retryd/base/buffer.h"

/* A report starts zeroed, but for its name. */
struct junit {
    const char *name; /* of the command */
    struct buffer cases;
    int count, failures, skipped;
};

struct junit_case {
    const char *name;
    const char *message; /* why it has failed or is skipped; NULL if it has passed */
    struct slice details, output;
    bool is_skipped;
};

void junit_add(struct junit *junit, struct junit_case test);
/* Writes the report to `path`, unless that is NULL, and frees its cases. Returns the exit status,
 * after a message if it failed. */
int junit_write(struct junit *junit, const char *path);
