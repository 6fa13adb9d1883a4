/* Patterns for requests: HOST[:PORT][/PATH], where `*` stands for any run of characters. */
#pragma once

#include "retryd/http/target.h"

struct pattern {
    char *host;
    int port;           /* NO_PORT: every port */
    char *path;         /* NULL: every path */
    bool is_exception;  /* it was written with a `!`, and outranks the other patterns */
    const char *scheme; /* with its ://, if it was a URL; or NULL */
};

struct pattern_list {
    struct pattern *items;
    size_t count, exceptions;
};

/* Returns what is wrong with `text`, or NULL once it is added. */
const char *pattern_list_add(struct pattern_list *list, struct slice text);
/* The same for what may have been pasted. A URL stands for its host, its port and its path. What
 * retryd has redacted in it stands for any text. */
const char *pattern_list_add_pasted(struct pattern_list *list, struct slice text);
/* Takes the next of several such texts. A comma within a URL or a query separates nothing. */
bool pattern_next_pasted(struct slice *rest, struct slice *text);
void pattern_list_clear(struct pattern_list *list);
void pattern_write(const struct pattern *pattern, struct buffer *out);

/* Whether `wide` matches every request that `narrow` does. Neither has exceptions. */
bool pattern_list_includes(const struct pattern_list *wide, const struct pattern_list *narrow);
/* Whether an exception covers the host, whatever the other patterns say. */
bool pattern_list_excepts(const struct pattern_list *list, const struct host_port *host_port);
/* Whether the list matches the host with any path. */
bool pattern_list_covers(const struct pattern_list *list, const struct host_port *host_port);
/* Whether anything in the list but a `*` with no port covers the host. */
bool pattern_list_names(const struct pattern_list *list, const struct host_port *host_port);
/* `path` may have a query, which counts only for a pattern that has one. A tunnel has no path: pass
 * NULL, and only patterns that cover every path match. */
bool pattern_list_matches(const struct pattern_list *list, const struct host_port *host_port,
                          const struct slice *path);
