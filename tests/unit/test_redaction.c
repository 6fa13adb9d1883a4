/* What a recording keeps of a message. */
#include "made_up_secrets.h"
#include "unit.h"

#include "retryd/rig/redact.h"

#define JSON "application/json"
#define FORM "application/x-www-form-urlencoded"

static void assert_blob(struct blob *blob, const char *wanted)
{
    assert_slice(blob_slice(blob), wanted);
    blob_release(blob);
}

/* The type, the body, and what is kept of it unless that is all. */
static void assert_bodies(const char *const cases[][3], size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_blob(
            redact_body((struct redaction){0}, slice_of(cases[i][0]), slice_of(cases[i][1])),
            cases[i][2] ? cases[i][2] : cases[i][1]);
}

TEST(a_body_loses_its_secrets_and_keeps_its_shape)
{
    static const char *const cases[][3] = {
        {JSON, "{\"password\": -1.5e3, \"token\": {\"a\": [\"x\", 7, null, true]}, \"b\": 2}",
         "{\"password\": 0, \"token\": {\"a\": [\"REDACTED\", 0, null, true]}, \"b\": 2}"},
        {JSON, "{\"pass\\u0077ord\":\"a\\\"b\",\"secret\":\"cut",
         "{\"pass\\u0077ord\":\"REDACTED\",\"secret\":\"REDACTED"},
        {JSON, "{\"id_token\":\"" JWT "\",\"a\":[\"is " JWT ".\"]}",
         "{\"id_token\":\"" CLAIMS "REDACTED\",\"a\":[\"is " CLAIMS "REDACTED.\"]}"},
        {JSON,
         "[{\"key\":\"colour\"},{\"key\":\"" NOISE "\"},{\"name\":\"API_TOKEN\",\"value\":\"x\"}]",
         "[{\"key\":\"colour\"},{\"key\":\"REDACTED\"},{\"name\":\"API_TOKEN\",\"value\":"
         "\"REDACTED\"}]"},
        {JSON,
         "{\"a\":\"{\\\"pwd\\\":1}\",\"b\":\"https:\\/\\/u:p@h\\/" NOISE "?a=1\\u0026sig=2\"}",
         "{\"a\":\"{\\\"pwd\\\":0}\",\"b\":\"https://u:REDACTED@h/"
         "q8Zr-REDACTED?a=1&sig=REDACTED\"}"},
        {JSON, "{\"query\":\"mutation{login(password:\\\"x\\\"){token}}\"}",
         "{\"query\":\"mutation{login(password:\\\"REDACTED\\\"){token}}\"}"},
        {JSON,
         "{\"nextPageToken\":\"" JWT "\",\"pagination\":{\"token\":\"" NOISE "\"},\"max_tokens\":9,"
         "\"author\":\"ann\",\"code\":\"INVALID_ARGUMENT\",\"token_type\":\"Bearer\","
         "\"jsonwebtoken\":\"^9.0.2\","
         "\"Credentials\":{\"Issued\":\"2026-01-02T03:04:05Z\"},\"image\":\"/9j/" NOISE "\"}"},
        {FORM, "{\"password\":\"x\"}", "{\"password\":\"REDACTED\"}"},
        {FORM,
         "grant_type=authorization_code&code=abc123&user%5Bpass%5D=a;b&v=%7B%22jwt%22%3A+1%7D",
         "grant_type=authorization_code&code=REDACTED&user%5Bpass%5D=REDACTED&v=%7B%22jwt%22%3A%"
         "200%7D"},
        {FORM, "code=NY&state=open&key=photos/2026/cat.jpg"},
        {"text/plain", "access_token=x&scope=a\nsecret: a b\nbad token: expired",
         "access_token=REDACTED&scope=a\nsecret: REDACTED\nbad token: expired"},
        {"text/event-stream", "data: {\"token\":1}\n\n", "data: {\"token\":0}\n\n"},
        {"text/xml",
         "<?xml v='1'?><a token='x'><w:Password><![CDATA[<x>]]></w:Password><Secret/>b<Token><n> "
         "12 </n></Token></a>",
         "<?xml v='1'?><a "
         "token='REDACTED'><w:Password><![CDATA[REDACTED]]></w:Password><Secret/>b<Token><n> 0 "
         "</n></Token></a>"},
        {"text/html",
         "<input name=csrf_token value=\"x\"><a "
         "href=\"/a?b=1&amp;token=x\"><script>token=f()</script>",
         "<input name=csrf_token value=\"REDACTED\"><a "
         "href=\"/a?b=1&amp;token=REDACTED\"><script>token=f()</script>"},
        {"text/javascript", "f({credentials:\"include\",apiKey:\"" NOISE "\"},\"?token=\"+t)",
         "f({credentials:\"include\",apiKey:\"REDACTED\"},\"?token=\"+t)"},
        {"multipart/form-data",
         "--b\r\ncontent-disposition: form-data; "
         "name=pwd\r\n\r\nx\r\n--y\r\n--b\r\n\r\n{\"otp\":1}\r\n--b--",
         "--b\r\ncontent-disposition: form-data; "
         "name=pwd\r\n\r\nREDACTED\r\n--b\r\n\r\n{\"otp\":0}\r\n--b--"},
        {"application/zip", "\1\2 token=x"},
    };
    assert_bodies(cases, COUNT_OF(cases));
}

TEST(a_label_counts_before_its_value_and_after_it)
{
    static const char *const cases[][3] = {
        {JSON,
         "[{\"value\":\"x\",\"tags\":[{\"name\":\"a\"}],\"name\":\"password\"},{\"value\":\"y\"},{"
         "\"name\":\"pwd\"}]",
         "[{\"value\":\"REDACTED\",\"tags\":[{\"name\":\"a\"}],\"name\":\"password\"},{\"value\":"
         "\"y\"},{\"name\":\"pwd\"}]"},
        {"text/html", "<meta content=\"x\" name=\"csrf-token\"><meta content=y name=author>",
         "<meta content=\"REDACTED\" name=\"csrf-token\"><meta content=y name=author>"},
        {"text/xml",
         "<a><Name>DB_PASSWORD</Name><Value>x</Value><Name>b</Name><Value>y</Value></a>",
         "<a><Name>DB_PASSWORD</Name><Value>REDACTED</Value><Name>b</Name><Value>y</Value></a>"},
        {"text/xml",
         "<a><v:Value>x</v:Value><v:Name> <![CDATA[pwd]]> "
         "</v:Name><v:Value>y</v:Value><v:Name>b</v:Name></a>",
         "<a><v:Value>REDACTED</v:Value><v:Name> <![CDATA[pwd]]> "
         "</v:Name><v:Value>y</v:Value><v:Name>b</v:Name></a>"},
        {"text/xml",
         "<l><p><Name>pwd</Name><Value>x</Value><Value>y</Value></p><p><Value>z</Value></p></l>",
         "<l><p><Name>pwd</Name><Value>REDACTED</Value><Value>REDACTED</Value></p><p><Value>z</"
         "Value></p></l>"},
        {"text/xml",
         "<dict><key>Password</key><true/><key>a</key><string>x</string><key>Token</key><string>y</"
         "string></dict>",
         "<dict><key>Password</key><true/><key>a</key><string>x</string><key>Token</"
         "key><string>REDACTED</string></dict>"},
        {JSON, "{\"ParameterValue\":\"x\",\"ParameterKey\":\"DBPassword\"}",
         "{\"ParameterValue\":\"REDACTED\",\"ParameterKey\":\"DBPassword\"}"},
        {JSON,
         "{\"name\":\"pwd\",\"a\":{\"key\":null,\"value\":1},\"b\":[{\"content\":2}],"
         "\"\\u0076alue\":3}",
         "{\"name\":\"pwd\",\"a\":{\"key\":null,\"value\":0},\"b\":[{\"content\":0}],"
         "\"\\u0076alue\":0}"},
        {JSON, "{\"keys\":[{\"keyName\":\"key1\",\"value\":\"" NOISE "==\"}]}",
         "{\"keys\":[{\"keyName\":\"key1\",\"value\":\"REDACTED\"}]}"},
        {JSON, "{\"key1\":\"red\",\"key2\":\"" NOISE "\"}",
         "{\"key1\":\"red\",\"key2\":\"REDACTED\"}"},
        {"text/xml", "<r><value>a</value><name>pwd</name><value>x</value></r>",
         "<r><value>REDACTED</value><name>pwd</name><value>REDACTED</value></r>"},
        {"text/xml",
         "<r><name>a</name><key>b</key><value>x</value><key>pwd</key><value>y</value></r>",
         "<r><name>a</name><key>b</key><value>x</value><key>pwd</key><value>REDACTED</value></r>"},
    };
    assert_bodies(cases, COUNT_OF(cases));
}

TEST(a_label_counts_however_far_from_its_value)
{
    static const char *const cases[][4] = {
        {JSON, "{\"value\":\"plum\",", "\"a\":[{\"name\":\"b\",\"value\":1}],",
         "\"name\":\"pwd\"}"},
        {"text/xml", "<a><Value>plum</Value>", "<b><Name>c</Name><Value>1</Value></b>",
         "<Name>pwd</Name></a>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer body = {0};
        buffer_add_text(&body, cases[i][1]);
        for (int count = 0; count < 5000; count++)
            buffer_add_text(&body, cases[i][2]);
        buffer_add_text(&body, cases[i][3]);
        struct blob *kept =
            redact_body((struct redaction){0}, slice_of(cases[i][0]), buffer_slice(&body));
        assert_false(slice_glob(SLICE("*plum*"), blob_slice(kept)));
        assert_int_equal(blob_slice(kept).len, body.len - strlen("plum") + strlen(REDACTED));
        blob_release(kept);
        buffer_clear(&body);
    }
}

TEST(a_document_within_a_document_loses_its_secrets)
{
    static const char *const cases[][3] = {
        {JSON, "{\"a\":\"<r><pwd>x</pwd></r>\"}", "{\"a\":\"<r><pwd>REDACTED</pwd></r>\"}"},
        {JSON, "{\"a\":\"<p><code>" SHA1 "</code></p>\"}"},
        {JSON, "[\"<b>1</b> < 2 token=x <https://h/?sig=y|z>\"]",
         "[\"<b>1</b> < 2 token=REDACTED <https://h/?sig=REDACTED>\"]"},
        {FORM, "a=%3Cpwd%3Ex%3C%2Fpwd%3E", "a=%3Cpwd%3EREDACTED%3C%2Fpwd%3E"},
        {"text/xml", "<a><![CDATA[<pwd>x</pwd>]]></a>", "<a><![CDATA[<pwd>REDACTED</pwd>]]></a>"},
        {"text/xml", "<a>&lt;b&gt;&amp;amp;&lt;/b&gt;&lt;pwd&gt;x&lt;/pwd&gt;</a>",
         "<a>&lt;b&gt;&amp;amp;&lt;/b&gt;&lt;pwd&gt;REDACTED&lt;/pwd&gt;</a>"},
        {"text/html", "<div data-a=\"{&#34;token&#34;:&#34;x&#34;,&#34;b&#34;:&#34;&nbsp;&#34;}\">",
         "<div "
         "data-a=\"{&quot;token&quot;:&quot;REDACTED&quot;,&quot;b&quot;:&quot;&nbsp;&quot;}\">"},
        {"text/html", "<div data-a=\"{&#34;a&#34;:1}\">"},
        {JSON, "[\"<t><pwd>x</pwd>if i<n use a://u:p@h/</t>\"]",
         "[\"<t><pwd>REDACTED</pwd>if i<n use a://u:REDACTED@h/</t>\"]"},
        {JSON, "[\"<r><pwd>x</pwd><branch a='1' " JWT "/></r>\"]",
         "[\"<r><pwd>REDACTED</pwd><branch a='1' " CLAIMS "REDACTED/></r>\"]"},
        {JSON, "[\"<3 you />\",\"<b>Hi</b> type <password> then retry\"]"},
        {"text/xml", "<r><a>a://u:b&lt;c@h/</a><2fa_secret>x</2fa_secret></r>",
         "<r><a>a://u:REDACTED@h/</a><2fa_secret>REDACTED</2fa_secret></r>"},
        {"text/html", "<a b='{\"n\":\"5&quot; &lt;\",\"pwd\":\"x\"}'>",
         "<a b='{\"n\":\"5&quot; &lt;\",\"pwd\":\"REDACTED\"}'>"},
        {"application/grpc", "bad gateway: token=x", "bad gateway: token=REDACTED"},
    };
    assert_bodies(cases, COUNT_OF(cases));
}

TEST(a_secret_is_found_in_text_of_any_layout)
{
    static const char *const cases[][3] = {
        {"text/plain", "AccountName=a;AccountKey=" NOISE "==;Suffix=b",
         "AccountName=a;AccountKey=REDACTED;Suffix=b"},
        {"text/plain", "key=colour;c=d"},
        {JSON, "{\"code\":\"ESHRINKWRAPGLOBAL\"}"},
        {JSON, "{\"key\":\"QZXKVJWPBNMTRHGF\"}", "{\"key\":\"REDACTED\"}"},
        {"text/html",
         "<script>f([1,\"{\\\"a\\\":\\\"b\\\",\\\"accessToken\\\":\\\"" NOISE "\\\"}\"])</script>",
         "<script>f([1,\"{\\\"a\\\":\\\"b\\\",\\\"accessToken\\\":\\\"REDACTED\\\"}\"])</script>"},
        {"text/html", "<script type=\"application/json\">{\"a\":{\"pwd\":\"x\"}}</script>",
         "<script type=\"application/json\">{\"a\":{\"pwd\":\"REDACTED\"}}</script>"},
        {"text/html",
         "<textarea name=pwd>x</textarea><input type=password name=p "
         "value=x><textarea>y</textarea>",
         "<textarea name=pwd>REDACTED</textarea><input type=password name=p "
         "value=REDACTED><textarea>y</textarea>"},
        {"text/html", "<a href=\"/cb?code=abc123&state=x\">",
         "<a href=\"/cb?code=REDACTED&state=x\">"},
        {"application/yaml",
         "a:\n- pwd: >-\n    x: y\n\n    z\n  b: c\ncredentials:\n  type: t\n  value: v\nd: e",
         "a:\n- pwd: >-\n    REDACTED\n\n    REDACTED\n  b: c\ncredentials:\n  type: t\n  value: "
         "REDACTED\nd: e"},
        {"text/event-stream", "data: {\"pwd\":\r\ndata: \"x\"}\r\n\r\ndata: a\ndata: b\n\n",
         "data: {\"pwd\":\r\ndata: \"REDACTED\"}\r\n\r\ndata: a\ndata: b\n\n"},
        {JSON,
         "{\"features\":{\"password-hash\":[\"rand\"],\"a\":{\"pwd\":\"y\"}},\"exports\":{\"./"
         "cookie\":\"./c.js\"}}",
         "{\"features\":{\"password-hash\":[\"rand\"],\"a\":{\"pwd\":\"REDACTED\"}},\"exports\":{"
         "\"./cookie\":\"./c.js\"}}"},
    };
    assert_bodies(cases, COUNT_OF(cases));
}

#define BEGIN "-----BEGIN EC PRIVATE KEY-----"
#define END "-----END EC PRIVATE KEY-----"
#define LINE NOISE NOISE

TEST(a_private_key_goes_in_any_layout)
{
    static const char *const cases[][3] = {
        {"text/plain", BEGIN "\n" LINE "\nab==\n" END, BEGIN "\nREDACTED\n" END},
        {"text/plain", BEGIN "\n" LINE "\nab", BEGIN "\nREDACTED"},
        {"text/plain", "PRIVATE_KEY=" BEGIN "\n" LINE "\n" END,
         "PRIVATE_KEY=" BEGIN "\nREDACTED\n" END},
        {"text/plain", "private_key: " BEGIN "\n" LINE "\n" END,
         "private_key: " BEGIN "\nREDACTED\n" END},
        {"text/plain", BEGIN "\nProc-Type: 4,ENCRYPTED\n\n" LINE "\n" END,
         BEGIN "\nREDACTED\n" END},
        {"text/xml", "<a>" BEGIN "&#xD;\n\t" NOISE "&#43;" NOISE "&#xD;\n\tab" END "</a>",
         "<a>" BEGIN "REDACTED" END "</a>"},
        {"text/html",
         "<p>Yours: " BEGIN "<br>" LINE "<br/>\n" LINE "<br>" END "<input name=pwd value=x>",
         "<p>Yours: " BEGIN "REDACTED" END "<input name=pwd value=REDACTED>"},
        {"text/html", "<p>" BEGIN "<br>" LINE "<BR />" LINE "</p>", "<p>" BEGIN "REDACTED</p>"},
        {"text/html", "<div>" BEGIN "</div><div>" LINE "</div><div>" END "</div>",
         "<div>" BEGIN "REDACTED" END "</div>"},
        {"text/xml", "<a><b>" BEGIN "</b><password>x</password><c>" END "</c></a>",
         "<a><b>" BEGIN "</b><password>REDACTED</password><c>" END "</c></a>"},
        {"text/javascript", "f('a\\n" BEGIN "\\n' + '" LINE "\\n" END "')",
         "f('a\\n" BEGIN "REDACTED" END "')"},
        {"text/javascript", "f('" BEGIN "\\n' + key + '\\n" END "')"},
        {"text/javascript", "is('" BEGIN "'); g('" LINE "')"},
        {"text/plain", "-----BEGIN CERTIFICATE-----\n" LINE "\n-----END CERTIFICATE-----"},
    };
    assert_bodies(cases, COUNT_OF(cases));
}

/* Each `@` is a password. */
TEST(a_password_goes_where_one_syntax_resembles_another)
{
    static const char *const cases[][2] = {
        {"text/event-stream", "data: {\"a\":1}\ndata: password=@\n\n"},
        {"text/event-stream", "data: a\ndata: {\"credentials\":{\"a\":\"@\"}}\n\n"},
        {"text/plain", "<https://h/?password=@>; rel=\"next\""},
        {"text/plain", "</hooks/a?password=@>; rel=\"next\""},
        {"text/html", "<p>See <https://h/?password=@></p>"},
        {"text/html", "<p>If i<n see https://h/?password=@&a=b now</p>"},
        {"text/html", "<pre>Got \"200\": {&quot;password&quot;:&quot;@&quot;}</pre>"},
        {JSON, "[\"<Login><password>@</password><user>an...\"]"},
        {JSON, "[\"<table><password>@</password></table>\"]"},
        {JSON, "[\"<table><name>pwd</name><value>@</value></table>\"]"},
        {JSON, "{\"features\":[{\"password\":\"@\"}]}"},
        {JSON, "{\"features\":{\"smtp_password\":\"@\"}}"},
        {JSON, "{\"exports\":{\"sftp\":{\"password\":\"@\"}}}"},
        {JSON, "{\"name\":\"DB_PASSWORD\",\"versions\":[{\"id\":1,\"value\":\"@\"}]}"},
        {"application/yaml", "api_key:\n- @\na:\n- b"},
        {"application/yaml", "a:\n- password: | # \n    @\n- b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice after = slice_of(cases[i][1]);
        struct slice before;
        slice_cut(&after, '@', &before);
        char *body = xformat("%.*s4821%.*s", SLICE_ARG(before), SLICE_ARG(after));
        struct blob *kept =
            redact_body((struct redaction){0}, slice_of(cases[i][0]), slice_of(body));
        struct slice value = slice_skip(blob_slice(kept), before.len);
        assert_true(slice_equal(slice_first(blob_slice(kept), before.len), before));
        assert_true(slice_consume(&value, REDACTED) || slice_consume(&value, "0"));
        assert_slice(value, after.ptr);
        blob_release(kept);
        free(body);
    }
}

TEST(protobuf_loses_its_tokens_and_still_parses)
{
    static const char *const cases[][3] = {
        {"application/x-protobuf", "\x08\x96\x01\x12\x22\x0a\x20" NOISE "b3Gk9RzE\x1a\x18" NOISE,
         "\x08\x96\x01\x12\x0a\x0a\x08REDACTED\x1a\x18" NOISE},
        {"application/proto", "\x0a\x3c" JWT, "\x0a\x31" CLAIMS "REDACTED"},
        {"application/proto", "\x22\x3c" JWT, "\x22\x31" CLAIMS "REDACTED"},
        {"application/proto", "\x2a\x3e\x22\x3c" JWT, "\x2a\x33\x22\x31" CLAIMS "REDACTED"},
        {"application/octet-stream", "\x08\x01\x12\x3c" JWT, "\x08\x01\x12\x31" CLAIMS "REDACTED"},
        {"application/x-protobuf", "\x02\x08\x01\x3e\x0a\x3c" JWT,
         "\x02\x08\x01\x33\x0a\x31" CLAIMS "REDACTED"},
        {"application/proto",
         "\n{" JWT " and these words make that field's length the code of a brace. ",
         "\n\x08REDACTED"},
        {"", "\x0a\x3c" JWT, "\x0a\x31" CLAIMS "REDACTED"},
        {"application/octet-stream", "\x22\x3c" JWT, "\x22\x31" CLAIMS "REDACTED"},
        {"text/x-protobuf", "password: \"plum\"", "password: \"REDACTED\""},
        {"application/grpc-web-text",
         "AAAAAA==IgogcThacjJMbU40eEtwN1Z3VDFzWWQ2SGNKYjNHazlSekU=", "AAAAAAoKCFJFREFDVEVE"},
        {"application/x-protobuf", "\x0a\x28" SHA1 "\x12\x7f"
                                   "cut"},
    };
    assert_bodies(cases, COUNT_OF(cases));
    struct blob *frames =
        redact_body((struct redaction){0}, SLICE("application/grpc"),
                    SLICE("\0\0\0\0\x22\x0a\x20" NOISE "b3Gk9RzE\0\0\0\0\2\x08\x01"
                          "\0\0\0\0\x7f\x0a\x3c" JWT));
    assert_true(
        slice_equal(blob_slice(frames), SLICE("\0\0\0\0\x0a\x0a\x08REDACTED\0\0\0\0\2\x08\x01")));
    blob_release(frames);
}

TEST(a_token_is_kept_at_no_depth_of_protobuf)
{
    char room[1024];
    char *end = room + sizeof room;
    struct slice token = SLICE(JWT);
    char *start = memcpy(end - token.len, token.ptr, token.len);
    struct slice signature = slice_skip(token, strlen(CLAIMS));
    for (int depth = 0; depth < 150; depth++) {
        size_t length = (size_t)(end - start);
        if (length >= 0x80)
            *--start = (char)(length >> 7);
        *--start = (char)(length >= 0x80 ? length | 0x80 : length);
        *--start = 0x0a;
        struct blob *kept = redact_body((struct redaction){0}, SLICE("application/proto"),
                                        (struct slice){start, (size_t)(end - start)});
        assert_int_equal(slice_search(blob_slice(kept), signature), blob_slice(kept).len);
        blob_release(kept);
    }
}

TEST(what_only_resembles_a_secret_stays)
{
    static const char *const cases[][3] = {
        {JSON,
         "{\"devDependencies\":{\"jsonwebtoken\":\"^9\",\"cookie\":\"0.7.0-rc1\",\"a-jwt\":\"*\","
         "\"a-signature\":\"1.0.x\",\"a-password\":\"^3.0.1 || ^4\",\"a-token\":\"npm:b@1\"}}"},
        {JSON,
         "{\"passwordPolicy\":{\"minLength\":8},\"token\":{\"decimals\":18},\"bypass\":\"a\","
         "\"secret_scanning\":{\"status\":\"on\"},\"credentials\":{\"expiry\":\"2026-01-01\"},"
         "\"foreignKey\":\"" SHA1 "\",\"token_id\":\"" NOISE "\",\"secretary\":\"ann\"}"},
        {"text/plain", "token = lexer.next()\npassword = getpass()\n"},
        {"text/html", "<p>Password: forgot it?</p><p>Password: plum tree</p>",
         "<p>Password: forgot it?</p><p>Password: REDACTED</p>"},
    };
    assert_bodies(cases, COUNT_OF(cases));
}

TEST(a_secret_goes_wherever_its_name_says_so)
{
    static const char *const cases[][2] = {
        {"private_key_pem", "\"BEGIN plum\""},
        {"access_token_v2", "\"plum" NOISE "\""},
        {"tokenValue", "\"plum" NOISE "\""},
        {"api_key_value", "\"plum" NOISE "\""},
        {"user_pass", "\"plum\""},
        {"dbPass", "\"plum\""},
        {"secret_array", "[\"plum\"]"},
        {"secretary_password", "\"plum\""},
        {"password", "\"12.03.1985\""},
        {"token", "\"12.03.1985\""},
        {"token", "{\"value\":\"plum-tree\"}"},
        {"overrides", "{\"password\":\"plum\"}"},
        {"secret", "{\"dependencies\":{\"a\":\"plum\"}}"},
        {"token", "{\"status\":\"plum" NOISE "\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *body = xformat("{\"%s\":%s}", cases[i][0], cases[i][1]);
        struct blob *kept = redact_body((struct redaction){0}, SLICE(JSON), slice_of(body));
        assert_true(slice_glob(SLICE("*\"REDACTED\"*"), blob_slice(kept)));
        assert_false(slice_glob(SLICE("*plum*"), blob_slice(kept)));
        blob_release(kept);
        free(body);
    }
}

TEST(only_what_nobody_can_guess_has_a_digest)
{
    struct digests digests = {0};
    blob_release(
        redact_url((struct redaction){.digests = &digests},
                   SLICE("http://u:a" NOISE "@h/" NOISE "?password=b" NOISE "&key=q8Zr2LmN4xKp"
                         "&token=correct-horse-battery-staple&jwt=" JWT)));
    assert_int_equal(digests.count, 1);
    assert_true(digests_have(&digests, digest_of(SLICE(NOISE))));
}

TEST(a_store_of_secrets_is_known_by_its_path_and_keeps_only_its_listings)
{
    struct redaction how = {.is_of_secret_store = true};
    assert_blob(
        redact_body(how, SLICE(JSON), SLICE("{\"data\":{\"keys\":[\"db\"],\"type\":\"tea\"}}")),
        "{\"data\":{\"keys\":[\"db\"],\"type\":\"REDACTED\"}}");
    assert_blob(redact_body(how, SLICE(JSON),
                            SLICE("{\"value\":[{\"id\":\"https://a.test/secrets/db\"}]}")),
                "{\"value\":[{\"id\":\"https://a.test/secrets/db\"}]}");
    assert_true(url_is_of_secret_store(NULL, SLICE("https://a.test/secrets/db?api-version=7.4")));
    assert_true(url_is_of_secret_store(NULL, SLICE("http://a.test:8200/v1/secret/data/db")));
    assert_false(url_is_of_secret_store(NULL, SLICE("http://secrets/secretary?to=/secrets/")));
}

TEST(a_header_loses_its_secrets_and_keeps_its_shape)
{
    static const char *const cases[][3] = {
        {"X-Key", "colour", "REDACTED"},
        {"X-Secret-Area", "a", "REDACTED"},
        {"Cookie", "a=1; b; c=" JWT, "a=REDACTED; REDACTED; c=" CLAIMS "REDACTED"},
        {"Set-Cookie", "a=1; Path=/", "a=REDACTED; Path=/"},
        {"Location", "app://cb?code=abc123&state=s#id_token=x",
         "app://cb?code=REDACTED&state=s#id_token=REDACTED"},
        {"Referer", "/in?to=%2Fa%3Ftoken%3Dx", "/in?to=%2Fa%3Ftoken%3DREDACTED"},
        {"Link", "</hooks/" NOISE "?cursor=" NOISE ">; rel=next",
         "</hooks/q8Zr-REDACTED?cursor=" NOISE ">; rel=next"},
        /* A status whose message is the JWT, and a text with a password. */
        {"grpc-status-details-bin",
         "CBASPGV5SmhiR2NpT2lKSVV6STFOaUo5LmV5SnpkV0lp"
         "T2lKbVlXdGxJbjAuWm1GclpTMXphV2R1WVhSMWNtVQ",
         "CBASMWV5SmhiR2NpT2lKSVV6STFOaUo5LmV5SnpkV0lpT2lKbVlXdGxJbjAuUkVEQUNURUQ="},
        {"Note-Bin", "CBA, cGFzc3dvcmQ9dGVhNA", "CBA, cGFzc3dvcmQ9UkVEQUNURUQ="},
        {"X-Waste-Bin", JWT, CLAIMS "REDACTED"},
        {"X-Callback", "https://h/?api_key=x", "https://h/?api_key=REDACTED"},
        {"Sec-WebSocket-Protocol", "graphql-transport-ws, " NOISE,
         "graphql-transport-ws, REDACTED"},
        {"X-Next-Page-Token", NOISE, NOISE},
        {"Idempotency-Key", NOISE, NOISE},
        {"X-Ratelimit-Remaining-Tokens", "9", "9"},
        {"WWW-Authenticate", "Bearer realm=\"https://h/token\"",
         "Bearer realm=\"https://h/token\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_blob(
            redact_field((struct redaction){0}, slice_of(cases[i][0]), slice_of(cases[i][1])),
            cases[i][2]);
}

/* The sanitizers are the judge here. */
TEST(any_jumble_of_syntax_can_be_redacted)
{
    static const char *const types[] = {"",
                                        JSON,
                                        FORM,
                                        "xml",
                                        "html",
                                        "multipart/",
                                        "event-stream",
                                        "script",
                                        "application/grpc",
                                        "application/grpc-web-text"};
    struct slice pieces[64];
    int64_t piece_count = 0;
    struct slice rest =
        SLICE("{|}|[|]|\"|'|\\|\\\"|:|,|=|&|?|#|;|/|%|%3D|%22|<|>|</|/>|<![CDATA[|<!--|"
              "<script>|&lt;|&quot;|<name>|</name>|<value>|--b|\r\n|\n| "
              "|@|12|token|key|name|value|cursor|http|://|/api/|"
              "Bearer |eyJ|.|\xff|content-type:multipart/|" JWT "|" NOISE);
    while (rest.len)
        slice_cut(&rest, '|', &pieces[piece_count++]);
    struct random random = {25};
    for (int round = 0; round < 20000; round++) {
        struct buffer text = {0};
        for (int64_t count = 1 + random_below(&random, 30); count > 0; count--)
            buffer_add(&text, pieces[random_below(&random, piece_count)]);
        char *exact = xmemdup(buffer_text(&text), text.len);
        struct slice input = {exact, text.len};
        struct redaction how = {NULL, round / COUNT_OF(types) % 2};
        blob_release(redact_body(how, slice_of(types[round % COUNT_OF(types)]), input));
        blob_release(redact_url(how, input));
        blob_release(redact_field(how, SLICE("cookie"), input));
        blob_release(redact_field(how, SLICE("note-bin"), input));
        free(exact);
        buffer_clear(&text);
    }
}

RUN_TESTS(T(a_body_loses_its_secrets_and_keeps_its_shape),
          T(a_label_counts_before_its_value_and_after_it),
          T(a_label_counts_however_far_from_its_value),
          T(a_document_within_a_document_loses_its_secrets),
          T(a_secret_is_found_in_text_of_any_layout), T(a_private_key_goes_in_any_layout),
          T(a_password_goes_where_one_syntax_resembles_another),
          T(protobuf_loses_its_tokens_and_still_parses), T(a_token_is_kept_at_no_depth_of_protobuf),
          T(what_only_resembles_a_secret_stays), T(a_secret_goes_wherever_its_name_says_so),
          T(only_what_nobody_can_guess_has_a_digest),
          T(a_store_of_secrets_is_known_by_its_path_and_keeps_only_its_listings),
          T(a_header_loses_its_secrets_and_keeps_its_shape),
          T(any_jumble_of_syntax_can_be_redacted))
