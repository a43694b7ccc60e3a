/* What a policy really allows, and where it will surprise. No log is needed. */
#pragma once

#include "policy/policy.h"
#include "result/tree.h"

/*
 * `replicas` lists the numbers of gateways that each count for themselves, as int64s; where it is empty, the policy's
 * deployment says. The result borrows nothing.
 */
rf_node *rf_explain(const rf_policy *policy, const GArray *replicas);
