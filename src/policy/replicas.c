#include "retryd/policy/replicas.h"

#include "retryd/base/memory.h"

enum { AVOID_MS = 30000 };

static size_t find(const struct avoided *avoided, const struct address *address)
{
    size_t at = 0;
    while (at < avoided->count && !address_same_ip(&avoided->items[at].address, address))
        at++;
    return at;
}

static void remove_at(struct avoided *avoided, size_t at)
{
    if (at < avoided->count)
        memmove(&avoided->items[at], &avoided->items[at + 1],
                (--avoided->count - at) * sizeof *avoided->items);
}

void avoided_add(struct avoided *avoided, const struct address *address, bool unreachable,
                 int64_t now_ms)
{
    avoided_remove(avoided, address);
    if (avoided->count == MAX_AVOIDED)
        remove_at(avoided, 0);
    avoided->items[avoided->count++] = (struct setback){*address, unreachable, now_ms};
}

void avoided_add_all(struct avoided *avoided, const struct avoided *more)
{
    for (const struct setback *each = more->items; each < more->items + more->count; each++) {
        size_t at = find(avoided, &each->address);
        avoided_add(avoided, &each->address, at < avoided->count && avoided->items[at].unreachable,
                    each->ms);
    }
}

void avoided_remove(struct avoided *avoided, const struct address *address)
{
    remove_at(avoided, find(avoided, address));
}

void avoided_expire(struct avoided *avoided, int64_t now_ms)
{
    while (avoided->count && now_ms - avoided->items[0].ms >= AVOID_MS)
        remove_at(avoided, 0);
}

static size_t rank(const struct avoided *avoided, const struct address *address)
{
    size_t at = find(avoided, address);
    return at == avoided->count ? 0 : 1 + at + (avoided->items[at].unreachable ? MAX_AVOIDED : 0);
}

size_t avoided_sort(const struct avoided *avoided, struct address_list *addresses)
{
    struct address *items = addresses->items;
    size_t unharmed = 0;
    for (size_t next = 0; next < addresses->count; next++) {
        struct address moved = items[next];
        size_t at = next;
        for (; at > 0 && rank(avoided, &items[at - 1]) > rank(avoided, &moved); at--)
            items[at] = items[at - 1];
        items[at] = moved;
        unharmed += rank(avoided, &moved) == 0;
    }
    return MAX(unharmed, 1);
}

bool replacements_take(struct replacements *replacements, int64_t now_ms)
{
    for (size_t i = 0; i < MAX_REPLACEMENTS_A_SECOND; i++) {
        if (replacements->free_at_ms[i] <= now_ms) {
            replacements->free_at_ms[i] = now_ms + SECOND_MS;
            return true;
        }
    }
    return false;
}
