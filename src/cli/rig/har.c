#include "remote.h"

#include <stdio.h>

static int har(const struct invocation *invocation)
{
    struct remote remote;
    json_t *file =
        remote_init(&remote, invocation) ? remote_call(&remote, "GET", "har", NULL) : NULL;
    const char *path = flag_value(invocation, FLAG_OUTPUT, NULL);
    const char *comment = json_text_at(json_object_get(file, "log"), "comment");
    char *text = file ? must(json_dumps(file, JSON_INDENT(2))) : NULL;
    int status = !text ? remote.status : path ? write_file(path, slice_of(text)) : puts(text) < 0;
    if (comment)
        fprintf(stderr, "retryd: %s\n", comment);
    free(text);
    json_decref(file);
    remote_fini(&remote);
    return status;
}

const struct command command_har = {
    .name = "har",
    .operands = "",
    .flags = WITH_REMOTE | WITH(FLAG_OUTPUT) | WITH(FLAG_SHARD),
    .run = har,
    .summary = "Print what rig.record has kept, as a HAR file",
    .details = "Credentials and cookies are redacted, but not what response bodies hold.\n"
               "rig.replay plays it back.",
};
