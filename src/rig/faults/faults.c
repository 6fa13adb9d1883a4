#include "retryd/rig/faults.h"

#include "conditions.h"

#include "retryd/config/options.h"
#include "retryd/observe/clock.h"
#include "retryd/rig/shards.h"

#include <uthash.h>

/* How far a rule has come with one shard. */
struct rule_progress {
    int64_t since_ms;
    int64_t hits, spared;
    size_t step;          /* the position in the fault's sequence */
    struct random random; /* its own, so that other traffic does not shift its draws */
    UT_hash_handle hh;
    char shard[]; /* empty for requests with none */
};

struct rule {
    struct config *config;
    const struct fault *fault;
    bool from_file;
    int64_t added_ms;
    struct rule_progress *progress;
    const struct rule *hidden_by; /* a rule that leaves it no request, or NULL */
    TAILQ_ENTRY(rule) link;
};

void faults_init(struct faults *faults)
{
    *faults = (struct faults){0};
    pthread_mutex_init(&faults->lock, NULL);
    TAILQ_INIT(&faults->rules);
}

static struct rule_progress *find_progress(const struct rule *rule, const char *shard)
{
    struct rule_progress *progress = NULL;
    HASH_FIND_STR(rule->progress, shard ? shard : "", progress);
    return progress;
}

static struct rule_progress *get_progress(const struct faults *faults, struct rule *rule,
                                          const char *shard)
{
    struct rule_progress *progress = find_progress(rule, shard);
    if (progress)
        return progress;
    struct slice name = slice_of(shard ? shard : "");
    progress = xcalloc(sizeof *progress + name.len + 1);
    *progress = (struct rule_progress){
        rule->added_ms,
        .random = {slice_hash(name, slice_hash(slice_of(rule->fault->named.name), faults->seed))}};
    memcpy(progress->shard, name.ptr, name.len + 1);
    HASH_ADD_KEYPTR(hh, rule->progress, progress->shard, name.len, progress);
    return progress;
}

/* Whether `progress` only marks a reset, and the rule's time has run out again since then. */
static bool has_lapsed(const struct rule *rule, const struct rule_progress *progress)
{
    return progress->hits == 0 && clock_now_ms() >= progress->since_ms + rule->fault->for_ms;
}

/* Forgets a shard's progress, and any lapsed progress of other shards. */
static void forget_progress(struct rule *rule, const char *shard)
{
    for (struct rule_progress *progress = rule->progress, *next = NULL; progress; progress = next) {
        next = progress->hh.next;
        if (shard_is_among(progress->shard, shard) || has_lapsed(rule, progress)) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
            HASH_DEL(rule->progress, progress);
            free(progress);
        }
    }
}

/* The client side comes first, and each side goes by the order of the list. */
static bool hides(const struct rule *rule, const struct rule *other, bool is_earlier)
{
    enum side side = rule->fault->side;
    return (side == other->fault->side ? is_earlier : side == SIDE_CLIENT) &&
           fault_hides(rule->fault, other->fault);
}

static void find_hider(struct faults *faults, struct rule *rule)
{
    bool is_earlier = true;
    rule->hidden_by = NULL;
    for (const struct rule *other = TAILQ_FIRST(&faults->rules); other && !rule->hidden_by;
         other = TAILQ_NEXT(other, link)) {
        is_earlier &= other != rule;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow TAILQ_REMOVE's new head
        rule->hidden_by = hides(other, rule, is_earlier) ? other : NULL;
    }
}

static void drop(struct faults *faults, struct rule *rule)
{
    TAILQ_REMOVE(&faults->rules, rule, link);
    for (struct rule *other = TAILQ_FIRST(&faults->rules); other; other = TAILQ_NEXT(other, link))
        if (other->hidden_by == rule)
            find_hider(faults, other);
    faults->count--;
    forget_progress(rule, NULL);
    config_release(rule->config);
    free(rule);
}

void faults_rewind(struct faults *faults, const char *shard, bool removes)
{
    HOLD(&faults->lock);
    for (struct rule *rule = TAILQ_FIRST(&faults->rules), *next = NULL; rule; rule = next) {
        next = TAILQ_NEXT(rule, link);
        forget_progress(rule, shard);
        if (removes && !rule->from_file && shard_is_among(rule->fault->shard, shard))
            drop(faults, rule);
        else if (!shard)
            rule->added_ms = clock_now_ms();
        else if (rule->fault->for_ms != FOREVER_MS)
            get_progress(faults, rule, shard)->since_ms = clock_now_ms();
    }
}

void faults_clear(struct faults *faults, bool all)
{
    HOLD(&faults->lock);
    for (struct rule *rule = TAILQ_FIRST(&faults->rules), *next = NULL; rule; rule = next) {
        next = TAILQ_NEXT(rule, link);
        if (all || rule->from_file)
            drop(faults, rule);
    }
}

static struct fault_action action_at(const struct fault *fault, size_t step)
{
    const struct fault_sequence *sequence = &fault->sequence;
    return sequence->count ? sequence->steps[MIN(step, sequence->count - 1)] : fault->action;
}

static bool is_spent(const struct fault *fault, const struct rule_progress *progress)
{
    return (fault->first != SETTING_OFF && progress->hits >= fault->first) ||
           clock_now_ms() >= progress->since_ms + fault->for_ms ||
           (progress->step + 1 >= fault->sequence.count &&
            action_at(fault, progress->step).kind == FAULT_PASS);
}

static json_t *rule_to_json(const struct rule *rule, const char *shard,
                            const struct secret_names *names)
{
    const struct fault *fault = rule->fault;
    const struct rule_progress *own = find_progress(rule, shard ? shard : fault->shard);
    json_int_t hits = 0;
    for (const struct rule_progress *each = rule->progress; each; each = each->hh.next)
        hits += shard_is_among(each->shard, shard) ? each->hits : 0;
    json_t *json =
        must(json_pack("{ss sI sb}", "name", fault->named.name, "hits", hits, "active",
                       !is_spent(fault, own ? own : &(struct rule_progress){rule->added_ms})));
    for (const struct option_info *option = fault_options; option->key; option++) {
        struct buffer text = {0};
        option->type->format(option, (const char *)fault + option->offset, &text);
        bool is_set =
            text.len && !((option->flags & MAY_BE_OFF) && slice_is(buffer_slice(&text), "off"));
        char *shown = option_shown_value(names, option, buffer_text(&text));
        json_object_set_new(json, option->key, json_from_text(is_set ? shown : NULL));
        free(shown);
        buffer_clear(&text);
    }
    json_t *headers = json_array();
    for (size_t i = 0; i < fault->headers.count; i++)
        json_array_append_new(headers, json_from_text(fault->headers.items[i]));
    json_object_set_new(json, "header", headers);
    json_object_set_new(
        json, "hidden_by",
        json_from_text(rule->hidden_by ? rule->hidden_by->fault->named.name : NULL));
    json_object_set_new(json, "ahead", json_boolean(fault->ahead));
    json_object_set_new(json, "after", json_integer(fault->after));
    if (fault->first != SETTING_OFF)
        json_object_set_new(json, "first", json_integer(fault->first));
    return json;
}

static struct rule *find_rule(struct faults *faults, const char *name, const char *shard,
                              bool exactly)
{
    for (struct rule *rule = TAILQ_FIRST(&faults->rules); rule; rule = TAILQ_NEXT(rule, link))
        if (same_text(rule->fault->named.name, name) &&
            (!exactly || same_text(rule->fault->shard, shard)))
            return rule;
    return NULL;
}

json_t *faults_remove(struct faults *faults, const char *name, const char *shard,
                      const struct secret_names *names)
{
    HOLD(&faults->lock);
    struct rule *rule = find_rule(faults, name, shard, true);
    rule = rule || shard ? rule : find_rule(faults, name, NULL, false);
    json_t *json = rule ? rule_to_json(rule, NULL, names) : NULL;
    if (rule)
        drop(faults, rule);
    return json;
}

json_t *faults_add(struct faults *faults, struct config *config, const struct fault *fault,
                   bool from_file, const struct secret_names *names)
{
    HOLD(&faults->lock);
    struct rule *rule = find_rule(faults, fault->named.name, fault->shard, true);
    if (rule)
        drop(faults, rule);
    rule = xcalloc(sizeof *rule);
    *rule = (struct rule){config_hold(config), fault, from_file, clock_now_ms()};
    if (fault->ahead)
        TAILQ_INSERT_HEAD(&faults->rules, rule, link);
    else
        TAILQ_INSERT_TAIL(&faults->rules, rule, link);
    faults->count++;
    find_hider(faults, rule);
    for (struct rule *other = TAILQ_FIRST(&faults->rules); other; other = TAILQ_NEXT(other, link))
        if (other != rule && !other->hidden_by && hides(rule, other, fault->ahead))
            other->hidden_by = rule;
    return rule_to_json(rule, NULL, names);
}

json_t *faults_to_json(struct faults *faults, const char *shard, const struct secret_names *names)
{
    HOLD(&faults->lock);
    json_t *list = must(json_array());
    for (const struct rule *rule = TAILQ_FIRST(&faults->rules); rule; rule = TAILQ_NEXT(rule, link))
        if (!rule->fault->shard || shard_is_among(rule->fault->shard, shard))
            json_array_append_new(list, rule_to_json(rule, shard, names));
    return list;
}

bool faults_single_out(struct faults *faults, const char *listener)
{
    HOLD(&faults->lock);
    for (const struct rule *rule = TAILQ_FIRST(&faults->rules); rule; rule = TAILQ_NEXT(rule, link))
        if (same_text(rule->fault->listener, listener))
            return true;
    return false;
}

bool faults_cover_host(struct faults *faults, const struct subject *subject)
{
    HOLD(&faults->lock);
    for (const struct rule *rule = TAILQ_FIRST(&faults->rules); rule; rule = TAILQ_NEXT(rule, link))
        if (pattern_list_covers(&rule->fault->match, &subject->request->url.host_port))
            return true;
    return false;
}

json_t *faults_wanted_texts(struct faults *faults, const struct subject *subject)
{
    HOLD(&faults->lock);
    json_t *texts = NULL;
    struct candidate candidate = {subject};
    for (const struct rule *rule = TAILQ_FIRST(&faults->rules); rule;
         rule = TAILQ_NEXT(rule, link)) {
        const struct fault *fault = rule->fault;
        bool needs_body =
            fault->when_body || fault->operation || (fault->call && !subject->request->is_grpc);
        if (!needs_body || !fault_fits_head(fault, &candidate))
            continue;
        texts = texts ? texts : must(json_object());
        if (fault->when_body)
            json_object_set_new_nocheck(texts, fault->when_body, json_false());
    }
    candidate_fini(&candidate);
    return texts;
}

static struct injection draw(struct faults *faults, enum side side, struct candidate *candidate,
                             unsigned kinds)
{
    HOLD(&faults->lock);
    for (struct rule *rule = TAILQ_FIRST(&faults->rules); rule; rule = TAILQ_NEXT(rule, link)) {
        const struct fault *fault = rule->fault;
        if (fault->side != side || !fault_fits_head(fault, candidate) ||
            !fault_fits_content(fault, candidate))
            continue;
        struct rule_progress *progress = get_progress(faults, rule, candidate->subject->shard);
        struct fault_action action = action_at(fault, progress->step);
        if ((kinds & KIND(action.kind)) && progress->spared < fault->after) {
            progress->spared++;
            continue;
        }
        if (!(kinds & KIND(action.kind)) || is_spent(fault, progress) ||
            random_below(&progress->random, 1000) >= fault->rate_per_mille)
            continue;
        progress->step++;
        if (action.kind == FAULT_PASS)
            continue;
        progress->hits++;
        return (struct injection){action, fault, config_hold(rule->config)};
    }
    return (struct injection){0};
}

struct injection faults_draw(struct faults *faults, enum side side, const struct subject *subject,
                             unsigned kinds)
{
    struct candidate candidate = {subject};
    struct injection injection = draw(faults, side, &candidate, kinds);
    candidate_fini(&candidate);
    return injection;
}
