/* Which fault strikes an order. The fault filters and the link of a tunnel share this. */
#pragma once

#include "conditions.h"

#include "retryd/rig/filter.h"

struct subject subject_of(const struct order *order);
void count_injection(struct rig *rig, const struct order *order, const char *action);
/* Draws a fault for the order, and counts it in the metrics if one strikes. */
struct injection draw_fault(struct rig *rig, enum side side, const struct order *order,
                            unsigned kinds);
