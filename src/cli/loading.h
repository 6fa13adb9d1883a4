/* The configuration that a command line asks for. */
#pragma once

#include "cli.h"

#include "retryd/config/config.h"

/* From the file, the environment and --set. Without -c, the file is `path`, or with NULL the usual
 * one. NULL on an error. */
struct config *load_config_quietly(const struct invocation *invocation, const char *path,
                                   struct config_notes *notes);
/* The same, with errors and warnings printed. */
struct config *load_config(const struct invocation *invocation);

/* Only to learn about another process: opens none of the files that it names. */
struct config *load_config_of_daemon(const struct invocation *invocation,
                                     struct config_notes *notes);
/* As load_config(), for a command with settings of its own; see struct config_sources. */
struct config *load_config_within(const struct invocation *invocation, char *const *presets,
                                  char *const *overrides);

/* Prints them, and empties the list. */
void print_notes(struct config_notes *notes);
