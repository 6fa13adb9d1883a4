/* What counts as a credential in a URL, and what is shown of it. */
#include "made_up_secrets.h"
#include "unit.h"

#include "retryd/classify/shown_urls.h"
#include "retryd/http/credential.h"
#include "retryd/http/path_template.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static void assert_logged(const char *path, const char *wanted)
{
    struct buffer out = {0};
    path_write_redacted(&out, slice_of(path));
    assert_string_equal(buffer_text(&out), wanted);
    assert_string_equal(path_template_of(SLICE("GET"), slice_of(path)).text,
                        path_template_of(SLICE("GET"), slice_of(wanted)).text);
    buffer_clear(&out);
}

TEST(the_cut_of_a_long_path_shows_no_part_of_a_credential)
{
    for (int padding = 1000; padding < 1030; padding++) {
        struct buffer path = {0};
        struct buffer out = {0};
        for (int i = 0; i < padding; i++)
            buffer_add_text(&path, "/a");
        buffer_add_text(&path, "/" NOISE);
        path_write_redacted(&out, buffer_slice(&path));
        assert_null(strstr(buffer_text(&out), "q8Zr2"));
        buffer_clear(&path);
        buffer_clear(&out);
    }
}

TEST(a_credential_in_a_path_keeps_four_characters)
{
    static const char *const cases[][2] = {
        {"/services/T0000ABCD/B0000EFGH/" NOISE, "/services/T0000ABCD/B0000EFGH/q8Zr-REDACTED"},
        {"/t/ab-3f2a9c1e-77b4-4c1d-9e0a-5b6c7d8e9f01/c", "/t/ab-3-REDACTED/c"},
        {"/services/T01/B02/thisisnotarealtoken", "/services/T01/B02/this-REDACTED"},
        {"/api/webhooks/123456789012345678/not-a-real-webhook-token/github",
         "/api/webhooks/123456789012345678/not--REDACTED/github"},
        {"/bot123:AAfakefakefakefake/getMe", "/bot1-REDACTED/getMe"},
        {"/file/bot123%3AAAfakefakefakefake/a.jpg", "/file/bot1-REDACTED/a.jpg"},
        {"/a/patq8Zr2LmN4xKp7V." SHA1 "0123456789abcdef01234567", "/a/patq-REDACTED"},
        {"/a/SK0123456789012345678901234567890a", "/a/SK01-REDACTED"},
        {"/a/mlnz-ykta-besh-afiq-wuxo", "/a/mlnz-REDACTED"},
        {"/v1.UserService/" NOISE, "/v1.UserService/q8Zr-REDACTED"},
        {"/verify/" JWT, "/verify/eyJh-REDACTED"},
        {"/v3/0123456789abcdef0123456789abcdef", "/v3/0123-REDACTED"},
        {"/a/%71%38Zr%32LmN4xKp7VwT1sYd6HcJ/b", "/a/%71%38Zr-REDACTED/b"},
        {"/an-invitation-for-the-whole-of-the-marketing-department-" NOISE, "/an-i-REDACTED"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_logged(cases[i][0], cases[i][1]);
}

TEST(a_configured_url_loses_its_secrets_and_nothing_else)
{
    static const char *const cases[][2] = {
        {"a.test/" NOISE ", b.test/" NOISE "/*", "a.test/q8Zr-REDACTED, b.test/q8Zr-REDACTED/*"},
        {"a.test/v1?password=x&key=red&f=a.json&token=*&" NOISE,
         "a.test/v1?password=REDACTED&key=red&f=a.json&token=*&q8Zr-REDACTED"},
        {"a.test/?token=a,b&ids=1,2, b.test/?token=c",
         "a.test/?token=REDACTED&ids=1,2, b.test/?token=REDACTED"},
        {"a.test/?a=1;token=b;c&next=/cb?token=d",
         "a.test/?a=1;token=REDACTED&next=/cb?token=REDACTED"},
        {"https://me:secret@a.test/@b", "https://REDACTED@a.test/@b"},
        {"https://a.test?key=" NOISE "&page=2", "https://a.test?key=REDACTED&page=2"},
        {"https://" NOISE ".test:8443/caf\xc3\xa9, " NOISE ".test:1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *shown = urls_without_credentials(NULL, cases[i][0]);
        assert_string_equal(shown, cases[i][cases[i][1] != NULL]);
        free(shown);
    }
}

TEST(a_message_keeps_the_paths_of_files_and_no_query_value)
{
    static const char *const cases[][2] = {
        {"a = ftp://a.test/" NOISE ": no", "a = ftp://a.test/q8Zr-REDACTED: no"},
        {"match = a.test/?pin=1234&page=*: no", "match = a.test/?pin=REDACTED&page=*: no"},
        {"cannot read /tmp/" NOISE "/a: why?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *shown = message_without_credentials(cases[i][0]);
        assert_string_equal(shown, cases[i][cases[i][1] != NULL]);
        free(shown);
    }
}

TEST(the_paths_of_packages_and_apis_stay_whole)
{
    static const char *const cases[] = {
        "/@babel/plugin-transform-modules-commonjs/-/plugin-transform-modules-commonjs-7.24.1.tgz",
        "/@rollup%2frollup-linux-x64-gnu/@esbuild%2Fwin32-arm64/@img%2fsharp-libvips-linuxmusl-x64",
        "/packages/3a/d0/" SHA1
        "0123456789abcdef0123/numpy-1.26.4-cp311-cp311-manylinux_2_17_x86_64.whl.metadata",
        "/github.com/!azure/azure-sdk-for-go/@v/v0.0.0-20240102150405-abcdef123456.zip",
        "/maven2/org/jetbrains/kotlinx/kotlinx-coroutines-core-jvm/1.8.0-RC2/"
        "maven-metadata.xml.sha1",
        "/v2/library/debian/blobs/sha256:" SHA1 "0123456789abcdef01234567",
        "/v2/eclipse-temurin/manifests/17.0.10_7-jdk-windowsservercore-ltsc2022",
        "/repos/a/b/compare/" SHA1 "..." SHA1,
        "/google.cloud.aiplatform.v1beta1.FeaturestoreOnlineServingService/"
        "StreamingReadFeatureValues",
        "/envoy.service.discovery.v3.AggregatedDiscoveryService/GetOAuth2JWKSByIDForHTTPProxy",
        "/blog/10-ways-to-speed-up-k8s-on-ec2-in-2026/how-we-moved-to-postgres-3f2a9c1b7d4e",
        "/users/3f2504e0-4f89-11d3-9a0c-0305e82c3301/"
        "123456789012345678901234",
        "/dist/x86_64-unknown-linux-gnu/pods/nginx-deployment-66b6c48dd5-x7k2p",
        "/v1/models/Meta-Llama-3.1-70B-Instruct-AWQ-INT4/gemini-1.5-flash-8b:streamGenerateContent",
        "/wiki/%E6%9D%B1%E4%BA%AC%E9%83%BD%E5%BA%81/Donaudampfschifffahrtsgesellschaft",
        "/repo.git/objects/3f/2a9c1b7d4e3f2a9c1b7d4e3f2a9c1b7d4e3f2a",
        "/api/recurringapplicationcharges/internationalization/datenschutzerklaerung",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/horizontalpodautoscalers",
        "/v1/validatingwebhookconfigurations/persistentvolumeclaims/certificatesigningrequests",
        "/blog/read-only-user-role-list/fix-1234567-in-the-2026-release",
        "/blog/best-jazz-club-near-kyiv/react-hooks-guide-quick-start/next-auth-with-http-only",
        "/o/users%2F" NOISE "%2Ffront.png",
        "/images/" NOISE ".png",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_logged(cases[i], cases[i]);
}

/* Counts the tokens of 24 random characters that pass for words after the prefix. */
static int count_missed(const char *prefix, struct slice alphabet, int rounds)
{
    struct random random = {25};
    char token[64];
    size_t start = (size_t)(stpcpy(token, prefix) - token);
    int missed = 0;
    for (int round = 0; round < rounds; round++) {
        for (size_t i = start; i < start + 24; i++)
            token[i] = alphabet.ptr[random_below(&random, (int64_t)alphabet.len)];
        missed += !segment_is_credential(SLICE("/"), (struct slice){token, start + 24});
    }
    return missed;
}

TEST(random_tokens_are_taken_for_credentials)
{
    static const char *const alphabets[] = {DIGITS "abcdef",
                                            LOWER,
                                            UPPER,
                                            UPPER "234567",
                                            LOWER DIGITS,
                                            LOWER UPPER,
                                            LOWER UPPER DIGITS,
                                            LOWER UPPER DIGITS "-_"};
    for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
        assert_int_equal(count_missed("", slice_of(alphabets[i]), 20000), 0);
        assert_int_equal(count_missed("invitation-for-the-team_", slice_of(alphabets[i]), 5000), 0);
    }
}

RUN_TESTS(T(the_cut_of_a_long_path_shows_no_part_of_a_credential),
          T(a_credential_in_a_path_keeps_four_characters),
          T(a_configured_url_loses_its_secrets_and_nothing_else),
          T(a_message_keeps_the_paths_of_files_and_no_query_value),
          T(the_paths_of_packages_and_apis_stay_whole), T(random_tokens_are_taken_for_credentials))
