/* The table of sections and keys. It drives parsing, validation, route overrides, the environment,
 * `check --dump` and the reference page. */
#pragma once

#include "retryd/config/config.h"

struct option_info;

struct value_type {
    const char *name; /* in the reference */
    /* Stores `text`, or for a list adds the one item in it. Says in `why` what is wrong. */
    bool (*parse)(const struct option_info *option, struct slice text, void *field,
                  struct buffer *why);
    void (*format)(const struct option_info *option, const void *field, struct buffer *out);
    void (*clear)(void *field); /* NULL if there is nothing to empty or free */
    bool is_list;
    /* Once everything is loaded, checks what the value refers to. May be NULL. */
    void (*verify)(const struct config *config, const void *field, struct buffer *why);
    /* Takes a list's next item. NULL if commas and white space separate them. */
    bool (*next_item)(struct slice *rest, struct slice *item);
};

enum option_flag {
    MAY_BE_OFF = 1,
    MAY_BE_AUTO = 2,
    NOT_IN_ROUTES = 4,
    REQUIRED = 8,
    MAY_BE_EMPTY = 16, /* a number, which is then SETTING_OFF */
    NEEDS_RESTART = 32,
    ONE_ITEM_A_LINE = 64,   /* a list whose items may have commas; formatted with newlines */
    ANY_TEXT = 128,         /* also what a file could not hold, if it comes from the API */
    PRESENCE_MATTERS = 256, /* writing the default changes things, under `run` or always */
    DECIDES_SAFETY = 512,   /* it says which requests may be repeated */
    HOLDS_URLS = 1024,      /* or patterns of them, whose paths may have credentials */
    HOLDS_QUERY = 2048,
    HOLDS_HEADER = 4096,
    MAY_BE_SECRET = 8192, /* a stub or a condition, which no message may quote */
};

struct option_info {
    const char *key;
    const struct value_type *type;
    size_t offset;       /* in its section's struct */
    const char *initial; /* the default, as a user would write it */
    int64_t min, max;
    const char *const *words; /* of a keyword, by enum value; ends with NULL */
    unsigned flags;
    const char *help;
};

struct section_info {
    const char *name;
    const struct option_info *options; /* ends with a NULL key */
    size_t offset;                     /* in struct config: its struct, or its named_list */
    size_t named_size;                 /* of one instance; 0 if the section has no name */
    const char *help;
    /* Once a named section is loaded, checks that its keys fit together. May be NULL. */
    void (*verify)(const struct named *named, struct buffer *why);
};

/* The table ends with a NULL name. Its first PART_COUNT rows are indexed by enum policy_part. */
extern const struct section_info config_sections[];

/* Both ignore case, and return NULL for an unknown name. */
const struct section_info *section_named(struct slice name);
const struct option_info *option_named(const struct section_info *section, struct slice key);

extern const struct option_info rig_options[], fault_options[], network_options[];
void fault_verify(const struct named *named, struct buffer *why);

/* Writes what the option accepts, such as "a duration from 1ms to 24h, or off". */
void option_describe(const struct option_info *option, struct buffer *out);
/* Returns a new text: the value as a log or the admin API may show it. */
char *option_shown_value(const struct secret_names *names, const struct option_info *option,
                         const char *value);
