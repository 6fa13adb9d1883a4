/* `retryd reload`: has a running daemon read its configuration again. */
#include "remote.h"

#include <inttypes.h>
#include <stdio.h>

static void print_reload(const json_t *answer)
{
    const char *file = json_text_at(answer, "file");
    int64_t count = json_number_at(answer, "change_count");
    size_t i = 0;
    const json_t *line = NULL;
    json_array_foreach (json_object_get(answer, "warnings"), i, line)
        fprintf(stderr, "%s\n", json_string_value(line));
    printf("Reloaded %s, with %" PRId64 " change%s\n", file ? file : "the defaults", count,
           plural(count));
    json_array_foreach (json_object_get(answer, "changes"), i, line)
        printf("  %s\n", json_string_value(line));
}

static int reload(const struct invocation *invocation)
{
    return remote_command(invocation, "POST", "reload", json_object(), print_reload);
}

const struct command command_reload = {
    .name = "reload",
    .operands = "",
    .flags = WITH_REMOTE,
    .run = reload,
    .summary = "Have a running daemon read its configuration again",
    .details = "All of it takes effect, or none, as with SIGHUP. Requests under way keep their\n"
               "settings, breakers keep their state, and the access log is opened afresh.",
};
