/* Every section and key. After a change here, run scripts/update-docs. */
#include "values/types.h"

#include <assert.h>

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

// clang-format off
#define AT(member) offsetof(struct retry_policy, member)
static const struct option_info retry_options[] = {
    {"max_retries", &type_count, AT(max_retries), "auto", 0, 100, .flags = MAY_BE_AUTO,
     .help = "Retries after the first attempt. `auto` is 6 with `strategy = auto`, or as many as fit in a "
             "longer `window`, and else 3. With "
             "a number and no `strategy`, the delays are exponential, but from 3 up the first is 25 ms."},
    {"strategy", &type_keyword, AT(strategy), "auto", WORDS("fixed", "linear", "exponential", "auto"),
     .flags = PRESENCE_MATTERS,
     .help = "With a base delay b, `fixed` waits b, b, b; `linear` (or `incremental`) b, 2b, 3b; "
             "`exponential` b, 2b, 4b. `auto` puts three quick retries before those, bridges a "
             "restart and learns how long an app waits."},
    {"base_delay", &type_duration, AT(base_delay_ms), "1s", 0, LONGEST_WAIT,
     .help = "The delay before the first retry that is not a quick one, before jitter."},
    {"multiplier", &type_factor, AT(multiplier_per_mille), "2", 1000, 100000,
     .help = "How much each exponential delay grows."},
    {"max_delay", &type_duration, AT(max_delay_ms), "30s", 0, LONGEST_WAIT,
     .help = "No delay is longer. Jitter still spreads delays at the cap, below it."},
    {"jitter", &type_keyword, AT(jitter), "proportional",
     WORDS("proportional", "none", "full", "equal", "decorrelated"),
     .help = "A delay d is drawn from d/2 to 3d/2 (`proportional`), 0 to d (`full`) or d/2 to d "
             "(`equal`). `decorrelated` ignores the strategy and draws from the base delay to "
             "three times the previous delay."},
    {"max_retry_after", &type_duration, AT(max_retry_after_ms), "auto", 0, LONGEST_WAIT,
     .flags = MAY_BE_AUTO,
     .help = "A response whose `Retry-After` is longer goes to the client at once. With `auto` it is waited for if it fits in the "
             "retry window; but for 5s at most with another `strategy`, and for 1m with `pace`. A duration also lifts the retry window of `strategy = auto`."},
    {"window", &type_duration, AT(window_ms), "auto", 1, LONGEST_WAIT, .flags = MAY_BE_AUTO,
     .help = "With `strategy = auto`, no retry begins later than this after the first failure. `auto` is 9s, "
             "or under `retryd run` 60s for a plain download, or more where other keys ask for that."},
    {"statuses", &type_statuses, AT(statuses), "auto", .flags = MAY_BE_AUTO,
     .help = "Statuses that are retried, if the request is repeatable. `auto` is 408, 429, 502-504, 520-524 and "
             "529. With `strategy = auto` it also gives a 500 the quick retries."},
    {"methods", &type_methods, AT(methods), "GET, HEAD, OPTIONS, TRACE, PUT, DELETE",
     .flags = DECIDES_SAFETY,
     .help = "Methods that may be repeated after they were sent."},
    {"idempotency_key", &type_keyword, AT(idempotency_key), "honor", WORDS("honor", "ignore", "add"),
     .flags = DECIDES_SAFETY,
     .help = "`honor`: a request with an `Idempotency-Key` or `X-Idempotency-Key` is repeatable. "
             "`add`: a request that is not repeatable also gets a new key, the same on every "
             "attempt. Add keys only for an upstream that acts on them."},
    {"any_method_statuses", &type_statuses, AT(any_method_statuses), "", .flags = DECIDES_SAFETY,
     .help = "Statuses that this upstream sends only before acting, such as 429. They are retried "
             "for every method."},
    {"grpc_codes", &type_grpc_codes, AT(grpc_codes), "", .flags = DECIDES_SAFETY,
     .help = "gRPC statuses after which a call may be repeated, such as `unavailable`, which also "
             "covers a lost connection. Set it in a route, for calls that are safe to run twice."},
    {"safe_posts", &type_safe_posts, AT(safe_posts), "", .flags = DECIDES_SAFETY,
     .help = "POSTs that only read are repeatable: with `graphql` a query, and with "
             "`jsonrpc:eth_get*` those methods. So are [some POSTs of git, npm and container "
             "registries](apis.md#posts-that-their-protocol-makes-safe), unless this says `none`."},
    {"pace", &type_switch, AT(pace), "off",
     .help = "After a 429, requests with the same credentials queue, and go at the rate that is "
             "accepted. It lifts the retry window of `strategy = auto`."},
    {"stale", &type_duration, AT(stale_ms), "off", 1, 30 * LONGEST_WAIT, .flags = MAY_BE_OFF,
     .help = "When retrying a GET stops, its last good answer is served if it is no older."},
    {"budget", &type_percent, AT(budget_per_mille), "20%", 0, 100000, .flags = MAY_BE_OFF,
     .help = "Retries and hedges per upstream, as a share of its requests over the last 10 s."},
    {"budget_reserve", &type_count, AT(budget_reserve), "10", 0, 1000000,
     .help = "Retries a second on top of the budget. Ten seconds' worth is there from the start."},
    {"hold_response", &type_size, AT(hold_response_bytes), "64KiB", 0, 64 * MIB,
     .help = "A response that declares at most this length is held until it is whole, for 1 s at "
             "most, so that a cut in it is retried unseen."},
    {"resume", &type_switch, AT(resume), "on",
     .help = "Continue a cut or stalled response: by a range if it has a strong validator, and else from a new "
             "copy that starts the same."},
    {"hold_packs", &type_auto_switch, AT(hold_packs), "auto", .flags = MAY_BE_AUTO,
     .help = "Hold a git pack on disk until it is whole, so that a cut one can be asked for again unseen. "
             "`auto` is on under `retryd run`."},
    {"hedge_after", &type_hedge, AT(hedge), "auto", 1, LONGEST_WAIT, .flags = MAY_BE_AUTO | MAY_BE_OFF,
     .help = "Send a second copy of a GET, HEAD or OPTIONS that has had no answer for this long, "
             "or for longer than this percentile of the upstream's recent answers. `auto` races only a "
             "plain download, after 5s. `off` also races no stalled body."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct timeouts, member)
static const struct option_info timeout_options[] = {
    {"connect", &type_duration, AT(connect_ms), "auto", 1, LONGEST_WAIT, .flags = MAY_BE_AUTO,
     .help = "DNS, TCP and TLS of one attempt. With `auto`, a new dial races a slow one after 5s, "
             "and the attempt lasts up to 2m; or 5s where a fallback or a stale answer could serve."},
    {"response", &type_duration, AT(response_ms), "off", 1, LONGEST_WAIT,
     .flags = MAY_BE_AUTO | MAY_BE_OFF | PRESENCE_MATTERS,
     .help = "From the last byte sent to the response head, per attempt. Off, a long poll lasts as "
             "long as the app waits. `auto` is 2m for a repeatable request, and off for any other."},
    {"total", &type_duration, AT(total_ms), "auto", 1, LONGEST_WAIT, .flags = MAY_BE_AUTO,
     .help = "All attempts and waits until the response starts. It stands still while an upload "
             "flows. With `auto`, no wait or retry begins after 10m, but an attempt under way goes "
             "on. A duration also lifts the retry window of `strategy = auto`."},
    {"idle", &type_duration, AT(idle_ms), "auto", 1, LONGEST_WAIT, .flags = MAY_BE_AUTO | MAY_BE_OFF,
     .help = "Silence in a request or response body, on either side. `auto` is 5m, but off for a "
             "response of undeclared length, since event streams go quiet."},
    {"tunnel_idle", &type_duration, AT(tunnel_idle_ms), "off", 1, LONGEST_WAIT, .flags = MAY_BE_OFF,
     .help = "Silence in a tunnel. When off, TCP keepalive finds dead peers."},
    {"client_header", &type_duration, AT(client_header_ms), "30s", 1, LONGEST_WAIT,
     .flags = NOT_IN_ROUTES,
     .help = "A request head that was begun and takes longer gets 408. A connection that is idle "
             "this long is closed, unless it is a tunnel."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct breaker_policy, member)
static const struct option_info breaker_options[] = {
    {"enabled", &type_switch, AT(enabled), "on",
     .help = "Whether there is a breaker."},
    {"failure_threshold", &type_count, AT(failure_threshold), "auto", 1, 1000000,
     .flags = MAY_BE_AUTO | MAY_BE_OFF,
     .help = "Failed requests in a row that open it for the whole host. `auto` gives each endpoint "
             "a breaker too, and opens none on a run that chance explains."},
    {"failure_rate", &type_percent, AT(failure_rate_per_mille), "off", 1, 1000, .flags = MAY_BE_OFF,
     .help = "The share of failed requests within `window` that opens it, once `min_requests` "
             "were seen there."},
    {"window", &type_duration, AT(window_ms), "30s", 10, LONGEST_WAIT,
     .help = "How far back `failure_rate` looks."},
    {"min_requests", &type_count, AT(min_requests), "20", 1, 1000000,
     .help = "The fewest requests that `failure_rate` judges by."},
    {"statuses", &type_statuses, AT(statuses), "502-504, 520-524, 529",
     .help = "Statuses that count as a failure, as network errors do."},
    {"open_timeout", &type_duration_range, AT(open_timeout), "1s..3s", 1, LONGEST_WAIT,
     .help = "How long it stays open. With a range, the time doubles after each failed probe."},
    {"probes", &type_count, AT(probes), "1", 1, 1000,
     .help = "Attempts let through at a time while it is half-open."},
    {"when_open", &type_keyword, AT(when_open), "reject", WORDS("reject", "wait"),
     .help = "`reject` answers 503 at once. `wait` queues requests until `timeouts.total`, and "
             "lets them go gradually on recovery."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct proxy_config, member)
static const struct option_info proxy_options[] = {
    {"listen", &type_listen, AT(listen), "127.0.0.1:7387", .flags = REQUIRED | NEEDS_RESTART,
     .help = "Where clients connect. Port 0 picks a free port. An address beyond loopback needs "
             "`allow_clients` or `auth_file`."},
    {"workers", &type_count, AT(workers), "1", 1, MAX_WORKERS, .flags = MAY_BE_AUTO | NEEDS_RESTART,
     .help = "Threads that serve clients. `auto` is one for each CPU that the process may use."},
    {"half_close", &type_keyword, AT(half_close), "cancel", WORDS("cancel", "wait"),
     .help = "What it means when a client closes its sending side while it waits: that it has "
             "left, or that it still wants the answer, as `nc -N` does."},
    {"on_failure", &type_keyword, AT(on_failure), "answer", WORDS("answer", "close"),
     .flags = PRESENCE_MATTERS,
     .help = "What a client gets for a network failure: a 502 or 504, or the end of its connection "
             "or stream, as it would directly. Under `retryd run` the default is `close`."},
    {"via", &type_keyword, AT(via), "auto", WORDS("auto", "on"),
     .help = "`auto` puts `Via` on responses and on requests that a parent reads, and finds loops "
             "by `CDN-Loop`. `on` puts `Via` on every request, though nginx then does not compress."},
    {"drain_timeout", &type_duration, AT(drain_timeout_ms), "10s", 0, LONGEST_WAIT,
     .help = "After SIGTERM, how long requests and tunnels may take to finish. Under `retryd run`, how "
             "long an upload may stand still once the command has ended."},
    {"allow_clients", &type_ranges, AT(allow_clients), "",
     .help = "If set, other clients get 403, on listeners too. Loopback is not implied."},
    {"auth_file", &type_path, AT(auth_file), "",
     .help = "Lines of `USER:HASH`, with crypt(3) hashes. If set, a client without the right "
             "`Proxy-Authorization: Basic` gets 407, on listeners too."},
    {"deny_targets", &type_ranges, AT(deny_targets), "link-local", .flags = MAY_BE_OFF,
     .help = "Addresses that are never dialled, whatever name leads to them. The default keeps "
             "clients from most clouds' metadata services."},
    {"remote_loopback", &type_switch, AT(remote_loopback), "off",
     .help = "Whether clients on other machines may reach this machine's loopback."},
    {"secret_names", &type_secret_names, AT(secret_names), "",
     .help = "Names of headers, parameters and members to add to the [table of secrets](secrets.md), "
             "or with `!` to take out. `*` stands for any run of characters."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct limits_config, member)
static const struct option_info limit_options[] = {
    {"max_connections", &type_count, AT(max_connections), "16384", 1, 10000000,
     .help = "Client connections; one more gets 503. Idle ones are closed first if it is 16384 or "
             "more, or if descriptors or memory run short."},
    {"memory", &type_size, AT(memory_bytes), "auto", MIB, 1024 * GIB, .flags = MAY_BE_AUTO,
     .help = "All bodies and buffers together; see [Limits](limits.md#memory). `auto`: 64MiB, or "
             "less under a cgroup's or the process's limit."},
    {"max_header_size", &type_size, AT(max_header_bytes), "64KiB", KIB, 256 * KIB,
     .help = "One head. A larger request gets 431, and a larger response becomes 502."},
    {"max_upstreams", &type_count, AT(max_upstreams), "10000", 1, 10000000,
     .help = "Upstreams whose breaker and budget are remembered. The one idle longest makes room, those with a closed breaker first; "
             "if all are busy, a request for another gets 503."},
    {"body_memory", &type_size, AT(body_memory_bytes), "256KiB", 0, GIB,
     .help = "How much of a request body stays in memory. A larger one goes to an unlinked file "
             "in `spool_dir`, and so do smaller ones when `memory` is tight."},
    {"replay_body", &type_size, AT(replay_body_bytes), "1GiB", 0, 1024 * GIB,
     .help = "A larger body streams once, with no retry after its first byte."},
    {"spool_total", &type_size, AT(spool_total_bytes), "4GiB", 0, 65536 * GIB,
     .help = "All spool files together. A body that does not fit streams once."},
    {"stale_total", &type_size, AT(stale_total_bytes), "32MiB", 0, 1024 * GIB,
     .help = "All answers that `retry.stale` keeps, besides `memory`. One may take a quarter."},
    {"spool_dir", &type_path, AT(spool_dir), "",
     .help = "Where spool files go. Empty: `$TMPDIR`, or else `/var/tmp`."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct dns_config, member)
static const struct option_info dns_options[] = {
    {"servers", &type_servers, AT(servers), "", .flags = NEEDS_RESTART,
     .help = "Name servers. Empty: the system resolves names, as it does for other programs."},
    {"hosts", &type_aliases, AT(hosts), "",
     .help = "Addresses to dial for names or for other addresses, such as `10.0.2.2=127.0.0.1`. "
             "They are dialled directly, not through the parent. Repeat a name to give it several."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct tls_config, member)
static const struct option_info tls_options[] = {
    {"intercept", &type_hosts_and_exceptions, AT(intercept), "",
     .help = "Hosts whose HTTPS is decrypted, so that it can be retried. `*` stands for any run of "
             "characters, and `!` makes an exception. Their clients must trust the CA."},
    {"ca_dir", &type_path, AT(ca_dir), "", .flags = NEEDS_RESTART | PRESENCE_MATTERS,
     .help = "Holds `ca.pem` and `ca.key`, which are made on first use. Empty: `ca` in systemd's "
             "state folder, or else `$XDG_DATA_HOME/retryd/ca` (`~/.local/share` if that is not set)."},
    {"trust", &type_path, AT(trust), "", .flags = NEEDS_RESTART,
     .help = "A PEM file of CAs to trust for upstreams and the parent, besides the system's."},
    {"http2", &type_auto_switch, AT(http2), "auto", .flags = MAY_BE_AUTO,
     .help = "`auto`: clients may speak HTTP/2, and upstreams are offered what the client speaks. "
             "`on`: upstreams are always offered it over TLS. `off`: HTTP/1.1 on both sides."},
    {"intercept_grpc", &type_switch, AT(intercept_grpc), "off",
     .help = "Also intercept clients that offer only HTTP/2, as gRPC's do. They too must then trust "
             "the CA."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct parent_config, member)
static const struct option_info parent_options[] = {
    {"url", &type_parent, AT(url), "", .flags = PRESENCE_MATTERS,
     .help = "`http://`, `https://` or `socks5h://`, then `[USER:PASSWORD@]HOST[:PORT]`, with "
             "special characters percent-encoded. Only `retryd run` takes it from "
             "`http_proxy`. `check --dump` hides the password."},
    {"http_url", &type_parent, AT(http_url), "", .flags = PRESENCE_MATTERS,
     .help = "In place of `url`, for plain HTTP."},
    {"https_url", &type_parent, AT(https_url), "", .flags = PRESENCE_MATTERS,
     .help = "In place of `url`, for HTTPS and tunnels."},
    {"bypass", &type_host_patterns, AT(bypass), "",
     .help = "Hosts that are dialled directly."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct admin_config, member)
static const struct option_info admin_options[] = {
    {"listen", &type_listen, AT(listen), "127.0.0.1:7388", .flags = MAY_BE_OFF | NEEDS_RESTART,
     .help = "Where the dashboard, the API and the metrics are served. An address beyond loopback "
             "needs `token_file`."},
    {"token_file", &type_path, AT(token_file), "",
     .help = "Holds a token. If set, the API and `/metrics` need `Authorization: Bearer TOKEN`."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct log_config, member)
static const struct option_info log_options[] = {
    {"level", &type_keyword, AT(level), "info", WORDS("error", "warning", "info", "debug"),
     .flags = PRESENCE_MATTERS,
     .help = "The least important message that goes to stderr. `debug` adds each decision as it "
             "is made. The access log does not depend on it."},
    {"format", &type_keyword, AT(format), "text", WORDS("text", "json"),
     .help = "Of messages and access records."},
    {"access", &type_path, AT(access), "stderr", WORDS("stderr", "stdout"),
     .flags = MAY_BE_OFF | PRESENCE_MATTERS,
     .help = "Where the record of each request goes."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct trace_config, member)
static const struct option_info trace_options[] = {
    {"endpoint", &type_base_url, AT(endpoint), "", .flags = HOLDS_URLS,
     .help = "An OpenTelemetry collector, such as `http://127.0.0.1:4318`. Spans go to its "
             "`/v1/traces`, as OTLP in JSON. Empty: none are made."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct route, member)
static const struct option_info route_options[] = {
    {"match", &type_patterns, AT(match), "", .flags = REQUIRED | HOLDS_URLS,
     .help = "The requests that it applies to. `*` stands for any run of characters, dots and "
             "slashes too. No port means every port, and no path every path. The path is compared "
             "as the client sent it, and the query only if the pattern has a `?`."},
    {"fallback", &type_base_url, AT(fallback), "", .flags = HOLDS_URLS,
     .help = "Tried when the upstream's breaker is open or retrying stops. It never gets a write "
             "that may have been sent, a resume, or an https request in the clear."},
    {"fallback_credentials", &type_switch, AT(fallback_credentials), "off",
     .help = "Whether the fallback gets `Authorization`, cookies, API key headers and the client "
             "certificate."},
    {"client_cert", &type_path, AT(client_cert), "",
     .help = "A PEM certificate to show to an https upstream."},
    {"client_key", &type_path, AT(client_key), "",
     .help = "Its unencrypted key. Empty: the key is in the same file."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct listener, member)
static const struct option_info listener_options[] = {
    {"listen", &type_listen, AT(listen), "", .flags = REQUIRED | NEEDS_RESTART,
     .help = "As `proxy.listen`."},
    {"upstream", &type_base_url, AT(upstream), "", .flags = HOLDS_URLS,
     .help = "Requests that name only a path go to this base URL."},
    {"host", &type_keyword, AT(host), "upstream", WORDS("upstream", "keep"),
     .help = "The `Host` that the base URL's upstream gets. `keep` sends the client's, so that a "
             "signature over it holds."},
    {"names", &type_host_patterns, AT(names), "",
     .help = "`Host` names that the base URL accepts, besides addresses and `localhost`."},
    {"cookies", &type_keyword, AT(cookies), "keep", WORDS("keep", "rewrite"),
     .help = "`rewrite` fits a cookie's `Domain`, `Path` and `Secure` to the listener. Cookies "
             "ignore ports, so the upstreams of other listeners will get it too."},
    {"network", &type_network_name, AT(network), "",
     .help = "With the rig on, this listener's own network at the start."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct config, member)
const struct section_info config_sections[] = {
    [PART_RETRY] = {"retry", retry_options, AT(policy.retry), 0,
                    "What is retried, how often and how soon."},
    [PART_TIMEOUTS] = {"timeouts", timeout_options, AT(policy.timeouts), 0,
                       "How long each wait may last."},
    [PART_BREAKER] = {"breaker", breaker_options, AT(policy.breaker), 0,
                      "The circuit breaker of each `host:port`."},
    {"proxy", proxy_options, AT(proxy), 0, "The side that clients see."},
    {"limits", limit_options, AT(limits), 0, "Bounds on memory, disk and connections."},
    {"dns", dns_options, AT(dns), 0, "How names are resolved."},
    {"tls", tls_options, AT(tls), 0, "HTTPS; see [that page](https.md)."},
    {"parent", parent_options, AT(parent), 0, "Another proxy that all traffic goes through."},
    {"admin", admin_options, AT(admin), 0, "The port for monitoring."},
    {"log", log_options, AT(log), 0, "Messages and the access log."},
    {"trace", trace_options, AT(trace), 0, "[Spans](monitoring.md#tracing) for each request and attempt."},
    {"route", route_options, AT(routes), sizeof(struct route),
     "Other settings for some requests. The first route that matches wins, in file order. Besides "
     "the keys below, a route takes any key of `retry`, `timeouts` and `breaker`, written as "
     "`retry.max_retries`. A route that sets a breaker key gets breakers of its own."},
    {"listener", listener_options, AT(listeners), sizeof(struct listener),
     "Another proxy port: one for each device, or a base URL for one upstream."},
    {"rig", rig_options, AT(rig), 0, "The [test rig](test-rig.md)."},
    {"fault", fault_options, AT(faults), sizeof(struct fault),
     "A failure to inject. Of those that match a request, the first that strikes wins.", fault_verify},
    {"network", network_options, AT(networks), sizeof(struct network),
     "A network to simulate, besides the built-in ones."},
    {0},
};
static_assert(COUNT_OF(config_sections) - 1 <= MAX_SECTION_KINDS, "config.written has room for each");
// clang-format on
