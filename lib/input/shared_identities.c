/*
 * Counts what stands behind each caller by keeping a set of observations. An observation says that a caller had a
 * certain user, user agent or address on a certain day.
 */
#include "input/shared_identities.h"

#include "log/text/address.h"

#include <pthread.h>
#include <stdatomic.h>
#include <xxhash.h>

/* An observation is a 64-bit key. From the top, it has the caller's hash, the day, the kind and the value's hash. */
#define VALUE_BITS 16
#define KIND_BITS 2
#define DAY_BITS 12
#define RECENT_BITS 16
#define BATCH_SAMPLES 128
#define CALLER_SHIFT (VALUE_BITS + KIND_BITS + DAY_BITS)

enum kind { USER, AGENT, ADDRESS, PRIVATE };

struct rf_shared_identities {
	pthread_mutex_t lock;
	struct rf_tally observations; /* used as a set: only the keys matter */
	_Atomic int64_t recent[1 << RECENT_BITS]; /* a cache of keys in the set, which need not be added again */
};

struct batch {
	struct rf_tally_entry observations[BATCH_SAMPLES << KIND_BITS];
	size_t count;
};

rf_shared_identities *rf_shared_identities_new(void)
{
	rf_shared_identities *identities = g_new0(rf_shared_identities, 1);
	pthread_mutex_init(&identities->lock, NULL);
	return identities;
}

void rf_shared_identities_free(rf_shared_identities *identities)
{
	if (!identities)
		return;
	pthread_mutex_destroy(&identities->lock);
	rf_tally_clear(&identities->observations);
	g_free(identities);
}

struct rf_tally *rf_shared_identities_tally(rf_shared_identities *identities)
{
	return &identities->observations;
}

static int64_t hash_caller(struct rf_str name)
{
	return (int64_t)(XXH3_64bits(name.ptr, name.len) >> (CALLER_SHIFT + 1));
}

static _Atomic int64_t *recent_slot(rf_shared_identities *identities, int64_t key)
{
	return &identities->recent[rf_mix(0, (uint64_t)key) >> (64 - RECENT_BITS)];
}

static void note_observation(rf_shared_identities *identities, struct batch *batch, int64_t caller_day, enum kind kind,
			     uint16_t value_hash)
{
	if (!value_hash)
		return;
	int64_t key = (caller_day << KIND_BITS | kind) << VALUE_BITS | value_hash;
	batch->observations[batch->count++] = (struct rf_tally_entry){ key, 1 };
	__builtin_prefetch((const void *)recent_slot(identities, key));
}

static void add_observations(rf_shared_identities *identities, struct batch *batch)
{
	size_t fresh = 0;
	for (size_t index = 0; index < batch->count; index++) {
		int64_t key = batch->observations[index].key;
		_Atomic int64_t *recent = recent_slot(identities, key);
		if (atomic_load_explicit(recent, memory_order_relaxed) == key)
			continue;
		atomic_store_explicit(recent, key, memory_order_relaxed);
		batch->observations[fresh++].key = key;
	}
	pthread_mutex_lock(&identities->lock);
	rf_tally_add_all(&identities->observations, batch->observations, fresh);
	pthread_mutex_unlock(&identities->lock);
}

static void add_samples(rf_shared_identities *identities, const rf_names *callers, const struct rf_block *block,
			const struct rf_identity_sample *samples, size_t count)
{
	uint32_t ids[BATCH_SAMPLES] = { 0 };
	struct rf_str names[BATCH_SAMPLES];
	struct batch batch;
	batch.count = 0;
	for (size_t index = 0; index < count; index++)
		ids[index] = block->callers[samples[index].row];
	rf_names_texts(callers, ids, count, names);
	for (size_t index = 0; index < count; index++) {
		const struct rf_identity_sample *sample = &samples[index];
		if (block->excluded && block->excluded[sample->row])
			continue;
		int64_t day = rf_floor_div(block->arrival_us[sample->row], RF_DAY_US) & ((1 << DAY_BITS) - 1);
		int64_t caller = hash_caller(names[index]) << DAY_BITS;
		note_observation(identities, &batch, caller | day, USER, sample->user);
		note_observation(identities, &batch, caller | day, AGENT, sample->agent);
		note_observation(identities, &batch, caller | day, ADDRESS, sample->address);
		note_observation(identities, &batch, caller, PRIVATE, sample->private_caller);
	}
	add_observations(identities, &batch);
}

void rf_shared_identities_add(rf_shared_identities *identities, const rf_names *callers, const struct rf_block *block,
			      struct rf_identity_samples samples)
{
	for (size_t done = 0; done < samples.count; done += BATCH_SAMPLES)
		add_samples(identities, callers, block, samples.items + done, MIN(BATCH_SAMPLES, samples.count - done));
}

/* Observations are visited in order of key, so those of one caller, day and kind form a run. */
struct search {
	const int64_t *hashes;
	size_t count;
	struct rf_shared_identity *found;
	struct rf_shared_identity *current; /* the entry of `found` for the current caller, or NULL */
	int64_t caller, run, run_length;
};

static void count_observation(void *context, struct rf_tally_entry observation)
{
	struct search *search = context;
	if (observation.key >> CALLER_SHIFT != search->caller) {
		search->caller = observation.key >> CALLER_SHIFT;
		search->current = NULL;
		for (size_t index = 0; index < search->count; index++)
			if (search->hashes[index] == search->caller)
				search->current = &search->found[index];
	}
	struct rf_shared_identity *current = search->current;
	if (!current)
		return;
	search->run_length = observation.key >> VALUE_BITS == search->run ? search->run_length + 1 : 1;
	search->run = observation.key >> VALUE_BITS;

	enum kind kind = (enum kind)(search->run & ((1 << KIND_BITS) - 1));
	if (kind == PRIVATE) {
		current->is_private = true;
		return;
	}
	int64_t *most = kind == USER ? &current->users : kind == AGENT ? &current->agents : &current->addresses;
	*most = MAX(*most, search->run_length);
}

void rf_shared_identities_find(const rf_shared_identities *identities, const char *const *names, size_t count,
			       struct rf_shared_identity *found)
{
	g_autofree int64_t *hashes = g_new(int64_t, count);
	for (size_t index = 0; index < count; index++) {
		hashes[index] = hash_caller(rf_str_of(names[index]));
		found[index] =
			(struct rf_shared_identity){ .is_private = rf_is_private_address(rf_str_of(names[index])) };
	}
	struct search search = { .hashes = hashes, .count = count, .found = found, .caller = -1, .run = -1 };
	rf_tally_each(&identities->observations, count_observation, &search);
}
