/* Lines on their way to a descriptor. A thread does the writing, so a full pipe or a slow disk
 * never stalls the caller: past 4 MiB of backlog, lines are dropped and counted. */
#pragma once

#include "retryd/base/slice.h"

struct sink;

/* Takes the descriptor. */
struct sink *sink_new(int fd);
/* Waits up to a second for the backlog to be written. */
void sink_free(struct sink *sink);

/* Safe from any thread. */
void sink_write(struct sink *sink, struct slice line);
uint64_t sink_dropped(struct sink *sink);
