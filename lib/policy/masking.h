/*
 * Masks the callers' names in a policy, so that no output reveals a secret one. To mask a name is to replace it by its
 * fingerprint, a hash (see secret/secret.h).
 */
#pragma once

#include "policy/policy.h"
#include "secret/secret.h"

/*
 * Masks names that look like credentials. With `every_caller`, it masks all names except networks and exempt addresses,
 * and drops the details, which would say who is behind a fingerprint.
 */
void rf_policy_mask(rf_policy *policy, bool every_caller);
/* Masks each name for which `picks` returns true, except networks and exempt addresses. */
void rf_policy_mask_if(rf_policy *policy, bool (*picks)(const void *context, const char *name), const void *context);
/* The text of the policy with every caller masked, and any other secret shortened. Free it with g_free(). */
char *rf_policy_masked_text(const rf_policy *policy);
/*
 * Passes each caller's name to rf_secrets_add_name(), noting whether the policy takes its callers from a field of keys.
 */
void rf_policy_list_callers(rf_policy *policy, rf_secrets *secrets);
