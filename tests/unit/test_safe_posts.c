#include "unit.h"

#include "retryd/classify/graphql.h"
#include "retryd/classify/safe_posts.h"
#include "retryd/http1/request.h"

static bool is_query(const char *document, const char *name)
{
    return graphql_find_operation(slice_of(document), slice_of(name)).is_query;
}

static bool is_safe(const char *target, const char *type, const char *body)
{
    struct request request;
    struct safe_posts rules = POLICY("retry.safe_posts=graphql, jsonrpc:eth_get*").retry.safe_posts;
    char *head =
        xformat("POST http://a.test%s HTTP/1.0\r\nContent-Type: %s\r\nContent-Length: 9\r\n\r\n",
                target, type);
    request_parse(&request, slice_of(head), NULL);
    struct post_facts facts =
        post_read(post_syntax_of(&request, &(struct traits){0}), &rules, slice_of(body));
    buffer_clear(&facts.operations);
    request_fini(&request);
    free(head);
    return facts.is_safe;
}

TEST(a_document_is_a_query_only_if_the_operation_that_would_run_is)
{
    assert_true(is_query("# mutation {\n{ mutation(a: \"}\\\" mutation {\") }", ""));
    assert_true(is_query(
        "fragment mutation on A { a } query Q($a: I = {b: [-1.5e+3]}) @c { ...mutation }", ""));
    assert_true(is_query("{ a(b: \"\"\" \\\"\"\" } mutation { \" \"\"\") }", ""));
    assert_true(is_query("query A { a } mutation B { b }", "A"));
    assert_false(is_query("query A { a } mutation B { b }", "B"));
    assert_false(is_query("query A { a } mutation A { b }", "A"));
    assert_false(is_query("query A { a }", "B"));
    static const char *const others[] = {"",
                                         "{ a } mutation { b }",
                                         "# query\rmutation { a }",
                                         "mutation query { a }",
                                         "subscription { a }",
                                         "{ a",
                                         "{ a(b: \"x\n) }",
                                         "fragment F on A { a }",
                                         "type A { a: B } { a }",
                                         "Query { a }",
                                         "{ a } #\xE2\x80\xA8 mutation { b }",
                                         "{ a(b: 'x') }",
                                         "} { a }"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(is_query(others[i], ""));
}

TEST(nothing_that_surrounds_a_mutation_makes_it_a_read)
{
    static const char *const pieces[] = {"{ a }",
                                         "# \" query {\n",
                                         "fragment F on A { a(b: \"#\") }",
                                         "query Q { a }",
                                         ",",
                                         "\xEF\xBB\xBF",
                                         "query R($a: I = {a: \"\"\"\"\"\"}) { a }",
                                         "{ a(b: \"\\\\\") }",
                                         "{ a(b: \"\"\"\\\\ \"\"\") }"};
    struct random random = {1};
    for (int round = 0; round < 20000; round++) {
        struct buffer document = {0};
        for (int64_t i = 0, place = random_below(&random, 4); i < 4; i++)
            buffer_printf(&document, "%s ",
                          i == place ? "mutation M { pay }"
                                     : pieces[random_below(&random, COUNT_OF(pieces))]);
        assert_false(is_query(buffer_text(&document), "M"));
        assert_false(is_query(buffer_text(&document), ""));
        buffer_clear(&document);
    }
}

TEST(every_part_of_a_body_must_be_a_read_beyond_doubt)
{
    const char *json = "application/json; charset=utf-8";
    assert_true(is_safe("/?x=1", json,
                        "{\"query\": \"{a}\", \"operationName\": null, \"variables\": {\"n\": "
                        "99999999999999999999}}"));
    assert_true(is_safe(
        "/", json,
        "[{\"query\": \"{a}\"}, {\"jsonrpc\": \"2.0\", \"method\": \"eth_getCode\", \"id\": 1}]"));
    assert_true(is_safe("/", "application/graphql", "{a}"));
    assert_false(is_safe("/?query=mutation", json, "{\"query\": \"{a}\"}"));
    assert_false(is_safe("/", "application/x-www-form-urlencoded", "{\"query\": \"{a}\"}"));
    static const char *const writes[] = {
        "[]",
        "{}",
        "[[{\"query\": \"{a}\"}]]",
        "[{\"query\": \"{a}\"}, {\"query\": \"mutation{a}\"}]",
        "{\"query\": \"\\u006dutation{a}\"}",
        "{\"query\": \"mutation{a}\", \"query\": \"{a}\"}",
        "{\"query\": \"{a}\", \"Query\": \"mutation{a}\"}",
        "{\"query\": \"{a}\", \"documentId\": \"1\"}",
        "{\"query\": \"{a}\", \"extensions\": {\"persistedQuery\": {}}}",
        "{\"query\": \"{a}\"} {}",
        "{\"method\": \"eth_sendTransaction\"}",
        "{\"method\": \"eth_getA\", \"METHOD\": \"eth_send\"}",
        "{\"method\": \"eth_getA\\u0000\"}",
        "{\"method\": \"eth_getA\", \"query\": \"mutation{a}\"}"};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        assert_false(is_safe("/", json, writes[i]));
}

TEST(a_large_body_is_judged_by_its_outline)
{
    static const struct {
        const char *start, *item, *end;
        bool is_safe;
    } cases[] = {
        {"{\"query\":\"{a}\",\"variables\":{\"a\":[", "{\"b\":[\"\\\"]\"]},", "-1.5e+3]}}", true},
        {"[{\"method\":\"eth_getLogs\",\"params\":[", "\"\\\\\",", "null]}]", true},
        {"{\"query\":\"{a}\",\"variables\":{\"a\":\"", "[{,", "\"}}", true},
        {"{\"variables\":{\"a\":[", "\"]}\",", "0]},\"query\":\"mutation{a}\"}", false},
        {"{\"query\":\"{a}\",\"variables\":{\"a\":[", "0,", "0]},\"query\":\"mutation{a}\"}",
         false},
        {"{\"query\":\"{a}\",\"variables\":{\"a\":[", "0,",
         "'\"']},\"query\":\"mutation{a}\",\"b\":{\"c\":['\"']}}", false},
        {"{\"query\":\"{a}\",\"variables\":{\"a\":[", "0,", "0}}}", false},
        {"{\"query\":\"{a}\",\"variables\":{\"a\":[", "0,", "\"\\", false},
        {"[", "{\"method\":\"eth_get\",\"params\":[1],\"id\":1},", "{\"query\":\"{a}\"}]", true},
        {"[", "{\"query\":\"{a}\",\"variables\":{\"a\":{},\"b\":{}}},", "{\"query\":\"{a}\"}]",
         false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer body = {0};
        buffer_add_text(&body, cases[i].start);
        for (int items = 0; items < 8000; items++)
            buffer_add_text(&body, cases[i].item);
        buffer_add_text(&body, cases[i].end);
        assert_int_equal(is_safe("/", "application/json", buffer_text(&body)), cases[i].is_safe);
        buffer_clear(&body);
    }
}

RUN_TESTS(T(a_large_body_is_judged_by_its_outline),
          T(a_document_is_a_query_only_if_the_operation_that_would_run_is),
          T(nothing_that_surrounds_a_mutation_makes_it_a_read),
          T(every_part_of_a_body_must_be_a_read_beyond_doubt))
