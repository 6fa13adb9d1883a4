#include "changes.h"

#include <string.h>

enum { MAX_LINES = 100, MAX_VALUE_LENGTH = 200 };

/* Files a setting as [value, needs_restart, shown_value] under "section.key". */
static void on_setting(void *settings, const struct effective_setting *setting)
{
    char *name = xformat("%s.%s", setting->section, setting->key);
    json_object_set_new(settings, name,
                        json_pack("[obo]", json_from_text(setting->value), setting->needs_restart,
                                  json_from_text(setting->shown_value)));
    free(name);
}

static json_t *settings_of(const struct config *config)
{
    json_t *settings = must(json_object());
    config_visit(config, on_setting, settings);
    return settings;
}

static void note(struct changes *changes, const char *line, bool needs_restart)
{
    if (changes->count++ < MAX_LINES)
        json_array_append_new(changes->lines, json_from_text(line));
    if (needs_restart && json_array_size(changes->need_restart) < MAX_LINES)
        json_array_append_new(changes->need_restart, json_from_text(line));
}

static const char *value_of(const json_t *setting)
{
    const char *text = json_string_value(json_array_get(setting, 0));
    return text ? text : "";
}

static void write_value(const json_t *setting, struct buffer *out)
{
    const char *value = setting ? json_string_value(json_array_get(setting, 2)) : "";
    buffer_add(out, slice_shorten(slice_of(*value ? value : "(none)"), MAX_VALUE_LENGTH));
    buffer_add_text(out, strlen(value) > MAX_VALUE_LENGTH ? "..." : "");
}

/* A value may be secret, or may differ only where it is cut. */
static bool shows_change(const json_t *old, const json_t *new)
{
    return !json_is_null(json_array_get(old ? old : new, 2)) &&
           !json_equal(json_array_get(old, 2), json_array_get(new, 2));
}

/* `old` or `new` is NULL if that configuration lacks the setting's section. */
static void compare(struct changes *changes, const char *name, const json_t *old, const json_t *new)
{
    static const char *const of_the_rig[] = {"rig.*", "fault *", "network *", "listener *.network"};
    if (strcmp(value_of(old), value_of(new)) == 0)
        return;
    struct buffer line = {0};
    buffer_printf(&line, "%s: ", name);
    if (!shows_change(old, new)) {
        buffer_add_text(&line, "changed");
    } else {
        write_value(old, &line);
        buffer_add_text(&line, " -> ");
        write_value(new, &line);
    }
    note(changes, buffer_text(&line), json_is_true(json_array_get(old ? old : new, 1)));
    buffer_clear(&line);
    for (size_t i = 0; i < COUNT_OF(of_the_rig); i++)
        changes->touch_the_rig |= slice_glob(slice_of(of_the_rig[i]), slice_of(name));
}

/* Whether the sections that both lists have stand in another order. */
static bool is_reordered(const struct named_list *old, const struct named_list *new)
{
    json_t *places = must(json_object());
    json_int_t last = 0;
    bool reordered = false;
    for (size_t i = 0; i < old->count; i++)
        json_object_set_new(places, old->items[i]->name, json_integer((json_int_t)i + 1));
    for (size_t i = 0; i < new->count; i++) {
        json_int_t place = json_number_at(places, new->items[i]->name);
        reordered |= place && place < last;
        last = MAX(last, place);
    }
    json_decref(places);
    return reordered;
}

static bool are_two_secrets(const char *old, const char *new)
{
    return old && new &&strcmp(old, new) != 0;
}

/* Notes the changes that no single setting shows. */
static void compare_the_rest(struct changes *changes, const struct config *old,
                             const struct config *new)
{
    if (is_reordered(&old->routes, &new->routes))
        note(changes, "the order of the routes", false);
    if (is_reordered(&old->faults, &new->faults)) {
        note(changes, "the order of the faults", false);
        changes->touch_the_rig = true;
    }
    if (old->secrets.users && new->secrets.users &&
        old->secrets.users_digest != new->secrets.users_digest)
        note(changes, "the users in proxy.auth_file", false);
    if (are_two_secrets(old->secrets.admin_token, new->secrets.admin_token))
        note(changes, "the token in admin.token_file", false);
    if (are_two_secrets(old->parent.url.password, new->parent.url.password))
        note(changes, "the password in parent.url", false);
    if (are_two_secrets(old->parent.http_url.password, new->parent.http_url.password))
        note(changes, "the password in parent.http_url", false);
    if (are_two_secrets(old->parent.https_url.password, new->parent.https_url.password))
        note(changes, "the password in parent.https_url", false);
}

void changes_find(struct changes *changes, const struct config *old, const struct config *new)
{
    json_t *before = settings_of(old);
    json_t *after = settings_of(new);
    const char *name = NULL;
    json_t *setting = NULL;
    *changes = (struct changes){.lines = json_array(), .need_restart = json_array()};
    json_object_foreach (after, name, setting)
        compare(changes, name, json_object_get(before, name), setting);
    json_object_foreach (before, name, setting)
        if (!json_object_get(after, name))
            compare(changes, name, setting, NULL);
    compare_the_rest(changes, old, new);
    json_decref(before);
    json_decref(after);
}

void changes_fini(struct changes *changes)
{
    json_decref(changes->lines);
    json_decref(changes->need_restart);
    *changes = (struct changes){0};
}
