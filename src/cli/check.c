/* `retryd check`: validates the configuration, and can print it. */
#include "loading.h"
#include "strategy.h"

#include <stdio.h>

static void on_setting(void *context, const struct effective_setting *setting)
{
    if (!json_object_get(context, setting->section))
        json_object_set_new(context, setting->section, json_object());
    json_object_set_new(json_object_get(context, setting->section), setting->key,
                        json_from_text(setting->value));
}

/* Lists the general strategy, and that of each route whose strategy differs. */
static json_t *list_strategies(const struct config *config)
{
    json_t *general = strategy_to_json(&config->policy.retry);
    json_t *list = json_pack("[o]", general);
    for (size_t i = 0; i < config->routes.count; i++) {
        const struct route *route = (const struct route *)config->routes.items[i];
        json_t *strategy = strategy_to_json(&route->policy.retry);
        if (!json_equal(strategy, general)) {
            json_object_set_new(strategy, "route", json_string(route->named.name));
            json_array_append(list, strategy);
        }
        json_decref(strategy);
    }
    json_object_set_new(general, "route", json_null());
    return list;
}

static void print_strategies(const struct config *config)
{
    json_t *list = list_strategies(config);
    size_t i = 0;
    const json_t *strategy = NULL;
    json_array_foreach (list, i, strategy) {
        printf("strategy%s%s: ", i ? " of route " : "", i ? json_text_at(strategy, "route") : "");
        print_strategy(strategy);
    }
    json_decref(list);
}

static int check_as_json(const struct invocation *invocation)
{
    struct config_notes notes = {0};
    struct config *config = load_config_quietly(invocation, NULL, &notes);
    json_t *report =
        json_pack("{sb so s[] s[]}", "ok", config != NULL, "file",
                  json_from_text(config ? config->path : flag_value(invocation, FLAG_CONFIG, NULL)),
                  "errors", "warnings");
    for (size_t i = 0; i < notes.count; i++)
        json_array_append_new(
            json_object_get(report, notes.items[i].is_error ? "errors" : "warnings"),
            json_from_text(notes.items[i].text));
    if (config && flag_given(invocation, FLAG_DUMP)) {
        json_t *settings = json_object();
        config_visit(config, on_setting, settings);
        json_object_set_new(report, "settings", settings);
    }
    if (config)
        json_object_set_new(report, "strategies", list_strategies(config));
    print_json(report);
    int status = config ? EXIT_SUCCESS : EXIT_USAGE;
    config_notes_clear(&notes);
    config_release(config);
    return status;
}

static int print_dump(const struct config *config)
{
    struct buffer text = {0};
    struct buffer why = {0};
    int status = EXIT_SUCCESS;
    if (config_dump(config, &text, &why))
        fputs(buffer_text(&text), stdout);
    else
        status = failure("%s; --json shows it", buffer_text(&why));
    buffer_clear(&text);
    buffer_clear(&why);
    return status;
}

static int print_verdict(const struct config *config)
{
    if (config->path)
        printf("%s: ok\n", config->path);
    else
        puts("ok; there is no configuration file, so the defaults apply");
    print_strategies(config);
    return EXIT_SUCCESS;
}

static int check(const struct invocation *invocation)
{
    if (flag_given(invocation, FLAG_JSON))
        return check_as_json(invocation);
    struct config *config = load_config(invocation);
    if (!config)
        return EXIT_USAGE;
    int status = flag_given(invocation, FLAG_DUMP) ? print_dump(config) : print_verdict(config);
    config_release(config);
    return status;
}

const struct command command_check = {
    .name = "check",
    .operands = "",
    .flags = WITH_CONFIG | WITH(FLAG_DUMP) | WITH(FLAG_JSON),
    .run = check,
    .summary = "Validate the configuration",
    .details = "Reports every error at once, or else the retry strategy in force. Binds no port.",
};
