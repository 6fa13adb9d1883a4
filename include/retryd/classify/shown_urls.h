/* The URLs and patterns of a configuration, as a log or the admin API may show them. Each loses the
 * credentials in its path and the secret values in its query. No I/O. */
#pragma once

/* Takes a setting's value, such as a list of patterns. Returns a new text, or NULL for NULL. */
char *urls_without_credentials(const char *urls);
/* The same for a sentence, in which a path with no host before it is a file's and stays whole. */
char *message_without_credentials(const char *message);
