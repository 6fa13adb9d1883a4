#include "own_trust.h"

#include "child_env.h"
#include "retryd/base/file.h"

#include <unistd.h>

/* Each of these files has lines of `key = path` or `key: path`. A name with $ is a variable's. */
static const struct {
    const char *variables, *key, *files;
} settings[] = {
    {"GIT_SSL_CAINFO", "sslCAInfo",
     "/etc/gitconfig ~/.gitconfig ~/.config/git/config $GIT_CONFIG_GLOBAL .git/config"},
    {"npm_config_cafile", "cafile", "~/.npmrc $NPM_CONFIG_USERCONFIG .npmrc"},
    {"PIP_CERT", "cert", "/etc/pip.conf ~/.pip/pip.conf ~/.config/pip/pip.conf $PIP_CONFIG_FILE"},
    {"AWS_CA_BUNDLE", "ca_bundle", "~/.aws/config $AWS_CONFIG_FILE"},
    {"CONDA_SSL_VERIFY MAMBA_SSL_VERIFY", "ssl_verify", "~/.condarc ~/.mambarc $CONDARC"},
    {"WGETRC", "ca_certificate", "/etc/wgetrc ~/.wgetrc $WGETRC"},
};

static char *expand_home(struct slice path)
{
    const char *home = slice_consume(&path, "~") ? env_or("HOME", "") : "";
    return xformat("%s%.*s", home, SLICE_ARG(path));
}

static void add_named_in(struct bundle *bundle, const char *file, const char *key)
{
    struct buffer content = {0};
    struct buffer ignored = {0};
    file_read(file, &content);
    for (struct slice rest = buffer_slice(&content), line; slice_next_item(&rest, "\r\n", &line);) {
        size_t sign = slice_find(line, "=:");
        struct slice value = slice_skip(line, sign + 1);
        struct slice unquoted;
        if (!slice_is_nocase(slice_trim(slice_first(line, sign)), key) ||
            !slice_next_item(&value, "\"'#;", &unquoted))
            continue;
        char *path = expand_home(unquoted);
        bundle_add_file(bundle, path, &ignored);
        free(path);
    }
    buffer_clear(&ignored);
    buffer_clear(&content);
}

void own_trust_of_variable(struct bundle *bundle, const char *variable)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct slice rest =
            slice_of(is_one_of(variable, settings[i].variables) ? settings[i].files : "");
        for (struct slice name; slice_next_item(&rest, " ", &name);) {
            char *file = expand_home(name);
            add_named_in(bundle, *file == '$' ? env_or(file + 1, "") : file, settings[i].key);
            free(file);
        }
    }
}

static void add_store_of_home(struct bundle *bundle, const char *home)
{
    /* Java 8 keeps it under jre. */
    for (int is_old = 0; is_old <= 1; is_old++) {
        char *store = xformat("%s/%slib/security/cacerts", home, is_old ? "jre/" : "");
        bundle_add_keystore(bundle, store);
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
        char *home = xformat("%.*s/..", (int)(strrchr(program, '/') - program), program);
        free(program);
        return home;
    }
    return NULL;
}

void own_trust_of_java(struct bundle *bundle)
{
    struct slice option = slice_of(env_or("JAVA_TOOL_OPTIONS", ""));
    option = slice_skip(option, slice_search(option, SLICE("-Djavax.net.ssl.trustStore=")));
    if (slice_consume(&option, "-Djavax.net.ssl.trustStore=")) {
        const char *end = slice_consume(&option, "\"") ? "\"" : " \t";
        char *store = slice_dup(slice_first(option, slice_find(option, end)));
        bundle_add_keystore(bundle, store);
        free(store);
        return;
    }
    char *home = find_java_home();
    if (home)
        add_store_of_home(bundle, home);
    free(home);
    if (env_or("JAVA_HOME", NULL))
        add_store_of_home(bundle, getenv("JAVA_HOME"));
}
