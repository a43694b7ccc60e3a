/* Finds which routes of a baseline and of a policy hold the same requests, where their names cannot be trusted to. */
#include "replay/setup/compiled_policy.h"
#include "tune/check/internal.h"

enum { BEFORE, AFTER, SIDES };

struct scratch {
	rf_matcher *matchers[SIDES];
	int routes[SIDES][RF_BLOCK_ROWS];
};

static void *new_scratch(G_GNUC_UNUSED const void *context)
{
	return g_new0(struct scratch, 1);
}

static void free_scratch(void *data)
{
	for (int side = 0; side < SIDES; side++)
		g_clear_pointer(&((struct scratch *)data)->matchers[side], rf_matcher_free);
	g_free(data);
}

/* The tally's key has the old route above the new one, each as its index plus 1. */
static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	rf_route_finder *const *finders = visit->context;
	struct scratch *scratch = visit->scratch;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (int side = 0; side < SIDES; side++)
			rf_find_routes(finders[side], &scratch->matchers[side], block, scratch->routes[side]);
		for (size_t row = 0; row < block->count; row++) {
			int64_t old = MAX(scratch->routes[BEFORE][row] + 1, 0),
				new = MAX(scratch->routes[AFTER][row] + 1, 0);
			rf_tally_add(visit->tallies, old << 32 | new, 1);
		}
	}
}

static const char *route_name(const rf_outcome *outcome, uint32_t number)
{
	return number ? rf_policy_route_name(outcome->policy, number - 1) : NULL;
}

bool rf_check_pair_routes(rf_check_result *check, GError **error)
{
	if (!check->changes || (!rf_policy_diff_touches(check->changes, "routes") &&
				!rf_policy_diff_touches(check->changes, "normalize_paths")))
		return true;
	const rf_outcome *before = check->baseline_card->outcome, *after = check->card->outcome;
	rf_route_finder *finders[SIDES] = { before->compiled->classifier->routes, after->compiled->classifier->routes };
	g_auto(rf_tally) seen = { 0 };
	struct rf_pass pass = { .visit = visit_caller,
				.context = finders,
				.tallies = &seen,
				.tally_count = 1,
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	if (!rf_trace_run(after->input->trace, &pass, error))
		return false;
	g_autoptr(GArray) entries = rf_tally_entries(&seen);
	check->route_pairs = g_array_new(false, false, sizeof(struct rf_route_pair));
	for (guint i = 0; i < entries->len; i++) {
		int64_t key = g_array_index(entries, struct rf_tally_entry, i).key;
		struct rf_route_pair pair = { route_name(before, (uint32_t)(key >> 32)),
					      route_name(after, (uint32_t)key) };
		g_array_append_val(check->route_pairs, pair);
	}
	return true;
}

bool rf_limits_share_requests(const rf_limit *old, const rf_limit *new, const GArray *route_pairs)
{
	if (!route_pairs)
		return rf_limits_overlap(old, new);
	/* With only their callers left, the limits overlap unless one is for those that the other exempts. */
	if (!rf_limits_overlap(&(rf_limit){ .only = old->only, .exempt = old->exempt },
			       &(rf_limit){ .only = new->only, .exempt = new->exempt }))
		return false;
	for (guint i = 0; i < route_pairs->len; i++) {
		struct rf_route_pair pair = g_array_index(route_pairs, struct rf_route_pair, i);
		if (rf_limit_covers(old, pair.before) && rf_limit_covers(new, pair.after))
			return true;
	}
	return false;
}
