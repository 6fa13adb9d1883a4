/* The list of settings, and its two small sources: the environment and --set. */
#include "settings.h"

#include <string.h>

static char *dup_or_null(struct slice text)
{
    return text.ptr ? slice_dup(text) : NULL;
}

void settings_add(struct settings *settings, enum source source, char *origin, struct slice section,
                  struct slice key, struct slice value)
{
    settings->items = array_extend(settings->items, settings->count, sizeof *settings->items);
    settings->items[settings->count++] = (struct setting){
        .source = source,
        .order = settings->next_order++,
        .origin = origin,
        .section = dup_or_null(section),
        .key = dup_or_null(key),
        .value = slice_dup(value),
    };
}

void settings_clear(struct settings *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        struct setting *setting = &settings->items[i];
        free(setting->origin);
        free(setting->section);
        free(setting->key);
        free(setting->value);
    }
    free(settings->items);
}

/* Kubernetes sets variables with these names for any Service that is called retryd. */
static bool is_service_link(struct slice name)
{
    return slice_glob(SLICE("*SERVICE_HOST"), name) || slice_glob(SLICE("*SERVICE_PORT*"), name) ||
           slice_glob(SLICE("*_PORT"), name) || slice_glob(SLICE("*_PORT_*"), name);
}

void settings_read_environment(struct settings *settings, char *const *environment)
{
    for (; environment && *environment; environment++) {
        struct slice value = slice_of(*environment);
        struct slice name;
        struct slice section;
        slice_cut(&value, '=', &name);
        if (!slice_glob(SLICE("RETRYD_*"), name) || is_service_link(name))
            continue;
        struct slice key = slice_skip(name, strlen("RETRYD_"));
        slice_cut(&key, '_', &section);
        char *origin = slice_dup(name);
        const struct section_info *known = section_named(section);
        if (known && !known->named_size) {
            settings_add(settings, SOURCE_ENVIRONMENT, origin, section, key, slice_trim(value));
            continue;
        }
        note_add(settings->notes, WARNING, settings->next_order++, origin,
                 "not used: a setting is spelled RETRYD_SECTION_KEY, as in "
                 "RETRYD_RETRY_MAX_RETRIES");
        free(origin);
    }
}

/* A section's own name may have dots, and so may a route's key: "route a.b.retry.max_retries". */
static bool split_name(struct slice *name, struct slice *section)
{
    const char *dot = slice_find_last(*name, '.');
    if (!dot)
        return false;
    *section = slice_first(*name, (size_t)(dot - name->ptr));
    for (int part = 0; part < PART_COUNT && slice_is_nocase(slice_first(*name, 6), "route ");
         part++) {
        size_t length = strlen(config_sections[part].name) + 1;
        struct slice end = slice_skip(*section, section->len - MIN(length, section->len));
        if (slice_consume(&end, ".") && slice_is_nocase(end, config_sections[part].name)) {
            section->len -= length;
            break;
        }
    }
    *name = slice_skip(*name, section->len + 1);
    return true;
}

void settings_read_assignments(struct settings *settings, enum source source,
                               char *const *assignments)
{
    for (; assignments && *assignments; assignments++) {
        struct slice value = slice_of(*assignments);
        struct slice name;
        struct slice section;
        bool has_value = slice_cut(&value, '=', &name);
        char *origin = xformat("--set %.*s", SLICE_ARG(name));
        if (has_value && split_name(&name, &section)) {
            settings_add(settings, source, origin, slice_trim(section), slice_trim(name),
                         slice_trim(value));
            continue;
        }
        note_add(settings->notes, ERROR, settings->next_order++, origin,
                 "expected section.key=value, as in retry.max_retries=5");
        free(origin);
    }
}
