#include "retryd/observe/metrics.h"

#include "retryd/base/thread.h"
#include "retryd/observe/clock.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <uthash.h>

static const int64_t bounds_ms[] = {5,    10,   25,   50,    100,   250,   500,
                                    1000, 2500, 5000, 10000, 30000, 60000, 300000};

struct sample {
    _Atomic(struct sample *) next;
    char *scope, *label; /* or NULL */
    _Atomic int64_t value;
};

/* The samples of one upstream. A metric has few of them. */
struct source {
    char *upstream;
    _Atomic(struct sample *) samples[METRIC_COUNT];
    _Atomic(struct source *) next_in_bucket;
    UT_hash_handle hh;
};

struct histogram {
    _Atomic int64_t buckets[COUNT_OF(bounds_ms) + 1];
    _Atomic int64_t sum_ms;
};

/* A labelled source and a counter's sample stay for good. So counting needs the lock only to add
 * one. */
struct metrics {
    pthread_mutex_t lock;
    struct source unlabelled, other;
    struct source *labelled; /* upstreams with a label of their own, which they keep */
    _Atomic(struct source *) buckets[256]; /* the same, by a hash of the name */
    struct source *passing;                /* upstreams past the limit that have a gauge set */
    struct histogram histograms[METRIC_COUNT];
};

const char *metric_type_name(enum metric_type type)
{
    return (const char *const[]){"counter", "gauge", "histogram"}[type];
}

static struct source *source_in(struct source **table, const char *upstream)
{
    struct source *source = NULL;
    HASH_FIND_STR(*table, upstream, source);
    if (source)
        return source;
    source = xcalloc(sizeof *source);
    source->upstream = xstrdup(upstream);
    HASH_ADD_STR(*table, upstream, source);
    return source;
}

static void clear_samples(_Atomic(struct sample *) *list)
{
    for (struct sample *sample; (sample = *list);) {
        *list = sample->next;
        free(sample->scope);
        free(sample->label);
        free(sample);
    }
}

static void source_fini(struct source *source)
{
    for (int i = 0; i < METRIC_COUNT; i++)
        clear_samples(&source->samples[i]);
    free(source->upstream);
}

static void clear_sources(struct source **table)
{
    FOR_EACH_TAKEN (source, *table) {
        source_fini(source);
        free(source);
    }
}

struct metrics *metrics_new(void)
{
    struct metrics *metrics = xcalloc(sizeof *metrics);
    pthread_mutex_init(&metrics->lock, NULL);
    metrics->other.upstream = xstrdup("other");
    for (int i = 0; i < METRIC_COUNT; i++)
        if (!metric_table[i].per_upstream && !metric_table[i].label &&
            metric_table[i].type != METRIC_HISTOGRAM)
            metrics_set(metrics, i, NO_LABELS, 0);
    metrics_set(metrics, METRIC_BUILD, (struct labels){.value = RETRYD_VERSION}, 1);
    metrics_set(metrics, METRIC_START_TIME, NO_LABELS, clock_unix_ms());
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    source_fini(&metrics->unlabelled);
    source_fini(&metrics->other);
    clear_sources(&metrics->labelled);
    clear_sources(&metrics->passing);
    free(metrics);
}

static _Atomic(struct source *) *bucket_of(struct metrics *metrics, const char *upstream)
{
    return &metrics->buckets[slice_table_hash(slice_of(upstream), 0) % COUNT_OF(metrics->buckets)];
}

static struct source *find_source(struct metrics *metrics, const char *upstream)
{
    assert(metrics);
    struct source *source = upstream ? *bucket_of(metrics, upstream) : &metrics->unlabelled;
    while (upstream && source && strcmp(source->upstream, upstream) != 0)
        source = source->next_in_bucket;
    return source;
}

/* Returns the upstream's own samples, or NULL if it has none and the labels have run out. */
static struct source *own_source(struct metrics *metrics, const char *upstream)
{
    struct source *source = find_source(metrics, upstream);
    if (!upstream || source || HASH_COUNT(metrics->labelled) == MAX_LABELLED_UPSTREAMS)
        return source;
    source = source_in(&metrics->labelled, upstream);
    source->next_in_bucket = *bucket_of(metrics, upstream);
    *bucket_of(metrics, upstream) = source;
    return source;
}

bool metrics_tells_apart(struct metrics *metrics, const char *upstream)
{
    HOLD(&metrics->lock);
    return own_source(metrics, upstream) != NULL;
}

static struct sample *find_sample(struct sample *sample, const char *scope, const char *label)
{
    while (sample && !(same_text(sample->scope, scope) && same_text(sample->label, label)))
        sample = sample->next;
    return sample;
}

static struct sample *sample_in(_Atomic(struct sample *) *list, const char *scope,
                                const char *label)
{
    struct sample *sample = find_sample(*list, scope, label);
    if (sample)
        return sample;
    sample = xcalloc(sizeof *sample);
    sample->scope = scope ? xstrdup(scope) : NULL;
    sample->label = label ? xstrdup(label) : NULL;
    while (*list)
        list = &(*list)->next;
    *list = sample;
    return sample;
}

static struct sample *add_counter(struct metrics *metrics, enum metric metric, struct labels labels)
{
    HOLD(&metrics->lock);
    struct source *source = own_source(metrics, labels.upstream);
    return source ? sample_in(&source->samples[metric], labels.scope, labels.value)
                  : sample_in(&metrics->other.samples[metric], NULL, labels.value);
}

void metrics_add(struct metrics *metrics, enum metric metric, struct labels labels, int64_t amount)
{
    struct source *source = find_source(metrics, labels.upstream);
    struct sample *sample =
        source ? find_sample(source->samples[metric], labels.scope, labels.value) : NULL;
    (sample ? sample : add_counter(metrics, metric, labels))->value += amount;
}

void metrics_set(struct metrics *metrics, enum metric metric, struct labels labels, int64_t value)
{
    HOLD(&metrics->lock);
    struct source *source = own_source(metrics, labels.upstream);
    if (!source)
        source = source_in(&metrics->passing, labels.upstream);
    sample_in(&source->samples[metric], labels.scope, labels.value)->value = value;
}

void metrics_reset_upstream_gauges(struct metrics *metrics)
{
    HOLD(&metrics->lock);
    clear_sources(&metrics->passing);
    for (struct source *source = metrics->labelled; source; source = source->hh.next)
        for (int i = 0; i < METRIC_COUNT; i++)
            if (metric_table[i].type == METRIC_GAUGE)
                clear_samples(&source->samples[i]);
}

void metrics_observe(struct metrics *metrics, enum metric metric, int64_t ms)
{
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds_ms) && ms > bounds_ms[bucket])
        bucket++;
    metrics->histograms[metric].buckets[bucket]++;
    metrics->histograms[metric].sum_ms += ms;
}

int64_t metrics_bucket(struct metrics *metrics, enum metric metric, size_t index, int64_t *up_to_ms)
{
    *up_to_ms = index < COUNT_OF(bounds_ms) ? bounds_ms[index] : FOREVER_MS;
    return metrics->histograms[metric].buckets[index];
}

static void write_histogram(const char *name, const struct histogram *histogram, struct buffer *out)
{
    int64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(bounds_ms); i++) {
        count += histogram->buckets[i];
        buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRId64 "\n", name, (double)bounds_ms[i] / 1000,
                      count);
    }
    count += histogram->buckets[COUNT_OF(bounds_ms)];
    buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRId64 "\n", name, count);
    buffer_printf(out, "%s_sum %.3f\n", name, (double)histogram->sum_ms / 1000);
    buffer_printf(out, "%s_count %" PRId64 "\n", name, count);
}

/* Values are printable ASCII, but an endpoint's path may have a quote or backslash to escape. */
static void add_label(struct buffer *labels, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(labels, "%s%s=\"", labels->len ? "," : "{", name);
    for (const char *c = value; *c; c++) {
        buffer_add_text(labels, *c == '"' || *c == '\\' ? "\\" : "");
        buffer_add(labels, (struct slice){c, 1});
    }
    buffer_add_text(labels, "\"");
}

/* Writes one metric's samples for `source`, and for the sources that follow it in its table. */
static void write_samples(enum metric metric, const struct source *source, struct buffer *out)
{
    const struct metric_info *info = &metric_table[metric];
    for (; source; source = source->hh.next) {
        for (const struct sample *sample = source->samples[metric]; sample; sample = sample->next) {
            struct buffer labels = {0};
            add_label(&labels, "upstream", source->upstream);
            add_label(&labels, "scope", sample->scope);
            add_label(&labels, info->label, sample->label);
            buffer_add_text(&labels, labels.len ? "}" : "");
            buffer_printf(out, "%s%s %.*f\n", info->name, buffer_text(&labels), info->in_ms ? 3 : 0,
                          (double)sample->value / (info->in_ms ? 1000 : 1));
            buffer_clear(&labels);
        }
    }
}

void metrics_write(struct metrics *metrics, struct buffer *out)
{
    HOLD(&metrics->lock);
    for (int i = 0; i < METRIC_COUNT; i++) {
        const struct metric_info *info = &metric_table[i];
        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", info->name, info->help, info->name,
                      metric_type_name(info->type));
        if (info->type == METRIC_HISTOGRAM)
            write_histogram(info->name, &metrics->histograms[i], out);
        write_samples(i, &metrics->unlabelled, out);
        write_samples(i, metrics->labelled, out);
        write_samples(i, metrics->passing, out);
        write_samples(i, &metrics->other, out);
    }
}
