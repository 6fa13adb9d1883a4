/* The kinds of value that a key can have. */
#pragma once

#include "retryd/config/options.h"

#define LONGEST_WAIT (24 * HOUR_MS)

/* scalars.c */
bool parse_text(const struct option_info *option, struct slice text, void *field,
                struct buffer *why);
void format_text(const struct option_info *option, const void *field, struct buffer *out);
void clear_text(void *field);
extern const struct value_type type_bandwidth; /* int64_t, bits a second */
extern const struct value_type type_switch;    /* bool */
extern const struct value_type type_auto_switch;
extern const struct value_type type_keyword;  /* an enum */
extern const struct value_type type_count;    /* int64_t */
extern const struct value_type type_factor;   /* int64_t, per mille */
extern const struct value_type type_percent;  /* int64_t, per mille */
extern const struct value_type type_duration; /* int64_t, ms */
extern const struct value_type type_size;     /* int64_t, bytes */
extern const struct value_type type_duration_range;
extern const struct value_type type_hedge;
extern const struct value_type type_path; /* char *, NULL when empty */
extern const struct value_type type_base_url;

/* lists.c */
extern const struct value_type type_statuses;
extern const struct value_type type_methods;
extern const struct value_type type_grpc_codes;
extern const struct value_type type_safe_posts;
extern const struct value_type type_listen;  /* struct address_list */
extern const struct value_type type_servers; /* struct address_list */
extern const struct value_type type_ranges;
extern const struct value_type type_patterns;
extern const struct value_type type_pasted_patterns;
extern const struct value_type type_host_patterns; /* without paths */
extern const struct value_type type_hosts_and_exceptions;

/* rig/values.c */
extern const struct value_type type_timeline, type_network_name, type_listener_name, type_name;
extern const struct value_type type_words; /* struct text_list */
extern const struct value_type type_audit_ignore;
void format_text_list(const struct option_info *option, const void *field, struct buffer *out);
/* Takes the first word off `text`, and returns it. */
struct slice first_word(struct slice *text);

/* rig/fault_values.c */
extern const struct value_type type_action, type_sequence, type_text, type_parameter, type_blob;
extern const struct value_type type_header;  /* char * */
extern const struct value_type type_headers; /* struct text_list */

/* secret_names.c */
extern const struct value_type type_secret_names;

/* places.c */
extern const struct value_type type_parent;
extern const struct value_type type_aliases;
