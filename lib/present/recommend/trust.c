/* Describes how far to trust a recommendation: a sentence for each reason. */
#include "present/policy/policy.h"
#include "present/recommend/internal.h"
#include "present/replay/scorecard.h"

static char *daily_need_words(const rf_recommendation *recommendation, const struct rf_trust_reason *reason)
{
	const rf_policy *policy = recommendation->proposal->policy;
	return g_strdup_printf(
		"What " RF_CALLER_FORMAT ", which sets %s, sent at its peak moved between %s and %s from day to day%s.",
		rf_trace_caller(recommendation->input->trace, reason->caller),
		reason->tier < 0 || policy->tiers->len == 1 ? "the limit" : rf_policy_tier_name(policy, reason->tier),
		rf_count_words(reason->least).text, rf_count_words(reason->most).text,
		reason->kind == RF_TRUST_OUTLYING_NEED
			? ", and its highest day exceeds the next by more than the margin"
			: "");
}

static char *left_out_words(struct rf_left_out left_out)
{
	g_autofree char *items =
		g_strconcat(left_out.retries ? "; retries (add --clients)" : "",
			    left_out.capacity ? "; what the backend can take (add --target capacity=RATE)" : "",
			    left_out.concurrency ? "; concurrency (log each request's duration)" : "", NULL);
	return g_strdup_printf("Not taken into account:%s.", items + 1);
}

static char *reason_words(const rf_recommendation *recommendation, const struct rf_trust_reason *reason)
{
	int64_t count = reason->count, whole = reason->whole;
	switch (reason->kind) {
	case RF_TRUST_SHORT_LOG:
		return g_strdup_printf(
			"Too little data: %s of traffic cannot measure a rate, so take the rates as a guess (give at "
			"least %s, and better a week).",
			rf_duration_words(recommendation->traffic.end_us - recommendation->traffic.begin_us).text,
			rf_duration_words(rf_least_traffic_us(recommendation)).text);
	case RF_TRUST_UNDER_A_DAY:
		return g_strdup("The log covers under half a day, which is too little for a daily quota or a forecast "
				"(give it a week or more).");
	case RF_TRUST_FEW_DAYS:
		return g_strdup_printf(
			"The log has traffic on only %s, so it misses weekly peaks%s (give it a week or more).",
			rf_counted(count, "day").text, count == 1 ? " and cannot tell a botnet from customers" : "");
	case RF_TRUST_SCALED_QUOTA:
		return g_strdup(
			"The log has no whole period of a quota, which is therefore scaled up from part of one.");
	case RF_TRUST_FEW_CALLERS:
		return g_strdup_printf("With only %s, it says little about new ones.",
				       rf_counted(count, "caller").text);
	case RF_TRUST_SMALL_TIER:
		return g_strdup_printf("%s rests on only %s.",
				       rf_policy_tier_name(recommendation->proposal->policy, reason->tier),
				       rf_counted(count, "caller").text);
	case RF_TRUST_BACKTEST:
		return g_strdup_printf("On days that it had not seen, the procedure failed %s of %s (%s). "
				       "The limits above use every day, so that is their only blind test.",
				       rf_count_words(count).text, rf_counted(whole, "caller").text,
				       rf_share_words(count, whole).text);
	case RF_TRUST_SMALL_BACKTEST:
		return g_strdup_printf("Those days have only %s of the %s, so they test little.",
				       rf_count_words(count).text, rf_counted(whole, "request").text);
	case RF_TRUST_VARYING_NEED:
	case RF_TRUST_OUTLYING_NEED:
		return daily_need_words(recommendation, reason);
	case RF_TRUST_IMPLAUSIBLE_TIMES:
		return g_strdup("The stamps do not look like real arrival times.");
	case RF_TRUST_PROXY_ADDRESSES:
		return g_strdup("The callers look like proxies, each with many clients behind it.");
	case RF_TRUST_SHARED_IDENTITIES:
		return g_strdup("Some callers have many users behind them.");
	case RF_TRUST_ALREADY_THROTTLED:
		return g_strdup("A limit was in force, so callers may want more than they sent.");
	case RF_TRUST_GAPS:
		return g_strdup("The log has gaps, which may hide peaks.");
	case RF_TRUST_UNREADABLE:
		return g_strdup_printf("%s (%s) could not be read, so real traffic may be higher.",
				       rf_counted(count, "line").text, rf_share_words(count, whole).text);
	case RF_TRUST_COARSE_TIMES:
		return g_strdup("Stamps are whole seconds, which invent some bursts and hide others.");
	case RF_TRUST_SPREAD_OVER_REPLICAS:
		return g_strdup("The limits count on each caller being spread over the replicas. They are too tight if "
				"there are fewer, or if a caller keeps to one (--balancer hashed fits for that).");
	case RF_TRUST_LEFT_OUT:
		return left_out_words(reason->left_out);
	}
	g_assert_not_reached();
}

void rf_say_if_too_little(const rf_recommendation *recommendation, rf_node *parent)
{
	for (guint index = 0; index < recommendation->trust->len; index++) {
		const struct rf_trust_reason *reason =
			&g_array_index(recommendation->trust, struct rf_trust_reason, index);
		if (reason->kind <= RF_TRUST_SCALED_QUOTA)
			rf_say(parent, RF_CAUTION, "%s",
			       (char *)rf_keep(parent, reason_words(recommendation, reason), g_free));
	}
}

void rf_describe_recommended_trust(const rf_recommendation *recommendation, rf_node *result)
{
	rf_node *section = rf_add_object(result, "trust", "How far to trust it");
	rf_node *list = rf_add_list(section, "reasons", "");
	for (guint index = 0; index < recommendation->trust->len; index++) {
		const struct rf_trust_reason *reason =
			&g_array_index(recommendation->trust, struct rf_trust_reason, index);
		g_autofree char *words = reason_words(recommendation, reason);
		rf_say(list, reason->is_caution ? RF_CAUTION : RF_PLAIN, "%s", words);
	}
	const struct rf_targets *targets = &recommendation->proposal->policy->targets;
	if (rf_scorecard_passes(recommendation->proposal->card))
		rf_say(section, RF_PLAIN,
		       "Roll back if a legitimate caller with %s or more requests in %s has over %s of them refused.",
		       rf_count_words(MAX(targets->min_requests, 1)).text, rf_window_words(targets).text,
		       rf_share_spec(targets->rejection).text);
}
