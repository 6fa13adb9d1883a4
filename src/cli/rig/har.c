/* `retryd har`: prints or saves a running daemon's recording. */
#include "remote.h"

#include "retryd/base/file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int save(const char *path, const char *text)
{
    const char *problem = file_write_private(path, slice_of(text));
    return problem ? failure("cannot write %s: %s", path, problem) : EXIT_SUCCESS;
}

/* Makes stdout private if it is an empty file, which the shell has made for this and is no log. */
static int print(const char *text)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        fchmod(STDOUT_FILENO, 0600);
    return puts(text) < 0;
}

static int har(const struct invocation *invocation)
{
    struct remote remote;
    json_t *file = remote_open(&remote, invocation, "har");
    const char *path = flag_value(invocation, FLAG_OUTPUT, NULL);
    const char *comment = json_text_at(json_object_get(file, "log"), "comment");
    char *text = file ? must(json_dumps(file, JSON_INDENT(2))) : NULL;
    int status = !text ? remote.status : path ? save(path, text) : print(text);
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
    .details = "Secrets are redacted in requests and in responses, and the file has mode 0600.\n"
               "rig.replay plays it back.",
};
