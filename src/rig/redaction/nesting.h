/* What the scanners of JSON and XML know of the place in a document at which they are. */
#pragma once

#include "retryd/classify/secret_names.h"

/* Whatever is nested deeper than this counts as secret. */
enum { MAX_LEVELS = 512 };

/* The secrecy of each object, list or element that is open. */
struct levels {
    size_t count;
    uint8_t secrecies[MAX_LEVELS];
};

enum secrecy levels_innermost(const struct levels *levels);
void levels_enter(struct levels *levels, enum secrecy secrecy);
void levels_leave(struct levels *levels);

/* A setting often comes as a label and a value side by side, as in {"name": "pin", "value": "1"}.
 * The label may come last, so a first pass over the document pairs them up. */
enum pair_role { ROLE_NONE, ROLE_LABEL, ROLE_VALUE };

/* The role of a member, an element or an attribute with that name. */
enum pair_role pair_role_of(struct slice name);

/* The pair that is being read in an object or an element. */
struct open_pair {
    uint32_t number;  /* from 1; or 0 before there is one */
    uint16_t leaders; /* a bit for its first name, and for that of each label before a value */
    bool has_label, has_value;
    uint8_t outer_secrecy; /* of the nearest label further out, which holds until it has its own */
};

/* Zeroed, it is ready for the first pass. */
struct pairs {
    size_t depth;
    struct open_pair open[MAX_LEVELS];
    uint8_t *secrecies; /* of each pair */
    uint32_t *numbers;  /* for each value, that of its pair */
    size_t count, value_count, values_taken;
};

/* The first pass tells of each level, of each name, and of what the latest label says. */
void pairs_enter(struct pairs *pairs);
void pairs_leave(struct pairs *pairs);
enum pair_role pairs_meet(struct pairs *pairs, struct slice name);
void pairs_label(struct pairs *pairs, enum secrecy secrecy);
/* The second pass asks at each name what its label makes of it. */
enum secrecy pairs_take(struct pairs *pairs, struct slice name);
void pairs_clear(struct pairs *pairs);
