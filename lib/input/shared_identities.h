/*
 * Counts the distinct users, user agents and addresses behind each caller, to find callers that many clients share. The
 * counts come from a sample of the requests (log/format/identity_sample.h).
 */
#pragma once

#include "log/format/identity_sample.h"
#include "trace/trace.h"

typedef struct rf_shared_identities rf_shared_identities;

rf_shared_identities *rf_shared_identities_new(void);
void rf_shared_identities_free(rf_shared_identities *identities);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_shared_identities, rf_shared_identities_free)

/* Adds the samples of one block; any thread may call it. `callers` is the dictionary of the block's callers. */
void rf_shared_identities_add(rf_shared_identities *identities, const rf_names *callers, const struct rf_block *block,
			      struct rf_identity_samples samples);
/* Everything that was added. The tally holds hashes and no name ids, so those of several shards can be merged. */
struct rf_tally *rf_shared_identities_tally(rf_shared_identities *identities);

/* The largest number of distinct values that were seen behind a caller in one day (UTC). */
struct rf_shared_identity {
	int64_t users, agents, addresses;
	bool is_private; /* the caller is a private address */
};

/* Fills `found[i]` for the caller `names[i]`. */
void rf_shared_identities_find(const rf_shared_identities *identities, const char *const *names, size_t count,
			       struct rf_shared_identity *found);
