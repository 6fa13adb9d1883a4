/* The rig's first filter: gives a request its shard, its link and its set of breakers. */
#include "faults/draw.h"
#include "link.h"

#include "retryd/call/canned.h"
#include "retryd/classify/traits.h"
#include "retryd/rig/recording.h"

/* Sets the order's shard. Returns false if the name is invalid, or there are too many shards. */
static bool find_shard(struct rig *rig, struct order *order)
{
    const struct caller *caller = order->caller;
    const struct field *header = head_find(&order->request->head, HEADER_RETRYD_SHARD);
    const char *inherited = caller->shard        ? caller->shard
                            : caller->port_shard ? caller->port_shard
                            : caller->user && shards_has_named(&rig->shards, caller->user)
                                ? caller->user
                                : "";
    struct slice name = header ? header->value : slice_of(inherited);
    if (name.len == 0 || !is_section_name(name))
        return name.len == 0;
    order->shard = slice_dup(name);
    order->record->shard = slice_dup(name);
    return shards_add(&rig->shards, order->shard, false);
}

static void ask_for_facts(struct rig *rig, struct order *order, const struct subject *subject)
{
    struct body_facts *facts = order->facts = xcalloc(sizeof *facts);
    facts->is_audited = true;
    if (order->request->framing.length > MAX_INSPECTED_BYTES)
        return;
    facts->texts = faults_wanted_texts(&rig->faults, subject);
    facts->decides_answer = order->config->rig.recording || facts->texts;
}

struct call *rig_entrance_start(struct service *service, struct order *order)
{
    static const struct problem bad_shard = {
        400, "Bad Request", "http_request_error",
        "Retryd-Shard takes up to 64 letters, digits, - _ and dots, and at most 1000 such names "
        "that have not been reset",
        ADVICE_REQUEST};
    const struct rig_filter *filter = CONTAINER_OF(service, struct rig_filter, service);
    struct rig *rig = filter->rig;
    if (!find_shard(rig, order))
        return refused_call_new(bad_shard);
    if (!order->caller->link)
        order->caller->link = rig_link_new(rig);
    struct rig_link *link = rig_link_of(order);
    struct subject subject = subject_of(order);
    shaper_attach(&link->shaper, &rig->networks, &subject, order->owner);
    if (subject.shard) {
        snprintf(link->partition, sizeof link->partition, SHARD_PARTITION, subject.shard);
        order->partition = link->partition;
    } else if (subject.listener && (faults_single_out(&rig->faults, subject.listener) ||
                                    networks_single_out(&rig->networks, subject.listener))) {
        /* A listener with a fault or a network of its own needs breakers of its own. */
        order->partition = subject.listener;
    }
    if (rig->forbids_retries)
        traits_forbid_retries(&order->traits);
    /* An emulator asks for an address, so only the port tells what the tunnel will carry. */
    order->needs_no_server = order->request->is_connect && order->config->rig.recording &&
                             recording_has_cleartext(order->config->rig.recording,
                                                     (uint16_t)order->request->url.host_port.port);
    if (order->body)
        ask_for_facts(rig, order, &subject);
    return call_start(filter->next, order);
}
