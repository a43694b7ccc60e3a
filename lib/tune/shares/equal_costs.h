/* Finds the costs that differ only in name on a log, such as total_tokens and a sum of prompt and completion tokens. */
#pragma once

#include "tune/shares/judge.h"

/*
 * Returns a table that gives such costs, by rf_limit_unit(), the same value. Two are equal if no caller's totals differ
 * by more than 1%, and one unit for each request.
 */
GHashTable *rf_find_equal_costs(const struct rf_judge *judge, const rf_policy *policy, GError **error);
