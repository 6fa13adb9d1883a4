#include "retryd/observe/causes.h"

#include <inttypes.h>

static bool is_alike(const struct record *a, const struct record *b)
{
    return a->status == b->status && a->reason == b->reason && a->advice == b->advice &&
           a->grpc_code == b->grpc_code && a->awaited == b->awaited &&
           same_text(a->method, b->method) && same_text(a->upstream, b->upstream) &&
           same_text(a->route, b->route);
}

void causes_add(struct causes *causes, const struct record *record)
{
    size_t at = 0;
    while (at < causes->count && !is_alike(&causes->items[at].first, record))
        at++;
    if (at == MAX_CAUSES) /* the rarest makes room */
        record_fini(&causes->items[at = --causes->count].first);
    if (at == causes->count)
        causes->items[causes->count++] = (struct cause){0, record_copy(record)};
    for (causes->items[at].count++; at > 0 && causes->items[at].count > causes->items[at - 1].count;
         at--) {
        struct cause ahead = causes->items[at - 1];
        causes->items[at - 1] = causes->items[at];
        causes->items[at] = ahead;
    }
}

void causes_forget(struct causes *causes, const char *upstream, enum advice advice)
{
    size_t kept = 0;
    for (size_t i = 0; i < causes->count; i++) {
        struct record *first = &causes->items[i].first;
        if (first->advice == advice && same_text(first->upstream, upstream))
            record_fini(first);
        else
            causes->items[kept++] = causes->items[i];
    }
    causes->count = kept;
}

void causes_clear(struct causes *causes)
{
    while (causes->count)
        record_fini(&causes->items[--causes->count].first);
}

static void describe(const struct cause *cause, struct buffer *out)
{
    const struct record *first = &cause->first;
    buffer_printf(out, "%s %s", first->method ? first->method : "a request",
                  first->url ? first->url : "that was not understood");
    if (cause->count > 1)
        buffer_printf(out, " and %" PRId64 " like it", cause->count - 1);
    if (first->has_grpc_code && first->grpc_code)
        buffer_printf(out, ": %s", grpc_code_names[first->grpc_code]);
    else if (first->status)
        buffer_printf(out, ": %d", first->status);
    if (first->gave_up_waiting || first->awaited)
        buffer_printf(out, ": the app left while retryd waited %s",
                      first->gave_up_waiting ? "to retry" : first->awaited);
    else if (first->detail)
        buffer_printf(out, ", %s", first->detail);
    if (first->reason)
        buffer_printf(out, " (%s: %s)", reason_name(first->reason), reason_in_words(first->reason));
}

json_t *causes_to_json(const struct causes *causes)
{
    json_t *list = must(json_array());
    for (size_t i = 0; i < MIN(causes->count, LISTED_CAUSES); i++) {
        const struct cause *cause = &causes->items[i];
        struct buffer text = {0};
        describe(cause, &text);
        json_array_append_new(list, json_pack("{sI ss ss?}", "count", (json_int_t)cause->count,
                                              "text", buffer_text(&text), "advice",
                                              advice_info(cause->first.advice)->sentence));
        buffer_clear(&text);
    }
    return list;
}
