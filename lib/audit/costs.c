/* Chooses the costs to audit, and measures them in three passes: by caller, by second, and by microsecond. */
#include "audit/minute_peaks.h"
#include "log/text/amounts.h"
#include "replay/setup/compiled_policy.h"

struct job {
	rf_cost_audit *audit;
	rf_route_finder *routes; /* NULL unless a cost differs by route */
	const struct rf_tally *edges; /* by cost, in the last pass; NULL before */
};

struct scratch {
	rf_matcher *matcher;
	int routes[RF_BLOCK_ROWS];
	guint window_count;
	struct rf_minute_window *windows; /* by cost */
};

/* What a compiled cost has met. It is an accumulator, so that it comes back from every shard. */
struct faults {
	int64_t unweighted_route, overflowed;
};

static bool needs_routes(const rf_policy *policy)
{
	for (guint i = 0; i < policy->costs->len; i++)
		if (((const rf_cost *)policy->costs->pdata[i])->routes->len > 0)
			return true;
	return false;
}

rf_fields rf_cost_audit_fields(const rf_policy *policy)
{
	return RF_WITH(AMOUNT) | RF_WITH(COST) | RF_WITH(MODEL) | RF_WITH(LOGGED) | RF_WITH(STATUS) |
	       (needs_routes(policy) ? rf_route_fields(policy) : 0);
}

static void add_cost(GArray *costs, struct rf_audited_cost cost)
{
	for (guint i = 0; i < costs->len; i++) {
		const struct rf_audited_cost *listed = &g_array_index(costs, struct rf_audited_cost, i);
		if (listed->kind == cost.kind && g_str_equal(listed->name, cost.name))
			return;
	}
	g_array_append_val(costs, cost);
}

static void add_named(GArray *costs, const char *name)
{
	add_cost(costs, (struct rf_audited_cost){ RF_AUDITED_NAMED_COST, name });
}

static void add_known_amounts(GArray *costs, const rf_trace *trace)
{
	for (const struct rf_known_amount *known = rf_known_amounts; known->name; known++)
		if (!rf_is_header_amount(known->kind) && known->kind != RF_AMOUNT_REQUESTED &&
		    rf_trace_summary(trace)->fields & RF_FIELD_BIT(rf_trace_find_amount(trace, known->name)))
			add_cost(costs,
				 (struct rf_audited_cost){ RF_AUDITED_NAMED_COST, known->name, .is_unasked = true,
							   .is_minor = known->kind == RF_AMOUNT_CACHED_TOKENS });
}

static void choose_costs(GArray *costs, const rf_trace *trace, const rf_policy *policy, const rf_log_settings *settings)
{
	add_cost(costs, (struct rf_audited_cost){ RF_AUDITED_REQUESTS, "requests" });
	for (guint i = 0; i < policy->costs->len; i++)
		add_named(costs, ((const rf_cost *)policy->costs->pdata[i])->name);
	g_autoptr(GPtrArray) limits = rf_every_limit(policy);
	bool limits_logged_cost = false;
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		limits_logged_cost |= rf_limit_reads_cost_column(limit);
		if (limit->cost_name)
			add_named(costs, limit->cost_name);
	}
	bool policy_has_costs = costs->len > 1;
	for (const char *const *name = rf_log_settings_get(settings, "amounts"); *name; name++)
		add_named(costs, *name);
	if (!policy_has_costs)
		add_known_amounts(costs, trace);
	if (rf_trace_summary(trace)->fields & RF_WITH(COST))
		add_cost(costs, (struct rf_audited_cost){ RF_AUDITED_LOGGED_COST, "cost",
							  .is_minor = policy_has_costs && !limits_logged_cost });
	if (costs->len == 1)
		g_array_set_size(costs, 0);
}

static void *scratch_new(const void *job)
{
	struct scratch *scratch = g_new0(struct scratch, 1);
	scratch->window_count = ((const struct job *)job)->audit->costs->len;
	scratch->windows = g_new0(struct rf_minute_window, scratch->window_count);
	return scratch;
}

static void scratch_free(void *data)
{
	struct scratch *scratch = data;
	for (guint i = 0; i < scratch->window_count; i++)
		rf_minute_window_clear(&scratch->windows[i]);
	g_free(scratch->windows);
	rf_matcher_free(scratch->matcher);
	g_free(scratch);
}

typedef void cost_visitor(const struct rf_visit *visit, guint cost, const struct rf_block *block, size_t row,
			  int64_t value);

/* Passes on each cost of each of the caller's requests, unless it is 0. */
static void each_cost(const struct rf_visit *visit, rf_cursor *cursor, cost_visitor *take)
{
	const struct job *job = visit->context;
	struct scratch *scratch = visit->scratch;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		rf_find_routes(job->routes, &scratch->matcher, block, scratch->routes);
		for (guint i = 0; i < job->audit->costs->len; i++) {
			const struct rf_audited_cost *cost = rf_audited_cost_at(job->audit, i);
			for (size_t row = 0; row < block->count; row++) {
				int64_t value = cost->compiled
							? rf_cost_at(cost->compiled, block, row, scratch->routes[row])
						: cost->kind == RF_AUDITED_LOGGED_COST ? block->cost[row]
										       : 1;
				if (value > 0)
					take(visit, i, block, row, value);
			}
		}
	}
}

static void add_to_window(const struct rf_visit *visit, guint cost, const struct rf_block *block, size_t row,
			  int64_t value)
{
	rf_minute_window_add(&((struct scratch *)visit->scratch)->windows[cost], block->arrival_us[row], value);
	*(int64_t *)visit->sums += cost == 0 && rf_went_unserved(block, row);
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_cost_audit *audit = ((const struct job *)visit->context)->audit;
	struct rf_cost_peaks *peaks =
		(struct rf_cost_peaks *)visit->per_caller + (size_t)rf_cursor_partition(cursor) * audit->costs->len;
	each_cost(visit, cursor, add_to_window);
	for (guint i = 0; i < audit->costs->len; i++) {
		peaks[i] = rf_minute_window_take(&((struct scratch *)visit->scratch)->windows[i]);
		rf_compiled_cost *compiled = rf_audited_cost_at(audit, i)->compiled;
		if (compiled)
			((struct faults *)visit->maxima)[i] =
				(struct faults){ compiled->unweighted_route, compiled->overflowed };
	}
}

/* A pool's sums must fit a tally. No second of it holds more than the callers' peaks together. A value that is too
 * large is an error only in a cost that was asked for. */
static bool check_cost(const rf_cost_audit *audit, guint index, struct faults faults, uint32_t caller_count,
		       GError **error)
{
	const struct rf_audited_cost *cost = rf_audited_cost_at(audit, index);
	if (cost->compiled) {
		cost->compiled->unweighted_route = (int)faults.unweighted_route;
		cost->compiled->overflowed = faults.overflowed && !cost->is_unasked;
	}
	rf_int128 most = 0, total = 0;
	for (size_t caller = 0; caller < caller_count; caller++) {
		struct rf_cost_peaks *peaks = &audit->callers[caller * audit->costs->len + index];
		if (faults.overflowed)
			*peaks = (struct rf_cost_peaks){ RF_ABSENT, INT64_MAX, .rolling = INT64_MAX };
		most += peaks->rolling;
		total += peaks->total;
	}
	for (uint32_t pool = 0; most >= INT64_MAX && pool < audit->pool_count; pool++)
		cost->pools[pool] = (struct rf_cost_peaks){ pool || faults.overflowed ? RF_ABSENT : total, INT64_MAX,
							    .rolling = INT64_MAX };
	return !cost->compiled || rf_compiled_cost_check(cost->compiled, error);
}

static bool measure_callers(rf_trace *trace, const struct job *job, GError **error)
{
	rf_cost_audit *audit = job->audit;
	uint32_t caller_count = rf_trace_summary(trace)->caller_count;
	g_autofree struct faults *faults = g_new0(struct faults, audit->costs->len);
	audit->callers = g_new0(struct rf_cost_peaks, (size_t)caller_count * audit->costs->len);
	struct rf_pass pass = { visit_caller,
				job,
				.per_caller = audit->callers,
				.per_caller_bytes = audit->costs->len * sizeof(*audit->callers),
				.sums = &audit->unserved,
				.sums_bytes = sizeof(audit->unserved),
				.maxima = faults,
				.maxima_bytes = audit->costs->len * sizeof(*faults),
				.scratch_new = scratch_new,
				.scratch_free = scratch_free };
	if (!rf_trace_run(trace, &pass, error))
		return false;
	for (guint i = 0; i < audit->costs->len; i++)
		if (!check_cost(audit, i, faults[i], caller_count, error))
			return false;
	return true;
}

static void add_to_pool(const struct rf_visit *visit, guint cost, uint32_t pool, int64_t arrival_us, int64_t value)
{
	const struct rf_tally *edges = ((const struct job *)visit->context)->edges;
	int64_t second_key = rf_pool_key(pool, rf_floor_div(arrival_us, RF_SECOND_US) * RF_SECOND_US);
	if (!edges || rf_tally_get(&edges[cost], second_key))
		rf_tally_add(&visit->tallies[cost], edges ? rf_pool_key(pool, arrival_us) : second_key, value);
}

static void add_to_pools(const struct rf_visit *visit, guint cost, const struct rf_block *block, size_t row,
			 int64_t value)
{
	const rf_cost_audit *audit = ((const struct job *)visit->context)->audit;
	if (rf_audited_cost_at(audit, cost)->pools->rolling == INT64_MAX)
		return;
	add_to_pool(visit, cost, 0, block->arrival_us[row], value);
	uint32_t pool = audit->pool_count > 1 ? rf_block_value(block, audit->pooled_by, row) : 0;
	if (pool)
		add_to_pool(visit, cost, pool, block->arrival_us[row], value);
}

static void visit_pools(const struct rf_visit *visit, rf_cursor *cursor)
{
	each_cost(visit, cursor, add_to_pools);
}

static bool measure_pools(rf_trace *trace, struct job job, GError **error)
{
	size_t count = job.audit->costs->len;
	g_autofree struct rf_tally *seconds = g_new0(struct rf_tally, 3 * count);
	struct rf_tally *edges = seconds + count, *sums = edges + count;
	struct rf_pass pass = { visit_pools,
				&job,
				.tallies = seconds,
				.tally_count = count,
				.scratch_new = scratch_new,
				.scratch_free = scratch_free };
	bool done = rf_trace_run(trace, &pass, error);
	for (size_t i = 0; done && i < count; i++)
		rf_find_edge_seconds(&seconds[i], &edges[i]);
	job.edges = edges;
	pass.tallies = sums;
	done = done && rf_trace_run(trace, &pass, error);
	for (size_t i = 0; done && i < count; i++)
		rf_find_pool_peaks(&seconds[i], &edges[i], &sums[i], rf_audited_cost_at(job.audit, i)->pools);
	for (size_t i = 0; i < 3 * count; i++)
		rf_tally_clear(&seconds[i]);
	return done;
}

static bool compile_costs(rf_cost_audit *audit, const rf_policy *policy, const rf_trace *trace, GError **error)
{
	uint32_t ids = rf_names_count(rf_trace_names(trace, audit->pooled_by));
	audit->pool_count =
		rf_trace_summary(trace)->fields & RF_FIELD_BIT(audit->pooled_by) && ids <= RF_MOST_POOLS ? ids : 1;
	for (guint i = 0; i < audit->costs->len; i++) {
		struct rf_audited_cost *cost = rf_audited_cost_at(audit, i);
		cost->pools = g_new0(struct rf_cost_peaks, audit->pool_count);
		if (cost->kind == RF_AUDITED_NAMED_COST &&
		    !(cost->compiled = rf_compiled_cost_new(policy, cost->name, trace, 0, error)))
			return false;
		cost->decimals = cost->compiled ? cost->compiled->decimals : 0;
	}
	return true;
}

static rf_route_finder *find_routes(rf_caller_facts *facts, const rf_policy *policy, GError **error)
{
	const char *role = rf_unlogged_route_role(policy, rf_caller_facts_input(facts)->trace);
	if (!role)
		return rf_route_finder_new(facts, policy, error);
	rf_fail(error,
		"a cost that differs by route needs each request's %s, and the log gives none (if it has one, map it "
		"with --field %s=NAME)",
		role, role);
	return NULL;
}

/* The logged cost, which comes last, is often the same as total_tokens. */
static void mark_repeated_cost(rf_cost_audit *audit)
{
	struct rf_audited_cost *last = rf_audited_cost_at(audit, audit->costs->len - 1);
	for (const struct rf_audited_cost *cost = rf_audited_cost_at(audit, 1); cost < last; cost++)
		last->is_minor |= last->kind == RF_AUDITED_LOGGED_COST && cost->pools->total == last->pools->total &&
				  cost->pools->rolling == last->pools->rolling;
}

rf_cost_audit *rf_cost_audit_run(rf_input *input, const rf_policy *policy, const rf_log_settings *settings,
				 enum rf_field pooled_by, GError **error)
{
	g_autoptr(rf_cost_audit) audit = g_new0(rf_cost_audit, 1);
	audit->costs = g_array_new(false, false, sizeof(struct rf_audited_cost));
	audit->pooled_by = pooled_by;
	choose_costs(audit->costs, input->trace, policy, settings);
	if (audit->costs->len == 0)
		return g_steal_pointer(&audit);
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(rf_route_finder) routes = needs_routes(policy) ? find_routes(facts, policy, error) : NULL;
	struct job job = { audit, routes };
	if ((needs_routes(policy) && !routes) || !compile_costs(audit, policy, input->trace, error) ||
	    !measure_callers(input->trace, &job, error) || !rf_route_finder_check(routes, error) ||
	    !measure_pools(input->trace, job, error))
		return NULL;
	mark_repeated_cost(audit);
	return g_steal_pointer(&audit);
}

void rf_cost_audit_free(rf_cost_audit *audit)
{
	if (!audit)
		return;
	for (guint i = 0; i < audit->costs->len; i++) {
		g_free(rf_audited_cost_at(audit, i)->pools);
		rf_compiled_cost_free(rf_audited_cost_at(audit, i)->compiled);
	}
	g_array_unref(audit->costs);
	g_free(audit->callers);
	g_free(audit);
}
