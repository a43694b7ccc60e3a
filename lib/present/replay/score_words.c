/* The sentence that explains each score of a scorecard. */
#include "present/replay/scorecard.h"

const char *rf_target_key(enum rf_target target)
{
	static const char *const keys[] = {
		[RF_TARGET_REJECTION] = "rejection",
		[RF_TARGET_UTILIZATION_P95] = "utilization_p95",
		[RF_TARGET_UTILIZATION_FLOOR] = "utilization_floor",
		[RF_TARGET_DELAY_P95] = "delay_p95",
		[RF_TARGET_DELAY_MAX] = "delay_max",
		[RF_TARGET_LOST] = "lost",
		[RF_TARGET_RECOVERY_P95] = "recovery_p95",
		[RF_TARGET_QUEUE_P95] = "queue_p95",
		[RF_TARGET_QUEUE_MAX] = "queue_max",
		[RF_TARGET_LATENCY_P95] = "latency_p95",
		[RF_TARGET_LATENCY_MAX] = "latency_max",
		[RF_TARGET_QUOTA] = "quota",
		[RF_TARGET_MAY_FAIL] = "may_fail",
		[RF_TARGET_CAPACITY_RATE] = "capacity",
		[RF_TARGET_CAPACITY_CONCURRENCY] = "capacity",
		[RF_TARGET_UNREADABLE] = "unreadable",
	};
	return keys[target];
}

static struct rf_words window_words(const struct rf_targets *targets, const rf_zone *zone, int64_t begin_us)
{
	if (targets->window_us == RF_WHOLE_LOG_US)
		return (struct rf_words){ "over the whole log" };
	if (targets->window_us == RF_DAY_US)
		return rf_words_printf("on %s", rf_day_words(rf_zone_day(zone, begin_us)).text);
	return rf_words_printf("in the %s from %s", rf_duration_spec(targets->window_us).text,
			       rf_time_words(zone, begin_us).text);
}

struct rf_words rf_worst_window_words(const rf_outcome *outcome, const struct rf_caller_outcome *caller)
{
	return rf_words_printf(
		"%s%s", window_words(&outcome->policy->targets, outcome->input->zone, caller->worst_begin_us).text,
		caller->worst_is_of_limit ? " under one limit" : "");
}

static const char *no_value_words(rf_node *owner, const struct rf_score *score)
{
	switch (score->no_value_reason) {
	case RF_NO_VALUE_NO_REQUESTS:
		return "No request in the log is on this tier.";
	case RF_NO_VALUE_ALL_EXCUSED:
		return "Every caller of this tier is excused.";
	case RF_NO_VALUE_LIMIT_UNUSED:
		return rf_keep_printf(owner, "No request that is judged meets %s.", score->limit_label);
	case RF_NO_VALUE_NONE_ADMITTED:
		return "No request of this tier is admitted.";
	case RF_NO_VALUE_NONE_REFUSED:
		return "No request is refused, so none has to wait.";
	case RF_NO_VALUE_NONE_RECOVERS:
		return rf_keep_printf(
			owner, "Of %s, none ever succeeds (give this tier's clients more attempts or a longer wait).",
			rf_counted(score->count, "refused request").text);
	case RF_NO_VALUE_NO_CLIENTS:
		return rf_keep_printf(owner,
				      "No client is set to retry, so nothing recovers from %s (give the policy a "
				      "clients section, or try --clients 'retry-after attempts=3').",
				      rf_counted(score->count, "refusal").text);
	case RF_NO_VALUE_NO_DURATIONS:
		return "The log has no durations, so requests in flight cannot be counted (map them with --field "
		       "duration=NAME, or give the capacity as a rate, such as 500/s).";
	case RF_NO_VALUE_NO_LATENCY:
		return "The log has no durations, so there is no latency (map them with --field duration=NAME, or give "
		       "each provider a `duration`, such as 2s).";
	case RF_NO_VALUE_NONE_SERVED:
		return "No request of this tier is served.";
	case RF_HAS_VALUE:
		break;
	}
	return NULL;
}

/* "3 of 80 requests (3.8%)" */
static const char *part_words(rf_node *owner, const struct rf_score *score, const char *noun)
{
	return rf_keep_printf(owner, "%s of %s (%s)", rf_count_words(score->count).text,
			      rf_counted(score->whole, noun).text, rf_share_words(score->count, score->whole).text);
}

static const char *rejection_words(rf_node *owner, const struct rf_score *score, const struct rf_targets *targets,
				   const rf_input *input)
{
	const char *worst = "";
	if (score->worst_caller != RF_NO_NAME) {
		struct rf_words refused = rf_count_words(score->worst.worst_refused);
		struct rf_words requests = rf_counted(score->worst.worst_requests, "request");
		const char *part =
			score->limit_label
				? rf_keep_printf(owner, ": the limit '%s' refused %s of the %s that it saw",
						 score->limit_label, refused.text, requests.text)
				: rf_keep_printf(owner, ", with %s of %s refused", refused.text, requests.text);
		worst = rf_keep_printf(owner, " The worst hit is " RF_CALLER_FORMAT "%s %s.",
				       rf_trace_caller(input->trace, score->worst_caller), part,
				       window_words(targets, input->zone, score->worst.worst_begin_us).text);
	}
	return rf_keep_printf(owner, "%s of %s %s more than %s refused in %s%s.%s", rf_count_words(score->count).text,
			      rf_counted(score->whole, "caller").text, score->count == 1 ? "has" : "have",
			      rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
			      score->is_tolerated ? ", which may_fail allows" : "", worst);
}

static const char *utilization_words(rf_node *owner, const struct rf_score *score)
{
	bool is_floor = score->target == RF_TARGET_UTILIZATION_FLOOR;
	const char *verdict = is_floor ? "Too loose: " : "Too tight: ";
	return rf_keep_printf(owner, "%s%s is %s used at the 95th percentile of requests, against at %s %s.",
			      score->grade == RF_GRADE_MISSED ? verdict : "", score->limit_label,
			      rf_share_spec(score->value.share).text, is_floor ? "least" : "most",
			      rf_share_spec(score->bound.share).text);
}

struct rf_words rf_run_out_words(int64_t lasts_us, int64_t period_us)
{
	if (lasts_us < RF_DAY_US)
		return rf_words_printf("after %s", rf_duration_words(lasts_us).text);
	if (lasts_us >= period_us)
		return rf_words_printf("after %s", rf_counted(lasts_us / RF_DAY_US, "day").text);
	return rf_words_printf("on day %s of %s", rf_count_words(lasts_us / RF_DAY_US + 1).text,
			       rf_count_words(rf_ceil_div(period_us, RF_DAY_US)).text);
}

/* An estimate is given to three digits, rounded up. */
static struct rf_words estimate_words(int64_t amount, int decimals)
{
	int64_t step = 1;
	while (amount / step >= 1000)
		step *= 10;
	return rf_decimal_words(rf_add_saturating(amount, step - 1) / step * step, decimals);
}

static const char *quota_words(rf_node *owner, const struct rf_score *score, const rf_policy *policy,
			       const rf_input *input)
{
	const struct rf_shortfall *shortfall = score->shortfall;
	const rf_limit *limit = shortfall->limit;
	const rf_tier *named = rf_policy_org_tier(policy, score->org);
	const char *who = named && named->org[1] ? named->org[1] : score->org;
	if (rf_limit_is_per(limit, "all"))
		who = "all traffic together";
	else if (!who)
		who = rf_keep_printf(owner, RF_CALLER_FORMAT, rf_trace_caller(input->trace, shortfall->caller));
	const char *name = score->limit->tier < 0 ? score->limit_label : limit->name;
	return rf_keep_printf(
		owner, "At the log's pace, %s uses up %s %s%s%s %s, and needs %s.%s%s", who,
		rf_decimal_words(shortfall->count, shortfall->decimals).text, rf_limit_unit(limit),
		strchr(rf_rule_rate_spec(&limit->rule).text, '/'), name ? rf_keep_printf(owner, " (%s)", name) : "",
		rf_run_out_words(shortfall->lasts_us, limit->rule.rate.period_us).text,
		estimate_words(shortfall->need, shortfall->decimals).text,
		score->count > 1 ? rf_keep_printf(owner, " %s more run%s out too.",
						  rf_count_words(score->count - 1).text, score->count == 2 ? "s" : "")
				 : "",
		score->is_tolerated ? " may_fail allows that." : "");
}

const char *rf_score_words(rf_node *owner, const struct rf_score *score, const rf_policy *policy, const rf_input *input)
{
	const struct rf_targets *targets = &policy->targets;
	if (score->no_value_reason != RF_HAS_VALUE)
		return no_value_words(owner, score);
	switch (score->target) {
	case RF_TARGET_REJECTION:
		return rejection_words(owner, score, targets, input);
	case RF_TARGET_UTILIZATION_P95:
	case RF_TARGET_UTILIZATION_FLOOR:
		return utilization_words(owner, score);
	case RF_TARGET_DELAY_P95:
		return rf_keep_printf(owner, "%s are held longer than %s; 5%% may.",
				      part_words(owner, score, "admitted request"),
				      rf_duration_words(score->bound.integer).text);
	case RF_TARGET_DELAY_MAX:
		return rf_keep_printf(owner, "The longest hold is %s, against at most %s.",
				      rf_duration_words(score->value.integer).text,
				      rf_duration_words(score->bound.integer).text);
	case RF_TARGET_LOST:
		return rf_keep_printf(owner, "%s %s never served%s.", part_words(owner, score, "request"),
				      score->count == 1 ? "is" : "are",
				      score->count && !score->has_clients ? ", as no client is set to retry" : "");
	case RF_TARGET_RECOVERY_P95:
		return rf_keep_printf(owner, "%s take longer than %s; 5%% may.",
				      part_words(owner, score, "recovered request"),
				      rf_duration_words(score->bound.integer).text);
	case RF_TARGET_QUEUE_P95:
		return rf_keep_printf(owner, "%s %s in queues for longer than %s; 5%% may.",
				      part_words(owner, score, "request"), score->count == 1 ? "waits" : "wait",
				      rf_duration_words(score->bound.integer).text);
	case RF_TARGET_LATENCY_P95:
		return rf_keep_printf(owner, "%s %s longer than %s from end to end; 5%% may.",
				      part_words(owner, score, "served request"), score->count == 1 ? "takes" : "take",
				      rf_duration_words(score->bound.integer).text);
	case RF_TARGET_QUEUE_MAX:
	case RF_TARGET_LATENCY_MAX:
		return rf_keep_printf(owner, "The longest %s is %s, against at most %s.",
				      score->target == RF_TARGET_QUEUE_MAX ? "wait in queues" : "latency",
				      rf_duration_words(score->value.integer).text,
				      rf_duration_words(score->bound.integer).text);
	case RF_TARGET_QUOTA:
		return quota_words(owner, score, policy, input);
	case RF_TARGET_MAY_FAIL:
		return rf_keep_printf(owner, "%s of %s %s the rejection target; %s may.",
				      rf_count_words(score->count).text, rf_counted(score->whole, "caller").text,
				      score->count == 1 ? "fails" : "fail",
				      rf_count_words(rf_callers_that_may_fail(targets, score->whole)).text);
	case RF_TARGET_CAPACITY_RATE:
		return rf_keep_printf(owner, "The backend gets %s in the %s from %s, and can take %s.",
				      rf_counted(score->value.integer, "request").text,
				      rf_duration_words(score->peak.end_us - score->peak.begin_us).text,
				      rf_time_words(input->zone, score->peak.begin_us).text,
				      rf_rate_spec(targets->capacity_rate).text);
	case RF_TARGET_CAPACITY_CONCURRENCY:
		return rf_keep_printf(owner, "The backend has up to %s in flight, and can take %s.",
				      rf_counted(score->value.integer, "request").text,
				      rf_count_words(score->bound.integer).text);
	case RF_TARGET_UNREADABLE:
		break;
	}
	return rf_keep_printf(owner, "%s cannot be read, against at most %s.", part_words(owner, score, "line"),
			      rf_share_spec(score->bound.share).text);
}
