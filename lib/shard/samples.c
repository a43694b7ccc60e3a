/*
 * Takes a few hashes of the requests in one piece of the input. Pieces that share a hash may hold copies of each
 * other's requests, and are then read again by one process, which can drop the copies.
 */
#include "base/calendar.h"
#include "duplicates/sequence.h"
#include "log/format/mesh.h"
#include "shard/internal.h"

#include <xxhash.h>

#define END_ROWS 32 /* at each end of a source, every row is a sample */
#define LEAST_DENSITY_ROWS 1024 /* further in, samples thin out to about one in so many rows */

struct sampler {
	rf_row_reader reader;
	uint32_t *caller_hashes; /* by id, since each piece has its own ids */
	struct rf_tally *samples;
};

static void add_sample(struct sampler *sampler, uint64_t hash, enum rf_sample_kind kind)
{
	int64_t key = (int64_t)(hash >> 1);
	rf_tally_add(sampler->samples, key, kind & ~rf_tally_get(sampler->samples, key));
}

/*
 * Away from the source's ends, a sample hashes two neighbouring runs of rows, each with one arrival, so that replicas
 * seldom share a sample by chance.
 */
static void sample_source(struct sampler *sampler, struct rf_range range)
{
	struct run {
		int64_t arrival_us, begin;
		uint64_t hash;
	} previous = { .begin = range.begin }, current = previous;
	int64_t minutes[RF_MESH_FLAGS + 1] = { 0 };
	for (int64_t position = range.begin; position < range.end; position++) {
		struct rf_compared_row row = rf_row_at(&sampler->reader, position);
		int64_t depth = MIN(position - range.begin, range.end - 1 - position);
		if (row.arrival_us != current.arrival_us) {
			uint64_t hash = rf_mix(previous.hash + current.hash, 0);
			if (previous.hash &&
			    rf_below(hash, MIN(depth / END_ROWS + 1, LEAST_DENSITY_ROWS)) < position - current.begin)
				add_sample(sampler, hash, RF_SAMPLE_LINES);
			previous = current;
			current = (struct run){ row.arrival_us, position };
		}
		row.caller = sampler->caller_hashes[row.caller];
		current.hash += rf_row_hash(row);
		if (depth < END_ROWS)
			add_sample(sampler, rf_row_hash(row), RF_SAMPLE_LINES);

		const uint32_t *mesh = sampler->reader.block.mesh;
		uint32_t side =
			mesh ? mesh[position - sampler->reader.range.begin] & (RF_MESH_INBOUND | RF_MESH_OUTBOUND) : 0;
		int64_t minute = rf_floor_div(row.arrival_us, RF_MINUTE_US);
		/* A mesh logs a call twice, and the other line may fall in an adjacent minute. A fallback comes later
		 * still. */
		int64_t last = minute + (side == RF_MESH_FAILED ? RF_PAIR_WINDOW_US / RF_MINUTE_US : 1);
		for (int64_t near = minute; side && minute != minutes[side] && near <= last; near++)
			add_sample(sampler, rf_mix(1, (uint64_t)near),
				   side == RF_MESH_INBOUND ? RF_SAMPLE_INBOUND : RF_SAMPLE_OUTBOUND);
		minutes[side] = minute;
	}
}

void rf_sample_requests(const rf_trace *trace, struct rf_tally *samples)
{
	const rf_names *callers = rf_trace_names(trace, RF_FIELD_CALLER);
	g_autofree uint32_t *caller_hashes = g_new(uint32_t, rf_names_count(callers));
	for (uint32_t caller = 0; caller < rf_names_count(callers); caller++)
		caller_hashes[caller] =
			(uint32_t)XXH3_64bits(rf_names_text(callers, caller), strlen(rf_names_text(callers, caller)));
	g_autoptr(rf_sequence) sequence = rf_sequence_new(rf_trace_segments(trace), RF_COMPARED_FIELDS, NULL);
	struct sampler sampler = { { sequence }, caller_hashes, samples };
	for (size_t source = 0; source < sequence->source_count; source++)
		sample_source(&sampler, sequence->sources[source].range);
	rf_row_reader_clear(&sampler.reader);
}
