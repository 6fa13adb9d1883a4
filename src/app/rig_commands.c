/* `retryd fault`, `retryd network` and `retryd reset`. */
#include "remote.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_fault(const json_t *fault)
{
    static const char *const keys[] = {"match",       "side", "methods", "listener",
                                       "retry_after", "rate", "for"};
    printf("%s: %s;", json_text_at(fault, "name"), json_text_at(fault, "action"));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_text_at(fault, keys[i]) && strcmp(json_text_at(fault, keys[i]), "100%") != 0)
            printf(" %s=%s", keys[i], json_text_at(fault, keys[i]));
    if (json_number_at(fault, "first"))
        printf(" first=%" PRId64, json_number_at(fault, "first"));
    printf("; hits: %" PRId64 "%s\n", json_number_at(fault, "hits"),
           json_is_true(json_object_get(fault, "active")) ? "" : ", spent");
}

static void print_faults(const json_t *faults)
{
    for (size_t i = 0; i < json_array_size(faults); i++)
        print_fault(json_array_get(faults, i));
    if (json_array_size(faults) == 0)
        puts("No faults. Try: retryd fault add flaky action='status 503' first=2");
}

static void print_removal(const json_t *fault)
{
    printf("Removed %s; hits: %" PRId64 "\n", json_text_at(fault, "name"),
           json_number_at(fault, "hits"));
}

/* Sends `body` with the operands from `first` on, which are KEY=VALUE, as further members. */
static int send_with_pairs(const struct invocation *invocation, int first, const char *method,
                           const char *path, json_t *body, void (*print)(const json_t *))
{
    for (int i = first; i < invocation->operand_count; i++) {
        const char *pair = invocation->operands[i];
        const char *equals = strchr(pair, '=');
        if (!equals || json_object_setn_new(body, pair, (size_t)(equals - pair),
                                            json_from_text(equals + 1)) != 0) {
            json_decref(body);
            return usage_error(
                invocation, "expected KEY=VALUE, not '%s'; quote a value that has a space", pair);
        }
    }
    return remote_command(invocation, method, path, body, print);
}

static int fault(const struct invocation *invocation)
{
    const char *action = invocation->operands[0];
    int count = invocation->operand_count;
    if (strcmp(action, "list") == 0 && count == 1)
        return remote_command(invocation, "GET", "faults", NULL, print_faults);
    if (strcmp(action, "add") == 0 && count >= 3)
        return send_with_pairs(invocation, 2, "POST", "faults",
                               json_pack("{so}", "name", json_from_text(invocation->operands[1])),
                               print_fault);
    if (strcmp(action, "remove") != 0 || count != 2)
        return usage_error(invocation, "expected `add NAME action=...`, `list` or `remove NAME`");
    char *name = remote_escape(invocation->operands[1]);
    char *path = xformat("faults/%s", name);
    int status = remote_command(invocation, "DELETE", path, NULL, print_removal);
    free(path);
    free(name);
    return status;
}

static void print_networks(const json_t *answer)
{
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(answer, "active"), i, item) {
        printf("%s on the %s side", json_text_at(item, "profile"), json_text_at(item, "side"));
        if (json_text_at(item, "listener"))
            printf(", for the listener %s", json_text_at(item, "listener"));
        if (json_text_at(item, "match"))
            printf(", for %s", json_text_at(item, "match"));
        if (json_number_at(item, "next_in_ms"))
            printf("; %s for another %" PRId64 "s", json_text_at(item, "phase"),
                   (json_number_at(item, "next_in_ms") + 999) / 1000);
        putchar('\n');
    }
    if (i > 0)
        return;
    fputs("No network is simulated. There are:", stdout);
    json_array_foreach (json_object_get(answer, "profiles"), i, item)
        printf(" %s", json_string_value(item));
    putchar('\n');
}

static int network(const struct invocation *invocation)
{
    if (invocation->operand_count == 0)
        return remote_command(invocation, "GET", "network", NULL, print_networks);
    return send_with_pairs(invocation, 1, "PUT", "network",
                           json_pack("{so}", "profile", json_from_text(invocation->operands[0])),
                           print_networks);
}

static void print_reset(const json_t *answer)
{
    (void)answer;
    puts(
        "Back to the file's faults and network; breakers, budgets, history and audit are cleared.");
}

static int reset(const struct invocation *invocation)
{
    return remote_command(invocation, "POST", "reset", NULL, print_reset);
}

const struct command command_fault = {
    .name = "fault",
    .operands = "add NAME KEY=VALUE... | list | remove NAME",
    .min_operands = 1,
    .max_operands = 32,
    .flags = WITH_REMOTE,
    .run = fault,
    .summary = "Make requests fail on purpose",
    .details = "The keys are those of a [fault] section:\n"
               "  action    'status 503', refuse, reset, hang, dns, 'cut 10KiB', 'delay 2s', "
               "lose-response\n"
               "  side      upstream, where retryd retries, or client, where the app meets it\n"
               "  match, methods, listener    which requests\n"
               "  first, rate, for            how many of them, what share, or for how long\n"
               "  retry_after                 for a status\n"
               "Example: retryd fault add login match=api.test/login action='status 503' first=2",
};

const struct command command_network = {
    .name = "network",
    .operands = "[PROFILE [side=SIDE] [listener=NAME] [match=PATTERN]]",
    .max_operands = 4,
    .flags = WITH_REMOTE,
    .run = network,
    .summary = "Simulate a bad network, at once",
    .details =
        "Profiles: gprs, edge, 3g, 4g, offline, blocked, subway, handover, carrier-block, and\n"
        "the file's [network] sections; none clears. Without one, shows what is active.\n"
        "The side is upstream, where retryd retries, or client, where the app meets it.",
};

const struct command command_reset = {
    .name = "reset",
    .operands = "",
    .flags = WITH_REMOTE,
    .run = reset,
    .summary = "Start afresh between tests",
    .details = "Goes back to the file's faults and network, and clears breakers, budgets, "
               "history\nand the audit.",
};
