/* Parses the command line against the tables, and prints help from them. */
#include "cli.h"

#include "retryd/base/suggest.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

// clang-format off
const struct flag_info flag_table[FLAG_COUNT] = {
    [FLAG_CONFIG]   = {"config", 'c', "FILE", false, "Read this file"},
    [FLAG_SET]      = {"set", 0, "SECTION.KEY=VALUE", true, "Override a setting; may be repeated"},
    [FLAG_DUMP]     = {"dump", 0, NULL, false, "Print every effective setting, as a file that loads again"},
    [FLAG_HEADER]   = {"header", 'H', "'NAME: VALUE'", true, "A header of the request; may be repeated"},
    [FLAG_DATA]     = {"data", 'd', "TEXT", false, "Its body, for retry.safe_posts"},
    [FLAG_CLIENTS]  = {"clients", 0, "N", false, "How many clients (1000)"},
    [FLAG_OUTAGE]   = {"outage", 0, "DURATION", false, "How long the server is down (2s)"},
    [FLAG_CAPACITY] = {"capacity", 0, "N", false, "Requests a second that it serves afterwards (400)"},
    [FLAG_SEED]     = {"seed", 0, "N", false, "The same seed gives the same result (1)"},
    [FLAG_SVG]      = {"svg", 0, "FILE", false, "Draw the load over time"},
    [FLAG_INTERCEPT] = {"intercept", 0, NULL, false, "Retry inside HTTPS too, for every host"},
    [FLAG_CAPTURE]  = {"capture", 0, NULL, false, "Take its TCP connections, also if it ignores proxies (Linux)"},
    [FLAG_EXCEPT]   = {"except", 0, "HOST[:PORT]", true, "Do not intercept, capture or retry this host; takes *"},
    [FLAG_OWN_SERVERS] = {"own-servers", 0, NULL, false, "Also retry against servers that the command starts"},
    [FLAG_SUMMARY]  = {"summary", 0, "FILE", false, "Also append the summary to this file, as Markdown"},
    [FLAG_FORMAT]   = {"format", 0, "FORMAT", false, "For ca: pem, der, android or pkcs12. For env: sh, fish or dotenv"},
    [FLAG_OUTPUT]   = {"output", 'o', "PATH", false, "Write to this file; for android, into this folder"},
    [FLAG_ADMIN]    = {"admin", 0, "ADDRESS:PORT", false, "The daemon's admin port, if not admin.listen"},
    [FLAG_WATCH]    = {"watch", 0, NULL, false, "Show it again every second"},
    [FLAG_JUNIT]    = {"junit", 0, "FILE", false, "Also write a JUnit report"},
    [FLAG_STRICT]   = {"strict", 0, NULL, false, "Also fail on a duplicate write, no request, or a fault that never struck"},
    [FLAG_SHARD]    = {"shard", 0, "NAME", false, "Only this shard"},
    [FLAG_MATCH]    = {"match", 0, "PATTERN", true, "Only these requests, as for a route; explore takes several"},
    [FLAG_METHOD]   = {"method", 0, "METHOD", false, "Only this method"},
    [FLAG_STATUS]   = {"status", 0, "N", false, "Only requests that got this status"},
    [FLAG_BODY]     = {"body", 0, "TEXT", false, "Only requests whose recorded body has this text"},
    [FLAG_EXPECT]   = {"expect", 0, "N", false, "Exit with 1 unless this many match"},
    [FLAG_SKIP]     = {"skip", 0, "PATTERN", true, "Not these; may be repeated"},
    [FLAG_FAULT]    = {"fault", 0, "ACTION", true, "In place of 'status 503', reset and lose-response; may be repeated"},
    [FLAG_TIMEOUT]  = {"timeout", 0, "DURATION", false, "For one run (1h for the first; then 1m and three times the first)"},
    [FLAG_MAX_RUNS] = {"max-runs", 0, "N", false, "Runs with a fault, not counting repeats (300)"},
    [FLAG_LASTING]  = {"lasting", 0, NULL, false, "Strike every try; the command may fail, but must back off and end"},
    [FLAG_ACCEPT]   = {"accept", 0, "FILE", false, "Findings in this earlier --json report do not fail the run"},
    [FLAG_BEFORE]   = {"before", 0, "COMMAND", false, "A shell command to run before each run, outside the proxy"},
    [FLAG_JOBS]     = {"jobs", 0, "N", false, "Runs at once, each with a proxy of its own (1)"},
    [FLAG_LISTENER] = {"listener", 0, "NAME", false, "Use this listener's port"},
    [FLAG_UNDO]     = {"undo", 0, NULL, false, "Print the steps that take it back"},
    [FLAG_JSON]     = {"json", 0, NULL, false, "Print JSON"},
    [FLAG_VERSION]  = {"version", 'V', NULL, false, "Print the version"},
    [FLAG_HELP]     = {"help", 'h', NULL, false, "Print this help"},
};
// clang-format on

const struct command *const command_table[] = {
    &command_serve,
    &command_check,
    &command_explain,
    &command_simulate,
    &command_run,
    &command_env,
    &command_ca,
    &command_status,
    &command_breaker,
    &command_fault,
    &command_network,
    &command_audit,
    &command_explore,
    &command_requests,
    &command_har,
    &command_reset,
    &command_reload,
    &command_device,
    NULL,
};

enum { FIRST_LONG_ONLY = 256 };

static int code_of(int flag)
{
    return flag_table[flag].letter ? flag_table[flag].letter : FIRST_LONG_ONLY + flag;
}

static void add_value(struct invocation *invocation, int flag, char *value)
{
    char **values = invocation->values[flag];
    size_t count = 0;
    while (values && values[count])
        count++;
    values = xrealloc(values, (count + 2) * sizeof *values);
    values[count] = value ? value : (char *)"";
    values[count + 1] = NULL;
    invocation->values[flag] = values;
}

/* Returns the first option that is not understood, or NULL. The caller frees it. */
static char *read_flags(struct invocation *invocation, int argc, char **argv, bool *lacks_value)
{
    struct option options[FLAG_COUNT + 1] = {0};
    struct buffer letters = {0};
    char *bad = NULL;
    buffer_add_text(&letters, ":");
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        const struct flag_info *info = &flag_table[flag];
        options[flag] = (struct option){info->name, info->argument != NULL, NULL, code_of(flag)};
        if (info->letter)
            buffer_printf(&letters, "%c%s", info->letter, info->argument ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, buffer_text(&letters), options, NULL)) != -1;) {
        for (int flag = 0; flag < FLAG_COUNT; flag++)
            if (code == code_of(flag))
                add_value(invocation, flag, optarg);
        if ((code == '?' || code == ':') && !bad) {
            /* Within a word of several letters, such as -sS, `optind` has not moved on yet. */
            bool is_bad_letter =
                optopt && optopt < FIRST_LONG_ONLY && !strchr(buffer_text(&letters), optopt);
            bad = is_bad_letter ? xformat("-%c", optopt) : xstrdup(argv[optind - 1]);
            *lacks_value = code == ':';
        }
    }
    buffer_clear(&letters);
    invocation->operands = argv + optind;
    invocation->operand_count = argc - optind;
    return bad;
}

static bool pick_command(struct invocation *invocation)
{
    if (invocation->operand_count == 0)
        return true;
    for (const struct command *const *command = command_table + 1; *command; command++) {
        if (strcmp((*command)->name, invocation->operands[0]) != 0)
            continue;
        invocation->command = *command;
        invocation->operands++;
        invocation->operand_count--;
        return true;
    }
    return false;
}

static void refuse_command(const struct invocation *invocation)
{
    const char *typed = invocation->operands[0];
    struct suggestion suggestion = {slice_of(typed)};
    for (const struct command *const *command = command_table + 1; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    if (is_one_of(typed, "help version"))
        usage_error(invocation, "unknown command '%s'; did you mean --%s?", typed, typed);
    else if (suggestion.best)
        usage_error(invocation, "unknown command '%s'; did you mean %s?", typed, suggestion.best);
    else
        usage_error(invocation, "unknown command '%s'%s", typed,
                    slice_glob(SLICE("*.ini"), slice_of(typed)) ? "; name a file with -c" : "");
}

static int check_against_command(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    if (flag_given(invocation, FLAG_HELP))
        return 0;
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        if (!flag_given(invocation, flag))
            continue;
        if (!(command->flags & WITH(flag)))
            return usage_error(invocation, "--%s does not apply here", flag_table[flag].name);
        if (invocation->values[flag][1] && !flag_table[flag].repeats)
            return usage_error(invocation, "--%s is given twice", flag_table[flag].name);
    }
    if (invocation->operand_count < command->min_operands)
        return usage_error(invocation, "%s needs %s", command->name, command->operands);
    if (invocation->operand_count > command->max_operands)
        return usage_error(invocation, "did not expect '%s'%s",
                           invocation->operands[command->max_operands],
                           command == &command_check ? "; name a file with -c" : "");
    return 0;
}

bool invocation_parse(struct invocation *invocation, int argc, char **argv)
{
    *invocation = (struct invocation){argv[0], &command_serve};
    bool lacks_value = false;
    char *bad = read_flags(invocation, argc, argv, &lacks_value);
    bool known = pick_command(invocation);
    if (bad)
        usage_error(invocation, lacks_value ? "%s needs a value%s" : "unknown option %s%s", bad,
                    invocation->command->max_operands == INT32_MAX ? "; put -- before the command"
                                                                   : "");
    else if (!known)
        refuse_command(invocation);
    bool is_good = !bad && known && check_against_command(invocation) == 0;
    free(bad);
    return is_good;
}

void invocation_fini(struct invocation *invocation)
{
    for (int flag = 0; flag < FLAG_COUNT; flag++)
        free(invocation->values[flag]);
}

bool flag_given(const struct invocation *invocation, enum flag flag)
{
    return invocation->values[flag] != NULL;
}

const char *flag_value(const struct invocation *invocation, enum flag flag, const char *otherwise)
{
    return invocation->values[flag] ? invocation->values[flag][0] : otherwise;
}

static void print_flag(const struct flag_info *info)
{
    char *spelling =
        xformat("%c%c%c --%s %s", info->letter ? '-' : ' ', info->letter ? info->letter : ' ',
                info->letter ? ',' : ' ', info->name, info->argument ? info->argument : "");
    printf("  %-28s %s\n", spelling, info->help);
    free(spelling);
}

void print_help(const struct command *command)
{
    printf("Usage: retryd %s%s[OPTION]...%s%s\n", command->name, *command->name ? " " : "",
           *command->operands ? " " : "", command->operands);
    if (command == &command_serve)
        puts("   or: retryd COMMAND [OPTION]...");
    printf("\n%s.\n%s\n\nOptions:\n", command->summary, command->details);
    for (int flag = 0; flag < FLAG_COUNT; flag++)
        if ((command->flags | WITH(FLAG_HELP)) & WITH(flag))
            print_flag(&flag_table[flag]);
    if (command != &command_serve)
        return;
    puts("\nCommands, each with its own --help:");
    for (const struct command *const *other = command_table + 1; *other; other++)
        printf("  %-10s %s\n", (*other)->name, (*other)->summary);
    puts("\nExit status: 0 success, 1 failure, 2 bad usage or bad configuration.");
}
