/* Lists the shared counters that each caller meets, and joins the callers of each. */
#include "replay/setup/shared_counters.h"

#include "containers/sets.h"
#include "trace/regrouping.h"

struct search {
	const rf_compiled_policy *compiled;
	const bool *movable;
	GPtrArray *key_specs; /* of the limits whose counters callers can share */
};

struct scratch {
	rf_matcher *matcher;
	int routes[RF_BLOCK_ROWS];
};

static void *new_scratch(G_GNUC_UNUSED const void *context)
{
	return g_new0(struct scratch, 1);
}

static void free_scratch(void *data)
{
	g_clear_pointer(&((struct scratch *)data)->matcher, rf_matcher_free);
	g_free(data);
}

static bool may_meet(const struct search *search, uint32_t caller, const struct rf_key_spec *key_spec)
{
	if (!search->movable || search->movable[caller] || rf_changes_tier(search->compiled, caller))
		return true;
	const struct rf_limit_set *limit_set = rf_caller_limit_set(search->compiled, caller);
	for (uint32_t i = 0; i < limit_set->limit_count; i++)
		if (limit_set->limits[i].key_spec == key_spec)
			return true;
	return false;
}

/* Tiers are not told apart, and a counter is known by half of its hash. Both can only join more callers. */
static void note_counters(const struct rf_visit *visit, const struct rf_block *block,
			  const struct rf_key_spec *key_spec)
{
	const rf_classifier *classifier = ((const struct search *)visit->context)->compiled->classifier;
	const rf_policy *policy = classifier->policy;
	struct scratch *scratch = visit->scratch;
	uint64_t counter = key_spec->limit->counter ? g_str_hash(key_spec->limit->counter) : key_spec->number, key;
	int route = INT_MIN;
	bool covers = false;
	for (uint32_t row = 0; row < block->count; row++) {
		if (scratch->routes[row] != route) {
			route = scratch->routes[row];
			covers = rf_limit_covers(key_spec->limit,
						 route < 0 ? NULL : rf_policy_route_name(policy, (size_t)route));
		}
		struct rf_classified_request request = { block, row, block->caller, route };
		if (covers && rf_key_spec_sees(classifier, key_spec, &request) &&
		    rf_key_spec_key(classifier, &scratch->matcher, key_spec, &request, &key))
			rf_tally_add(visit->tallies, (int64_t)(rf_mix(key, counter) << 32 | block->caller), 1);
	}
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct search *search = visit->context;
	struct scratch *scratch = visit->scratch;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		rf_find_routes(search->compiled->classifier->routes, &scratch->matcher, block, scratch->routes);
		for (guint i = 0; i < search->key_specs->len; i++)
			if (may_meet(search, block->caller, search->key_specs->pdata[i]))
				note_counters(visit, block, search->key_specs->pdata[i]);
	}
}

struct joining {
	uint32_t *parents;
	uint64_t last;
	bool has_last;
};

static void join_with_last(void *context, struct rf_tally_entry entry)
{
	struct joining *joining = context;
	uint64_t key = (uint64_t)entry.key;
	if (joining->has_last && key >> 32 == joining->last >> 32)
		rf_join_sets(joining->parents, (uint32_t)key, (uint32_t)joining->last);
	*joining = (struct joining){ joining->parents, key, true };
}

/* A meeting's key has what is shared above the caller. */
static void join_callers(const struct rf_tally *meetings, uint32_t *partition_of, uint32_t caller_count)
{
	for (uint32_t caller = 0; caller < caller_count; caller++)
		partition_of[caller] = caller;
	rf_tally_each(meetings, join_with_last, &(struct joining){ partition_of });
	for (uint32_t caller = 0; caller < caller_count; caller++)
		partition_of[caller] = rf_set_of(partition_of, caller);
}

/*
 * Whether a request's row tells which shared counters it meets. Chains choose providers as they go. A line with no
 * tier gets its caller's latest one only in the replay, and that may put it on another route.
 */
static bool rows_tell_counters(const rf_compiled_policy *compiled)
{
	return compiled->provider_count == 0 &&
	       !(compiled->fills.tiers && rf_route_fields(compiled->policy) & RF_WITH(TIER));
}

uint32_t *rf_least_partitions(const rf_compiled_policy *compiled, const bool *movable, GError **error)
{
	rf_trace *trace = compiled->classifier->input->trace;
	uint32_t count = rf_trace_summary(trace)->caller_count;
	if (!rows_tell_counters(compiled))
		return g_new0(uint32_t, count);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(compiled->policy);
	g_autoptr(GPtrArray) key_specs = g_ptr_array_new();
	for (guint i = 0; i < limits->len; i++)
		if (rf_key_scope(limits->pdata[i]) != RF_SCOPE_CALLER)
			g_ptr_array_add(key_specs,
					g_hash_table_lookup(compiled->classifier->key_specs, limits->pdata[i]));
	g_auto(rf_tally) meetings = { 0 };
	struct rf_pass pass = { .visit = visit_caller,
				.context = &(struct search){ compiled, movable, key_specs },
				.tallies = &meetings,
				.tally_count = 1,
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	if (!rf_trace_run(trace, &pass, error))
		return NULL;
	uint32_t *parents = g_new(uint32_t, count);
	join_callers(&meetings, parents, count);
	return parents;
}

static bool shares_only_by_address(const rf_compiled_policy *compiled)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(compiled->policy);
	for (guint i = 0; i < limits->len; i++) {
		const struct rf_key_spec *key_spec =
			g_hash_table_lookup(compiled->classifier->key_specs, limits->pdata[i]);
		bool is_by_address = key_spec->part_count == 1 && key_spec->parts->kind == RF_PART_COLUMN &&
				     key_spec->parts->column == RF_FIELD_ADDRESS;
		if (!is_by_address && rf_key_scope(limits->pdata[i]) != RF_SCOPE_CALLER)
			return false;
	}
	return compiled->provider_count == 0;
}

static void note_last_callers(const struct rf_visit *visit, rf_cursor *cursor)
{
	int64_t *last_caller = visit->maxima;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++) {
			int64_t *last = &last_caller[rf_block_value(block, RF_FIELD_ADDRESS, row)];
			*last = MAX(*last, block->caller);
		}
}

static void meet_last_callers(const struct rf_visit *visit, rf_cursor *cursor)
{
	const int64_t *last_caller = visit->context;
	int64_t met = rf_cursor_partition(cursor);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++) {
			int64_t last = last_caller[rf_block_value(block, RF_FIELD_ADDRESS, row)];
			if (last == block->caller || last == met)
				continue;
			met = last;
			rf_tally_add(visit->tallies, last << 32 | block->caller, 1);
			rf_tally_add(visit->tallies, last << 32 | last, 1);
		}
}

/* Each caller meets the last caller, by id, of each of its addresses. So an unshared address takes no tally. */
static bool join_by_address(rf_trace *trace, uint32_t *partition_of, GError **error)
{
	size_t address_count = rf_names_count(rf_trace_names(trace, RF_FIELD_ADDRESS));
	g_autofree int64_t *last_caller = g_new0(int64_t, address_count);
	g_auto(rf_tally) meetings = { 0 };
	struct rf_pass noting = { note_last_callers, .maxima = last_caller,
				  .maxima_bytes = address_count * sizeof(int64_t) };
	struct rf_pass meeting = { meet_last_callers, last_caller, .tallies = &meetings, .tally_count = 1 };
	if (!rf_trace_run(trace, &noting, error) || !rf_trace_run(trace, &meeting, error))
		return false;
	join_callers(&meetings, partition_of, rf_trace_summary(trace)->caller_count);
	return true;
}

static uint32_t *partitions_by_address(rf_caller_facts *facts, GError **error)
{
	rf_trace *trace = rf_caller_facts_input(facts)->trace;
	size_t count = rf_trace_summary(trace)->caller_count;
	/* A flag after the callers' entries says that they are known. */
	uint32_t *known = rf_caller_facts_memo(facts, "partitions by address", (count + 1) * sizeof(*known));
	if (!known[count])
		known[count] = join_by_address(trace, known, error);
	return known[count] ? g_memdup2(known, count * sizeof(*known)) : NULL;
}

struct route_search {
	rf_route_finder *finder;
	bool *is_covered; /* by 1 + the route */
};

static void find_covered_request(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct route_search *search = visit->context;
	struct scratch *scratch = visit->scratch;
	bool found = false;
	for (const struct rf_block *block; !found && (block = rf_cursor_next(cursor));) {
		rf_find_routes(search->finder, &scratch->matcher, block, scratch->routes);
		for (size_t row = 0; row < block->count; row++)
			found |= search->is_covered[scratch->routes[row] + 1];
	}
	((bool *)visit->per_caller)[rf_cursor_partition(cursor)] = found;
}

/* By 1 + the route: whether it has a limit that is not simply each caller's own. */
static bool *find_covered_routes(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint i = limits->len; i-- > 0;)
		if (rf_limit_is_per(limits->pdata[i], "caller") && rf_key_scope(limits->pdata[i]) == RF_SCOPE_CALLER)
			g_ptr_array_remove_index_fast(limits, i);
	bool *is_covered = g_new0(bool, policy->routes->len + 1);
	for (size_t place = 0; place <= policy->routes->len; place++)
		for (guint i = 0; i < limits->len && !is_covered[place]; i++)
			is_covered[place] = rf_limit_covers(limits->pdata[i],
							    place ? rf_policy_route_name(policy, place - 1) : NULL);
	return is_covered;
}

uint32_t *rf_partitions_by_route(const rf_compiled_policy *compiled, GError **error)
{
	rf_trace *trace = compiled->classifier->input->trace;
	uint32_t count = rf_trace_summary(trace)->caller_count;
	g_autofree uint32_t *partition_of =
		g_memdup2(rf_compiled_policy_partitions(compiled), count * sizeof(*partition_of));
	g_autofree bool *is_covered = find_covered_routes(compiled->policy);
	if (!rf_trace_keeps_groupings(trace) || !rows_tell_counters(compiled) ||
	    !memchr(is_covered, false, compiled->policy->routes->len + 1))
		return g_steal_pointer(&partition_of);
	g_autofree bool *is_seen = g_new0(bool, count);
	struct rf_pass pass = { .visit = find_covered_request,
				.context = &(struct route_search){ compiled->classifier->routes, is_covered },
				.per_caller = is_seen,
				.per_caller_bytes = sizeof(*is_seen),
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	if (!rf_trace_run(trace, &pass, error))
		return NULL;
	g_autofree uint32_t *first_seen = g_new0(uint32_t, count); /* by partition: 1 + the caller */
	for (uint32_t caller = 0; caller < count; caller++) {
		uint32_t *first = &first_seen[partition_of[caller]];
		*first = *first || !is_seen[caller] ? *first : caller + 1;
		partition_of[caller] = is_seen[caller] ? *first - 1 : caller;
	}
	return g_steal_pointer(&partition_of);
}

/* Whether no partition is more than one worker's share. */
static bool is_balanced(const rf_trace *trace, const uint32_t *partition_of)
{
	const struct rf_trace_summary *summary = rf_trace_summary(trace);
	g_autofree int64_t *requests = g_new0(int64_t, summary->caller_count);
	int64_t most = 0;
	for (uint32_t caller = 0; caller < summary->caller_count; caller++) {
		requests[partition_of[caller]] += summary->caller_requests[caller];
		most = MAX(most, requests[partition_of[caller]]);
	}
	return most <= summary->requests / rf_trace_resources(trace).threads;
}

uint32_t *rf_replay_partitions(rf_caller_facts *facts, const rf_compiled_policy *compiled, GError **error)
{
	const rf_trace *trace = compiled->classifier->input->trace;
	g_autofree uint32_t *by_route = rf_partitions_by_route(compiled, error);
	if (by_route && rf_trace_keeps_groupings(trace) && shares_only_by_address(compiled) &&
	    !is_balanced(trace, by_route))
		return partitions_by_address(facts, error);
	return g_steal_pointer(&by_route);
}
