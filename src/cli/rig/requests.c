/* `retryd requests`: lists what a running daemon's clients have sent, or shows one request. */
#include "remote.h"

#include <inttypes.h>
#include <stdio.h>

static const enum flag conditions[] = {FLAG_MATCH, FLAG_METHOD, FLAG_STATUS, FLAG_BODY};

/* `of_unkept` asks instead for the requests of which --body cannot tell. */
static char *path_of_list(const struct invocation *invocation, bool of_unkept)
{
    struct buffer path = {0};
    char separator = of_unkept ? '&' : '?';
    buffer_add_text(&path, of_unkept ? "requests?unkept=true" : "requests");
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        if (!flag_given(invocation, conditions[i]) || (of_unkept && conditions[i] == FLAG_BODY))
            continue;
        char *value = remote_escape(flag_value(invocation, conditions[i], ""));
        buffer_printf(&path, "%c%s=%s", separator, flag_table[conditions[i]].name, value);
        separator = '&';
        free(value);
    }
    return buffer_take_text(&path);
}

/* Traffic must not steer the terminal, so only its newlines pass as they are. */
static void print_text(const char *text)
{
    struct buffer safe = {0};
    for (struct slice rest = slice_of(text), line; rest.len;) {
        slice_cut(&rest, '\n', &line);
        buffer_add_printable(&safe, line);
        buffer_add_text(&safe, "\n");
    }
    fputs(buffer_text(&safe), stdout);
    buffer_clear(&safe);
}

static void print_line(const json_t *record, const char *url)
{
    char status[MAX_DIGITS + 1] = "-";
    if (json_number_at(record, "status"))
        digits_write(status, (uint64_t)json_number_at(record, "status"));
    const char *outcome = json_text_or_empty(record, "outcome");
    bool is_error = is_one_of(outcome, "ok recovered") &&
                    (json_number_at(record, "status") >= FIRST_ERROR_STATUS ||
                     json_number_at(record, "grpc_status"));
    char *line = xformat("%-6" PRId64 " %-3s %-9s %s %s", json_number_at(record, "id"), status,
                         is_error ? "error" : outcome, json_text_or_empty(record, "method"), url);
    print_text(line);
    free(line);
}

static void print_fields(const json_t *fields)
{
    const json_t *header = NULL;
    size_t at = 0;
    json_array_foreach (fields, at, header) {
        char *line = xformat("%s: %s", json_text_or_empty(header, "name"),
                             json_text_or_empty(header, "value"));
        print_text(line);
        free(line);
    }
}

static void print_message(const char *title, const json_t *message, const json_t *content)
{
    printf("\n%s\n", title);
    print_fields(json_object_get(message, "headers"));
    const char *why = json_text_at(message, json_text_at(message, "_error") ? "_error" : "comment");
    if (why || *json_text_or_empty(content, "text"))
        putchar('\n');
    if (why)
        printf("(%s)\n", why);
    if (json_text_at(content, "encoding") || json_text_at(content, "_encoding"))
        puts("(the body is not text; --json has it in base64)");
    else
        print_text(json_text_or_empty(content, "text"));
    print_fields(json_object_get(message, "_trailers"));
}

static void print_one(const json_t *record)
{
    const json_t *request = json_object_get(json_object_get(record, "entry"), "request");
    const json_t *response = json_object_get(json_object_get(record, "entry"), "response");
    print_line(record, json_text_or_empty(request ? request : record, "url"));
    if (!request) {
        puts("Headers and bodies need rig.enabled and rig.record, and retryd's own user or its "
             "token.");
        return;
    }
    print_message("Sent:", request, json_object_get(request, "postData"));
    print_message("Got:", response, json_object_get(response, "content"));
}

static void print_list(const json_t *records)
{
    for (size_t i = json_array_size(records); i-- > 0;)
        print_line(json_array_get(records, i),
                   json_text_or_empty(json_array_get(records, i), "url"));
}

static int show_one(const struct invocation *invocation)
{
    bool is_narrowed = flag_given(invocation, FLAG_SHARD) || flag_given(invocation, FLAG_EXPECT);
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        is_narrowed |= flag_given(invocation, conditions[i]);
    if (is_narrowed || !slice_to_number(slice_of(invocation->operands[0]), &(int64_t){0}))
        return usage_error(invocation, "ID is a number from the list, and takes no conditions");
    char *path = xformat("requests/%s", invocation->operands[0]);
    int status = remote_command(invocation, "GET", path, NULL, print_one);
    free(path);
    return status;
}

/* Returns a status other than 0, after a message, if --body may have missed a request. */
static int check_for_unkept(struct remote *remote, const struct invocation *invocation)
{
    char *path = path_of_list(invocation, true);
    json_t *unkept = remote_call(remote, "GET", path, NULL);
    int status = remote->status;
    if (json_array_size(unkept))
        status = failure("the body of request %" PRId64
                         " was not kept, so --body cannot tell; --match can leave it out",
                         json_number_at(json_array_get(unkept, 0), "id"));
    json_decref(unkept);
    free(path);
    return status;
}

static int requests(const struct invocation *invocation)
{
    const char *expect = flag_value(invocation, FLAG_EXPECT, NULL);
    int64_t expected = 0;
    if (invocation->operand_count)
        return show_one(invocation);
    if (expect && !slice_to_number(slice_of(expect), &expected))
        return usage_error(invocation, "--expect takes a number");
    if (flag_given(invocation, FLAG_MATCH) && invocation->values[FLAG_MATCH][1])
        return usage_error(invocation, "it takes one --match");
    struct remote remote;
    char *path = path_of_list(invocation, false);
    json_t *records = remote_open(&remote, invocation, path);
    int status = remote.status;
    if (records)
        print_as_asked(invocation, records, print_list);
    if (records && expect && (int64_t)json_array_size(records) != expected)
        status = failure("%" PRId64 " expected, and %zu found", expected, json_array_size(records));
    if (records && flag_given(invocation, FLAG_BODY) && check_for_unkept(&remote, invocation) &&
        expect)
        status = EXIT_FAILURE;
    json_decref(records);
    remote_fini(&remote);
    free(path);
    return status;
}

const struct command command_requests = {
    .name = "requests",
    .operands = "[ID]",
    .max_operands = 1,
    .flags = WITH_REMOTE | WITH(FLAG_MATCH) | WITH(FLAG_METHOD) | WITH(FLAG_STATUS) |
             WITH(FLAG_BODY) | WITH(FLAG_SHARD) | WITH(FLAG_EXPECT),
    .run = requests,
    .summary = "List what was sent, or show one request",
    .details = "It looks at the last 1,000 requests, and lists them oldest first.\n"
               "Headers, bodies and query values need rig.record.",
};
