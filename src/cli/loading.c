#include "loading.h"

#include "retryd/daemon/preflight.h"

#include <stdio.h>

/* Adds the environment and the command line to `sources`, and the usual file if none is named. */
static struct config *load(const struct invocation *invocation, struct config_sources sources,
                           struct config_notes *notes)
{
    const char *named = flag_value(invocation, FLAG_CONFIG, sources.path);
    char *found = named ? NULL : config_default_path();
    sources.path = named ? named : found;
    sources.environment = environ;
    sources.assignments = invocation->values[FLAG_SET];
    struct config *config = config_load(&sources, notes);
    free(found);
    return config;
}

static struct config *with_preflight(struct config *config, struct config_notes *notes)
{
    if (config)
        preflight(config, notes);
    if (!notes->errors)
        return config;
    config_release(config);
    return NULL;
}

struct config *load_config_quietly(const struct invocation *invocation, const char *path,
                                   struct config_notes *notes)
{
    return with_preflight(load(invocation, (struct config_sources){.path = path}, notes), notes);
}

void print_notes(struct config_notes *notes)
{
    size_t unlisted = notes->errors;
    for (size_t i = 0; i < notes->count; i++) {
        fprintf(stderr, "%s\n", notes->items[i].text);
        unlisted -= notes->items[i].is_error;
    }
    if (unlisted)
        fprintf(stderr, "and %zu more errors\n", unlisted);
    config_notes_clear(notes);
}

struct config *load_config_of_daemon(const struct invocation *invocation,
                                     struct config_notes *notes)
{
    return load(invocation, (struct config_sources){0}, notes);
}

struct config *load_config(const struct invocation *invocation)
{
    return load_config_within(invocation, NULL, NULL);
}

struct config *load_config_within(const struct invocation *invocation, char *const *presets,
                                  char *const *overrides)
{
    struct config_notes notes = {0};
    struct config_sources sources = {.presets = presets, .overrides = overrides};
    struct config *config = with_preflight(load(invocation, sources, &notes), &notes);
    print_notes(&notes);
    return config;
}
