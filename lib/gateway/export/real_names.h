/* Turns fingerprints and shortened keys, which no request carries, back into the names that they stand for. */
#pragma once

#include "gateway/config/config.h"
#include "input/input.h"
#include "policy/policy.h"

typedef struct rf_real_names rf_real_names;

/* Knows the names in the policy, in a CSV of callers and in the logs; the last two may be NULL. The config owns it. */
rf_real_names *rf_real_names_new(rf_config *config, const rf_policy *policy, const char *callers_file,
				 const rf_input *input, GError **error);
/* Any other name, and one whose real name is not known, is returned as it is. */
const char *rf_real_name(const rf_real_names *names, const char *name);
/* Puts the real names in `callers`, `overrides` and every `exempt` and `only`. */
void rf_real_names_apply(const rf_real_names *names, rf_policy *policy);

/* Whether it is a fingerprint or a shortened key. */
bool rf_is_hidden_name(const char *name);
