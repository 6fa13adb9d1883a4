/* The program's entry: parses the command line and runs the command. */
#include "cli.h"

#include <ares.h>
#include <curl/curl.h>
#include <errno.h>
#include <event2/event.h>
#include <stdio.h>
#include <string.h>

static int run(const struct invocation *invocation)
{
    if (flag_given(invocation, FLAG_HELP))
        print_help(invocation->command);
    else if (flag_given(invocation, FLAG_VERSION))
        printf("retryd %s\nlibcurl %s, libevent %s, c-ares %s\n", RETRYD_VERSION,
               curl_version_info(CURLVERSION_NOW)->version, event_get_version(),
               ares_version(NULL));
    else
        return invocation->command->run(invocation);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct invocation invocation;
    int status = invocation_parse(&invocation, argc, argv) ? run(&invocation) : EXIT_USAGE;
    invocation_fini(&invocation);
    /* A large write that has failed leaves nothing to flush. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS)
        return failure("cannot write the output: %s", strerror(errno));
    return status;
}
