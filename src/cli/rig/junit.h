/* A JUnit report, as CI systems read it. */
#pragma once

#include "retryd/base/buffer.h"

/* Zeroed but for its name, it is empty. */
struct junit {
    const char *name; /* of the command */
    struct buffer cases;
    int count, failures;
};

/* `message` is NULL if it has passed. */
void junit_add(struct junit *junit, const char *name, const char *message, struct slice details);
void junit_skip(struct junit *junit, const char *name);
/* Empties it, and with no path does nothing more. Returns the exit status, after a message if it
 * failed. */
int junit_write(struct junit *junit, const char *path);
