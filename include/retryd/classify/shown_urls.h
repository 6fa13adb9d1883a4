/* The URLs, patterns and conditions of a configuration, as a log or the admin API may show them.
 * Each loses the credentials in its path, and its secret values. All return a new text. No I/O. */
#pragma once

#include "retryd/classify/secret_names.h"

/* For the log, which holds no query values. */
extern const struct secret_names every_name_is_secret;

/* Takes a setting's value, such as a list of patterns. Returns NULL for NULL. */
char *urls_without_credentials(const struct secret_names *names, const char *urls);
/* Takes a sentence, in which a path with no host before it is a file's and stays whole. It loses
 * every query value. */
char *message_without_credentials(const char *message);
char *query_without_credentials(const struct secret_names *names, const char *query);
/* Takes NAME: VALUE. */
char *header_without_credentials(const struct secret_names *names, const char *line);
