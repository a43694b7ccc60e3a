#include "replay/setup/limit_view.h"

#include "replay/setup/balancer.h"
#include "replay/setup/demand.h"

struct rf_lens {
	const rf_rulebook *book;
	const rf_limit *limit;
	rf_matcher *matcher;
	struct rf_tally numbers; /* by key: 1 + its number */
	uint32_t key_count;
	const rf_deployment *deployment; /* NULL for one set of counters */
	const rf_trace *trace;
	uint64_t seed;
	struct rf_tally sent; /* by caller: its requests so far */
	uint32_t replica[RF_BLOCK_ROWS];
	int64_t cost[RF_BLOCK_ROWS];
	uint32_t key[RF_BLOCK_ROWS];
	int routes[RF_BLOCK_ROWS];
};

rf_lens *rf_lens_new(const rf_rulebook *rulebook)
{
	rf_lens *lens = g_new0(rf_lens, 1);
	lens->book = rulebook;
	return lens;
}

void rf_lens_free(rf_lens *lens)
{
	if (!lens)
		return;
	g_clear_pointer(&lens->matcher, rf_matcher_free);
	rf_tally_clear(&lens->numbers);
	rf_tally_clear(&lens->sent);
	g_free(lens);
}

void rf_lens_deploy(rf_lens *lens, const rf_deployment *deployment, const rf_trace *trace, uint64_t seed)
{
	lens->deployment = deployment;
	lens->trace = trace;
	lens->seed = seed;
}

void rf_lens_start(rf_lens *lens, const rf_limit *limit)
{
	lens->limit = limit;
	lens->key_count = 0;
	rf_tally_clear(&lens->numbers);
	if (lens->deployment)
		rf_tally_clear(&lens->sent);
}

/* Sends the rows from `row` on that are one caller's to their replicas, and returns where they end. */
static size_t balance_rows(rf_lens *lens, const struct rf_block *block, size_t row)
{
	uint32_t caller = rf_block_caller(block, row);
	uint64_t caller_seed = rf_caller_seed(lens->trace, caller, lens->seed);
	size_t end = row;
	for (uint64_t sent = (uint64_t)rf_tally_get(&lens->sent, caller);
	     end < block->count && rf_block_caller(block, end) == caller; end++, sent++)
		lens->replica[end] =
			rf_balance(lens->deployment, (struct rf_dispatch){ caller_seed, sent, 1, sent, block, end });
	rf_tally_add(&lens->sent, caller, (int64_t)(end - row));
	return end;
}

/* Where there is no other key, the replica is the key. */
static struct rf_sight see_by_replica(rf_lens *lens, const struct rf_block *block)
{
	for (size_t row = 0; row < block->count; row++)
		lens->key_count = MAX(lens->key_count, lens->replica[row] + 1);
	return (struct rf_sight){ .key = lens->replica, .key_count = lens->key_count };
}

static const struct rf_check *find_check(const rf_lens *lens, const struct rf_sorted *request)
{
	const struct rf_checks *checks = &rf_caller_plan(lens->book, request->caller)->by_route[request->route + 1];
	for (const struct rf_check *check = checks->begin; check < checks->end; check++)
		if (check->keying->limit == lens->limit)
			return check;
	return NULL;
}

static uint32_t number_key(rf_lens *lens, uint64_t key)
{
	int64_t stored = rf_tally_get(&lens->numbers, (int64_t)key);
	if (!stored)
		rf_tally_add(&lens->numbers, (int64_t)key, stored = ++lens->key_count);
	return (uint32_t)stored - 1;
}

static void look_at_row(rf_lens *lens, const struct rf_block *block, uint32_t row)
{
	rf_sorter *sorter = lens->book->sorter;
	uint32_t caller = rf_block_caller(block, row);
	struct rf_sorted request = { block, row, caller, lens->routes[row], lens->book->tier_of[caller] };
	const struct rf_check *check = find_check(lens, &request);
	lens->cost[row] = RF_ABSENT;
	lens->key[row] = 0;
	if (!check || (check->keying->filters && !rf_keying_sees(sorter, check->keying, &request)))
		return;
	bool keyed = block->callers || !check->keying->by_caller;
	uint64_t key = 0;
	if (keyed && !rf_keying_key(sorter, &lens->matcher, check->keying, &request, &key))
		return;
	if (keyed || lens->deployment)
		lens->key[row] = number_key(lens, rf_mix(key ^ check->counter, lens->replica[row]));
	lens->cost[row] = rf_check_cost(check, &request);
}

/* Whether each of the caller's requests costs 1, on the one counter. */
static bool is_plain(const rf_lens *lens, uint32_t caller)
{
	const rf_limit *limit = lens->limit;
	if (limit->routes || limit->except || (limit->route_costs && limit->route_costs->len > 0))
		return false;
	const struct rf_check *check = find_check(lens, &(struct rf_sorted){ .caller = caller, .route = RF_NO_ROUTE });
	return check && check->keying->by_caller && !check->keying->filters && !check->cost_logged && check->cost == 1;
}

struct rf_sight rf_lens_look(rf_lens *lens, const struct rf_block *block)
{
	for (size_t row = 0; lens->deployment && row < block->count;)
		row = balance_rows(lens, block, row);
	if (!block->callers && is_plain(lens, block->caller))
		return lens->deployment ? see_by_replica(lens, block) : (struct rf_sight){ .key_count = 1 };
	rf_sort_routes(lens->book->sorter, &lens->matcher, block, lens->routes);
	for (uint32_t row = 0; row < block->count; row++)
		look_at_row(lens, block, row);
	return (struct rf_sight){ lens->cost, lens->key_count > 1 ? lens->key : NULL, MAX(lens->key_count, 1) };
}
