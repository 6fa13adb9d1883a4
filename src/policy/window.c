#include "retryd/policy/window.h"

struct tally *window_slot(struct window *window, int64_t span_ms, int64_t now_ms)
{
    int64_t slot_ms = (span_ms + WINDOW_SLOTS - 1) / WINDOW_SLOTS;
    if (now_ms - window->newest_ms >= slot_ms * WINDOW_SLOTS)
        *window = (struct window){.newest_ms = now_ms};
    while (now_ms - window->newest_ms >= slot_ms) {
        window->newest_ms += slot_ms;
        window->newest = (window->newest + 1) % WINDOW_SLOTS;
        window->slots[window->newest] = (struct tally){0};
    }
    return &window->slots[window->newest];
}

struct tally window_sum(struct window *window, int64_t span_ms, int64_t now_ms)
{
    struct tally sum = {0};
    window_slot(window, span_ms, now_ms);
    for (int i = 0; i < WINDOW_SLOTS; i++) {
        sum.requests += window->slots[i].requests;
        sum.marked += window->slots[i].marked;
    }
    return sum;
}
