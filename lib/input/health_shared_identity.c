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
#define BATCH_WITNESSES 128
#define CALLER_SHIFT (SEEN_BITS + KIND_BITS + DAY_BITS)

enum kind { USER, AGENT, ADDRESS, PRIVATE };

struct rf_crowds {
	pthread_mutex_t lock;
	struct rf_tally sightings; /* only the keys count */
	_Atomic int64_t recent[1 << RECENT_BITS]; /* some keys that are in it: most sightings need no lock */
};

struct batch {
	struct rf_tally_entry sightings[BATCH_WITNESSES << KIND_BITS];
	size_t count;
};

rf_crowds *rf_crowds_new(void)
{
	rf_crowds *crowds = g_new0(rf_crowds, 1);
	pthread_mutex_init(&crowds->lock, NULL);
	return crowds;
}

void rf_crowds_free(rf_crowds *crowds)
{
	if (!crowds)
		return;
	pthread_mutex_destroy(&crowds->lock);
	rf_tally_clear(&crowds->sightings);
	g_free(crowds);
}

struct rf_tally *rf_crowds_tally(rf_crowds *crowds)
{
	return &crowds->sightings;
}

static int64_t hash_caller(struct rf_str name)
{
	return (int64_t)(XXH3_64bits(name.ptr, name.len) >> (CALLER_SHIFT + 1));
}

static _Atomic int64_t *recent_place(rf_crowds *crowds, int64_t key)
{
	return &crowds->recent[rf_mix(0, (uint64_t)key) >> (64 - RECENT_BITS)];
}

static void note_sighting(rf_crowds *crowds, struct batch *batch, int64_t caller_day, enum kind kind, uint16_t seen)
{
	if (!seen)
		return;
	int64_t key = (caller_day << KIND_BITS | kind) << SEEN_BITS | seen;
	batch->sightings[batch->count++] = (struct rf_tally_entry){ key, 1 };
	__builtin_prefetch((const void *)recent_place(crowds, key));
}

static void add_sightings(rf_crowds *crowds, struct batch *batch)
{
	size_t fresh = 0;
	for (size_t index = 0; index < batch->count; index++) {
		int64_t key = batch->sightings[index].key;
		_Atomic int64_t *recent = recent_place(crowds, key);
		if (atomic_load_explicit(recent, memory_order_relaxed) == key)
			continue;
		atomic_store_explicit(recent, key, memory_order_relaxed);
		batch->sightings[fresh++].key = key;
	}
	pthread_mutex_lock(&crowds->lock);
	rf_tally_add_all(&crowds->sightings, batch->sightings, fresh);
	pthread_mutex_unlock(&crowds->lock);
}

static void add_witnesses(rf_crowds *crowds, const rf_names *callers, const struct rf_block *block,
			  const struct rf_witness *witnesses, size_t count)
{
	uint32_t ids[BATCH_WITNESSES] = { 0 };
	struct rf_str names[BATCH_WITNESSES];
	struct batch batch;
	batch.count = 0;
	for (size_t index = 0; index < count; index++)
		ids[index] = block->callers[witnesses[index].row];
	rf_names_texts(callers, ids, count, names);
	for (size_t index = 0; index < count; index++) {
		const struct rf_witness *witness = &witnesses[index];
		int64_t day = rf_floor_div(block->arrival_us[witness->row], RF_DAY_US) & ((1 << DAY_BITS) - 1);
		int64_t caller = hash_caller(names[index]) << DAY_BITS;
		note_sighting(crowds, &batch, caller | day, USER, witness->user);
		note_sighting(crowds, &batch, caller | day, AGENT, witness->agent);
		note_sighting(crowds, &batch, caller | day, ADDRESS, witness->address);
		note_sighting(crowds, &batch, caller, PRIVATE, witness->private_caller);
	}
	add_sightings(crowds, &batch);
}

void rf_crowds_add(rf_crowds *crowds, const rf_names *callers, const struct rf_block *block,
		   struct rf_witnesses witnesses)
{
	for (size_t done = 0; done < witnesses.count; done += BATCH_WITNESSES)
		add_witnesses(crowds, callers, block, witnesses.items + done,
			      MIN(BATCH_WITNESSES, witnesses.count - done));
}

/* Sightings come in the order of their keys, so those of one caller, day and kind are a run. */
struct search {
	const int64_t *hashes;
	size_t count;
	struct rf_crowd *found;
	struct rf_crowd *crowd; /* of the current caller, if it is sought */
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
	struct rf_crowd *crowd = search->crowd;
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

void rf_crowds_find(const rf_crowds *crowds, const char *const *names, size_t count, struct rf_crowd *found)
{
	g_autofree int64_t *hashes = g_new(int64_t, count);
	for (size_t index = 0; index < count; index++) {
		hashes[index] = hash_caller(rf_str_of(names[index]));
		found[index] = (struct rf_crowd){ .is_private = rf_is_private_address(rf_str_of(names[index])) };
	}
	struct search search = { .hashes = hashes, .count = count, .found = found, .caller = -1, .run = -1 };
	rf_tally_each(&crowds->sightings, count_sighting, &search);
}
