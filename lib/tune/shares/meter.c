/* Compiles the limits as a policy of their own, whose checks give each request's costs. */
#include "tune/shares/meter.h"

struct rf_meter {
	const struct rf_judge *judge;
	rf_policy *policy;
	rf_compiled_policy *compiled;
	rf_matcher *matcher;
};

rf_meter *rf_meter_new(const struct rf_judge *judge, const rf_policy *policy, const GPtrArray *limits, GError **error)
{
	g_autoptr(rf_meter) meter = g_new(rf_meter, 1);
	*meter = (rf_meter){ judge, rf_bare_policy(policy) };
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = rf_limit_copy(limits->pdata[index]);
		g_clear_pointer(&limit->name, g_free);
		g_clear_pointer(&limit->counter, g_free);
		g_clear_pointer(&limit->per, g_strfreev);
		limit->stage = 1;
		g_ptr_array_add(meter->policy->limits, limit);
	}
	if (rf_policy_check(meter->policy, error))
		meter->compiled = rf_compiled_policy_new(judge->facts, meter->policy, NULL, RF_TIERS_FIXED, error);
	return meter->compiled ? g_steal_pointer(&meter) : NULL;
}

void rf_meter_free(rf_meter *meter)
{
	if (!meter)
		return;
	g_clear_pointer(&meter->matcher, rf_matcher_free);
	rf_compiled_policy_free(meter->compiled);
	rf_policy_free(meter->policy);
	g_free(meter);
}

/* Every tier has the same limits, in the same order. */
static const struct rf_limit_set *limit_set_of(const rf_meter *meter)
{
	return meter->compiled->limit_sets->pdata[0];
}

int rf_meter_decimals(const rf_meter *meter, size_t limit)
{
	return limit_set_of(meter)->limiters[limit].rule.decimals;
}

/* The check of a limit that sees the request; else NULL. */
static const struct rf_check *find_check(const rf_meter *meter, size_t limit,
					 const struct rf_classified_request *request)
{
	const struct rf_limit_set *limit_set = limit_set_of(meter);
	const struct rf_checks *checks = &limit_set->by_route[request->route + 1];
	for (const struct rf_check *check = checks->begin; check < checks->end; check++)
		if (check->limiter == &limit_set->limiters[limit])
			return rf_key_spec_sees(meter->compiled->classifier, check->key_spec, request) ? check : NULL;
	return NULL;
}

void rf_meter_row(rf_meter *meter, const struct rf_block *block, uint32_t row, int64_t *costs)
{
	const rf_route_finder *routes = meter->compiled->classifier->routes;
	struct rf_classified_request request = { block, row, rf_block_caller(block, row),
						 routes ? rf_match_route(routes, &meter->matcher, block, row)
							: RF_NO_ROUTE };
	for (guint limit = 0; limit < meter->policy->limits->len; limit++) {
		const struct rf_check *check = find_check(meter, limit, &request);
		costs[limit] = check ? rf_check_final_cost(check, &request) : RF_ABSENT;
	}
}

struct scratch {
	rf_feed *feed;
	rf_matcher *matcher;
	int routes[RF_BLOCK_ROWS];
};

static void *new_scratch(const void *context)
{
	struct scratch *scratch = g_new0(struct scratch, 1);
	scratch->feed = rf_feed_new(rf_caller_facts_input(((const rf_meter *)context)->judge->facts)->trace);
	return scratch;
}

static void free_scratch(void *data)
{
	struct scratch *scratch = data;
	rf_feed_free(scratch->feed);
	g_clear_pointer(&scratch->matcher, rf_matcher_free);
	g_free(scratch);
}

static void add_request(const rf_meter *meter, const struct rf_classified_request *request, struct rf_usage *usage)
{
	for (guint limit = 0; limit < meter->policy->limits->len; limit++) {
		const struct rf_check *check = find_check(meter, limit, request);
		if (!check)
			continue;
		int64_t cost = rf_check_cost(check, request);
		usage[limit].requests++;
		usage[limit].total = rf_add_saturating(usage[limit].total, rf_check_final_cost(check, request));
		/* A call that the limit could never admit asks for no room. */
		int64_t needed = rf_rule_needed(&check->limiter->rule, cost);
		if (needed <= check->limiter->most_cost)
			usage[limit].largest = MAX(usage[limit].largest, needed);
	}
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_meter *meter = visit->context;
	struct scratch *scratch = visit->scratch;
	rf_feed_start(scratch->feed, cursor, &meter->judge->demand, meter->compiled->fills);
	for (const struct rf_block *block; (block = rf_feed_next(scratch->feed));) {
		rf_find_routes(meter->compiled->classifier->routes, &scratch->matcher, block, scratch->routes);
		struct rf_usage *usage =
			(struct rf_usage *)visit->per_caller + (size_t)block->caller * meter->policy->limits->len;
		for (uint32_t row = 0; row < block->count; row++)
			add_request(meter,
				    &(struct rf_classified_request){ block, row, block->caller, scratch->routes[row] },
				    usage);
	}
}

struct rf_usage *rf_meter_usage(const rf_meter *meter, GError **error)
{
	rf_trace *trace = rf_caller_facts_input(meter->judge->facts)->trace;
	size_t limits = meter->policy->limits->len;
	g_autofree struct rf_usage *usage = g_new0(struct rf_usage, rf_trace_summary(trace)->caller_count * limits + 1);
	struct rf_pass pass = { visit_caller,
				meter,
				.per_caller = usage,
				.per_caller_bytes = limits * sizeof(*usage),
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	return rf_trace_run(trace, &pass, error) ? g_steal_pointer(&usage) : NULL;
}
