/* Settings as the user wrote them, from every source, before any is understood. */
#pragma once

#include "retryd/config/options.h"

enum source {
    SOURCE_PRESET,
    SOURCE_FILE,
    SOURCE_ENVIRONMENT,
    SOURCE_COMMAND_LINE,
    SOURCE_OVERRIDE
};

struct setting {
    enum source source;
    size_t order;
    char *origin;  /* "retryd.ini:12", "RETRYD_LOG_LEVEL" or "--set log.level" */
    char *section; /* NULL before the first section of a file */
    char *key;     /* NULL for a section's heading */
    char *value;
};

struct settings {
    struct setting *items;
    size_t count;
    size_t next_order;
    struct config_notes *notes;
};

/* Copies the slices and takes `origin`. A slice with a NULL pointer becomes NULL. */
void settings_add(struct settings *settings, enum source source, char *origin, struct slice section,
                  struct slice key, struct slice value);
void settings_clear(struct settings *settings);

void settings_read_file(struct settings *settings, const char *path);
/* Reads `text` as an INI file. `path` is only for messages. */
void settings_read_text(struct settings *settings, const char *path, struct slice text);
/* Returns the value of a line of a file, given all that follows its equals sign. */
struct slice ini_value(struct slice text);
void settings_read_environment(struct settings *settings, char *const *environment);
void settings_read_assignments(struct settings *settings, enum source source,
                               char *const *assignments);
