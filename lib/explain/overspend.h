/* Whether the calls in flight can take more from a limit than it has. */
#pragma once

#include "policy/policy.h"

/* True if it charges at a call's end, and its reserve may be less than that charge. */
bool rf_limit_can_overspend(const rf_policy *policy, const rf_limit *limit);
