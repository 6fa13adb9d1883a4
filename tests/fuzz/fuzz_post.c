/* The input is the body of a POST, and also a GraphQL document. No operation that a document
 * already has may turn into a query by what is put behind it. */
#include "fuzz.h"

#include "retryd/http/graphql.h"
#include "retryd/http/safe_posts.h"
#include "retryd/http1/request.h"

void fuzz_post(struct slice input)
{
    struct request request;
    struct buffer document = {0};
    request_parse(&request, SLICE("POST http://a.test/ HTTP/1.0\r\nContent-Length: 1\r\n\r\n"),
                  NULL);
    if (post_is_safe(&request, &(struct safe_posts){true, "get* "}, input))
        assert(contains(input, "query") || contains(input, "get") || contains(input, "\\u"));
    request_fini(&request);

    bool is_query = graphql_find_operation(input, SLICE("")).is_query;
    buffer_add_text(&document, "mutation M { pay }");
    buffer_add(&document, input);
    assert(!graphql_find_operation(buffer_slice(&document), SLICE("")).is_query);
    assert(!graphql_find_operation(buffer_slice(&document), SLICE("M")).is_query);
    buffer_clear(&document);
    buffer_add(&document, input);
    buffer_add_text(&document, "\nmutation { pay }");
    assert(!is_query || !graphql_find_operation(buffer_slice(&document), SLICE("")).is_query);
    buffer_clear(&document);
}
