/* Which recorded answers belong to a request. */
#include "recording_private.h"

#include "retryd/http/fingerprint.h"
#include "retryd/http/redact.h"
#include "retryd/http/safe_posts.h"

#include <uthash.h>

struct group {
    uint64_t id;
    char *name; /* its method and URL, as they are compared */
    struct recorded_answer *items;
    size_t count;
    UT_hash_handle hh;
};

struct recording {
    const struct text_list *ignored;
    struct group *groups;
};

struct recording *recording_new(const struct text_list *ignored)
{
    return xmemdup(&(struct recording){ignored}, sizeof(struct recording));
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    struct group *group = recording->groups;
    HASH_CLEAR(hh, recording->groups);
    for (struct group *next = NULL; group; group = next) {
        next = group->hh.next;
        for (size_t i = 0; i < group->count; i++) {
            blob_release(group->items[i].head);
            blob_release(group->items[i].body);
        }
        free(group->items);
        free(group->name);
        free(group);
    }
    free(recording);
}

static bool is_ignored(const struct recording *recording, struct slice name)
{
    for (size_t i = 0; i < recording->ignored->count; i++)
        if (slice_glob(slice_of(recording->ignored->items[i]), name))
            return true;
    return false;
}

static int compare_parameters(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    int order = memcmp(a->ptr, b->ptr, MIN(a->len, b->len));
    return order ? order : (a->len > b->len) - (a->len < b->len);
}

/* With its parameters sorted, and without the secrets that a recording lacks. */
static char *name_of(const struct recording *recording, const struct recorded_request *request)
{
    const struct url *url = request->url;
    struct buffer redacted = {0};
    struct buffer name = {0};
    struct slice path;
    struct slice *parameters = NULL;
    size_t count = 0;
    redact_url(&redacted, slice_first(url->path, slice_find(url->path, "#")));
    struct slice rest = buffer_slice(&redacted);
    slice_cut(&rest, '?', &path);
    for (struct slice item; slice_next_item(&rest, "&", &item);) {
        parameters = array_extend(parameters, count, sizeof item);
        parameters[count] = item;
        count += !is_ignored(recording, slice_first(item, slice_find(item, "=")));
    }
    if (count)
        qsort(parameters, count, sizeof *parameters, compare_parameters);
    buffer_printf(&name, "%.*s %s://%s", SLICE_ARG(request->method), url->tls ? "https" : "http",
                  url->endpoint.host);
    if (url->endpoint.port != (url->tls ? 443 : 80))
        buffer_printf(&name, ":%d", url->endpoint.port);
    buffer_add(&name, path.len ? path : SLICE("/"));
    for (size_t i = 0; i < count; i++)
        buffer_printf(&name, "%c%.*s", i ? '&' : '?', SLICE_ARG(parameters[i]));
    free(parameters);
    buffer_clear(&redacted);
    return buffer_take_text(&name);
}

enum { BY_BODY, BY_OPERATION, WAYS };

/* Those of a 304 are one higher, since only a conditional request may get it. */
static void find_ids(const char *name, const struct recorded_request *request, uint64_t ids[WAYS])
{
    struct slice body = request->body.len > MAX_INSPECTED_BYTES ? SLICE("") : request->body;
    struct buffer text = {0};
    struct fingerprint fingerprint = {slice_hash(slice_of(name), 0)};
    post_write_operations(body, &text);
    ids[BY_OPERATION] = slice_hash(buffer_slice(&text), slice_hash(SLICE("\n"), fingerprint.hash));
    buffer_clear(&text);
    redact_body(&text, request->content_type, body);
    fingerprint_add(&fingerprint, request->content_type, buffer_slice(&text));
    ids[BY_BODY] = fingerprint.hash;
    for (size_t way = 0; way < WAYS; way++)
        ids[way] += request->takes_304;
    buffer_clear(&text);
}

static struct group *find_group(const struct recording *recording, uint64_t id)
{
    struct group *group = NULL;
    HASH_FIND(hh, recording->groups, &id, sizeof id, group);
    return group;
}

void recording_add(struct recording *recording, const struct recorded_request *request,
                   struct recorded_answer answer)
{
    char *name = name_of(recording, request);
    uint64_t ids[WAYS];
    find_ids(name, request, ids);
    for (size_t way = 0; way < WAYS; way++) {
        struct group *group = find_group(recording, ids[way]);
        if (!group) {
            group = xmemdup(&(struct group){ids[way], xstrdup(name)}, sizeof *group);
            HASH_ADD(hh, recording->groups, id, sizeof group->id, group);
        }
        group->items = array_extend(group->items, group->count, sizeof answer);
        group->items[group->count++] =
            (struct recorded_answer){blob_hold(answer.head), blob_hold(answer.body)};
    }
    blob_release(answer.head);
    blob_release(answer.body);
    free(name);
}

struct recorded_answers recording_find(const struct recording *recording,
                                       const struct recorded_request *request)
{
    char *name = name_of(recording, request);
    uint64_t ids[WAYS];
    const struct group *group = NULL;
    find_ids(name, request, ids);
    free(name);
    for (size_t way = 0; way < WAYS && !group; way++)
        group = find_group(recording, ids[way]);
    for (size_t way = 0; request->takes_304 && way < WAYS && !group; way++)
        group = find_group(recording, ids[way] - 1);
    return group ? (struct recorded_answers){group->items, group->count, group->id}
                 : (struct recorded_answers){0};
}

const char *recording_nearest(const struct recording *recording,
                              const struct recorded_request *request)
{
    char *name = name_of(recording, request);
    const char *url = strchr(name, ' ');
    const char *nearest = NULL;
    size_t best = 0;
    for (const struct group *group = recording->groups; group; group = group->hh.next) {
        const char *other = strchr(group->name, ' ');
        size_t same = 0;
        while (url[same] && url[same] == other[same])
            same++;
        size_t score = 4 * same + 2 * (size_t)(url[same] == other[same]) +
                       (strncmp(name, group->name, (size_t)(url - name)) == 0);
        nearest = score > best ? group->name : nearest;
        best = MAX(best, score);
    }
    free(name);
    return nearest;
}
