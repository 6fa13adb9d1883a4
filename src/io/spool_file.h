/* The unlinked file behind a spool. Every system call on it, opening and closing too, is made off
 * the loop, one at a time; the owner is woken after each. */
#pragma once

#include "retryd/io/spool.h"

struct spool_file {
    int64_t size;    /* bytes safely written */
    bool busy;       /* ask for nothing while it is */
    int write_error; /* an errno; EDQUOT for limits.spool_total. Nothing more is written. */
    int read_error;
    struct buffer tail;  /* what follows `size`, while it is written; it stays if that fails */
    struct buffer block; /* what was last read or written... */
    int64_t block_start; /* ...and where it is. The owner may clear it. */
};

struct spool_file *spool_file_new(struct spool_store *store, const struct limits_config *limits,
                                  struct task *owner);
/* Allowed while it is busy. */
void spool_file_free(struct spool_file *file);

/* Takes `bytes`. */
void spool_file_append(struct spool_file *file, struct buffer *bytes);
void spool_file_load(struct spool_file *file, int64_t offset);
