/* Which fields of the logs gave the callers and their tiers. An export must count by the same ones. */
#pragma once

#include "input/input.h"
#include "log/format/roles.h"
#include "policy/policy.h"

/* The role's fields in all sources, as alternatives `a|b`; NULL if there is none. Free it with g_free(). */
char *rf_logged_field(const rf_input *input, const char *role);
/* The field that named the callers, with alternatives as `a|b`; NULL if they are only addresses. Free it. */
char *rf_logged_caller_field(const rf_input *input);
/* Whether the logs' format always gives the org, so that a log with none has callers that are in none. */
bool rf_logs_state_orgs(const rf_input *input);
/* Sets the policy's `fitted_to`. `tier_of` is from rf_latest_tiers(), or NULL if no tier was looked up. */
void rf_record_logged_fields(rf_policy *policy, const rf_input *input, const uint16_t *tier_of);
