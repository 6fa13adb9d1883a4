/* The effective configuration: an immutable, counted snapshot. An exchange pins the one that it
 * started with. The keys are declared, and explained, in src/config/options.c. */
#pragma once

#include "retryd/classify/secret_names.h"
#include "retryd/config/ranges.h"
#include "retryd/config/rig.h"
#include "retryd/config/secrets.h"

enum half_close { HALF_CLOSE_CANCEL, HALF_CLOSE_WAIT };
enum on_failure { ON_FAILURE_ANSWER, ON_FAILURE_CLOSE };
enum via { VIA_AUTO, VIA_ON };
enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };
enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

enum { MAX_WORKERS = 64 };

struct proxy_config {
    struct address_list listen;
    int64_t workers; /* or SETTING_AUTO */
    enum half_close half_close;
    enum on_failure on_failure;
    enum via via;
    int64_t drain_timeout_ms;
    struct range_list allow_clients;
    char *auth_file;
    struct range_list deny_targets;
    bool remote_loopback;
    struct secret_names secret_names;
};

struct limits_config {
    int64_t max_connections;
    int64_t memory_bytes; /* or SETTING_AUTO */
    int64_t max_header_bytes;
    int64_t max_upstreams;
    int64_t body_memory_bytes;
    int64_t replay_body_bytes;
    int64_t spool_total_bytes;
    int64_t stale_total_bytes;
    char *spool_dir;
};

struct alias_list {
    struct alias *by_host;
};

/* Returns whether `host` has an alias, and fills in `addresses` unless that is NULL. */
bool alias_list_find(const struct alias_list *list, const char *host,
                     struct address_list *addresses);

/* While `includes` is true, 10.0.2.2 means loopback in the whole process, unless an alias list says
 * otherwise. That is the Android emulator's address for its host. */
void aliases_include_emulator(bool includes);

struct dns_config {
    struct address_list servers;
    struct alias_list hosts;
};

struct tls_config {
    struct pattern_list intercept;
    char *ca_dir;
    char *trust;
    enum auto_switch http2;
    bool intercept_grpc;
};

struct parent_url {
    char *text; /* without the password; NULL if there is no parent */
    const char *scheme;
    bool speaks_http, tls;
    struct host_port host_port;
    char *user, *password; /* or NULL */
    char *authorization;   /* the value of Proxy-Authorization, or NULL */
};

bool parent_password_is_placeholder(const struct parent_url *parent);

struct parent_config {
    struct parent_url url, http_url, https_url;
    struct pattern_list bypass;
};

/* Returns the parent to use, whose `text` is NULL if there is none. A tunnel counts as https. */
const struct parent_url *parent_for(const struct parent_config *parent, bool is_https);

struct admin_config {
    struct address_list listen;
    char *token_file;
};

struct log_config {
    enum log_level level;
    enum log_format format;
    char *access;
};

/* A URL to put a request's path after. `text` is NULL if none is set. */
struct base_url {
    char *text;
    struct url url; /* its path has no final slash */
};

struct trace_config {
    struct base_url endpoint;
};

struct named_list {
    struct named **items; /* in the order of the file */
    size_t count;
};

bool is_section_name(struct slice name);
const struct named *named_list_find(const struct named_list *list, const char *name);

enum policy_part { PART_RETRY, PART_TIMEOUTS, PART_BREAKER, PART_COUNT };

struct route {
    struct named named;
    struct pattern_list match;
    struct base_url fallback;
    bool fallback_credentials;
    char *client_cert, *client_key;
    struct policy policy, grpc_policy;
    uint32_t overrides[PART_COUNT]; /* a bit for each key that the route sets */
};

struct listener {
    struct named named;
    struct address_list listen;
    struct base_url upstream;
    enum { HOST_OF_UPSTREAM, HOST_KEPT } host;
    struct pattern_list names;
    enum { COOKIES_KEPT, COOKIES_REWRITTEN } cookies;
    char *network;
};

enum { MAX_SECTION_KINDS = 16 };

struct config {
    _Atomic int references;
    char *path; /* of the file that was read, or NULL */
    struct proxy_config proxy;
    struct policy policy, grpc_policy;
    struct limits_config limits;
    struct dns_config dns;
    struct tls_config tls;
    struct parent_config parent;
    struct admin_config admin;
    struct log_config log;
    struct trace_config trace;
    struct named_list routes;
    struct route_index *route_index;
    struct named_list listeners;
    struct rig_config rig;
    struct named_list faults;
    struct named_list networks;
    struct secrets secrets;
    uint32_t written[MAX_SECTION_KINDS]; /* a bit for each key that some source sets */
};

/* What to read, lowest precedence first. The lists end with NULL, and may be NULL. */
struct config_sources {
    char *const *presets; /* a command's own defaults, as section.key=value */
    const char *path;     /* NULL: no file */
    const char *text;     /* in place of a file */
    char *const *environment;
    char *const *assignments; /* from --set */
    char *const *overrides;   /* what a command insists on */
};

struct config_note {
    size_t order;
    bool is_error;
    char *origin, *message;
    char *text; /* origin and message, as a compiler prints them: "FILE:LINE: ..." */
};

/* Errors and warnings, in the order of their sources. Starts zeroed. */
struct config_notes {
    struct config_note *items;
    size_t count;
    size_t errors; /* all of them; only the first hundred notes are kept */
};

enum severity { WARNING, ERROR };

/* Adds "ORIGIN: message". Control characters in it are escaped. */
void note_add(struct config_notes *notes, enum severity severity, size_t order, const char *origin,
              const char *format, ...) PRINTF_LIKE(5);

/* Loads a snapshot, and adds errors and warnings to `notes`. Returns NULL if there was an error. */
struct config *config_load(const struct config_sources *sources, struct config_notes *notes);
void config_notes_clear(struct config_notes *notes);
/* Returns the file to read when none is named, or NULL if there is none. The caller frees it. */
char *config_default_path(void);

struct config *config_hold(struct config *config);
void config_release(struct config *config);

/* Returns the first route that matches, or NULL. For `path`, see pattern_list_matches(). */
const struct route *config_route(const struct config *config, const struct host_port *host_port,
                                 const struct slice *path);

/* Whether some request to the host could get a fallback's answer, or a stale one. */
bool config_has_alternative(const struct config *config, const struct host_port *host_port);
/* Whether some request to the host would show a client certificate. */
bool config_has_client_cert(const struct config *config, const struct host_port *host_port);
/* Whether some source sets the key that is stored at `field`, which lies in `config` itself. */
bool config_is_written(const struct config *config, const void *field);

/* Returns the route's policy, or the general one if `route` is NULL. */
const struct policy *config_policy(const struct config *config, const struct route *route,
                                   bool is_grpc);

/* Returns the listener called `name`, or NULL. */
const struct listener *config_listener(const struct config *config, const char *name);

/* Returns the configured network called `name`, or else the built-in one, or NULL. */
const struct network *config_network(const struct config *config, const char *name);
/* Whether no network is called `name`. If so, says in `why` which networks there are. */
bool config_lacks_network(const struct config *config, const char *name, struct buffer *why);

struct effective_setting {
    const char *section; /* a named one comes as "route payments" */
    const char *key, *value;
    const char *shown_value; /* fit for a log; NULL if none of it is */
    bool needs_restart;
    bool must_stay_unwritten; /* to write even this value would change something */
};

typedef void config_visitor(void *context, const struct effective_setting *setting);
void config_visit(const struct config *config, config_visitor *visit, void *context);
/* Writes an INI file that loads to the same configuration, or says in `why` that there is none. */
bool config_dump(const struct config *config, struct buffer *out, struct buffer *why);
