/* Who stands behind each caller, as far as the witnesses (log/format/identity_sample.h) show. */
#pragma once

#include "log/format/identity_sample.h"
#include "trace/trace.h"

typedef struct rf_crowds rf_crowds;

rf_crowds *rf_crowds_new(void);
void rf_crowds_free(rf_crowds *crowds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_crowds, rf_crowds_free)

/* From any thread. `callers` is the dictionary of the block's callers. */
void rf_crowds_add(rf_crowds *crowds, const rf_names *callers, const struct rf_block *block,
		   struct rf_witnesses witnesses);
/* All that was added. It holds no name ids, so the tallies of shards can be merged. */
struct rf_tally *rf_crowds_tally(rf_crowds *crowds);

/* The most different ones that were seen behind a caller in one day (UTC). */
struct rf_crowd {
	int64_t users, agents, addresses;
	bool is_private; /* the caller is a private address */
};

/* Fills `found[i]` for the caller `names[i]`. */
void rf_crowds_find(const rf_crowds *crowds, const char *const *names, size_t count, struct rf_crowd *found);
