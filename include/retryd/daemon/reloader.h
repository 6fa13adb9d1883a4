/* Reloading, all or nothing. A thread reads and checks the files, and the loop then swaps one
 * pointer. Requests that are under way keep the configuration that they began with. */
#pragma once

#include "retryd/daemon/daemon.h"

struct reloader;

/* Reads the file at `path`, which may be NULL, with the other sources that the daemon began with.
 */
typedef struct config *config_loader(const void *context, const char *path,
                                     struct config_notes *notes);

/* Returns NULL if the system has no descriptor or thread to spare. */
struct reloader *reloader_new(struct daemon *daemon, struct admin *admin, config_loader *load,
                              const void *context);
/* First finishes the reloads that have been asked for. */
void reloader_free(struct reloader *reloader);

/* Asks for a reload, and returns the number that admin_answer_reload() will be called with. Calls
 * that come during one reload share the next. */
uint64_t reloader_ask(struct reloader *reloader);
