/*
 * To keep secrets, a policy may name a caller by a fingerprint (a hash of its key) or by a shortened key. No request
 * carries those, so an export turns them back into the real names.
 */
#pragma once

#include "gateway/config/config.h"
#include "input/input.h"
#include "policy/policy.h"

typedef struct rf_real_names rf_real_names;

/*
 * Collects the names in the policy, in a CSV of callers and in the logs; the last two may be NULL. The config owns it.
 */
rf_real_names *rf_real_names_new(rf_config *config, const rf_policy *policy, const char *callers_file,
				 const rf_input *input, GError **error);
/* Returns `name` itself if it is not hidden, or if its real name is unknown. */
const char *rf_real_name(const rf_real_names *names, const char *name);
/* Puts the real names in `callers`, `overrides` and every `exempt` and `only`. */
void rf_real_names_apply(const rf_real_names *names, rf_policy *policy);

/* Whether the name is a fingerprint or a shortened key. */
bool rf_is_hidden_name(const char *name);
