/* What retryd learns from one request for the next. */
#include "unit.h"

#include "retryd/http/path_template.h"
#include "retryd/policy/patience.h"
#include "retryd/policy/redial.h"
#include "retryd/policy/replicas.h"
#include "retryd/policy/track_record.h"

static int64_t learnt_from(int64_t first_ms, int64_t second_ms)
{
    struct patience patience = {0};
    patience_note_leaving(&patience, 1, first_ms, 100);
    assert_int_equal(patience_answer_by_ms(&patience, 1, 100), 0);
    patience_note_leaving(&patience, 1, second_ms, 200);
    assert_int_equal(patience_answer_by_ms(&patience, 2, 200), 0);
    return patience_answer_by_ms(&patience, 1, 200);
}

TEST(patience_is_learnt_from_two_like_ages_of_a_second_or_more)
{
    assert_int_equal(learnt_from(2000, 2200), 1700);
    assert_int_equal(learnt_from(2000, 2300), 0);
    assert_int_equal(learnt_from(900, 900), 0);
}

TEST(patience_is_forgotten_after_ten_minutes_or_when_the_app_outwaits_it)
{
    struct patience patience = {0};
    patience_note_leaving(&patience, 1, 2000, 1);
    patience_note_leaving(&patience, 1, 2000, 1);
    patience_note_waiting(&patience, 1, 1900, 1);
    assert_int_equal(patience_answer_by_ms(&patience, 1, 10 * MINUTE_MS), 1700);
    assert_int_equal(patience_answer_by_ms(&patience, 1, 10 * MINUTE_MS + 1), 0);
    patience_note_waiting(&patience, 1, 2100, 1);
    assert_int_equal(patience_answer_by_ms(&patience, 1, 1), 0);
}

TEST(a_track_record_is_poor_when_most_of_at_least_ten_have_failed)
{
    struct track_record record = {0};
    for (int i = 0; i < 10; i++) {
        assert_false(track_record_is_poor(&record, 0));
        track_record_add(&record, true, 0);
    }
    assert_false(track_record_is_poor(&record, TRACK_RECORD_LIFE_MS));
    for (int i = 0; i < 10; i++) {
        assert_true(track_record_is_poor(&record, 0));
        track_record_add(&record, false, 0);
    }
    assert_false(track_record_is_poor(&record, 0));
}

static struct address replica(int number)
{
    struct address address = address_loopback(AF_INET);
    address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + number - 1);
    return address;
}

static void assert_order(const struct avoided *avoided, const char *wanted, size_t preferred)
{
    struct address_list list = {4, {replica(1), replica(2), replica(3), replica(4)}};
    assert_int_equal(avoided_sort(avoided, &list), preferred);
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(ntohl(list.items[i].v4.sin_addr.s_addr) & 0xff, wanted[i] - '0');
}

TEST(addresses_that_have_failed_go_last_for_thirty_seconds)
{
    struct avoided avoided = {0};
    const struct address all[] = {replica(1), replica(2), replica(3), replica(4)};
    assert_order(&avoided, "1234", 4);
    avoided_add(&avoided, &all[0], true, 0);
    avoided_add(&avoided, &all[2], false, 1);
    assert_order(&avoided, "2431", 2);
    avoided_add(&avoided, &all[3], false, 2);
    avoided_add(&avoided, &all[1], false, 3);
    assert_order(&avoided, "3421", 1);
    avoided_expire(&avoided, 30001);
    assert_order(&avoided, "1342", 2);
}

TEST(at_most_four_connections_are_replaced_in_any_second)
{
    struct replacements replacements = {0};
    int taken = 0;
    for (int64_t now_ms = 0; now_ms < 5000; now_ms += 7)
        taken += replacements_take(&replacements, now_ms);
    assert_int_equal(taken, 20);
}

TEST(those_that_waited_for_a_connection_go_in_order_within_half_a_second)
{
    for (int64_t count = 1; count <= 100000; count *= 10) {
        assert_in_range(redial_release_ms(count - 1, count), 1, 499);
        assert_true(redial_release_ms(0, count) <= redial_release_ms(count / 2, count));
    }
}

TEST(ids_are_folded_out_of_a_path_and_words_are_not)
{
    static const char *const cases[][2] = {
        {"", "GET /"},
        {"?a=1", "GET /"},
        {"/users/13/orders/?page=2", "GET /users/{id}/orders/"},
        {"/v2/oauth2/sha256/s3/utf-8", "GET /v2/oauth2/sha256/s3/utf-8"},
        {"/a/3f2504e0-4f89-11d3-9a0c-0305e82c3301/b", "GET /a/{id}/b"},
        {"/c/deadbee1/2026-12-27/cus_NffrFeUfNV2Hib7", "GET /c/{id}/{id}/{id}"},
        {"/u/ann%40example.test;jsessionid=x", "GET /u/{id}"},
        {"/caf\xc3\xa9", "GET /caf??"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(path_template_of(SLICE("GET"), slice_of(cases[i][0])).text,
                            cases[i][1]);
    char endless[1000];
    memset(endless, '/', sizeof endless);
    assert_int_equal(
        strlen(path_template_of(SLICE("GET"), (struct slice){endless, sizeof endless}).text),
        MAX_TEMPLATE_LENGTH);
}

RUN_TESTS(T(patience_is_learnt_from_two_like_ages_of_a_second_or_more),
          T(patience_is_forgotten_after_ten_minutes_or_when_the_app_outwaits_it),
          T(a_track_record_is_poor_when_most_of_at_least_ten_have_failed),
          T(addresses_that_have_failed_go_last_for_thirty_seconds),
          T(at_most_four_connections_are_replaced_in_any_second),
          T(those_that_waited_for_a_connection_go_in_order_within_half_a_second),
          T(ids_are_folded_out_of_a_path_and_words_are_not))
