/* ratefit sweep: replays the logs against a token bucket of every listed rate and burst. */
#include "present/replay/sweep.h"
#include "cli/replay_options.h"

static const struct rf_option options[] = {
	{ "rate", "LIST", "the refill rates to try, such as 30/min,1/s,5/s" },
	{ "burst", "LIST", "the capacities to try, such as 10,20,50" },
	{ "cost", "COST", "what a request costs: 1, or `logged` for the log's cost field" },
	{ "policy", "FILE",
	  "take the input settings, targets and exempt callers from this policy, but not its limits" },
	{ NULL },
};

static bool parse_rate(const char *text, void *rate, GError **error)
{
	return rf_parse_rate(text, rate, error);
}

static bool parse_burst(const char *text, void *burst, GError **error)
{
	return rf_parse_count(text, burst, error) &&
	       (*(int64_t *)burst > 0 || rf_fail(error, "a burst of 0 admits nothing (give 1 or more)"));
}

static bool read_list(const rf_call *call, const char *name, bool (*parse)(const char *, void *, GError **),
		      GArray *values, GError **error)
{
	const char *list = rf_call_value(call, name);
	if (!list || !*list)
		return rf_fail(error, "sweep needs --%s (try --rate 30/min,1/s,5/s --burst 10,20,50)", name);
	g_auto(GStrv) items = g_strsplit(list, ",", -1);
	g_array_set_size(values, g_strv_length(items));
	for (size_t index = 0; items[index]; index++)
		if (!parse(g_strstrip(items[index]), values->data + index * g_array_get_element_size(values), error))
			return rf_blame_option(name, error);
	return true;
}

/* Leaves the policy with one limit for all its tiers: the bucket whose numbers the sweep varies. */
static const rf_limit *set_bucket(const rf_call *call, rf_policy *policy, GError **error)
{
	const char *cost = rf_call_value(call, "cost");
	if (cost && strcmp(cost, "logged") != 0 && strcmp(cost, "1") != 0) {
		rf_fail(error, "--cost: '%s' is not a cost that sweep takes (give 1 or logged)", cost);
		return NULL;
	}
	rf_limit *bucket = rf_limit_new(&rf_token_bucket);
	bucket->rule.rate = (struct rf_rate){ 1, RF_SECOND_US };
	bucket->rule.burst = 1;
	bucket->cost_logged = g_strcmp0(cost, "logged") == 0;
	rf_policy_clear_limits(policy);
	g_ptr_array_add(policy->limits, bucket);
	return bucket;
}

static bool sweep_logs(rf_call *call, struct rf_sweep_request *request, GError **error)
{
	struct rf_candidate candidate = { .policy = request->policy, .scenario.demand = request->demand };
	rf_input *input = rf_call_read(call, request->policy->input, rf_candidate_fields(&candidate), error);
	if (!input)
		return false;
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(rf_sweep) sweep = rf_sweep_run(facts, request, error);
	if (!sweep)
		return false;
	g_autoptr(rf_node) result = rf_describe_sweep(sweep, request, input);
	return rf_call_print(call, result, error);
}

static enum rf_exit run(rf_call *call, GError **error)
{
	g_autoptr(GArray) rates = g_array_new(false, false, sizeof(struct rf_rate));
	g_autoptr(GArray) bursts = g_array_new(false, false, sizeof(int64_t));
	if (!read_list(call, "rate", parse_rate, rates, error) || !read_list(call, "burst", parse_burst, bursts, error))
		return RF_EXIT_ERROR;
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	if (!policy)
		return RF_EXIT_ERROR;
	struct rf_sweep_request request = { .policy = policy,
					    .limit = set_bucket(call, policy, error),
					    .rates = (const struct rf_rate *)rates->data,
					    .rate_count = rates->len,
					    .bursts = (const int64_t *)bursts->data,
					    .burst_count = bursts->len };
	bool done = request.limit && rf_call_demand(call, &request.demand, error) && sweep_logs(call, &request, error);
	return done ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_sweep = {
	.name = "sweep",
	.operands = "INPUT... --rate LIST --burst LIST",
	.summary = "replay every token bucket of a rate and burst grid, in one pass",
	.description = "Gives each caller a token bucket of every listed rate and burst, and counts what each bucket "
		       "would have refused and how many callers it fails. The tightest buckets that fail no caller "
		       "come first.",
	.examples = (const char *const[]){ "ratefit sweep access.log --rate 30/min,1/s,5/s --burst 10,20,50,100",
					   "ratefit sweep calls.csv --field cost=in+out --cost logged "
					   "--rate 200k/min,400k/min --burst 400k,1M --csv",
					   NULL },
	.options = (const struct rf_option *const[]){ options, rf_target_options, rf_demand_options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = run,
};
