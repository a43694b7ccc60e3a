/* Declares the function that adds a policy to a result tree, under the same keys as in its file. */
#pragma once

#include "policy/policy.h"
#include "result/tree.h"

/* Only JSON shows the node. Unquoted whole numbers and booleans keep their types, and all else is text. */
rf_node *rf_describe_policy(const rf_policy *policy, rf_node *parent, const char *key);
