/* A sweep as a result: every pair for scripts, and for people the frontier before the pairs. */
#include "present/replay/sweep.h"

#include "present/replay/totals.h"

struct pair_row {
	const char *rate, *most_refused;
	double rate_per_s;
	struct rf_fixed_point burst, allowance;
	int64_t refused, callers_refused, callers_failing;
	struct rf_share refused_share;
};

#define AT(member) offsetof(struct pair_row, member)

static struct rf_column total_column(enum rf_total total, enum rf_type type, size_t offset)
{
	return (struct rf_column){ rf_total_key(total), rf_total_label(total), type, offset };
}

static void set_columns(struct rf_table *table, rf_node *owner)
{
	const struct rf_column columns[] = {
		{ "rate", "Rate", RF_TEXT, AT(rate) },
		{ "rate_per_s", NULL, RF_REAL, AT(rate_per_s) },
		{ "burst", "Burst", RF_DECIMAL, AT(burst) },
		{ "allowance", "Most in a minute", RF_DECIMAL, AT(allowance) },
		total_column(RF_TOTAL_REFUSED, RF_COUNT, AT(refused)),
		total_column(RF_TOTAL_REFUSED_SHARE, RF_SHARE, AT(refused_share)),
		total_column(RF_TOTAL_CALLERS_REFUSED, RF_COUNT, AT(callers_refused)),
		total_column(RF_TOTAL_CALLERS_FAILING, RF_COUNT, AT(callers_failing)),
		{ "most_refused", NULL, RF_CALLER, AT(most_refused) },
	};
	rf_set_columns(table, columns, G_N_ELEMENTS(columns), owner);
}

static struct pair_row *make_rows(const rf_sweep *sweep, const struct rf_sweep_request *request, const rf_input *input,
				  rf_node *result)
{
	struct pair_row *rows =
		rf_keep(result, g_new(struct pair_row, request->rate_count * request->burst_count), g_free);
	int64_t requests = rf_sweep_demand(sweep, RF_ALL_TIERS).requests;
	for (size_t rate = 0; rate < request->rate_count; rate++) {
		struct rf_rule exact = { .rate = request->rates[rate], .decimals = request->limit->rule.decimals };
		const char *words = rf_keep_printf(result, "%s", rf_rule_rate_spec(&exact).text);
		for (size_t burst = 0; burst < request->burst_count; burst++) {
			struct rf_sweep_counts counts = rf_sweep_at(sweep, RF_ALL_TIERS, rate, burst);
			rows[rate * request->burst_count + burst] = (struct pair_row){
				.rate = words,
				.rate_per_s = (double)exact.rate.count * RF_SECOND_US / (double)exact.rate.period_us /
					      (double)rf_power_of_ten(exact.decimals),
				.burst = { request->bursts[burst], exact.decimals },
				.allowance = { rf_limiter_allowance(rf_sweep_limiter(sweep, rate, burst), RF_MINUTE_US),
					       exact.decimals },
				.refused = counts.refused,
				.refused_share = { counts.refused, requests },
				.callers_refused = counts.callers_refused,
				.callers_failing = counts.callers_failing,
				.most_refused =
					counts.hit_count ? rf_trace_caller(input->trace, counts.hit[0].caller) : NULL,
			};
		}
	}
	return rows;
}

rf_node *rf_describe_sweep(const rf_sweep *sweep, const struct rf_sweep_request *request, const rf_input *input)
{
	rf_node *result = rf_object_new();
	struct rf_sweep_demand demand = rf_sweep_demand(sweep, RF_ALL_TIERS);
	size_t count = request->rate_count * request->burst_count;
	struct pair_row *rows = make_rows(sweep, request, input, result);
	GArray *tightest = rf_keep(result, rf_sweep_frontier(sweep), (GDestroyNotify)g_array_unref);
	struct rf_table frontier = { .rows = rows,
				     .row_bytes = sizeof(*rows),
				     .row_count = tightest->len,
				     .order = (const uint32_t *)tightest->data };
	set_columns(&frontier, result);
	rf_add(result, "requests", NULL, rf_count(demand.requests));
	rf_add(result, "caller_count", NULL, rf_count(demand.callers));
	rf_say(result, RF_PLAIN, "Replayed %s from %s against %s%s%s.", rf_counted(demand.requests, "request").text,
	       rf_counted(demand.callers, "caller").text, rf_counted((int64_t)count, "token bucket").text,
	       request->limit->cost_name ? ", in " : "", request->limit->cost_name ? request->limit->cost_name : "");
	if (!frontier.row_count)
		rf_say(result, RF_CAUTION,
		       "Every one of them fails some caller (try larger numbers, or let `ratefit recommend` search).");
	rf_add_table(result, "frontier", "The tightest that fail no caller", &frontier);
	struct rf_table pairs = frontier;
	pairs.order = NULL;
	pairs.row_count = count;
	pairs.main = true;
	rf_add_table(result, "candidates", "Every bucket", &pairs);
	return result;
}
