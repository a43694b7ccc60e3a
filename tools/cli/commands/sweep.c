/* ratefit sweep: replays the logs against a token bucket of every listed rate and burst. */
#include "present/replay/sweep.h"
#include "cli/replay_options.h"

static const struct rf_option options[] = {
	{ "rate", "LIST", "the refill rates to try, such as 30/min,1/s,5/s" },
	{ "burst", "LIST", "the capacities to try, such as 10,20,50" },
	{ "cost", "COST", "what a request costs: 1, `logged`, or the name of a field or of the policy's cost" },
	{ "policy", "FILE",
	  "take the input settings, targets, costs and exempt callers from this policy, but not its limits" },
	{ NULL },
};

/* Reads one number of the bucket into a rule of its own, as a policy would give it. */
static bool parse_number(const char *key, const char *text, const char *cost_name, struct rf_rule *rule, GError **error)
{
	bool is_rate = g_str_equal(key, "rate");
	if (!cost_name && is_rate)
		return rf_parse_rate(text, &rule->rate, error);
	if (!cost_name)
		return rf_parse_count(text, &rule->burst, error) &&
		       (rule->burst > 0 || rf_fail(error, "a burst of 0 admits nothing (give 1 or more)"));
	g_autofree char *quoted = g_shell_quote(text);
	g_autofree char *spec =
		g_strdup_printf("token-bucket cost=%s %s=%s", cost_name, is_rate ? "rate" : "rate=1/s burst", quoted);
	g_autoptr(rf_limit) limit = rf_limit_parse(spec, error);
	if (limit)
		*rule = limit->rule;
	return limit != NULL;
}

/* Fills an array of struct rf_rule, and gives the bucket the decimals of the finest. */
static bool read_list(const rf_call *call, const char *name, rf_limit *bucket, GArray *rules, GError **error)
{
	const char *list = rf_call_value(call, name);
	if (!list || !*list)
		return rf_fail(error, "sweep needs --%s (try --rate 30/min,1/s,5/s --burst 10,20,50)", name);
	g_auto(GStrv) items = g_strsplit(list, ",", -1);
	for (char **item = items; *item; item++) {
		struct rf_rule rule = { 0 };
		if (!parse_number(name, g_strstrip(*item), bucket->cost_name, &rule, error))
			return rf_blame_option(name, error);
		rf_rule_refine(&bucket->rule, rule.decimals);
		g_array_append_val(rules, rule);
	}
	return true;
}

static bool read_grid(const rf_call *call, rf_limit *bucket, GArray *rates, GArray *bursts, GError **error)
{
	g_autoptr(GArray) rules = g_array_new(false, false, sizeof(struct rf_rule));
	if (!read_list(call, "rate", bucket, rules, error))
		return false;
	guint rate_count = rules->len;
	if (!read_list(call, "burst", bucket, rules, error))
		return false;
	for (guint i = 0; i < rules->len; i++) {
		struct rf_rule rule = g_array_index(rules, struct rf_rule, i);
		if (!rf_rule_refine(&rule, bucket->rule.decimals))
			return rf_fail(error,
				       "the rates and bursts differ too much in size (give them fewer decimals)");
		if (i < rate_count)
			g_array_append_val(rates, rule.rate);
		else
			g_array_append_val(bursts, rule.burst);
	}
	return true;
}

/* Returns the bucket whose numbers the sweep varies. */
static rf_limit *new_bucket(const rf_call *call, GError **error)
{
	const char *cost = rf_call_value(call, "cost");
	if (cost && !rf_is_cost_name(cost) && strcmp(cost, "logged") != 0 && strcmp(cost, "1") != 0) {
		rf_fail(error, "--cost: '%s' is not a cost that sweep takes (give 1, logged or a name)", cost);
		return NULL;
	}
	g_autofree char *spec = g_strconcat("token-bucket rate=1/s cost=", cost ? cost : "1", NULL);
	return rf_limit_parse(spec, error);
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
	g_autoptr(rf_limit) bucket = new_bucket(call, error);
	if (!bucket || !read_grid(call, bucket, rates, bursts, error))
		return RF_EXIT_ERROR;
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	if (!policy || !rf_policy_ask_for_limit(policy, bucket, error))
		return RF_EXIT_ERROR;
	rf_policy_clear_limits(policy);
	g_ptr_array_add(policy->limits, g_steal_pointer(&bucket));
	struct rf_sweep_request request = { .policy = policy,
					    .limit = policy->limits->pdata[0],
					    .rates = (const struct rf_rate *)rates->data,
					    .rate_count = rates->len,
					    .bursts = (const int64_t *)bursts->data,
					    .burst_count = bursts->len };
	bool done = rf_call_demand(call, &request.demand, error) && sweep_logs(call, &request, error);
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
