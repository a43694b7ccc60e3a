/* A sparse map from an integer key to a sum. A zeroed struct is an empty tally. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct rf_tally {
	bool dense; /* set before the first add if keys come in runs, like seconds: neighbours share a page */
	struct rf_tally_slot *slots;
	size_t slot_count, page_count;
};

struct rf_tally_entry {
	int64_t key, sum;
};

void rf_tally_add(struct rf_tally *tally, int64_t key, int64_t amount);
/* The same for a batch, and quicker: its cache misses overlap. */
void rf_tally_add_all(struct rf_tally *tally, const struct rf_tally_entry *entries, size_t count);
/* From a positive sum, in a tally that is not dense. At 0 the key gives up its room. */
void rf_tally_take_one(struct rf_tally *tally, int64_t key);
int64_t rf_tally_get(const struct rf_tally *tally, int64_t key);
void rf_tally_merge(struct rf_tally *into, const struct rf_tally *from);
/* Every entry whose sum is not 0, by key: one at a time, or as an array of struct rf_tally_entry. */
void rf_tally_each(const struct rf_tally *tally, void (*visit)(void *context, struct rf_tally_entry entry),
		   void *context);
GArray *rf_tally_entries(const struct rf_tally *tally);
void rf_tally_clear(struct rf_tally *tally);

typedef struct rf_tally rf_tally;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_tally, rf_tally_clear)
