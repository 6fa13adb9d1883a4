/* Reads and writes small files whole. For start-up and commands, not for the loop. */
#pragma once

#include "retryd/base/buffer.h"

/* Returns how much more memory the contents of files may take: what the process's cap leaves, less
 * a quarter of the cap for traffic; or with no cap, half of the machine's memory. */
int64_t file_memory_room(void);

/* Reading and writing return what went wrong, or NULL. A file to read may have up to 4 MiB, and
 * must fit in file_memory_room(). */
const char *file_read(const char *path, struct buffer *content);
/* The cause that it returns when memory is short. */
extern const char file_too_costly[];
const char *file_write(const char *path, struct slice content);
/* Like file_write(), but first gives the file mode 0600, even if it was there before. */
const char *file_write_private(const char *path, struct slice content);

/* A broken symbolic link counts as existing. */
bool file_exists(const char *path);
/* Makes the folders above `path`, with mode 0700. A failure shows when the file is opened. */
void file_make_folders_above(const char *path);
