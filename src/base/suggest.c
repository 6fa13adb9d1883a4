#include "retryd/base/suggest.h"

#include "retryd/base/memory.h"

#include <ctype.h>

enum { LONGEST_WORD = 63 };

/* Returns the Levenshtein distance, ignoring case. */
static size_t edit_distance(struct slice a, struct slice b)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            bool same =
                tolower((unsigned char)a.ptr[i - 1]) == tolower((unsigned char)b.ptr[j - 1]);
            size_t best = MIN(diagonal + !same, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b.len];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    struct slice typed = slice_first(suggestion->typed, LONGEST_WORD);
    struct slice valid = slice_first(slice_of(word), LONGEST_WORD);
    size_t distance = edit_distance(typed, valid);
    bool is_part = typed.len >= 3 && slice_search(valid, typed) < valid.len;
    bool is_near = distance * 5 <= MAX(typed.len, valid.len) * 2 + 2;
    if ((is_part || is_near) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
