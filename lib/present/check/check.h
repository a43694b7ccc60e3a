/* Turns the result of checking a policy into the page that `ratefit check` prints. */
#pragma once

#include "result/tree.h"
#include "tune/check/check.h"

/* The page borrows `check`. Its main table is the targets. */
rf_node *rf_describe_check(const rf_check_result *check);
