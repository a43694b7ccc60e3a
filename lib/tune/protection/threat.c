/* Decides imagined requests with the limiters themselves, stage by stage as a replay does. */
#include "tune/protection/threat.h"

#include "policy/costs.h"

static struct rf_fixed_point mean_cost(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	const struct rf_fixed_point *named = limit->cost_name && traffic->named_costs
						     ? g_hash_table_lookup(traffic->named_costs, limit->cost_name)
						     : NULL;
	return named ? *named : (struct rf_fixed_point){ traffic->cost, 0 };
}

static int64_t cost_of(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	int64_t cost = rf_limit_cost(limit, traffic->route);
	struct rf_fixed_point mean = mean_cost(limit, traffic);
	return cost == RF_ABSENT ? mean.digits : rf_cost_with_decimals(cost, mean.decimals);
}

/* The rule in the decimals of cost_of(). An imagined request reserves just what it costs. */
static struct rf_rule rule_of(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	struct rf_rule rule = limit->rule;
	rf_rule_refine(&rule, mean_cost(limit, traffic).decimals);
	rule.on_completion &= !rule.reserves;
	rule.reserves = false;
	return rule;
}

GPtrArray *rf_limits_seeing(const GPtrArray *limits, const struct rf_threat_traffic *traffic)
{
	GPtrArray *seeing = g_ptr_array_new();
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = limits->pdata[index];
		if (rf_limit_covers(limit, traffic->route) && !limit->only && !limit->anonymous &&
		    cost_of(limit, traffic))
			g_ptr_array_add(seeing, limit);
	}
	return seeing;
}

struct counter {
	struct rf_limiter limiter;
	int64_t state[RF_STATE_WORDS], cost;
	int stage;
	struct rf_verdict verdict;
	GArray *ends_us; /* of the requests that it admitted, if the limiter must be told of them */
	guint ended;
};

static void finish_due_requests(struct counter *counter, int64_t now_us)
{
	const int64_t *ends_us = (const int64_t *)counter->ends_us->data;
	for (; counter->ended < counter->ends_us->len && ends_us[counter->ended] <= now_us; counter->ended++)
		rf_limiter_finish(&counter->limiter, counter->state, ends_us[counter->ended], counter->cost);
}

static bool decide_stage(struct counter *first, const struct counter *end, int64_t now_us, int64_t end_us)
{
	bool admitted = true;
	for (struct counter *counter = first; counter < end; counter++) {
		finish_due_requests(counter, now_us);
		counter->verdict = rf_limiter_peek(&counter->limiter, counter->state, now_us, counter->cost);
		admitted &= rf_admits(counter->verdict);
	}
	for (struct counter *counter = first; counter < end; counter++) {
		enum rf_admission refusal = rf_admits(counter->verdict) ? RF_REFUSED_ELSEWHERE : RF_REFUSED_HERE;
		rf_limiter_commit(&counter->limiter, counter->state, now_us, counter->cost,
				  admitted ? RF_ADMITTED : refusal);
		if (admitted && counter->limiter.needs_finish)
			g_array_append_val(counter->ends_us, end_us);
	}
	return admitted;
}

static bool decide(struct counter *counters, size_t count, int64_t now_us, int64_t end_us)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && counters[end].stage == counters[first].stage)
			end++;
		if (!decide_stage(counters + first, counters + end, now_us, end_us))
			return false;
	}
	return true;
}

/* The counters of one array of limits. */
struct counters {
	struct counter *all;
	size_t count;
	int64_t duration_us;
};

static struct counters new_counters(const GPtrArray *limits, const struct rf_threat_traffic *traffic,
				    int64_t duration_us)
{
	struct counters counters = { g_new0(struct counter, limits->len), 0, duration_us };
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		struct counter *counter = &counters.all[counters.count];
		struct rf_rule rule = rule_of(limit, traffic);
		if (!rf_limiter_init(&counter->limiter, &rule, traffic->zone, NULL))
			continue;
		counter->cost = cost_of(limit, traffic);
		counter->stage = limit->stage;
		counter->ends_us = g_array_new(false, false, sizeof(int64_t));
		counters.count++;
	}
	return counters;
}

static void clear_counters(struct counters *counters)
{
	for (struct counter *counter = counters->all; counter < counters->all + counters->count; counter++) {
		rf_limiter_reset(&counter->limiter, counter->state);
		g_array_unref(counter->ends_us);
	}
	g_free(counters->all);
}

/* The first counters are ours, and the others those of the providers, in turn. */
static bool passes(const struct counters *path, size_t length, int64_t now_us)
{
	if (!decide(path->all, path->count, now_us, now_us + path->duration_us))
		return false;
	for (size_t i = 1; i < length; i++)
		if (decide(path[i].all, path[i].count, now_us, now_us + path[i].duration_us))
			return true;
	return length == 1;
}

int64_t rf_threat_admitted(const GPtrArray *limits, const GArray *chain, const struct rf_threat_traffic *traffic,
			   int64_t sent, int64_t span_us)
{
	size_t length = 1 + (chain ? chain->len : 0);
	if (length == 1 && limits->len == 0)
		return sent;
	g_autofree struct counters *path = g_new(struct counters, length);
	path[0] = new_counters(limits, traffic, traffic->duration_us);
	for (size_t i = 1; i < length; i++) {
		const struct rf_threat_provider *provider = &g_array_index(chain, struct rf_threat_provider, i - 1);
		path[i] = new_counters(provider->limits, traffic, provider->duration_us);
	}
	int64_t admitted = 0;
	for (int64_t request = 0; request < sent; request++)
		admitted += passes(path, length, traffic->midnight_us + (int64_t)((rf_int128)request * span_us / sent));
	for (size_t i = 0; i < length; i++)
		clear_counters(&path[i]);
	return admitted;
}

static bool paces(const struct rf_rule *rule)
{
	return !rf_rule_caps_concurrency(rule) && rule->rate.period_us < RF_DAY_US;
}

int64_t rf_paced_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic)
{
	rf_int128 least = RF_MOST_COUNT;
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		if (!paces(&limit->rule))
			continue;
		rf_int128 most = (rf_int128)rule_of(limit, traffic).rate.count * RF_DAY_US /
				 limit->rule.rate.period_us / cost_of(limit, traffic);
		least = MIN(least, most);
	}
	return least == RF_MOST_COUNT ? RF_ABSENT : (int64_t)least;
}

static rf_int128 most_in_a_day(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	const struct rf_rule refined = rule_of(limit, traffic), *rule = &refined;
	int64_t cost = cost_of(limit, traffic);
	if (cost > rf_rule_capacity(rule) && !rule->on_completion)
		return 0;
	if (rf_rule_caps_concurrency(rule))
		return (rf_int128)(rule->max / cost) * RF_DAY_US / MAX(traffic->duration_us, 1);
	if (paces(rule))
		return RF_MOST_COUNT;
	return (rf_rule_has_burst(rule) ? rf_rule_allowance(rule, RF_DAY_US) : rule->rate.count) / cost;
}

int64_t rf_admitted_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic, int64_t sent)
{
	for (guint index = 0; index < limits->len; index++) {
		rf_int128 most = most_in_a_day(limits->pdata[index], traffic);
		sent = (int64_t)MIN(sent, most);
	}
	return sent;
}
