/* Writes a configuration back as text. */
#include "loading/lookup.h"
#include "loading/settings.h"
#include "retryd/classify/shown_urls.h"

#include <string.h>

struct visit {
    config_visitor *visitor;
    void *context;
    const char *heading;
    uint32_t written; /* a bit for each key of the section */
};

static void visit_options(const struct visit *visit, const struct section_info *section,
                          const char *base, uint32_t chosen, bool prefixed)
{
    for (const struct option_info *option = section->options; option->key; option++) {
        if (!(chosen >> (option - section->options) & 1))
            continue;
        struct buffer value = {0};
        option->type->format(option, base + option->offset, &value);
        char *key = prefixed ? xformat("%s.%s", section->name, option->key) : xstrdup(option->key);
        char *shown = option->flags & MAY_BE_SECRET
                          ? NULL
                          : option_shown_value(&every_name_is_secret, option, buffer_text(&value));
        visit->visitor(
            visit->context,
            &(struct effective_setting){visit->heading, key, buffer_text(&value), shown,
                                        option->flags & NEEDS_RESTART,
                                        (option->flags & PRESENCE_MATTERS) &&
                                            !(visit->written >> (option - section->options) & 1)});
        free(shown);
        free(key);
        buffer_clear(&value);
    }
}

static void visit_named(struct visit visit, const struct section_info *section,
                        const struct named *named)
{
    const char *base = (const char *)named;
    char *heading = xformat("%s %s", section->name, named->name);
    visit.heading = heading;
    visit.written = UINT32_MAX;
    visit_options(&visit, section, base, UINT32_MAX, false);
    for (int part = 0; section_is_route(section) && part < PART_COUNT; part++)
        visit_options(&visit, &config_sections[part],
                      base + section_offset_in_route(&config_sections[part]),
                      ((const struct route *)named)->overrides[part], true);
    free(heading);
}

void config_visit(const struct config *config, config_visitor *visitor, void *context)
{
    for (const struct section_info *section = config_sections; section->name; section++) {
        const char *base = (const char *)config + section->offset;
        struct visit visit = {visitor, context, section->name,
                              config->written[section - config_sections]};
        if (!section->named_size) {
            visit_options(&visit, section, base, UINT32_MAX, false);
            continue;
        }
        const struct named_list *list = (const struct named_list *)base;
        for (size_t i = 0; i < list->count; i++)
            visit_named(visit, section, list->items[i]);
    }
}

struct dump {
    struct buffer *out;
    char *heading;
    struct buffer *why;
};

/* Returns false if the line would be read as another value. */
static bool write_line(const char *key, struct slice value, struct buffer *out)
{
    bool has_double = slice_find(value, "\"") < value.len;
    bool needs_quotes = slice_find(value, ";#") < value.len || slice_trim(value).len != value.len ||
                        (value.len && slice_find(value, "\"'") == 0);
    /* Nothing can protect a value that has both kinds of quote. JSON needs no protection. */
    needs_quotes &= !has_double || slice_find(value, "'") == value.len;
    const char *quote = !needs_quotes ? "" : has_double ? "'" : "\"";
    char *written = xformat("%s%s%.*s%s", value.len ? " " : "", quote, SLICE_ARG(value), quote);
    bool reads_back = slice_equal(ini_value(slice_of(written)), value);
    buffer_printf(out, "%s =%s\n", key, written);
    free(written);
    return reads_back;
}

static void on_setting(void *context, const struct effective_setting *setting)
{
    struct dump *dump = context;
    const char *section = setting->section;
    if (!dump->heading || strcmp(dump->heading, section) != 0) {
        buffer_printf(dump->out, "%s[%s]\n", dump->heading ? "\n" : "", section);
        free(dump->heading);
        dump->heading = xstrdup(section);
    }
    struct slice rest = slice_of(setting->value);
    for (bool has_more = true; has_more;) {
        struct slice value;
        has_more = slice_cut(&rest, '\n', &value);
        buffer_add_text(dump->out, setting->must_stay_unwritten ? "; " : "");
        if (!write_line(setting->key, value, dump->out) && dump->why->len == 0)
            complain(dump->why,
                     "no file can hold %s of [%s], since it needs quotes and has both kinds",
                     setting->key, section);
    }
}

bool config_dump(const struct config *config, struct buffer *out, struct buffer *why)
{
    struct dump dump = {.out = out, .why = why};
    config_visit(config, on_setting, &dump);
    free(dump.heading);
    return why->len == 0;
}
