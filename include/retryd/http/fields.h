/* A list of names and values that owns their bytes, in no protocol's syntax: a message's trailers,
 * or the fields of a head that is being made or kept. */
#pragma once

#include "retryd/http/head.h"

/* Zeroed, it is empty. */
struct fields {
    struct buffer packed;
};

void fields_add(struct fields *fields, struct slice name, struct slice value);
void fields_printf(struct fields *fields, const char *name, const char *format, ...) PRINTF_LIKE(3);
/* Adds the fields that fields_packed() has given of another list. */
void fields_add_packed(struct fields *fields, struct slice packed);
void fields_clear(struct fields *fields);

/* The whole list as bytes, which may be copied and stored. An empty list gives no bytes. */
struct slice fields_packed(const struct fields *fields);
/* Takes the first field off `packed`, and sets only its name and value. False if none is left. */
bool fields_next(struct slice *packed, struct field *field);
/* The value of the first field with that name, in any case. Its pointer is NULL if there is none.
 */
struct slice fields_find(struct slice packed, struct slice name);
