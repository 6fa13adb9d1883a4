/* `retryd fault`: adds, lists and removes a running daemon's faults. */
#include "remote.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_fault(const json_t *fault)
{
    static const char *const keys[] = {
        "match",     "side",     "methods", "endpoint",  "when_header", "when_query", "when_body",
        "operation", "listener", "shard",   "body_file", "retry_after", "rate",       "for"};
    printf("%s: %s;", json_text_at(fault, "name"),
           json_text_or_empty(fault, json_text_at(fault, "action") ? "action" : "sequence"));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_text_at(fault, keys[i]) && strcmp(json_text_at(fault, keys[i]), "100%") != 0)
            printf(" %s=%s", keys[i], json_text_at(fault, keys[i]));
    if (json_number_at(fault, "first"))
        printf(" first=%" PRId64, json_number_at(fault, "first"));
    printf("; hits: %" PRId64 "%s\n", json_number_at(fault, "hits"),
           json_is_true(json_object_get(fault, "active")) ? "" : ", spent");
    if (json_text_at(fault, "hidden_by"))
        printf("  It never strikes, since %s takes its requests first.\n",
               json_text_at(fault, "hidden_by"));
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

static int fault(const struct invocation *invocation)
{
    const char *action = invocation->operands[0];
    int count = invocation->operand_count;
    if (strcmp(action, "list") == 0 && count == 1)
        return remote_command(invocation, "GET", "faults", NULL, print_faults);
    if (strcmp(action, "add") == 0 && count >= 3)
        return remote_command_with_pairs(
            invocation, 2, "POST", "faults",
            json_pack("{so}", "name", json_from_text(invocation->operands[1])), print_fault);
    if (strcmp(action, "remove") != 0 || count != 2)
        return usage_error(invocation, "expected `add NAME action=...`, `list` or `remove NAME`");
    char *name = remote_escape(invocation->operands[1]);
    char *path = xformat("faults/%s", name);
    int status = remote_command(invocation, "DELETE", path, NULL, print_removal);
    free(path);
    free(name);
    return status;
}

const struct command command_fault = {
    .name = "fault",
    .operands = "add NAME KEY=VALUE... | list | remove NAME",
    .min_operands = 1,
    .max_operands = 32,
    .flags = WITH_REMOTE | WITH(FLAG_SHARD),
    .run = fault,
    .summary = "Make requests fail on purpose",
    .details =
        "The keys are those of a [fault] section:\n"
        "  action    'status 503', refuse, reset, hang, dns, 'cut 10KiB', 'delay 2s', "
        "lose-response,\n"
        "            'delay-response 2s', 'drip 1kbit', 'cut-upload 10KiB', 'grpc unavailable'\n"
        "  sequence  in its place, one step a request: 'pass, status 503, pass'\n"
        "  side      upstream, where retryd retries, or client, where the app meets it\n"
        "  match, methods, listener    which requests; also shard, endpoint, when_header,\n"
        "                              when_query, when_body and operation\n"
        "  first, rate, for            how many of them, what share, or for how long\n"
        "  body, body_file, header     of the answer; also retry_after\n"
        "Example: retryd fault add login match=api.test/login action='status 503' first=2",
};
