/* Lists the settings in which two policies differ. */
#pragma once

#include "policy/policy.h"

enum rf_policy_change_kind {
	RF_CHANGED_VALUE,
	RF_CHANGED_ORDER, /* of the entries of `path`; `before` and `after` list the keys that both policies have */
};

/* Callers' names in the strings are marked with RF_CALLER_FORMAT, since they may be secret. */
struct rf_policy_change {
	enum rf_policy_change_kind kind;
	char *path; /* the keys down to the setting, as in tiers.free.limits */
	char *before, *after; /* on one line, as a SPEC has it; NULL where that policy lacks the setting */
};

/* An array of struct rf_policy_change, which owns their strings. */
GArray *rf_policy_diff(const rf_policy *before, const rf_policy *after);
/* Whether one of the changes lies in that top-level section of the policy. */
bool rf_policy_diff_touches(const GArray *changes, const char *section);
