/* Loads a store's requests into an input's trace, in several threads, with the same result as reading the logs. */
#include "input/stored.h"

#include "base/parallel.h"
#include "input/details.h"
#include "input/excerpt.h"
#include "input/internal.h"
#include "store/copies.h"
#include "trace/excerpt.h"

#include <stdatomic.h>

struct loading {
	rf_input *input;
	rf_scan *scan;
	rf_fields fields;
	GPtrArray *scanners; /* by worker */
	const rf_excerpt *excerpt; /* NULL if all is read */
	atomic_uint next_block;
	atomic_bool stopped;
};

static bool load_block(struct loading *loading, rf_scanner *scanner, const struct rf_stored_block *block)
{
	rf_trace *trace = loading->input->trace;
	struct rf_source *source = rf_inventory_record(loading->scan->inventory, block->source)->source;
	bool is_counted = loading->excerpt && rf_excerpt_has_counted(loading->excerpt, block);
	if (is_counted && !rf_excerpt_needs(loading->excerpt, block))
		return true;
	struct rf_origin origin = source->origin;
	origin.source = source->has_signatures && !is_counted ? source : NULL;
	origin.offset = (uint64_t)block->offset_bytes;
	struct rf_decoded *decoded = rf_scanner_read(scanner, block, loading->fields);
	if (decoded && is_counted)
		rf_excerpt_keep_rows(loading->excerpt, decoded);
	if (!decoded || decoded->block.count == 0)
		return decoded != NULL;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		if (decoded->block.column[field] && rf_field_is_named(field))
			rf_decoded_intern(decoded, field, rf_trace_names(trace, field));
	if (is_counted)
		return rf_trace_append_counted(trace, &decoded->block, origin);
	rf_shared_identities_add(loading->input->details->shared_identities, rf_trace_names(trace, RF_FIELD_CALLER),
				 &decoded->block, decoded->identity_samples);
	return rf_trace_append(trace, &decoded->block, origin);
}

static void load_blocks(void *context, unsigned worker)
{
	struct loading *loading = context;
	const GArray *blocks = loading->scan->inventory->blocks;
	for (guint index; !loading->stopped && (index = loading->next_block++) < blocks->len;) {
		const struct rf_stored_block *block = &g_array_index(blocks, struct rf_stored_block, index);
		if (rf_block_overlaps(block, loading->scan->span) &&
		    !load_block(loading, loading->scanners->pdata[worker], block))
			loading->stopped = true;
	}
}

static rf_fields compared_fields(const rf_scan *scan)
{
	g_autoptr(GPtrArray) records = g_ptr_array_new();
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		rf_record *record = scan->inventory->records->pdata[index];
		if (rf_record_overlaps(record, scan->span))
			g_ptr_array_add(records, record);
	}
	return RF_WITH(SIGNATURE) | rf_caller_if_comparable(records);
}

/* The ingest has dropped the duplicates. The search for them runs again only to list the undecided ones. */
static bool load_trace(rf_input *input, const struct rf_input_request *request, rf_scan *scan,
		       const char *const *callers, GError **error)
{
	const rf_fields searched =
		RF_WITH(SIGNATURE) | (scan->filter->fields ? RF_WITH(EXCLUDED) | RF_WITH(LOGGED) : 0);
	if (request->fields & RF_WITH(AMOUNT) && !rf_scan_keep_whole_amounts(scan, request->settings, error))
		return false;
	/* A census says that there are no repeats among rows that were compared with their callers. */
	g_autoptr(rf_excerpt) excerpt =
		callers && compared_fields(scan) & RF_WITH(CALLER) ? rf_excerpt_new(scan, request) : NULL;
	if (callers && !excerpt)
		return rf_fail(error, "the store cannot give an excerpt");
	input->trace = rf_trace_new(request->fields, request->resources);
	if (request->fields & RF_WITH(AMOUNT))
		rf_trace_name_amounts(input->trace, scan->amounts);
	rf_trace_keep_also(input->trace, searched);
	for (const char *const *name = scan->custom; (request->fields & RF_WITH(CUSTOM)) && *name; name++)
		rf_trace_add_custom(input->trace, *name);
	if (excerpt)
		rf_excerpt_count(excerpt, input, callers);

	g_autoptr(GPtrArray) scanners = g_ptr_array_new_with_free_func((GDestroyNotify)rf_scanner_free);
	while (scanners->len < MIN(request->resources.threads, scan->inventory->blocks->len))
		g_ptr_array_add(scanners, rf_scanner_new(scan));
	/* Durations are always read, since they order the requests that arrive at the same time. */
	rf_parallel(
		scanners->len, load_blocks,
		&(struct loading){ input, scan, request->fields | searched | RF_WITH(DURATION), scanners, excerpt });
	for (guint worker = 0; worker < scanners->len; worker++)
		if (!rf_scanner_check(scanners->pdata[worker], error))
			return false;
	rf_duplicates_list_undecided(input->trace, compared_fields(scan), input->details->undecided);
	return true;
}

void rf_judge_orphans(GArray *warnings, const char *store_path, struct rf_stored_totals orphans)
{
	if (orphans.requests > 0)
		rf_warn(warnings, (struct rf_warning){ RF_WARN_ORPHAN_BLOCKS, store_path, .count = orphans.requests,
						       .span = { orphans.first_us, orphans.last_us + 1 } });
}

static void check_corrected(rf_input *input, const rf_scan *scan)
{
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		const rf_record *record = scan->inventory->records->pdata[index];
		if (record->was_corrected)
			rf_warn(input->warnings,
				(struct rf_warning){
					RF_WARN_CORRECTED_SOURCE, rf_store_path(scan->store),
					.span = { record->source->first_us, record->source->last_us + 1 } });
	}
}

static bool require_single_path(const char *const *paths, GError **error)
{
	if (!paths[1])
		return true;
	while (paths[1] && !rf_is_store(*paths))
		paths++;
	return rf_fail_at(error, *paths, 0,
			  "a store must be the only input, or requests could be counted twice (add logs to it with "
			  "`ratefit ingest LOGS --db %s`, which takes only what is new)",
			  *paths);
}

/* With `callers`, a list of names, it loads an excerpt. */
static bool load_store(void *callers, rf_input *input, const struct rf_input_request *request, GError **error)
{
	if (!require_single_path(request->paths, error))
		return false;
	g_autoptr(rf_store) store = rf_store_open(request->paths[0], RF_STORE_READ, RF_STORE_WAIT_US, error);
	g_autoptr(rf_scan) scan = store ? rf_scan_new(store, request->settings, request->span, error) : NULL;
	if (!scan)
		return false;
	struct rf_stored_totals orphans = rf_inventory_orphans(scan->inventory);
	if (scan->inventory->blocks->len == 0 && orphans.requests > 0)
		return rf_fail(error,
			       "%s was damaged by a rotation during an ingest: %s from %s to %s (UTC) belonged to no "
			       "log, and %s dropped. Ingest the logs of that time again to make it whole.",
			       request->paths[0], rf_counted(orphans.requests, "request").text,
			       rf_minute_words(NULL, orphans.first_us).text,
			       rf_minute_words(NULL, orphans.last_us).text, orphans.requests == 1 ? "was" : "were");
	rf_judge_orphans(input->warnings, request->paths[0], orphans);
	if (scan->inventory->blocks->len == 0) {
		g_set_error(error, RF_ERROR, RF_ERROR_EMPTY,
			    "%s: the store holds no requests (add some with `ratefit ingest LOGS --db %s`)",
			    request->paths[0], request->paths[0]);
		return false;
	}
	check_corrected(input, scan);
	input->masked = scan->masked;
	if (!load_trace(input, request, scan, callers, error))
		return false;
	input->details->choice.filter = g_steal_pointer(&scan->filter);
	rf_input_drop_excluded(input);

	for (guint index = 0; index < scan->inventory->records->len; index++) {
		rf_record *record = scan->inventory->records->pdata[index];
		if (record->kept > 0 || rf_unique_requests(record->source) == 0)
			g_ptr_array_add(input->details->sources, g_steal_pointer(&record->source));
	}
	rf_sources_sort(input->details->sources);
	return true;
}

bool rf_input_load_store(rf_input *input, const struct rf_input_request *request, GError **error)
{
	return load_store(NULL, input, request, error);
}

rf_input *rf_input_open_excerpt(const struct rf_input_request *request, const char *const *callers)
{
	bool is_store = request->paths[0] && rf_is_store(request->paths[0]);
	return is_store ? rf_input_open_by(request, load_store, (void *)callers, NULL) : NULL;
}
