/* Updates a trace's summary from many threads, doing most of the counting outside the lock. */
#include "trace/summary.h"

#include "base/calendar.h"
#include "trace/amount.h"

rf_fields rf_fields_kept(rf_fields asked)
{
	rf_fields custom_fields = RF_ALL_FIELDS & ~(RF_WITH(CUSTOM) - 1);
	return asked | RF_REQUIRED_FIELDS | (asked & RF_WITH(CUSTOM) ? custom_fields : 0) |
	       (asked & RF_WITH(AMOUNT) ? RF_ALL_AMOUNTS : 0);
}

struct rf_trace_summary rf_summary_empty(void)
{
	return (struct rf_trace_summary){
		.first_us = INT64_MAX, .last_us = INT64_MIN, .fields = RF_REQUIRED_FIELDS, .per_second.dense = true
	};
}

struct rf_block rf_block_nonempty_columns(const struct rf_block *block, rf_fields wanted)
{
	g_assert(block->count <= RF_BLOCK_ROWS && block->arrival_us && block->callers);
	struct rf_block filled = { .count = block->count };
	RF_EACH_FIELD (field, wanted)
		if ((RF_REQUIRED_FIELDS & RF_FIELD_BIT(field)) || rf_block_has_value(block, field))
			filled.column[field] = block->column[field];
	return filled;
}

static struct rf_span arrivals_of(const struct rf_block *block)
{
	int64_t first_us = INT64_MAX, last_us = INT64_MIN;
	for (size_t row = 0; row < block->count; row++) {
		first_us = MIN(first_us, block->arrival_us[row]);
		last_us = MAX(last_us, block->arrival_us[row]);
	}
	return (struct rf_span){ first_us, last_us + 1 };
}

static inline uint16_t is_chosen(const struct rf_block *block, size_t row)
{
	return !block->excluded || !block->excluded[row];
}

/*
 * Counts the rows by second, so that few additions are left to do under the lock. Returns false, and counts nothing, if
 * the block covers too many seconds.
 */
static bool count_by_second(const struct rf_block *block, int64_t first_s, int64_t seconds, uint16_t *counts)
{
	if (seconds < 1 || seconds > RF_BLOCK_ROWS)
		return false;
	memset(counts, 0, (size_t)seconds * sizeof(*counts));
	for (size_t row = 0; row < block->count; row++)
		counts[(uint64_t)(block->arrival_us[row] - first_s * RF_SECOND_US) / RF_SECOND_US] +=
			is_chosen(block, row);
	return true;
}

static uint8_t places_needed(const int64_t *amounts, size_t count)
{
	uint8_t places = 0;
	int64_t step = RF_AMOUNT_ONE;
	for (size_t row = 0; amounts && row < count; row++) {
		int64_t fraction = amounts[row] < RF_FINE_AMOUNTS
					   ? MAX(amounts[row], 0) % RF_AMOUNT_ONE
					   : (int64_t)(rf_amount_unpack(amounts[row]) % RF_AMOUNT_ONE);
		for (; fraction && fraction % step; step /= 10)
			places++;
	}
	return places;
}

static void count_opaque(const struct rf_block *block, struct rf_trace_summary *part)
{
	uint32_t calls = 0;
	for (size_t row = 0; row < block->count; row++)
		calls += block->call_hash[row] == RF_OPAQUE_CALL;
	part->opaque_calls = calls;
	for (size_t row = 0; calls > 0 && row < block->count; row++)
		part->opaque_refusals += block->call_hash[row] == RF_OPAQUE_CALL && rf_was_refused(block, row);
}

static void merge_contents(struct rf_trace_summary *summary, const struct rf_trace_summary *part)
{
	summary->opaque_calls += part->opaque_calls;
	summary->opaque_refusals += part->opaque_refusals;
	for (size_t i = 0; i < RF_AMOUNT_FIELDS; i++)
		summary->amount_places[i] = MAX(summary->amount_places[i], part->amount_places[i]);
}

void rf_summary_add(struct rf_trace_summary *summary, const struct rf_block *block, struct rf_origin origin,
		    bool counts_seconds, pthread_mutex_t *lock)
{
	struct rf_span span = arrivals_of(block);
	int64_t first_s = rf_floor_div(span.begin_us, RF_SECOND_US);
	int64_t seconds = rf_ceil_div(span.end_us, RF_SECOND_US) - first_s;
	uint16_t counts[RF_BLOCK_ROWS];
	bool counted = counts_seconds && count_by_second(block, first_s, seconds, counts);
	struct rf_trace_summary part = { 0 };
	if (block->call_hash)
		count_opaque(block, &part);
	for (size_t i = 0; i < RF_AMOUNT_FIELDS; i++)
		part.amount_places[i] = places_needed(block->amounts[i], block->count);

	pthread_mutex_lock(lock);
	merge_contents(summary, &part);
	summary->requests += (int64_t)block->count;
	summary->first_us = MIN(summary->first_us, span.begin_us);
	summary->last_us = MAX(summary->last_us, span.end_us - 1);
	summary->fields |= rf_block_fields(block) & ~RF_WITH(EXCLUDED);
	summary->written_at_end |= origin.written_at_end;
	for (int64_t second = 0; counted && second < seconds; second++)
		if (counts[second] > 0)
			rf_tally_add(&summary->per_second, first_s + second, counts[second]);
	for (size_t row = 0; counts_seconds && !counted && row < block->count; row++)
		if (is_chosen(block, row))
			rf_tally_add(&summary->per_second, rf_floor_div(block->arrival_us[row], RF_SECOND_US), 1);
	pthread_mutex_unlock(lock);
}

void rf_summary_merge(struct rf_trace_summary *summary, const struct rf_trace_summary *part)
{
	summary->requests += part->requests;
	summary->first_us = MIN(summary->first_us, part->first_us);
	summary->last_us = MAX(summary->last_us, part->last_us);
	summary->fields |= part->fields & RF_ALL_FIELDS;
	summary->written_at_end |= part->written_at_end;
	merge_contents(summary, part);
	rf_tally_merge(&summary->per_second, &part->per_second);
}
