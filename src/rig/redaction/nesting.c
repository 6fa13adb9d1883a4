#include "nesting.h"

#include "retryd/base/memory.h"

enum secrecy levels_innermost(const struct levels *levels)
{
    return levels->count < MAX_LEVELS ? levels->secrecies[levels->count] : SECRECY_ALWAYS;
}

void levels_enter(struct levels *levels, enum secrecy secrecy)
{
    if (++levels->count < MAX_LEVELS)
        levels->secrecies[levels->count] = (uint8_t)secrecy;
}

void levels_leave(struct levels *levels)
{
    levels->count -= levels->count > 0;
}

/* ---- Labels and their values ---- */

/* CloudFormation's and Azure's names are here, and so is the `string` of a property list. */
static const struct {
    const char *name;
    enum pair_role role;
} roles[] = {
    {"", ROLE_NONE},
    {"name", ROLE_LABEL},
    {"key", ROLE_LABEL},
    {"keyname", ROLE_LABEL},
    {"parameterkey", ROLE_LABEL},
    {"parametername", ROLE_LABEL},
    {"attributename", ROLE_LABEL},
    {"optionname", ROLE_LABEL},
    {"value", ROLE_VALUE},
    {"values", ROLE_VALUE},
    {"content", ROLE_VALUE},
    {"string", ROLE_VALUE},
    {"stringvalue", ROLE_VALUE},
    {"parametervalue", ROLE_VALUE},
    {"attributevalue", ROLE_VALUE},
};

_Static_assert(COUNT_OF(roles) <= 16, "each name has a bit in `leaders`");

/* A namespace's prefix does not count. */
static uint8_t index_of(struct slice name)
{
    const char *colon = slice_find_last(name, ':');
    struct slice local = colon ? slice_skip(name, (size_t)(colon + 1 - name.ptr)) : name;
    for (size_t i = 1; i < COUNT_OF(roles); i++)
        if (slice_is_nocase(local, roles[i].name))
            return (uint8_t)i;
    return 0;
}

enum pair_role pair_role_of(struct slice name)
{
    return roles[index_of(name)].role;
}

static struct open_pair *open_pair(struct pairs *pairs)
{
    return &pairs->open[MIN(pairs->depth, MAX_LEVELS - 1)];
}

void pairs_enter(struct pairs *pairs)
{
    const struct open_pair *outer = open_pair(pairs);
    uint8_t secrecy = outer->has_label ? pairs->secrecies[outer->number - 1] : outer->outer_secrecy;
    pairs->depth++;
    *open_pair(pairs) = (struct open_pair){.outer_secrecy = secrecy};
}

void pairs_leave(struct pairs *pairs)
{
    pairs->depth -= pairs->depth > 0;
}

/* A last value with no label behind it may belong to the label before it. */
static void begin_pair(struct pairs *pairs, struct open_pair *pair)
{
    uint8_t secrecy = pair->number ? pairs->secrecies[pair->number - 1] : pair->outer_secrecy;
    pairs->secrecies = array_extend(pairs->secrecies, pairs->count, sizeof *pairs->secrecies);
    pairs->secrecies[pairs->count++] = secrecy;
    *pair = (struct open_pair){(uint32_t)pairs->count, .outer_secrecy = pair->outer_secrecy};
}

/* One element may hold many pairs in a row. The next begins where a leading name comes again. */
enum pair_role pairs_meet(struct pairs *pairs, struct slice name)
{
    uint8_t index = index_of(name);
    struct open_pair *pair = open_pair(pairs);
    if (index == 0)
        return ROLE_NONE;
    if (!pair->number || (pair->has_label && pair->leaders >> index & 1))
        begin_pair(pairs, pair);
    if (!pair->leaders || (roles[index].role == ROLE_LABEL && !pair->has_value))
        pair->leaders |= (uint16_t)(1 << index);
    if (roles[index].role == ROLE_VALUE) {
        pair->has_value = true;
        pairs->numbers = array_extend(pairs->numbers, pairs->value_count, sizeof *pairs->numbers);
        pairs->numbers[pairs->value_count++] = pair->number;
    }
    return roles[index].role;
}

void pairs_label(struct pairs *pairs, enum secrecy secrecy)
{
    struct open_pair *pair = open_pair(pairs);
    if (!pair->number)
        return;
    uint8_t *known = &pairs->secrecies[pair->number - 1];
    *known = (uint8_t)(pair->has_label ? MAX(*known, secrecy) : secrecy);
    pair->has_label = true;
}

enum secrecy pairs_take(struct pairs *pairs, struct slice name)
{
    return pairs->values_taken < pairs->value_count && pair_role_of(name) == ROLE_VALUE
               ? pairs->secrecies[pairs->numbers[pairs->values_taken++] - 1]
               : SECRECY_UNKNOWN;
}

void pairs_clear(struct pairs *pairs)
{
    free(pairs->secrecies);
    free(pairs->numbers);
}
