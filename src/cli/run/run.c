/* `retryd run`: one command behind a proxy of its own. */
#include "session.h"

#include "retryd/observe/suggestions.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static void write_totals(const struct session *session, struct buffer *out)
{
    const struct shared *shared = &session->daemon.shared;
    struct totals totals = recent_totals(shared->recent);
    const int64_t *outcomes = totals.outcomes;
    int64_t requests = -shared->parsed_tunnels;
    for (int i = 0; i < OUTCOME_COUNT; i++)
        requests += outcomes[i];
    if (requests + shared->parsed_tunnels == 0 && !shared->active_requests && !session->cut) {
        buffer_add_text(out, session->captures
                                 ? "the command made no connection"
                                 : "nothing used the proxy: the command made no request, ignores "
                                   "http_proxy, or found its hosts in no_proxy; --capture takes "
                                   "its connections whatever it does");
        return;
    }
    buffer_printf(out, "%" PRId64 " request%s, %" PRId64 " rescued by a retry, %" PRId64 " failed",
                  requests, plural(requests), totals.rescued - shared->parsed_rescues,
                  outcomes[OUTCOME_FAILED] + outcomes[OUTCOME_REJECTED]);
    if (totals.left)
        buffer_printf(out, ", %" PRId64 " gave up waiting", totals.left);
}

static void write_advice(const struct shared *shared, struct buffer *out)
{
    json_t *causes = recent_causes(shared->recent);
    json_t *suggestions = suggestions_to_json(shared->recent, shared->config);
    advice_write(causes, suggestions, out);
    json_decref(causes);
    json_decref(suggestions);
    HOLD(&shared->recent->lock);
    if (shared->recent->causes.count > LISTED_CAUSES)
        buffer_add_text(out, "\nOthers failed too; --set log.access=stderr shows every request.");
}

static void summarise(const struct session *session, struct buffer *out)
{
    const struct shared *shared = &session->daemon.shared;
    write_totals(session, out);
    if (shared->sealed_tunnels)
        buffer_printf(
            out, "; %" PRId64 " HTTPS tunnel%s passed unseen (--intercept retries inside them)",
            shared->sealed_tunnels, plural(shared->sealed_tunnels));
    if (shared->refused_handshakes)
        buffer_printf(out,
                      "; %" PRId64
                      " connection%s left on seeing our certificate, so the command may "
                      "pin one or have its own trust store",
                      shared->refused_handshakes, plural(shared->refused_handshakes));
    if (session->misses.escaped)
        buffer_printf(out,
                      "; %" PRId64 " connection%s went past the capture, since a program forbids "
                      "debugging or descriptors ran out",
                      session->misses.escaped, plural(session->misses.escaped));
    if (session->misses.has_lost_calls)
        buffer_add_text(out, "; a signal seems to have ended a connect() before capture saw it "
                             "(Linux 7.4 prevents that, and so does SA_RESTART on the handler)");
    if (session->cut)
        buffer_printf(out, "; cut %" PRId64 " connection%s that outlasted the command",
                      session->cut, plural(session->cut));
    relayed_hosts_write(shared->relayed, out);
    write_advice(shared, out);
}

/* Only the first line is all our own. The rest has URLs, so it goes in a fence that none can end.
 */
static void append_as_markdown(FILE *file, const char *path, struct slice summary)
{
    struct slice totals;
    struct buffer fence = {0};
    slice_cut(&summary, '\n', &totals);
    buffer_add_text(&fence, "```");
    while (slice_search(summary, buffer_slice(&fence)) < summary.len)
        buffer_add_text(&fence, "`");
    fprintf(file, "\n\n**retryd:** %.*s\n", SLICE_ARG(totals));
    if (summary.len)
        fprintf(file, "\n%stext\n%.*s\n%s\n", buffer_text(&fence), SLICE_ARG(summary),
                buffer_text(&fence));
    if (fflush(file) != 0)
        failure("cannot write %s: %s", path, strerror(errno));
    buffer_clear(&fence);
}

static int run(const struct invocation *invocation)
{
    struct session session;
    struct child child = {invocation->operands};
    struct buffer summary = {0};
    const char *path = flag_value(invocation, FLAG_SUMMARY, NULL);
    FILE *markdown = path ? fopen(path, "ae") : NULL;
    if (path && !markdown)
        return usage_error(invocation, "--summary: cannot write '%s': %s", path, strerror(errno));
    int status = session_init(&session, invocation);
    if (!flag_given(invocation, FLAG_OWN_SERVERS))
        session.wrapping.own_servers = own_servers_new();
    if (!status)
        status = session_start_proxy(&session, invocation, "admin.listen=off\nadmin.token_file=\n");
    if (!status)
        status = session_run(&session, &child);
    if (child.pid)
        summarise(&session, &summary);
    session_fini(&session);
    if (summary.len)
        fprintf(stderr, "retryd: %s\n", buffer_text(&summary));
    if (summary.len && markdown)
        append_as_markdown(markdown, path, buffer_slice(&summary));
    if (markdown)
        fclose(markdown);
    buffer_clear(&summary);
    launcher_repeat_interrupt(&session.launcher, status);
    return status;
}

const struct command command_run = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT]...",
    .min_operands = 1,
    .max_operands = INT32_MAX,
    .flags = WITH_SESSION | WITH(FLAG_OWN_SERVERS) | WITH(FLAG_SUMMARY),
    .run = run,
    .summary = "Run one command behind a private proxy",
    .details = "Sets the proxy and CA variables that curl, git, wget, apt, Python, Node and Java\n"
               "read. A proxy that was set already becomes the parent. The terminal, signals and\n"
               "the exit status pass through. At the end, stderr says what was rescued, and what\n"
               "failed and why. Under --capture, sudo and other setuid programs gain no rights.",
};
