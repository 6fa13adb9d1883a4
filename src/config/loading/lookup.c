#include "lookup.h"
#include "retryd/base/suggest.h"

#include <ctype.h>
#include <string.h>

bool section_is_policy(const struct section_info *section)
{
    return section - config_sections < PART_COUNT;
}

bool section_is_route(const struct section_info *section)
{
    return section->offset == offsetof(struct config, routes);
}

size_t section_offset_in_route(const struct section_info *section)
{
    return offsetof(struct route, policy) + section->offset - offsetof(struct config, policy);
}

const struct section_info *section_named(struct slice name)
{
    for (const struct section_info *section = config_sections; section->name; section++)
        if (slice_is_nocase(name, section->name))
            return section;
    return NULL;
}

const struct option_info *option_named(const struct section_info *section, struct slice key)
{
    for (const struct option_info *option = section->options; option->key; option++)
        if (slice_is_nocase(key, option->key))
            return option;
    return NULL;
}

bool is_section_name(struct slice name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.ptr[i]) && !strchr("-_.", name.ptr[i]))
            return false;
    return name.len > 0 && name.len <= MAX_NAME_LENGTH;
}

static void explain_section(struct slice kind, const struct section_info *section,
                            struct buffer *why)
{
    if (section && section->named_size) {
        buffer_printf(why, "it needs a name of up to 64 letters, digits, - _ and dots: [%s NAME]",
                      section->name);
        return;
    }
    struct suggestion near = {.typed = kind};
    for (section = config_sections; section->name; section++)
        suggestion_offer(&near, section->name);
    buffer_add_text(why, "unknown section");
    if (near.best) {
        buffer_printf(why, "; did you mean [%s]?", near.best);
        return;
    }
    for (section = config_sections; section->name; section++)
        buffer_printf(why, "%s%s", section == config_sections ? "; there are " : ", ",
                      section->name);
}

const struct section_info *lookup_section(const struct setting *setting, struct slice *name,
                                          struct config_notes *notes)
{
    struct slice rest = slice_of(setting->section);
    struct slice kind = slice_first(rest, slice_find(rest, " \t"));
    *name = slice_trim(slice_skip(rest, kind.len));
    if (name->len > 2 && slice_glob(SLICE("\"*\""), *name))
        *name = (struct slice){name->ptr + 1, name->len - 2};
    const struct section_info *section = section_named(kind);
    if (section && (section->named_size ? is_section_name(*name) : name->len == 0))
        return section;
    if (notes) {
        struct buffer why = {0};
        explain_section(kind, section, &why);
        note_add(notes, ERROR, setting->order, setting->origin, "[%.*s]: %s",
                 SHORT_ARG(setting->section), buffer_text(&why));
        buffer_clear(&why);
    }
    return NULL;
}

static void explain_key(const struct section_info *section, struct slice key, bool in_route,
                        struct buffer *why)
{
    struct suggestion near = {.typed = key};
    for (const struct option_info *option = section->options; option->key; option++)
        suggestion_offer(&near, option->key);
    for (const struct section_info *other = config_sections; other->name; other++) {
        const struct option_info *option = option_named(other, key);
        if (!option || (near.best && near.distance <= 2))
            continue;
        if (in_route && section_is_policy(other))
            buffer_printf(why, "; did you mean %s.%s?", other->name, option->key);
        else
            buffer_printf(why, "; it belongs in [%s]", other->name);
        return;
    }
    bool prefixed = in_route && section_is_policy(section);
    if (near.best)
        buffer_printf(why, "; did you mean %s%s%s?", prefixed ? section->name : "",
                      prefixed ? "." : "", near.best);
    else
        buffer_add_text(why, "; `retryd check -c /dev/null --dump` lists the keys");
}

/* Returns why a key that an old file may still have no longer does anything, or NULL for others. */
static const char *why_retired(const struct section_info *section, struct slice key)
{
    return same_text(section->name, "proxy") && slice_is_nocase(key, "transport")
               ? "it is retired, since retryd's own clients carry every request"
               : NULL;
}

const struct option_info *lookup_option(const struct setting *setting,
                                        const struct section_info **section,
                                        struct config_notes *notes)
{
    struct slice key = slice_of(setting->key);
    struct slice rest = key;
    struct slice prefix;
    bool in_route = section_is_route(*section);
    if (in_route && slice_cut(&rest, '.', &prefix)) {
        const struct section_info *part = section_named(prefix);
        key = rest;
        if (part && section_is_policy(part))
            *section = part;
    }
    const struct option_info *option = option_named(*section, key);
    bool bad_prefix = section_is_route(*section) && key.len != strlen(setting->key);
    if (option && !bad_prefix && !(in_route && (option->flags & NOT_IN_ROUTES)))
        return option;
    const char *retirement = why_retired(*section, key);
    if (retirement) {
        note_add(notes, WARNING, setting->order, setting->origin, "%s: %s, so this can be removed",
                 setting->key, retirement);
        return NULL;
    }

    struct buffer why = {0};
    if (option && !bad_prefix) {
        buffer_add_text(&why, "it applies before a route is known, so a route cannot set it");
    } else {
        buffer_printf(&why, "unknown key in [%s]", setting->section);
        explain_key(*section, key, in_route, &why);
    }
    note_add(notes, ERROR, setting->order, setting->origin, "%.*s: %s", SHORT_ARG(setting->key),
             buffer_text(&why));
    buffer_clear(&why);
    return NULL;
}
