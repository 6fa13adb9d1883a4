#include "retryd/observe/tracer.h"

#include "retryd/base/thread.h"
#include "retryd/certs/system_trust.h"
#include "retryd/observe/clock.h"
#include "spans.h"

#include <curl/curl.h>

enum {
    MAX_QUEUED_SPANS = 8192,
    BATCH_SPANS = 512,
    BATCH_EVERY_MS = 1000,
    EXPORT_TIMEOUT_MS = 3000,
    FAREWELL_MS = 1000,
};

struct tracer {
    struct log *log;
    pthread_mutex_t lock;
    pthread_cond_t news;
    pthread_t thread;
    bool has_thread, is_failing;
    char *url;
    _Atomic bool is_on;
    _Atomic int64_t stop_by_ms, dropped;
    struct buffer queue; /* of records */
    int64_t queued;      /* spans */
};

struct tracer *tracer_new(struct log *log)
{
    struct tracer *tracer = xcalloc(sizeof *tracer);
    tracer->log = log;
    pthread_mutex_init(&tracer->lock, NULL);
    thread_init_timed_condition(&tracer->news);
    return tracer;
}

void tracer_add(struct tracer *tracer, const struct record *record)
{
    int64_t count = tracer->is_on ? spans_count(record) : 0;
    if (count == 0)
        return;
    HOLD(&tracer->lock);
    if (tracer->queued + count > MAX_QUEUED_SPANS) {
        tracer->dropped += count;
        return;
    }
    struct record copy = record_copy(record);
    buffer_add(&tracer->queue, (struct slice){(const char *)&copy, sizeof copy});
    if (tracer->queued == 0 || tracer->queued + count >= BATCH_SPANS)
        pthread_cond_signal(&tracer->news);
    tracer->queued += count;
}

int64_t tracer_dropped(const struct tracer *tracer)
{
    return tracer->dropped;
}

/* ---- The export thread ---- */

static size_t on_answer(const char *bytes, size_t one, size_t count, void *context)
{
    (void)bytes, (void)context;
    return one * count;
}

static int on_progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    const struct tracer *tracer = context;
    return tracer->stop_by_ms && clock_now_ms() >= tracer->stop_by_ms;
}

static void export(struct tracer *tracer, CURL *easy, const char *url, json_t *spans)
{
    struct curl_slist *headers = must(curl_slist_append(NULL, "Content-Type: application/json"));
    struct buffer body = {0};
    int64_t count = (int64_t)json_array_size(spans);
    long status = 0;
    json_write_line(spans_wrap(spans), &body);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, must(curl_slist_append(headers, "Expect:")));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buffer_text(&body));
    CURLcode code = curl_easy_perform(easy);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    bool fails = code != CURLE_OK || status >= 300;
    if (fails && !tracer->is_failing && code != CURLE_OK)
        log_message(tracer->log, LOG_LEVEL_WARNING, "spans for trace.endpoint are dropped: %s",
                    curl_easy_strerror(code));
    else if (fails && !tracer->is_failing)
        log_message(tracer->log, LOG_LEVEL_WARNING,
                    "spans for trace.endpoint are dropped: it answers %ld", status);
    tracer->is_failing = fails;
    tracer->dropped += fails ? count : 0;
    curl_slist_free_all(headers);
    buffer_clear(&body);
}

/* Waits for a batch, and moves it to `records`. Returns where it is to go, or NULL at the end. */
static char *take_batch(struct tracer *tracer, struct buffer *records)
{
    HOLD(&tracer->lock);
    while (!tracer->queued && !tracer->stop_by_ms)
        pthread_cond_wait(&tracer->news, &tracer->lock);
    if (tracer->queued < BATCH_SPANS && !tracer->stop_by_ms)
        thread_wait(&tracer->news, &tracer->lock, BATCH_EVERY_MS);
    for (int64_t left = tracer->queued - BATCH_SPANS; tracer->queued > MAX(left, 0);) {
        struct record record;
        memcpy(&record, buffer_slice(&tracer->queue).ptr, sizeof record);
        tracer->queued -= spans_count(&record);
        buffer_move(records, &tracer->queue, sizeof record);
    }
    return records->len ? xstrdup(tracer->url) : NULL;
}

static void *run(void *context)
{
    struct tracer *tracer = context;
    struct buffer records = {0};
    CURL *easy = must(curl_easy_init());
    curl_easy_setopt(easy, CURLOPT_PROXY, ""); /* http_proxy probably names this very daemon */
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CAINFO, system_trust()->file);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)EXPORT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_answer);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, tracer);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    for (char *url; (url = take_batch(tracer, &records)); free(url)) {
        json_t *spans = json_array();
        for (struct record record; records.len; record_fini(&record)) {
            memcpy(&record, buffer_slice(&records).ptr, sizeof record);
            buffer_drop(&records, sizeof record);
            spans_add(spans, &record);
        }
        export(tracer, easy, url, spans);
    }
    curl_easy_cleanup(easy);
    return NULL;
}

void tracer_configure(struct tracer *tracer, const char *endpoint)
{
    HOLD(&tracer->lock);
    if (endpoint) {
        free(tracer->url);
        tracer->url =
            xformat("%s%s", endpoint,
                    slice_glob(SLICE("*/v1/traces"), slice_of(endpoint)) ? "" : "/v1/traces");
        tracer->has_thread = tracer->has_thread || thread_start(&tracer->thread, run, tracer);
    }
    tracer->is_on = endpoint && tracer->has_thread;
}

void tracer_free(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->lock);
    tracer->stop_by_ms = clock_now_ms() + FAREWELL_MS;
    pthread_cond_signal(&tracer->news);
    pthread_mutex_unlock(&tracer->lock);
    if (tracer->has_thread)
        pthread_join(tracer->thread, NULL);
    free(tracer->url);
    free(tracer);
}
