/* Small files, whole. For start-up and commands, not for the loop. */
#pragma once

#include "retryd/base/buffer.h"

/* These return what went wrong, or NULL. A file to read may have up to 4 MiB. */
const char *file_read(const char *path, struct buffer *content);
/* It stops a little past `most`. */
const char *file_read_up_to(const char *path, size_t most, struct buffer *content);
const char *file_write(const char *path, struct slice content);

/* True for a broken link too. */
bool file_exists(const char *path);
/* For their owner alone. A failure shows when the file is opened. */
void file_make_folders_above(const char *path);
