#include "input/health_shared_identity.h"

#include "log/text/address.h"

#include <pthread.h>
#include <stdatomic.h>
#include <xxhash.h>

/* A sighting is a key of the tally: from the top, a hash of the caller, the day, the kind and what was seen. */
#define SEEN_BITS 16
#define KIND_BITS 2
#define DAY_BITS 12
#define RECENT_BITS 16
#define BATCH_IDENTITY_SAMPLES 128
#define CALLER_SHIFT (SEEN_BITS + KIND_BITS + DAY_BITS)

enum kind { USER, AGENT, ADDRESS, PRIVATE };

struct rf_shared_identities {
	pthread_mutex_t lock;
	struct rf_tally sightings; /* only the keys count */
	_Atomic int64_t recent[1 << RECENT_BITS]; /* some keys that are in it: most sightings need no lock */
};

struct batch {
	struct rf_tally_entry sightings[BATCH_IDENTITY_SAMPLES << KIND_BITS];
	size_t count;
};

rf_shared_identities *rf_shared_identities_new(void)
{
	rf_shared_identities *shared_identities = g_new0(rf_shared_identities, 1);
	pthread_mutex_init(&shared_identities->lock, NULL);
	return shared_identities;
}

void rf_shared_identities_free(rf_shared_identities *shared_identities)
{
	if (!shared_identities)
		return;
	pthread_mutex_destroy(&shared_identities->lock);
	rf_tally_clear(&shared_identities->sightings);
	g_free(shared_identities);
}

struct rf_tally *rf_shared_identities_tally(rf_shared_identities *shared_identities)
{
	return &shared_identities->sightings;
}

static int64_t hash_caller(struct rf_str name)
{
	return (int64_t)(XXH3_64bits(name.ptr, name.len) >> (CALLER_SHIFT + 1));
}

static _Atomic int64_t *recent_place(rf_shared_identities *shared_identities, int64_t key)
{
	return &shared_identities->recent[rf_mix(0, (uint64_t)key) >> (64 - RECENT_BITS)];
}

static void note_sighting(rf_shared_identities *shared_identities, struct batch *batch, int64_t caller_day,
			  enum kind kind, uint16_t seen)
{
	if (!seen)
		return;
	int64_t key = (caller_day << KIND_BITS | kind) << SEEN_BITS | seen;
	batch->sightings[batch->count++] = (struct rf_tally_entry){ key, 1 };
	__builtin_prefetch((const void *)recent_place(shared_identities, key));
}

static void add_sightings(rf_shared_identities *shared_identities, struct batch *batch)
{
	size_t fresh = 0;
	for (size_t index = 0; index < batch->count; index++) {
		int64_t key = batch->sightings[index].key;
		_Atomic int64_t *recent = recent_place(shared_identities, key);
		if (atomic_load_explicit(recent, memory_order_relaxed) == key)
			continue;
		atomic_store_explicit(recent, key, memory_order_relaxed);
		batch->sightings[fresh++].key = key;
	}
	pthread_mutex_lock(&shared_identities->lock);
	rf_tally_add_all(&shared_identities->sightings, batch->sightings, fresh);
	pthread_mutex_unlock(&shared_identities->lock);
}

static void add_identity_samples(rf_shared_identities *shared_identities, const rf_names *callers,
				 const struct rf_block *block, const struct rf_identity_sample *identity_samples,
				 size_t count)
{
	uint32_t ids[BATCH_IDENTITY_SAMPLES] = { 0 };
	struct rf_str names[BATCH_IDENTITY_SAMPLES];
	struct batch batch;
	batch.count = 0;
	for (size_t index = 0; index < count; index++)
		ids[index] = block->callers[identity_samples[index].row];
	rf_names_texts(callers, ids, count, names);
	for (size_t index = 0; index < count; index++) {
		const struct rf_identity_sample *identity_sample = &identity_samples[index];
		int64_t day = rf_floor_div(block->arrival_us[identity_sample->row], RF_DAY_US) & ((1 << DAY_BITS) - 1);
		int64_t caller = hash_caller(names[index]) << DAY_BITS;
		note_sighting(shared_identities, &batch, caller | day, USER, identity_sample->user);
		note_sighting(shared_identities, &batch, caller | day, AGENT, identity_sample->agent);
		note_sighting(shared_identities, &batch, caller | day, ADDRESS, identity_sample->address);
		note_sighting(shared_identities, &batch, caller, PRIVATE, identity_sample->private_caller);
	}
	add_sightings(shared_identities, &batch);
}

void rf_shared_identities_add(rf_shared_identities *shared_identities, const rf_names *callers,
			      const struct rf_block *block, struct rf_identity_samples identity_samples)
{
	for (size_t done = 0; done < identity_samples.count; done += BATCH_IDENTITY_SAMPLES)
		add_identity_samples(shared_identities, callers, block, identity_samples.items + done,
				     MIN(BATCH_IDENTITY_SAMPLES, identity_samples.count - done));
}

/* Sightings come in the order of their keys, so those of one caller, day and kind are a run. */
struct search {
	const int64_t *hashes;
	size_t count;
	struct rf_shared_identity *found;
	struct rf_shared_identity *crowd; /* of the current caller, if it is sought */
	int64_t caller, run, run_length;
};

static void count_sighting(void *context, struct rf_tally_entry sighting)
{
	struct search *search = context;
	if (sighting.key >> CALLER_SHIFT != search->caller) {
		search->caller = sighting.key >> CALLER_SHIFT;
		search->crowd = NULL;
		for (size_t index = 0; index < search->count; index++)
			if (search->hashes[index] == search->caller)
				search->crowd = &search->found[index];
	}
	struct rf_shared_identity *crowd = search->crowd;
	if (!crowd)
		return;
	search->run_length = sighting.key >> SEEN_BITS == search->run ? search->run_length + 1 : 1;
	search->run = sighting.key >> SEEN_BITS;

	enum kind kind = (enum kind)(search->run & ((1 << KIND_BITS) - 1));
	if (kind == PRIVATE) {
		crowd->is_private = true;
		return;
	}
	int64_t *most = kind == USER ? &crowd->users : kind == AGENT ? &crowd->agents : &crowd->addresses;
	*most = MAX(*most, search->run_length);
}

void rf_shared_identities_find(const rf_shared_identities *shared_identities, const char *const *names, size_t count,
			       struct rf_shared_identity *found)
{
	g_autofree int64_t *hashes = g_new(int64_t, count);
	for (size_t index = 0; index < count; index++) {
		hashes[index] = hash_caller(rf_str_of(names[index]));
		found[index] =
			(struct rf_shared_identity){ .is_private = rf_is_private_address(rf_str_of(names[index])) };
	}
	struct search search = { .hashes = hashes, .count = count, .found = found, .caller = -1, .run = -1 };
	rf_tally_each(&shared_identities->sightings, count_sighting, &search);
}
