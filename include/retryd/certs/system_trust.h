/* Where the system keeps the certificates that it trusts. */
#pragma once

struct system_trust {
    const char *file;
    const char *folders; /* separated by colons, and perhaps none */
};

/* Returns the file that libcurl was built with, or else OpenSSL's or the system's usual one. The
 * first answer is kept, so the variables that `run` then sets for its command do not change it. */
const struct system_trust *system_trust(void);
