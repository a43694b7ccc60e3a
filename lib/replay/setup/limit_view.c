/* Works out, for each row of a block, what it costs under one limit and which of that limit's counters it uses. */
#include "replay/setup/limit_view.h"

#include "replay/setup/balancer.h"
#include "replay/setup/demand.h"

struct rf_limit_view {
	const rf_compiled_policy *compiled;
	const rf_limit *limit;
	rf_matcher *matcher;
	struct rf_tally numbers; /* by key: 1 + its number */
	uint32_t key_count;
	const rf_deployment *deployment; /* NULL for one set of counters */
	const rf_trace *trace;
	uint64_t seed;
	struct rf_tally sent; /* by caller: its requests so far */
	uint32_t replica[RF_BLOCK_ROWS];
	int64_t cost[RF_BLOCK_ROWS], reserve[RF_BLOCK_ROWS];
	uint32_t key[RF_BLOCK_ROWS];
	int routes[RF_BLOCK_ROWS];
};

rf_limit_view *rf_limit_view_new(const rf_compiled_policy *compiled)
{
	rf_limit_view *view = g_new0(rf_limit_view, 1);
	view->compiled = compiled;
	return view;
}

void rf_limit_view_free(rf_limit_view *view)
{
	if (!view)
		return;
	g_clear_pointer(&view->matcher, rf_matcher_free);
	rf_tally_clear(&view->numbers);
	rf_tally_clear(&view->sent);
	g_free(view);
}

void rf_limit_view_deploy(rf_limit_view *view, const rf_deployment *deployment, const rf_trace *trace, uint64_t seed)
{
	view->deployment = deployment;
	view->trace = trace;
	view->seed = seed;
}

void rf_limit_view_start(rf_limit_view *view, const rf_limit *limit)
{
	view->limit = limit;
	view->key_count = 0;
	rf_tally_clear(&view->numbers);
	if (view->deployment)
		rf_tally_clear(&view->sent);
}

/* Sends the rows from `row` on that are one caller's to their replicas, and returns where they end. */
static size_t balance_rows(rf_limit_view *view, const struct rf_block *block, size_t row)
{
	uint32_t caller = rf_block_caller(block, row);
	uint64_t caller_seed = rf_caller_seed(view->trace, caller, view->seed);
	size_t end = row;
	for (uint64_t sent = (uint64_t)rf_tally_get(&view->sent, caller);
	     end < block->count && rf_block_caller(block, end) == caller; end++, sent++)
		view->replica[end] =
			rf_balance(view->deployment, (struct rf_dispatch){ caller_seed, sent, 1, sent, block, end });
	rf_tally_add(&view->sent, caller, (int64_t)(end - row));
	return end;
}

/* If each request costs 1 on its caller's counter, only the replica tells counters apart, so it serves as the key. */
static struct rf_limit_rows project_by_replica(rf_limit_view *view, const struct rf_block *block)
{
	for (size_t row = 0; row < block->count; row++)
		view->key_count = MAX(view->key_count, view->replica[row] + 1);
	return (struct rf_limit_rows){ .key = view->replica, .key_count = view->key_count };
}

static const struct rf_check *find_check(const rf_limit_view *view, const struct rf_limit_set *limit_set, int route)
{
	const struct rf_checks *checks = &limit_set->by_route[route + 1];
	for (const struct rf_check *check = checks->begin; check < checks->end; check++)
		if (check->key_spec->limit == view->limit)
			return check;
	return NULL;
}

static uint32_t number_key(rf_limit_view *view, uint64_t key)
{
	int64_t stored = rf_tally_get(&view->numbers, (int64_t)key);
	if (!stored)
		rf_tally_add(&view->numbers, (int64_t)key, stored = ++view->key_count);
	return (uint32_t)stored - 1;
}

static bool has_same_limit_set_as_last(const struct rf_block *block, uint32_t row)
{
	return row > 0 && !block->callers && (!block->tier || block->tier[row] == block->tier[row - 1]);
}

static void project_row(rf_limit_view *view, const struct rf_block *block, uint32_t row,
			const struct rf_limit_set *limit_set)
{
	rf_classifier *classifier = view->compiled->classifier;
	uint32_t caller = rf_block_caller(block, row);
	struct rf_classified_request request = { block, row, caller, view->routes[row], limit_set->tier };
	const struct rf_check *check = find_check(view, limit_set, request.route);
	view->cost[row] = RF_ABSENT;
	view->key[row] = 0;
	if (!check || (check->key_spec->filters && !rf_key_spec_sees(classifier, check->key_spec, &request)))
		return;
	bool keyed = block->callers || check->state_at == RF_KEYED;
	uint64_t key = 0;
	if (keyed && !rf_key_spec_key(classifier, &view->matcher, check->key_spec, &request, &key))
		return;
	if (keyed || view->deployment)
		view->key[row] = number_key(view, rf_mix(key ^ check->counter, view->replica[row]));
	view->cost[row] = check->costs ? rf_check_final_cost(check, &request) : rf_check_cost(check, &request);
	if (view->limit->rule.reserves)
		view->reserve[row] = rf_check_reserve(check, &request);
}

/* Whether each of the caller's requests costs 1, on the one counter. */
static bool is_plain(const rf_limit_view *view, uint32_t caller)
{
	const rf_limit *limit = view->limit;
	if (rf_changes_tier(view->compiled, caller) || limit->routes || limit->except ||
	    (limit->route_costs && limit->route_costs->len > 0))
		return false;
	const struct rf_check *check = find_check(view, rf_caller_limit_set(view->compiled, caller), RF_NO_ROUTE);
	return check && check->key_spec->by_caller && !check->key_spec->filters && !check->cost_logged &&
	       check->cost == 1;
}

struct rf_limit_rows rf_limit_view_project(rf_limit_view *view, const struct rf_block *block)
{
	for (size_t row = 0; view->deployment && row < block->count;)
		row = balance_rows(view, block, row);
	if (!block->callers && is_plain(view, block->caller))
		return view->deployment ? project_by_replica(view, block) : (struct rf_limit_rows){ .key_count = 1 };
	rf_find_routes(view->compiled->classifier->routes, &view->matcher, block, view->routes);
	const struct rf_limit_set *limit_set = NULL;
	for (uint32_t row = 0; row < block->count; row++) {
		if (!has_same_limit_set_as_last(block, row))
			limit_set = rf_row_limit_set(view->compiled, block, row);
		project_row(view, block, row, limit_set);
	}
	return (struct rf_limit_rows){ view->cost, view->key_count > 1 ? view->key : NULL, MAX(view->key_count, 1),
				       view->limit->rule.reserves ? view->reserve : NULL };
}
