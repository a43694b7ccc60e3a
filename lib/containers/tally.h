/* Defines the tally, a hash map from an integer key to a sum. A zeroed struct is an empty tally. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct rf_tally {
	bool dense; /* set before the first add if keys are mostly consecutive, as seconds are */
	struct rf_tally_slot *slots;
	size_t slot_count, page_count;
};

struct rf_tally_entry {
	int64_t key, sum;
};

void rf_tally_add(struct rf_tally *tally, int64_t key, int64_t amount);
/* Adds a batch of entries. It is faster than adding each, since their cache misses overlap. */
void rf_tally_add_all(struct rf_tally *tally, const struct rf_tally_entry *entries, size_t count);
/* Subtracts 1 from a key's sum, which must be positive, and removes the key at 0. The tally must not be dense. */
void rf_tally_decrement(struct rf_tally *tally, int64_t key);
int64_t rf_tally_get(const struct rf_tally *tally, int64_t key);
void rf_tally_merge(struct rf_tally *into, const struct rf_tally *from);
/* Both give every entry whose sum is not 0, in key order: one at a time, or as an array of struct rf_tally_entry. */
void rf_tally_each(const struct rf_tally *tally, void (*visit)(void *context, struct rf_tally_entry entry),
		   void *context);
GArray *rf_tally_entries(const struct rf_tally *tally);
void rf_tally_clear(struct rf_tally *tally);

typedef struct rf_tally rf_tally;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_tally, rf_tally_clear)
