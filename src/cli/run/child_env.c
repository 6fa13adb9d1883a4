#include "child_env.h"

#include "retryd/base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",      "CURL_CA_BUNDLE",      "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
    "HTTPLIB2_CA_CERTS",  "AWS_CA_BUNDLE",       "npm_config_cafile",
    "MAMBA_SSL_VERIFY",   "CONDA_SSL_VERIFY",    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

/* The name of a bundle with CAs that only one program is to trust. */
#define OWN_BUNDLE "own-trust.pem"

/* Cloud metadata services expect no proxy in between, and some refuse one. */
static const char *const metadata_hosts[] = {
    "169.254.169.254",          "169.254.170.2", "169.254.170.23", "fd00:ec2::254",
    "metadata.google.internal",
};

const char *env_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static json_t *earlier_values;

json_t *child_env_take_earlier(void)
{
    json_t *earlier = earlier_values ? earlier_values : json_object();
    earlier_values = NULL;
    return earlier;
}

static void set(const char *name, const char *value)
{
    const char *earlier = getenv(name);
    earlier_values = earlier_values ? earlier_values : json_object();
    if (!json_object_get(earlier_values, name))
        json_object_set_new(earlier_values, name,
                            earlier ? json_string_nocheck(earlier) : json_null());
    setenv(name, value, 1);
}

static void set_and_free(const char *name, char *value)
{
    set(name, value);
    free(value);
}

/* Appends `options` to a variable, and frees them. Later ones win in Java, so ours go last. */
static void add_options(const char *variable, char *options)
{
    const char *before = env_or(variable, "");
    set_and_free(variable, xformat("%s%s%s", before, *before ? " " : "", options));
    free(options);
}

/* To curl, a name stands for its subdomains too. Java wants both spelled out. */
static void set_java_exceptions(struct slice rest)
{
    struct buffer java = {0};
    for (struct slice host; slice_next_item(&rest, ",| \t\"'", &host);) {
        bool is_name =
            slice_find(host, "*:/") == host.len && !address_parse_ip(host, &(struct address){0});
        slice_consume(&host, ".");
        if (is_name)
            buffer_printf(&java, "|*.%.*s", SLICE_ARG(host));
        buffer_printf(&java, "|%.*s", SLICE_ARG(host));
    }
    add_options("JAVA_TOOL_OPTIONS", xformat("-Dhttp.nonProxyHosts=%s", buffer_text(&java) + 1));
    buffer_clear(&java);
}

static void set_exceptions(const struct address *proxy, bool spares_loopback)
{
    struct buffer list = {0};
    buffer_add_text(&list, env_or("no_proxy", env_or("NO_PROXY", "")));
    bool has_all = slice_is(buffer_slice(&list), "*");
    for (size_t i = 0; i < COUNT_OF(metadata_hosts) && !has_all; i++)
        buffer_printf(&list, "%s%s", list.len ? "," : "", metadata_hosts[i]);
    if (spares_loopback && !has_all)
        buffer_add_text(&list, ",localhost,127.0.0.1,::1");
    /* Some libraries aim at the proxy themselves, and Node 24 would proxy that request again. A
     * client that knows no ports in this list matches nothing with the entry. */
    char *hosts =
        has_all ? xstrdup("*") : xformat("%s,%s", buffer_text(&list), address_format(proxy).text);
    set("no_proxy", hosts);
    set_and_free("NO_PROXY", hosts);

    const char *earlier = strstr(env_or("JAVA_TOOL_OPTIONS", ""), "-Dhttp.nonProxyHosts=");
    if (earlier)
        buffer_printf(&list, ",%.*s", (int)strcspn(strchr(earlier, '=') + 1, " "),
                      strchr(earlier, '=') + 1);
    set_java_exceptions(buffer_slice(&list));
    buffer_clear(&list);
}

static bool names_java_proxy(const char *variable)
{
    static const char *const settings[] = {"-Dhttp.proxyHost=", "-DproxyHost=", "-DsocksProxyHost=",
                                           "-Djava.net.useSystemProxies=true"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strstr(env_or(variable, ""), settings[i]))
            return true;
    return false;
}

bool child_env_java_has_proxy(void)
{
    return names_java_proxy("JAVA_TOOL_OPTIONS") || names_java_proxy("JDK_JAVA_OPTIONS");
}

void child_env_use_proxy(const struct address *proxy, int java_port, const char *credentials,
                         bool spares_loopback)
{
    static const char *const names[] = {"http_proxy",      "https_proxy", "HTTP_PROXY",
                                        "HTTPS_PROXY",     "grpc_proxy",  "YARN_HTTP_PROXY",
                                        "YARN_HTTPS_PROXY"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        set_and_free(names[i], xformat("http://%s%s%s", credentials ? credentials : "",
                                       credentials ? "@" : "", address_format(proxy).text));
    set("NODE_USE_ENV_PROXY", "1");
    struct short_text host = address_format_host(proxy);
    /* The aether property is for Maven 3.9, which otherwise ignores the others. */
    add_options("JAVA_TOOL_OPTIONS",
                xformat("-Dhttp.proxyHost=%s -Dhttp.proxyPort=%d -Dhttps.proxyHost=%s "
                        "-Dhttps.proxyPort=%d -Daether.connector.http.useSystemProperties=true",
                        host.text, java_port, host.text, java_port));
    /* A Gradle daemon would outlive the proxy's port. */
    add_options("GRADLE_OPTS", xstrdup("-Dorg.gradle.daemon=false"));
    set_exceptions(proxy, spares_loopback);
}

void child_env_collect_trust(struct bundle *bundle)
{
    struct buffer ignored = {0};
    bundle_add_system(bundle);
    bundle_add_folders(bundle, env_or("SSL_CERT_DIR", ""));
    for (size_t i = 0; i < COUNT_OF(bundle_variables); i++) {
        const char *path = env_or(bundle_variables[i], NULL);
        /* They mostly name one file. */
        for (size_t before = 0; before < i; before++)
            path = same_text(path, getenv(bundle_variables[before])) ? NULL : path;
        if (path && !strstr(path, "-" OWN_BUNDLE))
            bundle_add_file(bundle, path, &ignored);
    }
    buffer_clear(&ignored);
}

/* Writes and empties `content`, and returns the path, or NULL. Shells share the folder of `retryd
 * env`, so a file is named by what it holds. */
static char *save(const char *folder, const char *name, struct buffer *content, mode_t mode,
                  struct buffer *why)
{
    char *path =
        xformat("%s/%016" PRIx64 "-%s", folder, slice_hash(buffer_slice(content), 0), name);
    /* After `retryd env`, a program may be reading the one that is there. */
    char *draft = xformat("%s.%d", path, (int)getpid());
    mode_t mask = umask(~mode & 0777);
    const char *problem = file_write(draft, buffer_slice(content));
    if (!problem && rename(draft, path) != 0)
        problem = strerror(errno);
    umask(mask);
    free(draft);
    buffer_clear(content);
    if (!problem)
        return path;
    complain(why, "cannot write %s: %s", path, problem);
    free(path);
    return NULL;
}

/* For a program that takes its CA only from a file of settings, makes a copy with `line` added. */
static bool extend_settings(const char *variable, const char *usual, char *line, const char *folder,
                            struct buffer *why)
{
    struct buffer content = {0};
    file_read(env_or(variable, usual), &content);
    buffer_printf(&content, "\n%s\n", line);
    free(line);
    char *path = save(folder, variable, &content, 0600, why); /* it may hold passwords */
    if (path)
        set_and_free(variable, path);
    return why->len == 0;
}

static bool trust_in_java(const struct bundle *bundle, const char *folder, struct buffer *why)
{
    struct bundle own = {0};
    struct buffer content = {0};
    bundle_add_all(&own, bundle);
    own_trust_of_java(&own);
    bundle_write_pkcs12(&own, &content);
    bundle_clear(&own);
    char *store = save(folder, "trust.p12", &content, 0644, why);
    if (!store)
        return false;
    add_options(
        "JAVA_TOOL_OPTIONS",
        xformat("-Djavax.net.ssl.trustStore=\"%s\" -Djavax.net.ssl.trustStoreType=PKCS12", store));
    free(store);
    return true;
}

static char *save_pem(const struct bundle *bundle, const char *folder, const char *name,
                      struct buffer *why)
{
    struct buffer content = {0};
    bundle_write_pem(bundle, &content);
    return save(folder, name, &content, 0644, why);
}

/* Returns the path of the bundle for a variable: `common`, unless its program has CAs of its own.
 */
static char *bundle_for(const char *variable, const struct bundle *bundle, const char *common,
                        const char *folder, enum audience audience, struct buffer *why)
{
    struct text_list files = own_trust_of_variable(variable, audience);
    if (files.count == 0)
        return xstrdup(common);
    struct bundle own = {0};
    struct buffer ignored = {0};
    bundle_add_all(&own, bundle);
    for (size_t i = 0; i < files.count; i++)
        bundle_add_file(&own, files.items[i], &ignored);
    char *path = own.count > bundle->count ? save_pem(&own, folder, OWN_BUNDLE, why) : NULL;
    buffer_clear(&ignored);
    bundle_clear(&own);
    text_list_clear(&files);
    return path ? path : xstrdup(common);
}

bool child_env_trust(const struct bundle *bundle, const char *folder, enum audience audience,
                     struct buffer *why)
{
    char *pem =
        trust_in_java(bundle, folder, why) ? save_pem(bundle, folder, "trust.pem", why) : NULL;
    if (!pem)
        return false;
    for (size_t i = 0; i < COUNT_OF(bundle_variables); i++)
        set_and_free(bundle_variables[i],
                     bundle_for(bundle_variables[i], bundle, pem, folder, audience, why));
    char *wgetrc = xformat("%s/.wgetrc", env_or("HOME", ""));
    char *wget_pem = bundle_for("WGETRC", bundle, pem, folder, audience, why);
    bool done =
        extend_settings("WGETRC", wgetrc, xformat("ca_certificate = %s", wget_pem), folder, why) &&
        extend_settings("APT_CONFIG", "", xformat("Acquire::https::CaInfo \"%s\";", pem), folder,
                        why);
    free(wget_pem);
    free(wgetrc);
    free(pem);
    return done;
}
