/* The built-in networks. The figures for gprs and edge are the Android emulator's, and those for 3g
 * and 4g are Chrome DevTools' nominal ones. */
#include "retryd/config/config.h"

#define TIMELINE(again, ...)                                                                       \
    .timeline = {(struct timeline_step[]){__VA_ARGS__},                                            \
                 COUNT_OF(((struct timeline_step[]){__VA_ARGS__})), again}

// clang-format off
#define UNLIMITED {SETTING_OFF, SETTING_OFF}
const struct network builtin_networks[] = {
    {{"none"},    {UNLIMITED}},
    {{"gprs"},    {{57600, 28800}, 118, 83}},
    {{"edge"},    {{473600, 473600}, 240, 160}},
    {{"3g"},      {{500000, 500000}, 400}},
    {{"4g"},      {{9000000, 1500000}, 60}},
    {{"offline"}, {UNLIMITED, .reach = REACH_OFFLINE}},
    {{"blocked"}, {UNLIMITED, .reach = REACH_BLOCKED}},
    {{"subway"},        TIMELINE(true, {"4g", 20000}, {"offline", 15000}, {"edge", 10000})},
    {{"handover"},      TIMELINE(false, {"offline", 1000}, {"3g", FOREVER_MS})},
    {{"carrier-block"}, TIMELINE(false, {"blocked", 15000}, {"4g", FOREVER_MS})},
    {{NULL}},
};
// clang-format on

const struct network *config_network(const struct config *config, const char *name)
{
    const struct network *own = (const struct network *)named_list_find(&config->networks, name);
    for (size_t i = 0; !own && i < config->networks.count; i++)
        if (slice_is_nocase(slice_of(name), config->networks.items[i]->name))
            return (const struct network *)config->networks.items[i];
    for (const struct network *builtin = builtin_networks; !own && builtin->named.name; builtin++)
        if (slice_is_nocase(slice_of(name), builtin->named.name))
            return builtin;
    return own;
}

bool config_lacks_network(const struct config *config, const char *name, struct buffer *why)
{
    if (config_network(config, name))
        return false;
    buffer_printf(why, "there is no network '%.*s'; choose from", SHORT_ARG(name));
    for (const struct network *builtin = builtin_networks; builtin->named.name; builtin++)
        buffer_printf(why, "%s %s", builtin == builtin_networks ? "" : ",", builtin->named.name);
    for (size_t i = 0; i < MIN(config->networks.count, 10); i++)
        buffer_printf(why, ", %s", config->networks.items[i]->name);
    return true;
}
