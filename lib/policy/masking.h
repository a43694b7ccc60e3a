/* The callers that a policy names, wherever it names them, so that no output gives a secret one away. */
#pragma once

#include "policy/policy.h"
#include "secret/secret.h"

/* Replaces each token by its fingerprint; with `every_caller`, each name but networks and exempt addresses. */
void rf_policy_mask(rf_policy *policy, bool every_caller);
/* Replaces by its fingerprint each name that `picks` is true of, but for networks and exempt addresses. */
void rf_policy_mask_picked(rf_policy *policy, bool (*picks)(const void *context, const char *name),
			   const void *context);
/* The text of the policy with every caller masked, and any other secret shortened. Free it with g_free(). */
char *rf_policy_masked_text(const rf_policy *policy);
/* Lists each name, with what the policy says of where the names come from. */
void rf_policy_list_callers(rf_policy *policy, rf_secrets *secrets);
