/* The input is a download and the answers to its resumes. Each is a response head, then a line
 * with the number of body bytes that arrive. The client must get each offset once, in order, and
 * all from one version. */
#include "fuzz.h"

#include "retryd/http/resume.h"
#include "retryd/http1/body.h"

#include <string.h>

enum { MAX_ANSWERS = 8 };

/* Only the place of a byte matters. */
static const char body[1024];

struct answer {
    struct head head;
    struct framing framing;
    size_t arriving;
};

/* What the client was promised and has got, worked out without the code under test. */
struct download {
    struct resume resume;
    struct rejoin rejoin;
    const struct answer *first;
    int64_t next;
    int64_t end; /* or LENGTH_UNKNOWN */
};

static bool take_answer(struct slice *rest, struct answer *answer)
{
    size_t length = head_measure(*rest, &(size_t){0});
    struct slice line;
    int64_t count = 0;
    if (!length || head_parse(&answer->head, HEAD_RESPONSE, slice_first(*rest, length)).status ||
        framing_of_response(&answer->head, false, &answer->framing).status)
        return false;
    *rest = slice_skip(*rest, length);
    slice_cut(rest, '\n', &line);
    slice_to_number(line, &count);
    if (answer->framing.kind == FRAMING_LENGTH)
        count = MIN(count, answer->framing.length);
    answer->arriving = (size_t)MIN(count, (int64_t)sizeof body);
    return true;
}

/* The number after the first `mark`, or -1. */
static int64_t number_after(struct slice text, char mark)
{
    char *copy = slice_dup(text);
    char *at = strchr(copy, mark);
    int64_t number = at && at[1] >= '0' && at[1] <= '9' ? strtoll(at + 1, NULL, 10) : -1;
    free(copy);
    return number;
}

static int64_t range_number(const struct answer *answer, char mark)
{
    return number_after(head_value(&answer->head, HEADER_CONTENT_RANGE), mark);
}

static int64_t start_of(const struct answer *answer)
{
    return answer->head.status == 206 ? range_number(answer, ' ') : 0;
}

static int64_t total_of(const struct answer *answer)
{
    if (answer->head.status == 206)
        return range_number(answer, '/');
    return answer->framing.kind == FRAMING_LENGTH ? answer->framing.length : LENGTH_UNKNOWN;
}

static void deliver(struct download *download, const struct answer *answer, enum split split)
{
    struct splitter splitter = splitter_of((struct slice){body, answer->arriving}, split);
    int64_t reached = start_of(answer) + (int64_t)answer->arriving;
    if (download->end != LENGTH_UNKNOWN)
        reached = MIN(reached, download->end);
    reached = MAX(reached, download->next);
    for (struct slice piece; splitter_next(&splitter, &piece);) {
        struct slice again = slice_first(piece, (size_t)download->rejoin.skip);
        bool is_same = resume_skip(&download->resume, &download->rejoin, again);
        assert(is_same);
        struct slice passed = resume_deliver(&download->resume, slice_skip(piece, again.len));
        assert(passed.len == 0 || start_of(answer) + (passed.ptr - body) == download->next);
        download->next += (int64_t)passed.len;
    }
    assert(download->next == reached);
    /* An answer that has not caught up is never taken for the end. */
    assert(download->rejoin.skip || resume_is_short(&download->resume) ||
           (download->next >= download->end &&
            start_of(answer) + (int64_t)answer->arriving >= download->next));
}

static void check_asking(const struct download *download)
{
    struct short_text range = resume_range(&download->resume);
    int64_t last = number_after(slice_of(range.text), '-');
    assert(number_after(slice_of(range.text), '=') ==
           download->next - (download->resume.wants_overlap
                                 ? MIN(512, download->next - start_of(download->first))
                                 : 0));
    assert(last == -1 || (last >= download->next && last == download->end - 1));
    assert(!starts_with(slice_of(download->resume.validator), SLICE("W/")));
}

static bool is_gzipped(const struct answer *answer)
{
    return head_lists(&answer->head, HEADER_CONTENT_ENCODING, "gzip");
}

static void check_joining(struct download *download, const struct answer *answer)
{
    const struct answer *first = download->first;
    assert(answer->head.status == 200 || answer->head.status == 206);
    assert(
        slice_equal(head_value(&answer->head, HEADER_ETAG), head_value(&first->head, HEADER_ETAG)));
    if (!head_find(&first->head, HEADER_ETAG))
        assert(!is_gzipped(first) && total_of(first) == total_of(answer) && total_of(first) >= 0 &&
               slice_equal(head_value(&answer->head, HEADER_LAST_MODIFIED),
                           head_value(&first->head, HEADER_LAST_MODIFIED)));
    bool overlaps = answer->head.status == 206 && start_of(answer) + 512 == download->next &&
                    !head_find(&answer->head, HEADER_CONTENT_ENCODING);
    assert(is_gzipped(answer) == is_gzipped(first) || overlaps);
    assert(total_of(answer) < 0 || total_of(first) < 0 || total_of(answer) == total_of(first));
    if (download->end == LENGTH_UNKNOWN)
        download->end = total_of(answer);
    /* Otherwise a second cut would look like the end. */
    assert(download->end >= download->next || answer->framing.kind == FRAMING_CHUNKED);
}

static void play(const struct answer *answers, size_t count, enum split split)
{
    struct download download = {.first = answers};
    resume_init(&download.resume,
                &(struct response){.head = answers->head, .framing = answers->framing},
                1U << RESUME_BY_ETAG | 1U << RESUME_BY_DATE);
    if (!download.resume.validator)
        return;
    download.next = start_of(answers);
    download.end = answers->head.status == 206 ? range_number(answers, '-') + 1 : total_of(answers);
    deliver(&download, answers, split);
    enum resume_fit fit = RESUME_FITS;
    for (size_t i = 1; i < count && fit != RESUME_MISFITS; i++) {
        const char *why = NULL;
        check_asking(&download);
        fit = resume_accept(
            &download.resume, &download.rejoin,
            &(struct response){.head = answers[i].head, .framing = answers[i].framing}, &why);
        assert((fit == RESUME_FITS) == !why);
        if (fit == RESUME_FITS) {
            check_joining(&download, &answers[i]);
            deliver(&download, &answers[i], split);
            rejoin_fini(&download.rejoin);
        }
    }
    resume_fini(&download.resume);
}

void fuzz_range(struct slice input)
{
    struct answer answers[MAX_ANSWERS] = {0};
    size_t count = 0;
    while (count < MAX_ANSWERS && take_answer(&input, &answers[count]))
        count++;
    for (int split = 0; count && split < SPLIT_COUNT; split++)
        play(answers, count, split);
    for (size_t i = 0; i < MAX_ANSWERS; i++)
        head_fini(&answers[i].head);
}
