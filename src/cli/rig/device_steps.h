/* The shell scripts that set a device up. */
#pragma once

#include "retryd/base/buffer.h"
#include "retryd/base/units.h"

struct setup {
    int port;
    const char *certificate; /* a file that can be read; NULL without interception */
    struct short_text android_name;
    bool has_daemon, undo;
};

void write_android_steps(const struct setup *setup, struct buffer *out);
void write_ios_steps(const struct setup *setup, struct buffer *out);
