/* The command line: flags, commands and what they share. */
#pragma once

#include "retryd/config/config.h"
#include "retryd/observe/json.h"

extern char **environ; // NOLINT(readability-redundant-declaration): only glibc declares it

enum { EXIT_USAGE = 2 };

enum flag {
    FLAG_CONFIG,
    FLAG_SET,
    FLAG_DUMP,
    FLAG_HEADER,
    FLAG_DATA,
    FLAG_CLIENTS,
    FLAG_OUTAGE,
    FLAG_CAPACITY,
    FLAG_SEED,
    FLAG_SVG,
    FLAG_INTERCEPT,
    FLAG_CAPTURE,
    FLAG_EXCEPT,
    FLAG_OWN_SERVERS,
    FLAG_SUMMARY,
    FLAG_FORMAT,
    FLAG_OUTPUT,
    FLAG_ADMIN,
    FLAG_WATCH,
    FLAG_JUNIT,
    FLAG_STRICT,
    FLAG_SHARD,
    FLAG_MATCH,
    FLAG_METHOD,
    FLAG_STATUS,
    FLAG_BODY,
    FLAG_EXPECT,
    FLAG_SKIP,
    FLAG_FAULT,
    FLAG_TIMEOUT,
    FLAG_MAX_RUNS,
    FLAG_LASTING,
    FLAG_ACCEPT,
    FLAG_BEFORE,
    FLAG_JOBS,
    FLAG_LISTENER,
    FLAG_UNDO,
    FLAG_JSON,
    FLAG_VERSION,
    FLAG_HELP,
    FLAG_COUNT,
};

#define WITH(flag) (UINT64_C(1) << (flag))
#define WITH_CONFIG (WITH(FLAG_CONFIG) | WITH(FLAG_SET))

struct flag_info {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* or NULL */
    bool repeats;
    const char *help;
};

extern const struct flag_info flag_table[FLAG_COUNT];

struct invocation {
    const char *program; /* as it was typed */
    const struct command *command;
    char **values[FLAG_COUNT]; /* each ends with NULL; NULL if the flag was not given */
    char **operands;
    int operand_count;
};

struct command {
    const char *name; /* empty for the proxy itself */
    const char *operands;
    int min_operands, max_operands;
    uint64_t flags;
    int (*run)(const struct invocation *invocation);
    const char *summary;
    const char *details;
};

/* The table of commands ends with NULL. */
extern const struct command *const command_table[];
extern const struct command command_serve, command_check, command_explain, command_simulate,
    command_run, command_ca, command_status, command_breaker, command_fault, command_network,
    command_reset, command_reload, command_audit, command_har, command_requests, command_explore,
    command_device, command_env;

/* Returns false after a message on stderr. Call invocation_fini() either way. */
bool invocation_parse(struct invocation *invocation, int argc, char **argv);
void invocation_fini(struct invocation *invocation);
bool flag_given(const struct invocation *invocation, enum flag flag);
const char *flag_value(const struct invocation *invocation, enum flag flag, const char *otherwise);
void print_help(const struct command *command);

/* These print "retryd: message" and return the exit status. */
int usage_error(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2);
int failure(const char *format, ...) PRINTF_LIKE(1);

/* Writes a file, and returns the exit status, after a message if it failed. */
int write_file(const char *path, struct slice content);

const char *plural(int64_t count);
/* Adds `text` as one word of a shell command, quoted if need be. */
void write_shell_word(struct buffer *out, const char *text);

/* Prints `json` and releases it. */
void print_json(json_t *json);
/* Prints `json` as it is under --json, and otherwise with `print`. */
void print_as_asked(const struct invocation *invocation, json_t *json,
                    void (*print)(const json_t *));
