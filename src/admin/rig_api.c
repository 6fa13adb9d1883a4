/* Steering the test rig. */
#include "api_call.h"

#include "retryd/upstream/upstream.h"

#include <string.h>

static bool rig_is_on(struct api_call *call)
{
    return call->shared->rig ||
           api_fail(call, 409,
                    "the test rig is off; start retryd with --set rig.enabled=on, or put "
                    "`enabled = on` under [rig] in its file");
}

static bool listener_exists(struct api_call *call, const char *name)
{
    return !name || named_list_find(&call->config->listeners, name) ||
           api_fail(call, 400, "there is no [listener %.64s]", name);
}

/* NULL for a member that is missing, null or empty. */
static const char *member(const struct api_call *call, const char *key)
{
    const char *text = json_text_at(call->body, key);
    return text && *text ? text : NULL;
}

void serve_faults(struct api_call *call)
{
    if (rig_is_on(call))
        api_respond_json(call, 200, faults_to_json(&call->shared->rig->faults));
}

static void write_value(json_t *value, struct buffer *out)
{
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        char *text = json_is_string(item)
                         ? xstrdup(json_string_value(item))
                         : must(json_dumps(item, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10)));
        buffer_printf(out, "%s%s", i ? ", " : "", text);
        free(text);
    }
}

/* The members go through the file's own parser, so that both take and refuse the same. */
static struct config *load_fault(struct api_call *call, const char *name,
                                 struct config_notes *notes)
{
    char **assignments = xcalloc((json_object_size(call->body) + 3) * sizeof *assignments);
    size_t count = 0;
    const char *key = NULL;
    json_t *value = NULL;
    assignments[count++] = xformat("fault %s.side=upstream", name);
    json_object_foreach (call->body, key, value) {
        if (json_is_null(value) || is_one_of(key, "name hits active"))
            continue;
        struct buffer text = {0};
        buffer_printf(&text, "fault %s.%s=", name, key);
        write_value(value, &text);
        assignments[count++] = buffer_take_text(&text);
    }
    if (member(call, "listener"))
        assignments[count++] = xformat("listener %s.listen=127.0.0.1:0", member(call, "listener"));
    struct config *config =
        config_load(&(struct config_sources){.assignments = assignments}, notes);
    while (count)
        free(assignments[--count]);
    free(assignments);
    return config;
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
    if (!rig_is_on(call) || !listener_exists(call, member(call, "listener")))
        return;
    struct faults *faults = &call->shared->rig->faults;
    if (!name || !is_section_name(slice_of(name))) {
        api_fail(call, 400, "a fault needs a name of up to 64 letters, digits, - _ and dots");
        return;
    }
    struct config_notes notes = {0};
    struct config *config = load_fault(call, name, &notes);
    if (!config)
        fail_with_notes(call, &notes);
    else if (faults->count >= MAX_FAULTS)
        api_fail(call, 409, "there are %d faults already", MAX_FAULTS);
    else
        api_respond_json(
            call, 201,
            faults_add(faults, config, (const struct fault *)config->faults.items[0], false));
    config_notes_clear(&notes);
    config_release(config);
}

void serve_fault_removal(struct api_call *call)
{
    if (!rig_is_on(call))
        return;
    json_t *removed = faults_remove(&call->shared->rig->faults, call->name);
    if (removed)
        api_respond_json(call, 200, removed);
    else
        api_fail(call, 404, "there is no fault '%.64s'", call->name);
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
    struct coverage coverage = {side && strcmp(side, "client") == 0 ? SIDE_CLIENT : SIDE_UPSTREAM,
                                member(call, "listener"), member(call, "match")};
    struct buffer why = {0};
    if (!rig_is_on(call) || !api_allows_members(call, "profile side listener match") ||
        !listener_exists(call, coverage.listener))
        return;
    struct networks *networks = &call->shared->rig->networks;
    if (!profile)
        complain(&why, "profile is missing");
    else if (side && !is_one_of(side, "upstream client"))
        complain(&why, "side is upstream or client");
    else if (slice_is_nocase(slice_of(profile), "none"))
        networks_clear(networks, &(struct coverage){side ? coverage.side : SIDE_COUNT,
                                                    coverage.listener, coverage.match});
    else
        networks_set(networks, call->config, profile, &coverage, &why);
    if (why.len)
        api_fail(call, 400, "%s", buffer_text(&why));
    else
        serve_network(call);
    buffer_clear(&why);
}

void serve_audit(struct api_call *call)
{
    if (rig_is_on(call))
        api_respond_json(call, 200, audit_to_json(call->shared->rig->audit));
}

void serve_emulator(struct api_call *call)
{
    aliases_include_emulator(evhttp_request_get_command(call->request) == EVHTTP_REQ_PUT);
    api_respond_json(call, 200, json_pack("{sb}", "ok", true));
}

void serve_reset(struct api_call *call)
{
    struct shared *shared = call->shared;
    if (shared->rig)
        rig_restore(shared->rig, call->config, true);
    upstreams_reset(shared->upstreams);
    stale_store_clear(shared->stale);
    recent_clear(shared->recent);
    api_respond_json(call, 200, json_pack("{sb}", "ok", true));
}
