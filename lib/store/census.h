/*
 * A census of one source: its summary, its callers' requests, its identity samples, and which blocks may hold which
 * callers. With it, one caller's requests can be read without the others'. A source has one only if it came whole in
 * one ingest, which found no repeated lines in it that matter. docs/store.md describes the bytes.
 */
#pragma once

#include "store/inventory.h"
#include "trace/segments.h"

struct rf_census_caller {
	struct rf_str name;
	uint32_t number; /* by which the blocks' filters know it */
	int64_t requests;
	struct rf_str tier, org; /* empty if no row has one */
	bool is_mixed; /* it has several tiers or orgs */
};

struct rf_census_sample {
	struct rf_identity_sample identity; /* its `row` is unused */
	uint32_t caller; /* an index of `callers` */
	int32_t day; /* in UTC */
};

typedef struct rf_census {
	struct rf_trace_summary summary; /* of the stored columns, but for amounts and the user's own */
	GArray *callers; /* struct rf_census_caller */
	GArray *samples; /* struct rf_census_sample */
	GArray *filters; /* struct rf_str: a Bloom filter of callers for each of the record's blocks */
	char *bytes; /* names and filters point into it */
	size_t memory_bytes; /* about what it all takes */
} rf_census;

/* Returns NULL if the record has no census, or one that is damaged or no longer fits it. */
rf_census *rf_census_read(rf_store *store, const rf_record *record);
void rf_census_free(rf_census *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_census, rf_census_free)

/* False only if the record's block number `block` has no request of the caller. */
bool rf_census_may_hold(const rf_census *census, size_t block, uint32_t caller_number);
bool rf_store_drop_census(rf_store *store, int64_t record_id, GError **error);
/* A census that no longer fits its record may name callers whose requests are gone. */
bool rf_store_drop_stale_census(rf_store *store, const rf_record *record, GError **error);

/* A taker gathers a census from a source's blocks during an ingest. */
typedef struct rf_census_taker rf_census_taker;

rf_census_taker *rf_census_taker_new(void);
void rf_census_taker_free(rf_census_taker *taker);
/* Any thread may call it. `segment` holds the block's arrivals, callers, tiers and orgs until the census is saved. */
void rf_census_take(rf_census_taker *taker, const struct rf_block *block, struct rf_identity_samples samples,
		    size_t segment, const struct rf_stored_block *entry, size_t stored_bytes);
/* Saves the census, unless the taker has not seen all of the record's blocks, or it would take too much room. */
bool rf_census_save(rf_census_taker *taker, rf_store *store, const rf_record *record,
		    const struct rf_segments *segments, rf_names *const *names, GError **error);

/* What the taker and the reader share. */

#define RF_CENSUS_MOST_BYTES ((size_t)256 << 20)

/* The bits that stand for a caller in a filter of so many 64-bit words, and the word that they are in. */
static inline uint64_t rf_census_filter_bits(uint32_t caller_number, size_t word_count, size_t *word)
{
	uint64_t hash = rf_mix(0, caller_number), one = 1;
	*word = (hash >> 32) * word_count >> 32;
	return GUINT64_TO_LE(one << (hash & 63) | one << (hash >> 6 & 63) | one << (hash >> 12 & 63) |
			     one << (hash >> 18 & 63));
}

/* It covers the record too, since an older ratefit changes records and leaves their censuses. */
int64_t rf_census_checksum(const rf_record *record, struct rf_str data);
