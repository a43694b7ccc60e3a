/* The rules that rate a recommendation low, fair or good. Each adds its reason, in the order that people read. */
#include "tune/recommend/proposal.h"

#define LEAST_HORIZONS 10
#define ENOUGH_DAYS 7
#define ENOUGH_CALLERS 20
#define ENOUGH_IN_A_TIER 5

/* A backtest that fails more than these shares of its callers is rated low, or fair. */
static const struct rf_share many_failing = { 5, 100 }, some_failing = { 1, 100 };
static const struct rf_share many_unreadable = { 1, 100 };
/* A backtest with under one in so many of the requests tests little. */
#define SMALL_BACKTEST_DIVISOR 50

int64_t rf_least_traffic_us(const rf_recommendation *recommendation)
{
	return LEAST_HORIZONS * recommendation->request.horizon_us;
}

bool rf_is_too_short(const rf_recommendation *recommendation)
{
	return recommendation->traffic.end_us - recommendation->traffic.begin_us < rf_least_traffic_us(recommendation);
}

static void add_reason(struct rf_confidence *confidence, struct rf_confidence_reason reason)
{
	confidence->rating = MIN(confidence->rating, reason.allows);
	g_array_append_val(confidence->reasons, reason);
}

static bool has_scaled_quota(const rf_proposal *proposal)
{
	for (guint index = 0; index < proposal->fits->len; index++)
		if (rf_fit_at(proposal, index)->days_seen && rf_fit_at(proposal, index)->requests)
			return true;
	return false;
}

static void rate_duration(const rf_recommendation *recommendation, struct rf_confidence *confidence)
{
	int64_t days = recommendation->days;
	if (rf_is_too_short(recommendation))
		add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_SHORT_LOG, RF_RATING_LOW });
	else if (days < ENOUGH_DAYS)
		add_reason(confidence,
			   (struct rf_confidence_reason){ RF_CONFIDENCE_FEW_DAYS,
							  days < 2 ? RF_RATING_LOW : RF_RATING_FAIR, .count = days });
	if (has_scaled_quota(recommendation->proposal))
		add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_SCALED_QUOTA, RF_RATING_FAIR });
}

static void rate_caller_counts(const rf_proposal *proposal, struct rf_confidence *confidence)
{
	int64_t callers = proposal->outcome->total.callers;
	if (callers < ENOUGH_CALLERS) {
		add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_FEW_CALLERS, RF_RATING_FAIR,
								      .count = callers });
		return;
	}
	for (guint place = 0; place < proposal->policy->tiers->len; place++) {
		int tier = proposal->tier_order[place];
		const rf_fit *fit = proposal->main_fit[tier];
		if (fit && fit->callers && fit->callers < ENOUGH_IN_A_TIER)
			add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_SMALL_TIER, RF_RATING_GOOD,
									      .count = fit->callers, .tier = tier });
	}
}

static enum rf_rating backtest_rating(const rf_backtest *backtest)
{
	const struct rf_counts *all = &backtest->all;
	if (rf_exceeds(all->callers_failing, many_failing, all->callers))
		return RF_RATING_LOW;
	if (backtest->known.callers_failing || rf_exceeds(all->callers_failing, some_failing, all->callers))
		return RF_RATING_FAIR;
	return RF_RATING_GOOD;
}

static void rate_backtest(const rf_recommendation *recommendation, struct rf_confidence *confidence)
{
	const rf_backtest *backtest = recommendation->backtest;
	if (!backtest)
		return;
	const struct rf_counts *all = &backtest->all;
	add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_BACKTEST, backtest_rating(backtest),
							      .count = all->callers_failing, .whole = all->callers });
	int64_t requests = recommendation->proposal->outcome->total.requests;
	if (all->requests < requests / SMALL_BACKTEST_DIVISOR)
		add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_SMALL_BACKTEST, RF_RATING_LOW,
								      .count = all->requests, .whole = requests });
}

/* If a limiting caller's highest day exceeds its next by more than the margin, a day to come may do so again. */
static void rate_daily_needs(const rf_proposal *proposal, struct rf_confidence *confidence)
{
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		const struct rf_limiting_caller *limiting_caller = &fit->count_limiting_caller;
		if (!limiting_caller->daily_needs.measured)
			limiting_caller = &fit->burst_limiting_caller;
		const struct rf_daily_needs *needs = &limiting_caller->daily_needs;
		if (!needs->others_most)
			continue;
		bool is_outlying = rf_exceeds(needs->peak, proposal->margin, needs->others_most);
		struct rf_confidence_reason reason = {
			.kind = is_outlying ? RF_CONFIDENCE_OUTLYING_NEED : RF_CONFIDENCE_VARYING_NEED,
			.allows = is_outlying ? RF_RATING_FAIR : RF_RATING_GOOD,
			.least = needs->others_least,
			.most = needs->peak,
			.caller = limiting_caller->caller,
			.tier = fit->tier,
		};
		add_reason(confidence, reason);
	}
}

static bool has_implausible_times(const GArray *warnings)
{
	for (guint index = 0; index < warnings->len; index++)
		if (rf_warning_affects_times(rf_warning_at(warnings, index)))
			return true;
	return false;
}

static void rate_log(const rf_input *input, struct rf_confidence *confidence)
{
	static const struct {
		enum rf_warning_kind warning;
		struct rf_confidence_reason reason;
	} flaws[] = {
		{ RF_WARN_PROXY_ADDRESS, { RF_CONFIDENCE_PROXY_ADDRESSES, RF_RATING_LOW } },
		{ RF_WARN_SHARED_IDENTITY, { RF_CONFIDENCE_SHARED_IDENTITIES, RF_RATING_GOOD } },
		{ RF_WARN_ALREADY_THROTTLED, { RF_CONFIDENCE_ALREADY_THROTTLED, RF_RATING_FAIR } },
		{ RF_WARN_GAPS, { RF_CONFIDENCE_GAPS, RF_RATING_GOOD } },
	};
	if (has_implausible_times(input->warnings))
		add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_IMPLAUSIBLE_TIMES, RF_RATING_LOW });
	for (size_t index = 0; index < G_N_ELEMENTS(flaws); index++)
		if (rf_has_warning(input->warnings, flaws[index].warning))
			add_reason(confidence, flaws[index].reason);
	if (rf_exceeds(input->unreadable, many_unreadable, input->lines))
		add_reason(confidence,
			   (struct rf_confidence_reason){ RF_CONFIDENCE_UNREADABLE, RF_RATING_FAIR,
							  .count = input->unreadable, .whole = input->lines });
	if (input->resolution_us >= RF_SECOND_US)
		add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_COARSE_TIMES, RF_RATING_GOOD });
}

static void rate_assumptions(const rf_recommendation *recommendation, struct rf_confidence *confidence)
{
	const rf_outcome *outcome = recommendation->proposal->outcome;
	if (outcome->limit_factor > 1 && outcome->deployment->balancer != RF_HASHED)
		add_reason(confidence,
			   (struct rf_confidence_reason){ RF_CONFIDENCE_SPREAD_OVER_REPLICAS, RF_RATING_FAIR });
	const struct rf_targets *targets = &recommendation->proposal->policy->targets;
	bool has_durations = rf_trace_summary(recommendation->input->trace)->fields & RF_WITH(DURATION);
	struct rf_left_out left_out = {
		.retries = !outcome->has_clients,
		.capacity = !rf_targets_have_capacity(targets),
		.concurrency = !recommendation->before && !has_durations,
	};
	if (left_out.retries || left_out.capacity || left_out.concurrency)
		add_reason(confidence, (struct rf_confidence_reason){ RF_CONFIDENCE_LEFT_OUT, RF_RATING_GOOD,
								      .left_out = left_out });
}

void rf_rate_confidence(rf_recommendation *recommendation)
{
	struct rf_confidence confidence = { RF_RATING_GOOD,
					    g_array_new(false, false, sizeof(struct rf_confidence_reason)) };
	rate_duration(recommendation, &confidence);
	rate_caller_counts(recommendation->proposal, &confidence);
	rate_backtest(recommendation, &confidence);
	rate_daily_needs(recommendation->proposal, &confidence);
	rate_log(recommendation->input, &confidence);
	rate_assumptions(recommendation, &confidence);
	recommendation->confidence = confidence;
}
