/* The life of a snapshot, and questions put to it. */
#include "retryd/config/options.h"
#include "route_index.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

static bool folder_exists(const char *path)
{
    char *copy = xstrdup(path);
    bool exists = access(dirname(copy), F_OK) == 0;
    free(copy);
    return exists;
}

static char *if_present(char *path)
{
    /* A file that is there but cannot be read is worth an error, not a silent default. */
    if (access(path, F_OK) == 0 || errno == ELOOP || (errno == EACCES && folder_exists(path)))
        return path;
    free(path);
    return NULL;
}

char *config_default_path(void)
{
    const char *config_home = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    char *path = NULL;
    if (config_home && *config_home)
        path = if_present(xformat("%s/retryd/retryd.ini", config_home));
    else if (home)
        path = if_present(xformat("%s/.config/retryd/retryd.ini", home));
    return path ? path : if_present(xstrdup("/etc/retryd/retryd.ini"));
}

struct config *config_hold(struct config *config)
{
    config->references++;
    return config;
}

static void clear_section(const struct section_info *section, void *base)
{
    for (const struct option_info *option = section->options; option->key; option++)
        if (option->type->clear)
            option->type->clear((char *)base + option->offset);
}

static void clear_named(const struct section_info *section, struct named_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        clear_section(section, list->items[i]);
        free(list->items[i]->name);
        free(list->items[i]);
    }
    free(list->items);
}

void config_release(struct config *config)
{
    if (!config || --config->references > 0)
        return;
    for (size_t i = 0; i < config->faults.count; i++)
        blob_release(((struct fault *)config->faults.items[i])->file_body);
    if (config->rig.recording)
        config->rig.free_recording(config->rig.recording);
    for (const struct section_info *section = config_sections; section->name; section++) {
        void *base = (char *)config + section->offset;
        if (section->named_size)
            clear_named(section, base);
        else
            clear_section(section, base);
    }
    route_index_free(config->route_index);
    secrets_clear(&config->secrets);
    free(config->path);
    free(config);
}

const struct named *named_list_find(const struct named_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (same_text(name, list->items[i]->name))
            return list->items[i];
    return NULL;
}

const struct policy *config_policy(const struct config *config, const struct route *route,
                                   bool is_grpc)
{
    if (is_grpc)
        return route ? &route->grpc_policy : &config->grpc_policy;
    return route ? &route->policy : &config->policy;
}

static bool has_route_for(const struct config *config, const struct host_port *host_port,
                          bool (*is_wanted)(const struct route *route))
{
    for (size_t i = 0; i < config->routes.count; i++) {
        const struct route *route = (const struct route *)config->routes.items[i];
        if (is_wanted(route) && pattern_list_covers(&route->match, host_port))
            return true;
    }
    return false;
}

static bool has_alternative(const struct route *route)
{
    return route->fallback.text || route->policy.retry.stale_ms != FOREVER_MS;
}

bool config_has_alternative(const struct config *config, const struct host_port *host_port)
{
    return config->policy.retry.stale_ms != FOREVER_MS ||
           has_route_for(config, host_port, has_alternative);
}

static bool has_client_cert(const struct route *route)
{
    return route->client_cert != NULL;
}

bool config_has_client_cert(const struct config *config, const struct host_port *host_port)
{
    return has_route_for(config, host_port, has_client_cert);
}

const struct listener *config_listener(const struct config *config, const char *name)
{
    return (const struct listener *)named_list_find(&config->listeners, name);
}

const struct parent_url *parent_for(const struct parent_config *parent, bool is_https)
{
    const struct parent_url *own = is_https ? &parent->https_url : &parent->http_url;
    return own->text ? own : &parent->url;
}

bool config_is_written(const struct config *config, const void *field)
{
    for (const struct section_info *section = config_sections; section->name; section++)
        for (const struct option_info *option = section->options;
             !section->named_size && option->key; option++)
            if ((const char *)config + section->offset + option->offset == field)
                return config->written[section - config_sections] >> (option - section->options) &
                       1;
    return false;
}
