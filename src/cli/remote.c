#include "remote.h"

#include "loading.h"
#include "retryd/io/offload.h"

#include <curl/curl.h>
#include <event2/http.h>

enum { TIMEOUT_SECONDS = 10, MAX_ANSWER_BYTES = 256 * 1024 * 1024 };

static char *given_address(const struct invocation *invocation)
{
    struct slice text = slice_of(flag_value(invocation, FLAG_ADMIN, ""));
    struct host_port host_port;
    int64_t port = 0;
    slice_consume(&text, "http://");
    text.len -= text.len && text.ptr[text.len - 1] == '/';
    if (!slice_to_number(text, &port) && !host_port_parse(text, NO_PORT, &host_port) &&
        host_port.port > 0)
        return xstrdup(host_port_format(&host_port).text);
    usage_error(invocation, "--admin takes ADDRESS:PORT, as in 127.0.0.1:7388");
    return NULL;
}

static char *configured_address(const struct config *config, bool quiet)
{
    const struct address *address = &config->admin.listen.items[0];
    if (config->admin.listen.count == 0 || address_port(address) == 0) {
        if (!quiet)
            failure("admin.listen names no fixed port; say where the daemon's is with --admin");
        return NULL;
    }
    struct address reachable = address_to_dial(address);
    return xstrdup(address_format(&reachable).text);
}

static void warn_of_idle_settings(const struct invocation *invocation)
{
    for (char **each = invocation->values[FLAG_SET]; each && *each; each++) {
        struct slice key = slice_first(slice_of(*each), strcspn(*each, "="));
        if (!slice_consume(&key, "admin."))
            fprintf(stderr,
                    "retryd: --set %.*s does not reach the daemon; change its file and reload\n",
                    SLICE_ARG(key));
    }
}

/* Returns false after a message. */
static bool remote_init(struct remote *remote, const struct invocation *invocation)
{
    /* `device` can do without a daemon, unless one is named. */
    bool quiet = invocation->command == &command_device && !flag_given(invocation, FLAG_ADMIN);
    *remote = (struct remote){.quiet = quiet, .shard = flag_value(invocation, FLAG_SHARD, NULL)};
    if (invocation->command != &command_device)
        warn_of_idle_settings(invocation);
    struct config_notes notes = {0};
    struct config *config = load_config_of_daemon(invocation, &notes);
    /* With --admin, a probe goes on working while the file has a mistake. */
    if (flag_given(invocation, FLAG_ADMIN))
        remote->address = given_address(invocation);
    else if (config)
        remote->address = configured_address(config, quiet);
    if (!config)
        print_notes(&notes);
    config_notes_clear(&notes);
    if (config && config->admin.token_file)
        remote->token = token_read(config->admin.token_file, &remote->why_no_token);
    else
        complain(&remote->why_no_token, "name its file with --set admin.token_file=FILE");
    config_release(config);
    remote->status = remote->address ? EXIT_SUCCESS : EXIT_USAGE;
    return remote->address != NULL;
}

json_t *remote_open(struct remote *remote, const struct invocation *invocation, const char *path)
{
    return remote_init(remote, invocation) ? remote_call(remote, "GET", path, NULL) : NULL;
}

void remote_fini(struct remote *remote)
{
    free(remote->address);
    free(remote->token);
    buffer_clear(&remote->why_no_token);
}

char *remote_escape(const char *text)
{
    return must(evhttp_uriencode(text, -1, 0));
}

static size_t on_bytes(char *bytes, size_t one, size_t count, void *context)
{
    (void)one;
    struct buffer *answer = context;
    buffer_add(answer, (struct slice){bytes, count});
    return answer->len <= MAX_ANSWER_BYTES ? count : 0;
}

static CURLcode perform(const struct remote *remote, const char *method, const char *path,
                        const char *body, struct buffer *answer, long *status)
{
    CURL *easy = must(curl_easy_init());
    char *shard = remote_escape(remote->shard ? remote->shard : "");
    char *url = xformat("http://%s/api/v1/%s%s%s", remote->address, path,
                        !remote->shard      ? ""
                        : strchr(path, '?') ? "&shard="
                                            : "?shard=",
                        shard);
    free(shard);
    struct curl_slist *headers = must(curl_slist_append(NULL, "Content-Type: application/json"));
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, ""); /* http_proxy probably names this very daemon */
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, remote->token);
    if (body)
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, answer);
    CURLcode code = curl_easy_perform(easy);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    free(url);
    return code;
}

static json_t *call(struct remote *remote, const char *method, const char *path, json_t *body)
{
    struct buffer text = {0};
    struct buffer bytes = {0};
    struct buffer why = {0};
    long status = 0;
    if (body)
        json_write_line(body, &text);
    CURLcode code =
        perform(remote, method, path, body ? buffer_text(&text) : NULL, &bytes, &status);
    json_t *answer = json_loadb(buffer_text(&bytes), bytes.len, 0, NULL);
    if (code == CURLE_COULDNT_CONNECT)
        complain(&why,
                 "no daemon answers at %s. Start one with `retryd`, or say where its admin port is "
                 "with --admin",
                 remote->address);
    else if (code != CURLE_OK)
        complain(&why, "no answer from %s: %s", remote->address, curl_easy_strerror(code));
    else if (status == 401 && !remote->token)
        complain(&why, "the daemon wants its admin token: %s", buffer_text(&remote->why_no_token));
    else if (status == 401)
        complain(&why, "the daemon has another admin token; SIGHUP makes it read a changed one");
    else if (status >= 300 && json_text_at(answer, "error"))
        complain(&why, "%s", json_text_at(answer, "error"));
    else if (status >= 300 || !answer)
        complain(&why, "%s is not retryd's admin port, which is 7388 by default", remote->address);
    if (why.len) {
        remote->status = status == 400 && answer ? EXIT_USAGE : EXIT_FAILURE;
        if (!remote->quiet)
            failure("%s", buffer_text(&why));
        json_decref(answer);
        answer = NULL;
    }
    buffer_clear(&text);
    buffer_clear(&bytes);
    buffer_clear(&why);
    return answer;
}

struct waiting_call {
    struct job job;
    struct remote *remote;
    const char *method, *path;
    json_t *body, *answer;
};

static void work_call(struct job *job)
{
    struct waiting_call *waiting = CONTAINER_OF(job, struct waiting_call, job);
    waiting->answer = call(waiting->remote, waiting->method, waiting->path, waiting->body);
}

static void on_answered(struct job *job)
{
    loop_stop(CONTAINER_OF(job, struct waiting_call, job)->remote->loop);
}

json_t *remote_call(struct remote *remote, const char *method, const char *path, json_t *body)
{
    if (!remote->loop)
        return call(remote, method, path, body);
    struct waiting_call waiting = {{work_call, on_answered}, remote, method, path, body};
    struct offload *offload = must(offload_new(remote->loop));
    offload_submit(offload, &waiting.job);
    loop_run(remote->loop);
    offload_free(offload);
    return waiting.answer;
}

int remote_command(const struct invocation *invocation, const char *method, const char *path,
                   json_t *body, void (*print)(const json_t *answer))
{
    struct remote remote;
    json_t *answer = remote_init(&remote, invocation)
                         ? remote_call(&remote, method, path, json_incref(body))
                         : NULL;
    if (answer)
        print_as_asked(invocation, answer, print);
    json_decref(answer);
    json_decref(body);
    remote_fini(&remote);
    return remote.status;
}

/* A header may be repeated, and a file is named as the daemon will find it. */
static bool add_pair(json_t *body, const char *key, const char *value)
{
    char *absolute = same_text(key, "body_file") ? realpath(value, NULL) : NULL;
    json_t *text = json_from_text(absolute ? absolute : value);
    free(absolute);
    if (!same_text(key, "header"))
        return json_object_set_new(body, key, text) == 0;
    if (!json_object_get(body, key))
        json_object_set_new(body, key, json_array());
    return json_array_append_new(json_object_get(body, key), text) == 0;
}

int remote_command_with_pairs(const struct invocation *invocation, int first, const char *method,
                              const char *path, json_t *body, void (*print)(const json_t *))
{
    if (flag_given(invocation, FLAG_SHARD))
        add_pair(body, "shard", flag_value(invocation, FLAG_SHARD, ""));
    for (int i = first; i < invocation->operand_count; i++) {
        const char *pair = invocation->operands[i];
        char *key = slice_dup(slice_first(slice_of(pair), strcspn(pair, "=")));
        bool is_added = strchr(pair, '=') && add_pair(body, key, pair + strlen(key) + 1);
        free(key);
        if (!is_added) {
            json_decref(body);
            return usage_error(
                invocation, "expected KEY=VALUE, not '%s'; quote a value that has a space", pair);
        }
    }
    return remote_command(invocation, method, path, body, print);
}
