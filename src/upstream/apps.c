#include "retryd/upstream/apps.h"

#include "retryd/http/path_template.h"
#include "retryd/observe/clock.h"

uint64_t app_of(const struct request *request, const char *listener, const struct address *client)
{
    struct short_text address = address_format_host(client);
    struct host_port_text upstream = host_port_format(&request->url.host_port);
    struct path_template endpoint = path_template_of(request->head.method, request->url.path);
    const struct slice parts[] = {slice_of(listener ? listener : ""), slice_of(address.text),
                                  head_value(&request->head, HEADER_USER_AGENT),
                                  slice_of(upstream.text), slice_of(endpoint.text)};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = slice_hash(SLICE("\n"), slice_hash(parts[i], hash));
    return hash;
}

void apps_note_leaving(struct apps *apps, uint64_t app, int64_t age_ms)
{
    HOLD(&apps->lock);
    patience_note_leaving(&apps->patience, app, age_ms, clock_now_ms());
}

void apps_note_waiting(struct apps *apps, uint64_t app, int64_t age_ms)
{
    HOLD(&apps->lock);
    patience_note_waiting(&apps->patience, app, age_ms, clock_now_ms());
}

int64_t apps_answer_by_ms(struct apps *apps, uint64_t app)
{
    HOLD(&apps->lock);
    return patience_answer_by_ms(&apps->patience, app, clock_now_ms());
}
