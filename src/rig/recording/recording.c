/* Which recorded answers belong to a request. */
#include "recording_private.h"

#include "retryd/classify/fingerprint.h"
#include "retryd/classify/safe_posts.h"

#include <event2/http.h>
#include <uthash.h>

/* How many of one operation's bodies are tried as patterns, each of which takes a pass. */
enum { MAX_BODY_PATTERNS = 64 };

/* Stands for an id in an alias. No URL can contain it. */
#define ANY_ID "\n"

/* A recorded body with a star for each redacted value. */
struct body_pattern {
    struct blob *text;
    uint64_t id; /* of the group that has its answers */
};

struct group {
    uint64_t id;
    struct recorded_answer *items;
    size_t count;
    struct body_pattern *patterns;
    size_t pattern_count;
    UT_hash_handle hh;
};

/* A method and a URL, as they are compared. */
struct name {
    char *text;
    size_t redactions;
    UT_hash_handle hh;
};

struct recording {
    const struct text_list *ignored;
    const struct secret_names *secret_names;
    struct name *names;
    uint8_t cleartext_ports[(UINT16_MAX + 1) / 8]; /* a bit for each */
    struct group *groups;
};

struct recording *recording_new(const struct text_list *ignored, const struct secret_names *names)
{
    return xmemdup(&(struct recording){ignored, names}, sizeof(struct recording));
}

static void release_answer(const struct recorded_answer *answer)
{
    blob_release(answer->phrase);
    blob_release(answer->head);
    blob_release(answer->body);
    blob_release(answer->asked);
    blob_release(answer->trailers);
}

static void free_group(struct group *group)
{
    for (size_t i = 0; i < group->count; i++)
        release_answer(&group->items[i]);
    for (size_t i = 0; i < group->pattern_count; i++)
        blob_release(group->patterns[i].text);
    free(group->patterns);
    free(group->items);
    free(group);
}

void recording_free(struct recording *recording)
{
    FOR_EACH_TAKEN (group, recording->groups)
        free_group(group);
    FOR_EACH_TAKEN (name, recording->names) {
        free(name->text);
        free(name);
    }
    free(recording);
}

/* ---- Methods and URLs ---- */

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

static struct slice name_in(const struct slice *parameter)
{
    return slice_first(*parameter, slice_find(*parameter, "="));
}

/* Parameters of one name keep the order in which they were sent. */
static int compare_names(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    struct slice names[] = {name_in(a), name_in(b)};
    int order = compare_parameters(&names[0], &names[1]);
    return order ? order : (a->ptr > b->ptr) - (a->ptr < b->ptr);
}

/* ?a=2&a=1 may mean something else than ?a=1&a=2, so a digest of that order leads to the entry that
 * has it. */
static void sort_parameters(struct slice *parameters, size_t count, struct digests *digests)
{
    uint64_t order = 0;
    qsort(parameters, count, sizeof *parameters, compare_names);
    for (size_t i = 1; i < count; i++)
        if (slice_equal(name_in(&parameters[i - 1]), name_in(&parameters[i])))
            order = slice_hash(parameters[i], order);
    if (order && digests)
        digests_add(digests, (uint32_t)order);
    qsort(parameters, count, sizeof *parameters, compare_parameters);
}

/* The request's method and URL, with parameters sorted and secrets redacted as in a recording. */
static char *name_of(const struct recording *recording, const struct recorded_request *request,
                     bool keeps_path, struct digests *digests)
{
    const struct url *url = request->url;
    struct buffer name = {0};
    struct slice path;
    struct slice *parameters = NULL;
    size_t count = 0;
    struct blob *redacted =
        redact_url((struct redaction){recording->secret_names, true, keeps_path, digests},
                   slice_first(url->path, slice_find(url->path, "#")));
    struct slice rest = blob_slice(redacted);
    slice_cut(&rest, '?', &path);
    for (struct slice item; slice_next_item(&rest, "&", &item);) {
        parameters = array_extend(parameters, count, sizeof item);
        parameters[count] = item;
        count += !is_ignored(recording, name_in(&item));
    }
    if (count)
        sort_parameters(parameters, count, digests);
    struct host_port host = url_named_host(url);
    buffer_printf(&name, "%.*s %s://%s", SLICE_ARG(request->method), url->tls ? "https" : "http",
                  host.host);
    if (host.port != (url->tls ? 443 : 80))
        buffer_printf(&name, ":%d", host.port);
    buffer_add(&name, path.len ? path : SLICE("/"));
    for (size_t i = 0; i < count; i++)
        buffer_printf(&name, "%c%.*s", i ? '&' : '?', SLICE_ARG(parameters[i]));
    free(parameters);
    blob_release(redacted);
    return buffer_take_text(&name);
}

/* An app that reads a redacted id in a response asks for REDACTED, where the recording may have the
 * id whole. Both have the same alias. */
static char *alias_of(const char *name, struct digests *digests)
{
    struct buffer alias = {0};
    for (struct slice rest = slice_of(name); rest.len;) {
        struct slice piece = slice_first(rest, slice_find(rest, "/;?&="));
        bool is_redacted = slice_search(piece, SLICE(REDACTED)) < piece.len;
        bool is_id = !is_redacted && value_is_credential(piece);
        if (is_id)
            digests_add(digests, digest_of(piece));
        buffer_add(&alias, is_id || is_redacted ? SLICE(ANY_ID) : piece);
        buffer_add(&alias, slice_first(slice_skip(rest, piece.len), 1));
        rest = slice_skip(rest, piece.len + 1);
    }
    return buffer_take_text(&alias);
}

static struct name *find_name(const struct recording *recording, const char *text)
{
    struct name *name = NULL;
    HASH_FIND_STR(recording->names, text, name);
    return name;
}

/* Takes `text`. */
static const char *add_name(struct recording *recording, char *text)
{
    struct name *name = find_name(recording, text);
    if (name) {
        free(text);
        return name->text;
    }
    name = xmemdup(&(struct name){text}, sizeof *name);
    for (const char *at = text; (at = strstr(at, REDACTED)); at++)
        name->redactions++;
    HASH_ADD_KEYPTR(hh, recording->names, text, strlen(text), name);
    return text;
}

/* A word such as `search` names another endpoint, unless a test would use it for a token. */
static bool is_endpoint_word(struct slice segment)
{
    static const byte_set lower = {['a' ... 'z'] = 1};
    struct slice placeholders =
        SLICE("test* fake* dummy* mock* stub* example* sample* xx* abc* foo* "
              "*token *secret *key placeholder redacted changeme any* other");
    for (struct slice placeholder; slice_next_item(&placeholders, " ", &placeholder);)
        if (slice_glob(placeholder, segment))
            return false;
    return segment.len > 1 && segment.len < SHORTEST_SECRET_SEGMENT &&
           slice_span(segment, lower) == segment.len;
}

/* A redacted segment stands for another segment, and a redacted parameter for any with its name. */
static bool name_covers(const char *recorded, const char *asked)
{
    for (const char *ends = "/;?";; recorded++, asked++) {
        struct slice piece = {recorded, strcspn(recorded, ends)};
        struct slice other = {asked, strcspn(asked, ends)};
        size_t fixed = (slice_find(piece, "=") + 1) % (piece.len + 1);
        if (!slice_equal(piece, other) &&
            (slice_search(piece, SLICE(REDACTED)) == piece.len ||
             (*ends == '/' && is_endpoint_word(other)) ||
             !slice_equal(slice_first(piece, fixed), slice_first(other, fixed))))
            return false;
        recorded += piece.len;
        asked += other.len;
        if (*recorded != *asked || !*asked)
            return *recorded == *asked;
        ends = *asked == '?' ? "&" : ends;
    }
}

/* The recorded name that is the request's, or else the one with the fewest redactions that covers
 * it. A file from another tool has whole paths, so those are tried first. NULL if there is none. */
static const char *match_name(const struct recording *recording,
                              const struct recorded_request *request, struct digests *digests)
{
    char *whole = name_of(recording, request, true, digests);
    const struct name *best = find_name(recording, whole);
    char *redacted = best ? NULL : name_of(recording, request, false, digests);
    best = best ? best : find_name(recording, redacted);
    if (!best && slice_search(request->url->path, SLICE(REDACTED)) < request->url->path.len) {
        char *alias = alias_of(whole, digests);
        best = find_name(recording, alias);
        free(alias);
    }
    for (const struct name *name = best ? NULL : recording->names; name; name = name->hh.next)
        if (name->redactions && (!best || name->redactions < best->redactions) &&
            name_covers(name->text, whole))
            best = name;
    free(redacted);
    free(whole);
    return best ? best->text : NULL;
}

/* ---- Bodies ---- */

enum { BY_BODY, BY_OPERATION, WAYS };

/* Fills in `hashes`, and returns the body in the form in which it is compared. */
static struct blob *hash_body(const struct recording *recording,
                              const struct recorded_request *request, uint64_t hashes[WAYS],
                              struct digests *digests)
{
    struct slice body = request->body.len > MAX_INSPECTED_BYTES ? SLICE("") : request->body;
    /* A file may have the body decoded already, and still list the header. */
    struct blob *decoded = content_decode(request->format, body, MAX_INSPECTED_BYTES);
    struct buffer operations = {0};
    struct fingerprint fingerprint = {0};
    body = decoded ? blob_slice(decoded) : body;
    post_write_operations(body, &operations);
    hashes[BY_OPERATION] = slice_hash(buffer_slice(&operations), slice_hash(SLICE("\n"), 0));
    struct blob *text =
        redact_body((struct redaction){recording->secret_names, true, .digests = digests},
                    request->format.type, body);
    /* Encoders of forms differ in what they escape. */
    if (slice_glob(SLICE("*urlencoded*"), request->format.type)) {
        char *encoded = slice_dup(blob_slice(text));
        size_t size = 0;
        char *plain = must(evhttp_uridecode(encoded, 1, &size));
        blob_release(text);
        text = blob_new((struct slice){plain, size});
        free(plain);
        free(encoded);
    }
    fingerprint_add(&fingerprint, request->format.type, blob_slice(text));
    hashes[BY_BODY] = fingerprint.hash;
    buffer_clear(&operations);
    blob_release(decoded);
    return text;
}

/* The id of a 304 is one higher, since only a conditional request may get it. */
static uint64_t id_of(const char *name, uint64_t hash, bool is_304)
{
    return slice_hash(slice_of(name), hash) + is_304;
}

static struct group *find_group(const struct recording *recording, uint64_t id)
{
    struct group *group = NULL;
    HASH_FIND(hh, recording->groups, &id, sizeof id, group);
    return group;
}

static struct group *add_answer(struct recording *recording, uint64_t id,
                                struct recorded_answer answer)
{
    struct group *group = find_group(recording, id);
    if (!group) {
        group = xmemdup(&(struct group){id}, sizeof *group);
        HASH_ADD(hh, recording->groups, id, sizeof group->id, group);
    }
    group->items = array_extend(group->items, group->count, sizeof answer);
    group->items[group->count++] =
        (struct recorded_answer){answer.status,          blob_hold(answer.phrase),
                                 blob_hold(answer.head), blob_hold(answer.body),
                                 answer.digests,         blob_hold(answer.asked),
                                 answer.open_ms,         blob_hold(answer.trailers)};
    return group;
}

static void add_pattern(struct group *operation, struct slice rest, uint64_t id)
{
    struct buffer text = {0};
    if (operation->pattern_count == MAX_BODY_PATTERNS ||
        slice_search(rest, SLICE(REDACTED)) == rest.len)
        return;
    for (size_t at = 0; rest.len; rest = slice_skip(rest, at + strlen(REDACTED))) {
        at = slice_search(rest, SLICE(REDACTED));
        buffer_add(&text, slice_first(rest, at));
        buffer_add_text(&text, at < rest.len ? "*" : "");
    }
    operation->patterns =
        array_extend(operation->patterns, operation->pattern_count, sizeof *operation->patterns);
    operation->patterns[operation->pattern_count++] =
        (struct body_pattern){blob_new(buffer_slice(&text)), id};
    buffer_clear(&text);
}

void recording_add(struct recording *recording, const struct recorded_request *request,
                   struct recorded_answer answer)
{
    uint64_t hashes[WAYS];
    const char *name = add_name(recording, name_of(recording, request, true, &answer.digests));
    const char *names[] = {name, add_name(recording, alias_of(name, &answer.digests))};
    struct blob *body = hash_body(recording, request, hashes, &answer.digests);
    for (size_t i = 0; i < (names[1] == name ? 1 : COUNT_OF(names)); i++) {
        uint64_t id = id_of(names[i], hashes[BY_BODY], request->takes_304);
        bool is_new_body = add_answer(recording, id, answer)->count == 1;
        struct group *operation = add_answer(
            recording, id_of(names[i], hashes[BY_OPERATION], request->takes_304), answer);
        if (is_new_body)
            add_pattern(operation, blob_slice(body), id);
    }
    uint16_t port = (uint16_t)request->url->host_port.port;
    recording->cleartext_ports[port / 8] |= (uint8_t)(!request->url->tls << port % 8);
    blob_release(body);
    release_answer(&answer);
}

bool recording_has_cleartext(const struct recording *recording, uint16_t port)
{
    return recording->cleartext_ports[port / 8] >> port % 8 & 1;
}

static const struct group *match_body(const struct recording *recording, struct slice body,
                                      uint64_t body_id, uint64_t operation_id)
{
    const struct group *same = find_group(recording, body_id);
    const struct group *operation = same ? NULL : find_group(recording, operation_id);
    for (size_t i = 0; operation && i < operation->pattern_count; i++)
        if (slice_glob(blob_slice(operation->patterns[i].text), body))
            return find_group(recording, operation->patterns[i].id);
    return same ? same : operation;
}

static size_t count_shared(const struct recorded_answer *answer, const struct digests *digests)
{
    size_t count = 0;
    for (size_t i = 0; i < digests->count; i++)
        count += digests_have(&answer->digests, digests->items[i]);
    return count;
}

/* Takes the answers that suit the request best, and of those, the ones that share the most redacted
 * values with it. */
static struct recorded_answers narrow(const struct group *group, struct slice fields,
                                      const struct digests *digests)
{
    struct recorded_answers answers = {0};
    size_t best = MAX_DIGESTS + 1;
    for (size_t i = 0; group && i < group->count; i++) {
        const struct recorded_answer *answer = &group->items[i];
        size_t rank =
            variant_fit(answer, fields) * (MAX_DIGESTS + 1) + count_shared(answer, digests);
        if (rank > best) {
            free(answers.items);
            answers = (struct recorded_answers){0};
            best = rank;
        }
        if (rank < best)
            continue;
        answers.items = array_extend(answers.items, answers.count, sizeof(const void *));
        answers.items[answers.count++] = answer;
        answers.id = slice_hash((struct slice){(const char *)&i, sizeof i}, answers.id + group->id);
    }
    return answers;
}

struct recorded_answers recording_find(const struct recording *recording,
                                       const struct recorded_request *request)
{
    struct recorded_answers answers = {0};
    struct digests digests = {0};
    const char *name = match_name(recording, request, &digests);
    if (!name)
        return answers;
    uint64_t hashes[WAYS];
    struct blob *body = hash_body(recording, request, hashes, &digests);
    for (int is_304 = request->takes_304; is_304 >= 0 && !answers.count; is_304--)
        answers =
            narrow(match_body(recording, blob_slice(body), id_of(name, hashes[BY_BODY], is_304),
                              id_of(name, hashes[BY_OPERATION], is_304)),
                   request->fields, &digests);
    blob_release(body);
    return answers;
}

const char *recording_nearest(const struct recording *recording,
                              const struct recorded_request *request)
{
    char *name = name_of(recording, request, false, NULL);
    const char *url = strchr(name, ' ');
    const char *nearest = NULL;
    size_t best = 0;
    for (const struct name *each = recording->names; each; each = each->hh.next) {
        if (strstr(each->text, ANY_ID))
            continue;
        const char *other = strchr(each->text, ' ');
        size_t same = 0;
        while (url[same] && url[same] == other[same])
            same++;
        size_t score = 4 * same + 2 * (size_t)(url[same] == other[same]) +
                       (strncmp(name, each->text, (size_t)(url - name)) == 0);
        nearest = score > best ? each->text : nearest;
        best = MAX(best, score);
    }
    free(name);
    return nearest;
}
