#include "own_trust.h"

#include "child_env.h"
#include "retryd/base/file.h"

#include <libgen.h>
#include <unistd.h>

/* Each of these files has lines of `key = path` or `key: path`. */
static const struct {
    const char *variables, *key, *files, *file_of_project;
} settings[] = {
    {"GIT_SSL_CAINFO", "sslCAInfo",
     "/etc/gitconfig ~/.gitconfig ~/.config/git/config ${XDG_CONFIG_HOME}/git/config "
     "${GIT_CONFIG_GLOBAL}",
     ".git/config"},
    {"npm_config_cafile", "cafile", "~/.npmrc ${NPM_CONFIG_USERCONFIG}", ".npmrc"},
    {"PIP_CERT", "cert",
     "/etc/pip.conf ~/.pip/pip.conf ~/.config/pip/pip.conf ${XDG_CONFIG_HOME}/pip/pip.conf "
     "${VIRTUAL_ENV}/pip.conf ${PIP_CONFIG_FILE}"},
    {"AWS_CA_BUNDLE", "ca_bundle", "~/.aws/config ${AWS_CONFIG_FILE}"},
    {"CONDA_SSL_VERIFY MAMBA_SSL_VERIFY", "ssl_verify", "~/.condarc ~/.mambarc ${CONDARC}"},
    {"WGETRC", "ca_certificate", "/etc/wgetrc ~/.wgetrc ${WGETRC}"},
};

/* Expands a leading ~ or ${NAME}. The path is empty if that variable is not set. */
static char *expand(struct slice path)
{
    struct slice name = SLICE("HOME");
    if (!slice_consume(&path, "~") && !(slice_consume(&path, "${") && slice_cut(&path, '}', &name)))
        return slice_dup(path);
    char *variable = slice_dup(name);
    const char *start = env_or(variable, NULL);
    free(variable);
    return start ? xformat("%s%.*s", start, SLICE_ARG(path)) : xstrdup("");
}

static void add_named_in(struct text_list *paths, const char *file, const char *key)
{
    struct buffer content = {0};
    file_read(file, &content);
    for (struct slice rest = buffer_slice(&content), line; slice_next_item(&rest, "\r\n", &line);) {
        size_t sign = slice_find(line, "=:");
        struct slice value = slice_skip(line, sign + 1);
        struct slice unquoted;
        if (!slice_is_nocase(slice_trim(slice_first(line, sign)), key) ||
            !slice_next_item(&value, "\"'#;", &unquoted))
            continue;
        char *path = expand(unquoted);
        text_list_add(paths, slice_of(path));
        free(path);
    }
    buffer_clear(&content);
}

/* Takes the first file of that name in the current folder or above it. */
static void add_of_project(struct text_list *paths, const char *name, const char *key)
{
    char *folder = realpath(".", NULL);
    bool is_found = false;
    for (char *slash; folder && !is_found && (slash = strrchr(folder, '/')); *slash = '\0') {
        char *file = xformat("%s/%s", folder, name);
        is_found = file_exists(file);
        add_named_in(paths, file, key);
        free(file);
    }
    free(folder);
}

struct text_list own_trust_of_variable(const char *variable, enum audience audience)
{
    struct text_list paths = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!is_one_of(variable, settings[i].variables))
            continue;
        for (struct slice rest = slice_of(settings[i].files), name;
             slice_next_item(&rest, " ", &name);) {
            char *file = expand(name);
            add_named_in(&paths, file, settings[i].key);
            free(file);
        }
        if (settings[i].file_of_project && audience == FOR_A_COMMAND)
            add_of_project(&paths, settings[i].file_of_project, settings[i].key);
    }
    return paths;
}

static void add_stores_of_home(struct bundle *bundle, const char *home, const char *password)
{
    static const char *const stores[] = {"lib/security/cacerts", "lib/security/jssecacerts",
                                         "jre/lib/security/cacerts"};
    for (size_t i = 0; home && i < COUNT_OF(stores); i++) {
        char *store = xformat("%s/%s", home, stores[i]);
        bundle_add_keystore(bundle, store, password);
        free(store);
    }
}

/* Returns the folder above that of the `java` on PATH, or NULL. */
static char *find_java_home(void)
{
    struct slice rest = slice_of(env_or("PATH", ""));
    for (struct slice folder; slice_next_item(&rest, ":", &folder);) {
        char *link = xformat("%.*s/java", SLICE_ARG(folder));
        char *program = access(link, X_OK) == 0 ? realpath(link, NULL) : NULL;
        free(link);
        if (!program)
            continue;
        char *home = xstrdup(dirname(dirname(program)));
        free(program);
        return home;
    }
    return NULL;
}

/* Returns the value of the last option that starts with `prefix`, or NULL. */
static char *find_java_option(const char *prefix)
{
    const char *value = NULL;
    for (const char *at = env_or("JAVA_TOOL_OPTIONS", ""); (at = strstr(at, prefix));)
        value = at += strlen(prefix);
    if (!value)
        return NULL;
    struct slice text = slice_of(value);
    const char *end = slice_consume(&text, "\"") ? "\"" : slice_consume(&text, "'") ? "'" : " \t";
    return slice_dup(slice_first(text, slice_find(text, end)));
}

void own_trust_of_java(struct bundle *bundle)
{
    char *store = find_java_option("-Djavax.net.ssl.trustStore=");
    char *given = find_java_option("-Djavax.net.ssl.trustStorePassword=");
    const char *password = given ? given : "changeit"; /* which every JDK comes with */
    char *on_path = store ? NULL : find_java_home();
    char *home = store ? NULL : realpath(env_or("JAVA_HOME", ""), NULL);
    if (store)
        bundle_add_keystore(bundle, store, password);
    add_stores_of_home(bundle, home, password);
    if (!same_text(on_path, home))
        add_stores_of_home(bundle, on_path, password);
    free(home);
    free(on_path);
    free(given);
    free(store);
}
