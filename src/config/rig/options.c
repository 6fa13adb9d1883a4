/* The test rig's keys. After a change here, run scripts/update-docs. */
#include "values/types.h"

// clang-format off
#define AT(member) offsetof(struct rig_config, member)
const struct option_info rig_options[] = {
    {"enabled", &type_switch, AT(enabled), "off", .flags = NEEDS_RESTART,
     .help = "Faults, networks and the audit work only when this is on."},
    {"seed", &type_count, AT(seed), "", 0, INT64_MAX - 1, .flags = MAY_BE_EMPTY,
     .help = "The same seed and order of requests give the same faults. Empty: a random one."},
    {"network", &type_network_name, AT(network), "none",
     .help = "The network at the start, and after a reset."},
    {"side", &type_keyword, AT(side), "upstream", .words = side_names,
     .help = "Where that network, and each listener's, lies: beneath the retry engine, or between "
             "the app and retryd."},
    {"record", &type_switch, AT(record), "off",
     .help = "Keep exchanges with their bodies, for `retryd har`."},
    {"replay", &type_path, AT(replay), "",
     .help = "A HAR file that answers in place of upstreams."},
    {"replay_ignore", &type_words, AT(replay_ignore), "",
     .help = "Query parameters that a replay does not compare."},
    {"audit_ignore", &type_audit_ignore, AT(audit_ignore), "",
     .help = "Findings that are not wanted: all of a rule, or those for a pattern as in a route."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct fault, member)
const struct option_info fault_options[] = {
    {"action", &type_action, AT(action), "",
     .help = "What happens."},
    {"sequence", &type_sequence, AT(sequence), "",
     .help = "In place of `action`: one step for each request, and the last stays."},
    {"match", &type_pasted_patterns, AT(match), "*", .flags = HOLDS_URLS,
     .help = "The requests that it applies to, as for a route. A pasted URL serves too."},
    {"methods", &type_methods, AT(methods), "",
     .help = "Only these methods. Empty: all."},
    {"endpoint", &type_text, AT(endpoint), "", .flags = ANY_TEXT | HOLDS_URLS,
     .help = "Only this method and path, with ids folded as for a breaker: `GET /users/{id}`."},
    {"call", &type_text, AT(call), "", .flags = ANY_TEXT | HOLDS_URLS,
     .help = "Only this kind of call, as `explore` names it: `GET api.test:443/users/{id}?page`. A `*` stands for any text within one part."},
    {"when_header", &type_header, AT(when_header), "", .flags = ANY_TEXT | HOLDS_HEADER | MAY_BE_SECRET,
     .help = "Only requests with this header. In its value, `*` stands for any run of characters."},
    {"when_query", &type_parameter, AT(when_query), "", .flags = HOLDS_QUERY | MAY_BE_SECRET,
     .help = "Only requests with this parameter, such as `page=2`, or `page` for any value."},
    {"when_body", &type_text, AT(when_body), "", .flags = ANY_TEXT | MAY_BE_SECRET,
     .help = "Only requests whose body, of up to 256 KiB, has this text."},
    {"operation", &type_text, AT(operation), "",
     .help = "Only this operation of GraphQL, JSON-RPC, `X-Amz-Target` or `SOAPAction`. An unnamed GraphQL operation goes by its first field."},
    {"shard", &type_name, AT(shard), "",
     .help = "Only requests of this shard."},
    {"listener", &type_listener_name, AT(listener), "",
     .help = "Only requests that come through this listener."},
    {"side", &type_keyword, AT(side), "upstream", .words = side_names,
     .help = "`upstream`: each attempt meets it, and retryd retries. `client`: the app meets it."},
    {"ahead", &type_switch, AT(ahead), "off",
     .help = "Whether it goes before the faults that are there, and not behind them."},
    {"body", &type_blob, AT(body), "", .flags = ANY_TEXT | MAY_BE_SECRET,
     .help = "The body of a `status`, or the message of a `grpc`."},
    {"body_file", &type_path, AT(body_file), "",
     .help = "The same from a file of up to 4 MiB."},
    {"header", &type_headers, AT(headers), "", .flags = ONE_ITEM_A_LINE | ANY_TEXT | MAY_BE_SECRET,
     .help = "A header of that answer. The key may be repeated."},
    {"retry_after", &type_duration, AT(retry_after_ms), "off", 0, LONGEST_WAIT, .flags = MAY_BE_OFF,
     .help = "A `Retry-After` for `status`, rounded up to seconds."},
    {"after", &type_count, AT(after), "0", 0, 1000000000,
     .help = "It spares this many of the requests that match, and then begins."},
    {"first", &type_count, AT(first), "off", 1, 1000000000, .flags = MAY_BE_OFF,
     .help = "It strikes this many times, and no more."},
    {"rate", &type_percent, AT(rate_per_mille), "100%", 0, 1000,
     .help = "The chance that it strikes a request that matches."},
    {"for", &type_duration, AT(for_ms), "off", 1, LONGEST_WAIT, .flags = MAY_BE_OFF,
     .help = "It lasts this long from when it is added or the rig is reset."},
    {0},
};
#undef AT

#define AT(member) offsetof(struct network, member)
const struct option_info network_options[] = {
    {"down", &type_bandwidth, AT(conditions.bits_per_second[DOWN]), "off", 1000, 100000000000, .flags = MAY_BE_OFF,
     .help = "Towards the app, shared by everything that the network covers."},
    {"up", &type_bandwidth, AT(conditions.bits_per_second[UP]), "off", 1000, 100000000000, .flags = MAY_BE_OFF,
     .help = "The other way."},
    {"latency", &type_duration, AT(conditions.latency_ms), "0", 0, LONGEST_WAIT,
     .help = "Added to each round trip."},
    {"jitter", &type_duration, AT(conditions.jitter_ms), "0", 0, LONGEST_WAIT,
     .help = "The latency varies by up to this much either way."},
    {"timeline", &type_timeline, AT(timeline), "",
     .help = "In place of the other keys: networks one after another. Without `repeat`, the last stays."},
    {"shard", &type_name, AT(shard), "",
     .help = "This shard has the network from the start."},
    {0},
};
// clang-format on
