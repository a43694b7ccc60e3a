/* Finds the callers that a typed name stands for. */
#pragma once

#include "directory/directory.h"
#include "replay/setup/caller_facts.h"

/*
 * `name` is a caller, its shortened form or fingerprint, an org, or a name in the directory. Returns the uint32 ids,
 * busiest first. A name that fits nobody, or customers that do not belong together, is an error that lists candidates.
 */
GArray *rf_find_customer(rf_caller_facts *facts, const rf_policy *policy, const rf_directory *directory,
			 const char *name, GError **error);
/* Adds to `found` each of `names`, such as a tier's, that has in it the name of a customer other than `callers`. */
void rf_find_others_names(rf_caller_facts *facts, const rf_policy *policy, const rf_directory *directory,
			  const GArray *callers, GHashTable *names, GHashTable *found);
/* The name, the callers that it may stand for as far as is known without the log, and NULL. All are borrowed. */
GPtrArray *rf_customer_keys(const rf_policy *policy, const rf_directory *directory, const char *name);
