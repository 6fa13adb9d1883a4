#include "breaker.h"

#include "remote.h"

#include <inttypes.h>
#include <stdio.h>

char *breaker_in_words(const json_t *row)
{
    const char *state = json_text_or_empty(row, "state");
    if (strcmp(json_text_or_empty(row, "mode"), "auto") != 0)
        return xformat("%s, forced", state);
    if (json_is_integer(json_object_get(row, "probe_in_ms")))
        return xformat("open, probe in %" PRId64 "s",
                       (json_number_at(row, "probe_in_ms") + 999) / 1000);
    return xstrdup(strcmp(state, "half_open") == 0 ? "half-open" : state);
}

static void print_breaker(const json_t *row)
{
    char *state = breaker_in_words(row);
    printf("%s: %s\n", json_text_or_empty(row, "upstream"), state);
    free(state);
}

static int breaker(const struct invocation *invocation)
{
    char *name = remote_escape(invocation->operands[0]);
    char *path = xformat("upstreams/%s/breaker", name);
    int exit_status =
        is_one_of(invocation->operands[1], "open closed auto")
            ? remote_command(invocation, "PUT", path,
                             json_pack("{ss}", "mode", invocation->operands[1]), print_breaker)
            : usage_error(invocation, "expected open, closed or auto, not '%s'",
                          invocation->operands[1]);
    free(path);
    free(name);
    return exit_status;
}

const struct command command_breaker = {
    .name = "breaker",
    .operands = "HOST:PORT open|closed|auto",
    .min_operands = 2,
    .max_operands = 2,
    .flags = WITH_REMOTE,
    .run = breaker,
    .summary = "Force an upstream's breaker, or let it go",
    .details =
        "A forced breaker stays as it is until `auto`, which closes it and starts counting\nagain.",
};
