/* Finds the rate that a limiter accepts, from its 429s alone, and keeps probing above it.
 *
 * At the first, it pauses for a second and then goes at the rate of the second before. Each later
 * one takes a tenth off; or half, if nothing was accepted in between. Acceptances add 4% a second
 * near the rate that was last refused, and more the longer that lasts or the further below it is.
 Spells of
 * nothing but refusals that come back show a longer window, and all of that then slows to its
 scale. */
#pragma once

#include "retryd/base/units.h"

enum { PACE_SLOTS = 10, PACE_SLOT_MS = 100 };

/* Zeroed, nothing has been refused, and requests go at once. */
struct pace {
    double rate, ceiling; /* a second; 0 until the first pause is over */
    double next_ms;
    int64_t cut_ms, grown_ms, accepted_ms;
    bool is_on, is_starved;
    int64_t window_ms;              /* from the end of one such spell to that of the next; or 0 */
    int64_t fed_ms, accepted_since; /* the latest such end */
    int64_t slot;                   /* the latest of... */
    int32_t accepted[PACE_SLOTS];   /* ...the last second, until the first pause is over */
};

/* Takes a turn and returns 0, or else returns when to ask again. */
int64_t pace_ask(struct pace *pace, int64_t now_ms);
/* `was_held` if there is a queue, since otherwise nothing is learnt about a higher rate. */
void pace_note_accepted(struct pace *pace, bool was_held, int64_t now_ms);
/* `wait_ms` is what the upstream has asked for, or negative. */
void pace_note_refused(struct pace *pace, int64_t sent_ms, int64_t wait_ms, int64_t now_ms);
/* Whether there is a rate to be found: the longest common window, a minute, has had an acceptance.
 */
bool pace_is_promising(const struct pace *pace, int64_t now_ms);
