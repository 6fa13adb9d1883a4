/* Turns settings into a configuration. */
#include "lookup.h"
#include "route_index.h"
#include "warnings.h"

#include <assert.h>
#include <string.h>
#include <uthash.h>

enum { MAX_NAMED_SECTIONS = 10000 };

/* The last setting that stored a field. */
struct stored {
    void *field;
    const struct setting *setting;
    const struct option_info *option;
    const struct policy *policy;
    UT_hash_handle hh;
};

/* A named section, and the setting that began it. */
struct instance {
    char *id; /* "route payments" */
    const struct section_info *section;
    struct named *named;
    const struct setting *first;
    UT_hash_handle hh;
};

struct loader {
    struct config *config;
    struct config_notes *notes;
    struct stored *stored;
    struct instance *instances;
};

static void set_defaults(const struct section_info *section, void *base)
{
    for (const struct option_info *option = section->options; option->key; option++) {
        struct buffer why = {0};
        struct slice rest = slice_of(option->initial);
        struct slice item = rest;
        void *field = (char *)base + option->offset;
        if (!option->type->is_list && !(option->flags & REQUIRED))
            option->type->parse(option, item, field, &why);
        while (option->type->is_list && slice_next_item(&rest, ", ", &item))
            option->type->parse(option, item, field, &why);
        assert(why.len == 0);
    }
}

/* Returns what keeps a value from being written to a file and read back, or NULL. */
static const char *why_unwritable(struct slice text, bool may_mix_quotes)
{
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.ptr[i] < ' ' && text.ptr[i] != '\t')
            return "it has a control character";
    if (slice_glob(SLICE("*\xC2\xA0*"), text))
        return "it has a no-break space, as text from a web page can";
    if (!may_mix_quotes && slice_find(text, "'") < text.len && slice_find(text, "\"") < text.len)
        return "it has both kinds of quote; in a URL, write %22 for \"";
    return NULL;
}

static void parse_item(struct loader *loader, const struct setting *setting,
                       const struct option_info *option, struct slice text, void *field)
{
    struct buffer why = {0};
    /* A password may precede an @. */
    bool may_be_secret = (option->flags & MAY_BE_SECRET) || slice_find(text, "@") < text.len;
    struct slice shown = may_be_secret ? SLICE("...") : slice_shorten(text, 200);
    bool is_any_text = option->flags & ANY_TEXT;
    const char *flaw = is_any_text && setting->source == SOURCE_OVERRIDE
                           ? NULL
                           : why_unwritable(text, is_any_text);
    if (flaw)
        buffer_add_text(&why, flaw);
    if (flaw || !option->type->parse(option, text, field, &why))
        note_add(loader->notes, ERROR, setting->order, setting->origin, "%s = %.*s: %s",
                 setting->key, SLICE_ARG(shown), buffer_text(&why));
    buffer_clear(&why);
}

static struct stored *find_stored(struct loader *loader, void *field)
{
    struct stored *stored = NULL;
    HASH_FIND_PTR(loader->stored, &field, stored);
    return stored;
}

static bool next_item(const struct value_type *type, struct slice *rest, struct slice *item)
{
    return type->next_item ? type->next_item(rest, item) : slice_next_item(rest, ", \t\n", item);
}

static void store(struct loader *loader, const struct setting *setting,
                  const struct option_info *option, void *field, const struct policy *policy)
{
    struct stored *stored = find_stored(loader, field);
    /* Within one source a list grows. A later source starts afresh. */
    bool repeated = stored && stored->setting->source == setting->source;
    if (repeated && !option->type->is_list && setting->source == SOURCE_FILE) {
        note_add(loader->notes, ERROR, setting->order, setting->origin, "%s: already set at %s",
                 setting->key, stored->setting->origin);
        return;
    }
    if (option->type->clear && !(repeated && option->type->is_list))
        option->type->clear(field);
    if (!stored) {
        stored = xcalloc(sizeof *stored);
        *stored = (struct stored){.field = field, .option = option, .policy = policy};
        HASH_ADD_PTR(loader->stored, field, stored);
    }
    stored->setting = setting;

    struct slice rest = slice_of(setting->value);
    struct slice item;
    bool splits = option->type->is_list && !(option->flags & ONE_ITEM_A_LINE);
    if ((option->flags & REQUIRED) && strspn(setting->value, ", \t\n") == rest.len)
        note_add(loader->notes, ERROR, setting->order, setting->origin, "%s: it cannot be empty",
                 setting->key);
    else if (!splits)
        parse_item(loader, setting, option, rest, field);
    while (splits && next_item(option->type, &rest, &item)) {
        if (item.len > 2 && (slice_glob(SLICE("\"*\""), item) || slice_glob(SLICE("'*'"), item)))
            item = (struct slice){item.ptr + 1, item.len - 2};
        parse_item(loader, setting, option, item, field);
    }
}

static struct instance *add_instance(struct loader *loader, const struct setting *setting,
                                     const struct section_info *section, struct slice name)
{
    struct named_list *list = (struct named_list *)((char *)loader->config + section->offset);
    if (list->count == MAX_NAMED_SECTIONS) {
        note_add(loader->notes, ERROR, setting->order, setting->origin,
                 "more than %d [%s] sections", MAX_NAMED_SECTIONS, section->name);
        return NULL;
    }
    struct named *named = xcalloc(section->named_size);
    named->name = slice_dup(name);
    set_defaults(section, named);
    if (section_is_route(section))
        ((struct route *)named)->policy = loader->config->policy;
    list->items = array_extend(list->items, list->count, sizeof(struct named *));
    list->items[list->count++] = named;

    struct instance *instance = xcalloc(sizeof *instance);
    *instance = (struct instance){.id = xformat("%s %s", section->name, named->name),
                                  .section = section,
                                  .named = named,
                                  .first = setting};
    HASH_ADD_KEYPTR(hh, loader->instances, instance->id, strlen(instance->id), instance);
    return instance;
}

static struct instance *get_instance(struct loader *loader, const struct setting *setting,
                                     const struct section_info *section, struct slice name)
{
    struct instance *instance = NULL;
    char *id = xformat("%s %.*s", section->name, SLICE_ARG(name));
    HASH_FIND_STR(loader->instances, id, instance);
    free(id);
    if (!instance)
        return add_instance(loader, setting, section, name);
    if (!setting->key)
        note_add(loader->notes, ERROR, setting->order, setting->origin,
                 "[%s]: already defined at %s", instance->id, instance->first->origin);
    return instance;
}

static void apply_named(struct loader *loader, const struct setting *setting,
                        const struct section_info *section, struct slice name)
{
    struct instance *instance = get_instance(loader, setting, section, name);
    const struct option_info *option =
        instance && setting->key ? lookup_option(setting, &section, loader->notes) : NULL;
    if (!option)
        return;
    char *base = (char *)instance->named;
    if (!section_is_policy(section)) {
        store(loader, setting, option, base + option->offset, NULL);
        return;
    }
    struct route *route = (struct route *)base;
    route->overrides[section - config_sections] |= UINT32_C(1) << (option - section->options);
    store(loader, setting, option, base + section_offset_in_route(section) + option->offset,
          &route->policy);
}

static void apply_plain(struct loader *loader, const struct setting *setting,
                        const struct section_info *section)
{
    const struct option_info *option =
        setting->key ? lookup_option(setting, &section, loader->notes) : NULL;
    if (!option)
        return;
    loader->config->written[section - config_sections] |= UINT32_C(1)
                                                          << (option - section->options);
    store(loader, setting, option, (char *)loader->config + section->offset + option->offset,
          &loader->config->policy);
}

static void apply(struct loader *loader, const struct setting *setting, bool named_pass)
{
    if (!setting->section) {
        if (!named_pass)
            note_add(loader->notes, ERROR, setting->order, setting->origin,
                     "%.*s: a key needs a [section] above it", SHORT_ARG(setting->key));
        return;
    }
    /* In a file, a bad section is reported at its heading and not again for each key. */
    bool report = !named_pass && (!setting->key || setting->source != SOURCE_FILE);
    struct slice name;
    const struct section_info *section =
        lookup_section(setting, &name, report ? loader->notes : NULL);
    if (section && section->named_size && named_pass)
        apply_named(loader, setting, section, name);
    else if (section && !section->named_size && !named_pass)
        apply_plain(loader, setting, section);
}

/* Notes which keys were written. A route inherits these flags, as it does the values. */
static void complete_policy(struct loader *loader, struct policy *policy)
{
    policy->retry.strategy_is_written |= find_stored(loader, &policy->retry.strategy) != NULL;
    policy->timeouts.response_is_written |=
        find_stored(loader, &policy->timeouts.response_ms) != NULL;
}

/* Only its deadline or a route's own timeout ends a gRPC call, and response headers commit it. */
static struct policy policy_for_grpc(struct loader *loader, struct policy *policy, bool is_of_route)
{
    struct timeouts *written = &policy->timeouts;
    struct policy derived = *policy;
    if (!is_of_route || !find_stored(loader, &written->response_ms))
        derived.timeouts.response_ms = FOREVER_MS;
    if (!is_of_route || !find_stored(loader, &written->idle_ms))
        derived.timeouts.idle_ms = FOREVER_MS;
    derived.timeouts.total_spares_attempts =
        !is_of_route || !find_stored(loader, &written->total_ms);
    derived.retry.hold_response_bytes = 0;
    return derived;
}

static void complete_routes(struct loader *loader)
{
    for (size_t i = 0; i < loader->config->routes.count; i++) {
        struct route *route = (struct route *)loader->config->routes.items[i];
        complete_policy(loader, &route->policy);
        route->grpc_policy = policy_for_grpc(loader, &route->policy, true);
    }
}

static void check_instance(struct loader *loader, const struct instance *instance)
{
    for (const struct option_info *option = instance->section->options; option->key; option++)
        if ((option->flags & REQUIRED) &&
            !find_stored(loader, (char *)instance->named + option->offset))
            note_add(loader->notes, ERROR, instance->first->order, instance->first->origin,
                     "[%s]: the key `%s` is missing", instance->id, option->key);
    struct buffer why = {0};
    if (instance->section->verify && !loader->notes->errors)
        instance->section->verify(instance->named, &why);
    if (why.len)
        note_add(loader->notes, ERROR, instance->first->order, instance->first->origin, "[%s]: %s",
                 instance->id, buffer_text(&why));
    buffer_clear(&why);
}

static void verify(struct loader *loader, const struct stored *stored)
{
    const struct setting *setting = stored->setting;
    struct buffer why = {0};
    if (stored->option->type->verify)
        stored->option->type->verify(loader->config, stored->field, &why);
    if (why.len)
        note_add(loader->notes, ERROR, setting->order, setting->origin, "%s: %s", setting->key,
                 buffer_text(&why));
    buffer_clear(&why);
}

static void finish(struct loader *loader)
{
    FOR_EACH_TAKEN (instance, loader->instances) {
        check_instance(loader, instance);
        if (section_is_route(instance->section) && !loader->notes->errors)
            warn_if_shadowed(loader->config, (const struct route *)instance->named, instance->first,
                             loader->notes);
        free(instance->id);
        free(instance);
    }
    FOR_EACH_TAKEN (stored, loader->stored) {
        verify(loader, stored);
        if (stored->policy && !loader->notes->errors)
            advise(stored->setting, loader->config, stored->policy, stored->field, loader->notes);
        free(stored);
    }
}

struct config *config_load(const struct config_sources *sources, struct config_notes *notes)
{
    struct config *config = config_hold(xcalloc(sizeof *config));
    for (const struct section_info *section = config_sections; section->name; section++)
        if (!section->named_size)
            set_defaults(section, (char *)config + section->offset);

    struct settings settings = {.notes = notes};
    settings_read_assignments(&settings, SOURCE_PRESET, sources->presets);
    if (sources->path) {
        config->path = xstrdup(sources->path);
        settings_read_file(&settings, sources->path);
    }
    if (sources->text)
        settings_read_text(&settings, "", slice_of(sources->text));
    settings_read_environment(&settings, sources->environment);
    settings_read_assignments(&settings, SOURCE_COMMAND_LINE, sources->assignments);
    settings_read_assignments(&settings, SOURCE_OVERRIDE, sources->overrides);

    /* Named sections come second, so that a route inherits from every source. */
    struct loader loader = {.config = config, .notes = notes};
    for (size_t i = 0; i < settings.count; i++)
        apply(&loader, &settings.items[i], false);
    complete_policy(&loader, &config->policy);
    config->grpc_policy = policy_for_grpc(&loader, &config->policy, false);
    for (size_t i = 0; i < settings.count; i++)
        apply(&loader, &settings.items[i], true);
    complete_routes(&loader);
    config->route_index = route_index_new(&config->routes);
    finish(&loader);
    settings_clear(&settings);
    if (!notes->errors)
        return config;
    config_release(config);
    return NULL;
}
