/* Describes how far to trust a recommendation: its rating, and a sentence for each reason. */
#include "present/policy/policy.h"
#include "present/recommend/internal.h"
#include "present/replay/scorecard.h"

static char *daily_need_words(const rf_recommendation *recommendation, const struct rf_confidence_reason *reason)
{
	const rf_policy *policy = recommendation->proposal->policy;
	return g_strdup_printf(
		"The need of " RF_CALLER_FORMAT ", which sets %s, moved between %s and %s from day to day%s.",
		rf_trace_caller(recommendation->input->trace, reason->caller),
		reason->tier < 0 || policy->tiers->len == 1 ? "the limit" : rf_policy_tier_name(policy, reason->tier),
		rf_count_words(reason->least).text, rf_count_words(reason->most).text,
		reason->kind == RF_CONFIDENCE_OUTLYING_NEED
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

static char *reason_words(const rf_recommendation *recommendation, const struct rf_confidence_reason *reason)
{
	int64_t count = reason->count, whole = reason->whole;
	switch (reason->kind) {
	case RF_CONFIDENCE_SHORT_LOG:
		return g_strdup_printf("The log covers under %s, which is too short to measure a rate.",
				       rf_duration_words(rf_least_traffic_us(recommendation)).text);
	case RF_CONFIDENCE_FEW_DAYS:
		return g_strdup_printf(
			"The log has traffic on only %s, so it misses weekly peaks (give it a week or more).",
			rf_counted(count, "day").text);
	case RF_CONFIDENCE_SCALED_QUOTA:
		return g_strdup(
			"The log has no whole period of a quota, which is therefore scaled up from part of one.");
	case RF_CONFIDENCE_FEW_CALLERS:
		return g_strdup_printf("With only %s, it says little about new ones.",
				       rf_counted(count, "caller").text);
	case RF_CONFIDENCE_SMALL_TIER:
		return g_strdup_printf("%s rests on only %s.",
				       rf_policy_tier_name(recommendation->proposal->policy, reason->tier),
				       rf_counted(count, "caller").text);
	case RF_CONFIDENCE_BACKTEST:
		return g_strdup_printf("On days that it had not seen, the procedure failed %s of %s (%s). "
				       "The limits above use every day, so that is their only blind test.",
				       rf_count_words(count).text, rf_counted(whole, "caller").text,
				       rf_share_words(count, whole).text);
	case RF_CONFIDENCE_SMALL_BACKTEST:
		return g_strdup_printf("Those days have only %s of the %s, so they test little.",
				       rf_count_words(count).text, rf_counted(whole, "request").text);
	case RF_CONFIDENCE_VARYING_NEED:
	case RF_CONFIDENCE_OUTLYING_NEED:
		return daily_need_words(recommendation, reason);
	case RF_CONFIDENCE_IMPLAUSIBLE_TIMES:
		return g_strdup("The stamps do not look like real arrival times.");
	case RF_CONFIDENCE_PROXY_ADDRESSES:
		return g_strdup("The callers look like proxies, each with many clients behind it.");
	case RF_CONFIDENCE_SHARED_IDENTITIES:
		return g_strdup("Some callers have many users behind them.");
	case RF_CONFIDENCE_ALREADY_THROTTLED:
		return g_strdup("A limit was in force, so callers may want more than they sent.");
	case RF_CONFIDENCE_GAPS:
		return g_strdup("The log has gaps, which may hide peaks.");
	case RF_CONFIDENCE_UNREADABLE:
		return g_strdup_printf("%s (%s) could not be read, so real traffic may be higher.",
				       rf_counted(count, "line").text, rf_share_words(count, whole).text);
	case RF_CONFIDENCE_COARSE_TIMES:
		return g_strdup("Stamps are whole seconds, which invent some bursts and hide others.");
	case RF_CONFIDENCE_SPREAD_OVER_REPLICAS:
		return g_strdup("The limits count on each caller being spread over the replicas. They are too tight if "
				"there are fewer, or if a caller keeps to one (--balancer hashed fits for that).");
	case RF_CONFIDENCE_LEFT_OUT:
		return left_out_words(reason->left_out);
	}
	g_assert_not_reached();
}

void rf_describe_recommended_trust(const rf_recommendation *recommendation, rf_node *result)
{
	static const char *const ratings[] = {
		[RF_RATING_LOW] = "low", [RF_RATING_FAIR] = "fair", [RF_RATING_GOOD] = "good"
	};
	const struct rf_confidence *confidence = &recommendation->confidence;
	const char *rating = ratings[confidence->rating];
	rf_node *section = rf_add_object(result, "trust", rf_words_printf("How far to trust it: %s", rating).text);
	rf_add(section, "level", NULL, rf_text(rating));
	rf_node *list = rf_add_list(section, "reasons", "");
	for (guint index = 0; index < confidence->reasons->len; index++) {
		const struct rf_confidence_reason *reason =
			&g_array_index(confidence->reasons, struct rf_confidence_reason, index);
		g_autofree char *words = reason_words(recommendation, reason);
		rf_say(list, reason->allows == RF_RATING_GOOD ? RF_PLAIN : RF_CAUTION, "%s", words);
	}
	const struct rf_targets *targets = &recommendation->proposal->policy->targets;
	if (rf_scorecard_passes(recommendation->proposal->card))
		rf_say(section, RF_PLAIN,
		       "Roll back if a legitimate caller with %s or more requests in %s has over %s of them refused.",
		       rf_count_words(MAX(targets->min_requests, 1)).text, rf_window_words(targets).text,
		       rf_share_spec(targets->rejection).text);
}
