/* A policy as part of a result tree, with the keys of its file. */
#pragma once

#include "policy/policy.h"
#include "result/tree.h"

/* For scripts only. Unquoted whole numbers and flags are typed, and the rest is text. */
rf_node *rf_describe_policy(const rf_policy *policy, rf_node *parent, const char *key);
