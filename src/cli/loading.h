/* The configuration that a command line asks for. */
#pragma once

#include "cli.h"

/* Loads from the file, the environment and --set. Without -c, the file is `path`, or the usual one
 * if `path` is NULL. Returns NULL on an error. */
struct config *load_config_quietly(const struct invocation *invocation, const char *path,
                                   struct config_notes *notes);
/* Like load_config_quietly() with no `path`, but prints the errors and warnings. */
struct config *load_config(const struct invocation *invocation);

/* Loads a configuration only to learn about another process, and opens no file that it names. */
struct config *load_config_of_daemon(const struct invocation *invocation,
                                     struct config_notes *notes);
/* As load_config(), for a command with settings of its own; see struct config_sources. */
struct config *load_config_within(const struct invocation *invocation, char *const *presets,
                                  char *const *overrides);

/* Prints the notes on stderr, and empties the list. */
void print_notes(struct config_notes *notes);
