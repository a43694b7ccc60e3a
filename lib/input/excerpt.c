/*
 * A source with no census, or partly outside the span, is read whole and searched for repeats. So are those that share
 * its time, since they may repeat it. Of every other source, only the blocks that may hold the callers are read.
 */
#include "input/excerpt.h"

#include "containers/sort.h"
#include "input/details.h"
#include "input/internal.h"
#include "secret/secret.h"
#include "store/census.h"
#include "trace/excerpt.h"

#define SAMPLES_A_BATCH 1024
/* In these columns, only a pass can make other callers' values matter. */
#define EXCERPT_FIELDS ((RF_WITH(AMOUNT) - 1) & ~(RF_WITH(RESOURCE) | RF_WITH(REPLICA) | RF_WITH(MODEL)))

struct rf_excerpt {
	const rf_inventory *inventory;
	GHashTable *censuses; /* by record */
	GHashTable *callers; /* the set of their names, as stored */
	struct rf_tally needed; /* by the id of a block */
	int64_t uncounted; /* the requests of the other blocks that touch the span */
};

void rf_excerpt_free(rf_excerpt *excerpt)
{
	if (!excerpt)
		return;
	g_hash_table_unref(excerpt->censuses);
	g_hash_table_unref(excerpt->callers);
	rf_tally_clear(&excerpt->needed);
	g_free(excerpt);
}

static rf_census *read_census(const rf_scan *scan, const rf_record *record)
{
	bool is_inside = record->source->first_us >= scan->span.begin_us && record->source->last_us < scan->span.end_us;
	return is_inside && *record->amounts ? rf_census_read(scan->store, record) : NULL;
}

static gboolean shares_time(void *record, G_GNUC_UNUSED void *census, void *others)
{
	for (guint index = 0; index < ((const GPtrArray *)others)->len; index++) {
		const rf_record *other = ((const GPtrArray *)others)->pdata[index];
		if (rf_record_overlaps(record, (struct rf_span){ other->source->first_us, other->source->last_us + 1 }))
			return true;
	}
	return false;
}

static int64_t requests_in_span(const rf_scan *scan, const rf_excerpt *counted_by)
{
	int64_t requests = 0;
	for (guint index = 0; index < scan->inventory->blocks->len; index++) {
		const struct rf_stored_block *block =
			&g_array_index(scan->inventory->blocks, struct rf_stored_block, index);
		if (rf_block_overlaps(block, scan->span) && (!counted_by || rf_excerpt_has_counted(counted_by, block)))
			requests += block->requests;
	}
	return requests;
}

rf_excerpt *rf_excerpt_new(rf_scan *scan, const struct rf_input_request *request)
{
	if (request->fields & ~EXCERPT_FIELDS || scan->filter->conditions->len > 0 ||
	    scan->masked != scan->inventory->masked)
		return NULL;
	g_autoptr(rf_excerpt) excerpt = g_new(rf_excerpt, 1);
	*excerpt =
		(rf_excerpt){ scan->inventory, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)rf_census_free),
			      g_hash_table_new(g_str_hash, g_str_equal) };
	g_autoptr(GPtrArray) uncounted = g_ptr_array_new();
	int64_t room_bytes = request->resources.memory_bytes / 100 * RF_SEGMENTS_PERCENT;
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		rf_record *record = scan->inventory->records->pdata[index];
		if (!rf_record_overlaps(record, scan->span))
			continue;
		rf_census *census = read_census(scan, record);
		if (census)
			g_hash_table_insert(excerpt->censuses, record, census);
		else
			g_ptr_array_add(uncounted, record);
		room_bytes -= census ? (int64_t)census->memory_bytes : 0;
		if (room_bytes < 0)
			return NULL;
	}
	g_hash_table_foreach_remove(excerpt->censuses, shares_time, uncounted);
	int64_t counted = requests_in_span(scan, excerpt);
	excerpt->uncounted = requests_in_span(scan, NULL) - counted;
	return counted > excerpt->uncounted ? g_steal_pointer(&excerpt) : NULL;
}

/* What all the censuses say of one caller. */
struct counted_caller {
	struct rf_absent sum;
	bool is_read; /* it is the customer's, or it has several tiers or orgs, whose order only its rows tell */
	bool is_busy; /* it may be among the examined callers */
};

static struct counted_caller *caller_at(const GArray *callers, uint32_t id)
{
	return &g_array_index(callers, struct counted_caller, id);
}

static void add_name(struct counted_caller *caller, uint32_t *known, rf_names *names, struct rf_str name)
{
	if (name.len == 0)
		return;
	uint32_t id = rf_names_add(names, name);
	caller->is_read |= *known && *known != id;
	*known = id;
}

/* Returns the trace's id of each of the census's callers. */
static uint32_t *add_callers(rf_trace *trace, const rf_census *census, GArray *callers)
{
	uint32_t *ids = g_new(uint32_t, census->callers->len);
	for (guint index = 0; index < census->callers->len; index++) {
		const struct rf_census_caller *listed = &g_array_index(census->callers, struct rf_census_caller, index);
		ids[index] = rf_names_add(rf_trace_names(trace, RF_FIELD_CALLER), listed->name);
		if (ids[index] >= callers->len)
			g_array_set_size(callers, ids[index] + 1);
		struct counted_caller *caller = caller_at(callers, ids[index]);
		caller->sum.requests += listed->requests;
		caller->is_read |= listed->is_mixed;
		add_name(caller, &caller->sum.tier, rf_trace_names(trace, RF_FIELD_TIER), listed->tier);
		add_name(caller, &caller->sum.org, rf_trace_names(trace, RF_FIELD_ORG), listed->org);
	}
	return ids;
}

/* Any caller may have sent the requests that no census has counted. */
static void flag_busiest(const GArray *callers, int64_t uncounted)
{
	g_autoptr(GArray) sorted = g_array_new(false, false, sizeof(int64_t));
	for (guint id = 0; id < callers->len; id++)
		g_array_append_val(sorted, caller_at(callers, id)->sum.requests);
	g_array_sort(sorted, rf_compare_int64s);
	int64_t least = g_array_index(sorted, int64_t, sorted->len - MIN(sorted->len, RF_EXAMINED_CALLERS));
	for (guint id = 0; id < callers->len; id++)
		caller_at(callers, id)->is_busy = caller_at(callers, id)->sum.requests + uncounted >= least;
}

static void flag_named(const GArray *callers, rf_input *input, const char *const *names)
{
	for (; *names; names++) {
		uint32_t caller = rf_input_find_caller(input, *names);
		if (caller != RF_NO_NAME)
			caller_at(callers, caller)->is_read = true;
	}
	/* More callers are yet to come. */
	g_clear_pointer(&input->details->caller_by_digits, g_hash_table_unref);
}

static void flag_org(const GArray *callers, const rf_names *orgs, const char *name)
{
	struct rf_words masked = rf_fingerprint(rf_str_of(name));
	for (guint id = 0; id < callers->len; id++) {
		const char *org = rf_names_text(orgs, caller_at(callers, id)->sum.org);
		caller_at(callers, id)->is_read |= g_ascii_strcasecmp(org, name) == 0 || g_str_equal(org, masked.text);
	}
}

static void add_samples(rf_input *input, const GArray *samples, const uint32_t *ids, const GArray *counted)
{
	int64_t arrival_us[SAMPLES_A_BATCH];
	uint32_t callers[SAMPLES_A_BATCH];
	struct rf_identity_sample items[SAMPLES_A_BATCH];
	for (guint next = 0; next < samples->len;) {
		struct rf_block block = { .arrival_us = arrival_us, .callers = callers };
		for (; next < samples->len && block.count < SAMPLES_A_BATCH; next++) {
			const struct rf_census_sample *sample = &g_array_index(samples, struct rf_census_sample, next);
			arrival_us[block.count] = sample->day * RF_DAY_US;
			callers[block.count] = ids[sample->caller];
			items[block.count] = sample->identity;
			items[block.count].row = (uint16_t)block.count;
			block.count += caller_at(counted, ids[sample->caller])->is_busy;
		}
		rf_shared_identities_add(input->details->shared_identities,
					 rf_trace_names(input->trace, RF_FIELD_CALLER), &block,
					 (struct rf_identity_samples){ items, block.count });
	}
}

static void find_needed_blocks(rf_excerpt *excerpt, const rf_record *record, const uint32_t *ids, const GArray *counted)
{
	const rf_census *census = g_hash_table_lookup(excerpt->censuses, record);
	g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint32_t));
	for (guint index = 0; index < census->callers->len; index++)
		if (caller_at(counted, ids[index])->is_read)
			g_array_append_val(numbers,
					   g_array_index(census->callers, struct rf_census_caller, index).number);
	for (size_t block = 0; block < record->block_count; block++) {
		bool is_needed = false;
		for (guint index = 0; !is_needed && index < numbers->len; index++)
			is_needed = rf_census_may_hold(census, block, g_array_index(numbers, uint32_t, index));
		rf_tally_add(&excerpt->needed, record->blocks[block].id, is_needed);
	}
}

void rf_excerpt_count(rf_excerpt *excerpt, rf_input *input, const char *const *names)
{
	guint count;
	g_autofree void **records = g_hash_table_get_keys_as_array(excerpt->censuses, &count);
	g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) counted = g_array_new(false, true, sizeof(struct counted_caller));
	for (guint index = 0; index < count; index++) {
		rf_census *census = g_hash_table_lookup(excerpt->censuses, records[index]);
		rf_trace_count_apart(input->trace, &census->summary);
		g_ptr_array_add(ids, add_callers(input->trace, census, counted));
	}
	flag_busiest(counted, excerpt->uncounted);
	flag_named(counted, input, names);
	flag_org(counted, rf_trace_names(input->trace, RF_FIELD_ORG), names[0]);
	for (guint id = 0; id < counted->len; id++)
		if (caller_at(counted, id)->is_read)
			g_hash_table_add(excerpt->callers, (void *)rf_trace_caller(input->trace, id));
		else
			rf_trace_note_absent(input->trace, id, caller_at(counted, id)->sum);
	for (guint index = 0; index < count; index++) {
		const rf_census *census = g_hash_table_lookup(excerpt->censuses, records[index]);
		add_samples(input, census->samples, ids->pdata[index], counted);
		find_needed_blocks(excerpt, records[index], ids->pdata[index], counted);
	}
}

bool rf_excerpt_has_counted(const rf_excerpt *excerpt, const struct rf_stored_block *block)
{
	return g_hash_table_contains(excerpt->censuses, rf_inventory_record(excerpt->inventory, block->source));
}

bool rf_excerpt_needs(const rf_excerpt *excerpt, const struct rf_stored_block *block)
{
	return rf_tally_get(&excerpt->needed, block->id) > 0;
}

void rf_excerpt_keep_rows(const rf_excerpt *excerpt, struct rf_decoded *decoded)
{
	const struct rf_name_list *names = &decoded->names[RF_FIELD_CALLER];
	bool is_other[RF_BLOCK_ROWS], dropped[RF_BLOCK_ROWS];
	for (size_t name = 0; name < names->count; name++)
		is_other[name] = !g_hash_table_contains(excerpt->callers, names->texts[name].ptr);
	for (size_t row = 0; row < decoded->block.count; row++)
		dropped[row] = is_other[decoded->block.callers[row]];
	rf_decoded_drop(decoded, dropped);
}
