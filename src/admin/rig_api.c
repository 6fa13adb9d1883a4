/* Steering the test rig. */
#include "api_call.h"

#include "retryd/upstream/upstream.h"

bool rig_is_on(struct api_call *call)
{
    return call->shared->rig ||
           api_fail(call, 409,
                    "the test rig is off; start retryd with --set rig.enabled=on, or put "
                    "`enabled = on` under [rig] in its file");
}

static bool listener_exists(struct api_call *call, const char *name)
{
    return !name || named_list_find(&call->config->listeners, name) ||
           api_fail(call, 400, "there is no [listener %.*s]", SHORT_ARG(name));
}

/* Returns a member of the request's body, or NULL if it is missing, null or empty. */
static const char *member(const struct api_call *call, const char *key)
{
    const char *text = json_text_at(call->body, key);
    return text && *text ? text : NULL;
}

/* Reads `shard`, the only parameter that these routes take. */
static bool read_shard(struct api_call *call, const char **shard)
{
    return api_allows_parameters(call, "shard") && api_shard(call, shard);
}

void serve_faults(struct api_call *call)
{
    const char *shard = NULL;
    if (rig_is_on(call) && read_shard(call, &shard))
        api_respond_json(
            call, 200,
            faults_to_json(&call->shared->rig->faults, shard, &call->config->proxy.secret_names));
}

static void write_value(json_t *value, struct buffer *out)
{
    char *text = json_is_string(value)
                     ? xstrdup(json_string_value(value))
                     : must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    buffer_add_text(out, text);
    free(text);
}

/* Turns a JSON member into settings. A list becomes one setting, but a list of headers one for each
 * header. A body that is not a string is written as JSON. */
static void add_settings(struct text_list *settings, const char *name, const char *key,
                         json_t *value)
{
    bool is_list = json_is_array(value) && !same_text(key, "body");
    size_t count = is_list ? json_array_size(value) : 1;
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        if (text.len)
            buffer_add_text(&text, ", ");
        else
            buffer_printf(&text, "fault %s.%s=", name, key);
        write_value(is_list ? json_array_get(value, i) : value, &text);
        if (i + 1 < count && !same_text(key, "header"))
            continue;
        text_list_add(settings, buffer_slice(&text));
        buffer_clear(&text);
    }
}

/* The members go through the configuration's parser, so the API and a file accept the same. */
static struct config *load_fault(struct api_call *call, const char *name,
                                 struct config_notes *notes)
{
    struct text_list settings = {0};
    const char *key = NULL;
    json_t *value = NULL;
    char *rate = xformat("fault %s.rate=100%%", name); /* so that the section is there */
    text_list_add(&settings, slice_of(rate));
    free(rate);
    json_object_foreach (call->body, key, value)
        if (!json_is_null(value) && !is_one_of(key, "name hits active hidden_by"))
            add_settings(&settings, name, key, value);
    if (member(call, "listener")) {
        char *listener = xformat("listener %s.listen=127.0.0.1:0", member(call, "listener"));
        text_list_add(&settings, slice_of(listener));
        free(listener);
    }
    settings.items = array_extend(settings.items, settings.count, sizeof *settings.items);
    struct config *config =
        config_load(&(struct config_sources){.overrides = settings.items}, notes);
    text_list_clear(&settings);
    return config;
}

static bool may_use_body_file(struct api_call *call)
{
    const json_t *file = json_object_get(call->body, "body_file");
    return !file || json_is_null(file) || api_is_trusted_with(call, "faults with a body_file");
}

static void fail_with_notes(struct api_call *call, const struct config_notes *notes)
{
    struct buffer text = {0};
    for (size_t i = 0; i < notes->count; i++) {
        const char *message = strstr(notes->items[i].text, ": ");
        buffer_printf(&text, "%s%s", i ? "\n" : "", message ? message + 2 : notes->items[i].text);
    }
    api_fail(call, 400, "%s", buffer_text(&text));
    buffer_clear(&text);
}

void serve_new_fault(struct api_call *call)
{
    const char *name = member(call, "name");
    if (!rig_is_on(call) || !listener_exists(call, member(call, "listener")) ||
        !may_use_body_file(call))
        return;
    struct faults *faults = &call->shared->rig->faults;
    if (!name || !is_section_name(slice_of(name))) {
        api_fail(call, 400, "a fault needs a name of up to 64 letters, digits, - _ and dots");
        return;
    }
    struct config_notes notes = {0};
    struct config *config = load_fault(call, name, &notes);
    struct fault *fault = config ? (struct fault *)config->faults.items[0] : NULL;
    struct buffer why = {0};
    if (!config) {
        fail_with_notes(call, &notes);
    } else if (!fault_read_body(fault, &why)) {
        api_fail(call, 400, "%s", buffer_text(&why));
    } else if (faults->count >= MAX_FAULTS) {
        api_fail(call, 409, "there are %d faults already", MAX_FAULTS);
    } else {
        shards_add(&call->shared->rig->shards, fault->shard, true);
        api_respond_json(
            call, 201, faults_add(faults, config, fault, false, &call->config->proxy.secret_names));
    }
    buffer_clear(&why);
    config_notes_clear(&notes);
    config_release(config);
}

void serve_fault_removal(struct api_call *call)
{
    const char *shard = NULL;
    if (!rig_is_on(call) || !read_shard(call, &shard))
        return;
    /* A browser cannot put a name that is only dots into a path. */
    const char *name = call->name ? call->name : json_text_or_empty(call->body, "name");
    json_t *removed =
        faults_remove(&call->shared->rig->faults, name, shard, &call->config->proxy.secret_names);
    if (removed)
        api_respond_json(call, 200, removed);
    else
        api_fail(call, 404, "there is no fault '%.*s'", SHORT_ARG(name));
}

void serve_network(struct api_call *call)
{
    if (!rig_is_on(call))
        return;
    const struct named_list *own = &call->config->networks;
    json_t *active = networks_to_json(&call->shared->rig->networks);
    json_t *profiles = json_array();
    for (const struct network *builtin = builtin_networks; builtin->named.name; builtin++)
        json_array_append_new(profiles, json_string(builtin->named.name));
    for (size_t i = 0; i < own->count; i++)
        json_array_append_new(profiles, json_string(own->items[i]->name));
    json_t *answer = json_array_size(active) ? json_copy(json_array_get(active, 0))
                                             : json_pack("{ss ss sn sn}", "profile", "none", "side",
                                                         "upstream", "listener", "match");
    json_object_set_new(answer, "active", active);
    json_object_set_new(answer, "profiles", profiles);
    api_respond_json(call, 200, answer);
}

void serve_new_network(struct api_call *call)
{
    const char *profile = member(call, "profile");
    const char *side = member(call, "side");
    struct coverage coverage = {same_text(side, "client") ? SIDE_CLIENT : SIDE_UPSTREAM,
                                member(call, "listener"), member(call, "match"),
                                member(call, "shard")};
    struct buffer why = {0};
    if (!rig_is_on(call) || !api_allows_members(call, "profile side listener match shard") ||
        !listener_exists(call, coverage.listener))
        return;
    struct networks *networks = &call->shared->rig->networks;
    if (!profile)
        complain(&why, "profile is missing");
    else if (side && !is_one_of(side, "upstream client"))
        complain(&why, "side is upstream or client");
    else if (coverage.shard && !is_section_name(slice_of(coverage.shard)))
        complain(&why, "a shard has a name of up to 64 letters, digits, - _ and dots");
    else if (slice_is_nocase(slice_of(profile), "none"))
        networks_clear(networks,
                       &(struct coverage){side ? coverage.side : SIDE_COUNT, coverage.listener,
                                          coverage.match, coverage.shard});
    else if (networks_set(networks, call->config, profile, &coverage, &why))
        shards_add(&call->shared->rig->shards, coverage.shard, true);
    if (why.len)
        api_fail(call, 400, "%s", buffer_text(&why));
    else
        serve_network(call);
    buffer_clear(&why);
}

void serve_audit(struct api_call *call)
{
    const char *shard = NULL;
    if (rig_is_on(call) && read_shard(call, &shard))
        api_respond_json(call, 200, audit_to_json(call->shared->rig->audit, shard));
}

void serve_emulator(struct api_call *call)
{
    aliases_include_emulator(evhttp_request_get_command(call->request) == EVHTTP_REQ_PUT);
    api_respond_json(call, 200, json_pack("{sb}", "ok", true));
}

static void forget_traffic_of(struct shared *shared, const char *shard)
{
    char *partition = xformat(SHARD_PARTITION, shard);
    upstreams_reset_partition(shared->upstreams, partition);
    stale_store_clear(shared->stale, shard);
    recent_forget_shard(shared->recent, shard);
    free(partition);
}

void serve_new_shard(struct api_call *call)
{
    const struct admin_hooks *hooks = &call->admin->hooks;
    const char *name = member(call, "name");
    if (!rig_is_on(call) || !api_allows_members(call, "name"))
        return;
    if (!name || !is_section_name(slice_of(name))) {
        api_fail(call, 400, "a shard needs a name of up to 64 letters, digits, - _ and dots");
        return;
    }
    struct buffer why = {0};
    struct address address = hooks->open_shard_port(hooks->context, name, &why);
    if (address_is_set(&address)) {
        shards_add(&call->shared->rig->shards, name, true);
        api_respond_json(
            call, 201,
            json_pack("{ss ss+}", "name", name, "proxy", "http://", address_format(&address).text));
    } else {
        api_fail(call, 409, "%s", buffer_text(&why));
    }
    buffer_clear(&why);
}

void serve_shard_removal(struct api_call *call)
{
    if (!rig_is_on(call))
        return;
    if (!server_close_shard_port(call->admin->server, call->name)) {
        api_fail(call, 404, "no shard '%.*s' has a port", SHORT_ARG(call->name));
        return;
    }
    rig_reset(call->shared->rig, call->config, call->name, false);
    forget_traffic_of(call->shared, call->name);
    call->admin->resets++;
    api_respond_json(call, 200, json_pack("{sb}", "ok", true));
}

void serve_reset(struct api_call *call)
{
    struct shared *shared = call->shared;
    const char *shard = NULL;
    if (!read_shard(call, &shard))
        return;
    if (shared->rig)
        rig_reset(shared->rig, call->config, shard,
                  json_is_true(json_object_get(call->body, "keep_rules")));
    if (shard) {
        forget_traffic_of(shared, shard);
    } else {
        if (shared->rig)
            shared->rig->forbids_retries = json_is_false(json_object_get(call->body, "retries"));
        upstreams_reset(shared->upstreams);
        stale_store_clear(shared->stale, NULL);
        recent_clear(shared->recent);
        forget_delays(call->admin);
    }
    call->admin->resets++;
    api_respond_json(call, 200, json_pack("{sb}", "ok", true));
}
