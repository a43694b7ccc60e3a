/* Lists the reasons to trust a recommendation or to doubt it, in the order that people read. */
#include "tune/recommend/proposal.h"

#define LEAST_HORIZONS 10
#define ENOUGH_DAYS 7
#define ENOUGH_CALLERS 20
#define ENOUGH_IN_A_TIER 5

static const struct rf_share many_failing = { 1, 100 }, many_unreadable = { 1, 100 };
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

bool rf_shows_a_day(const rf_recommendation *recommendation, int64_t end_us)
{
	return MIN(end_us, recommendation->traffic.end_us) - recommendation->traffic.begin_us >= RF_LEAST_OF_A_DAY_US;
}

static void add_reason(GArray *reasons, struct rf_trust_reason reason)
{
	g_array_append_val(reasons, reason);
}

static bool has_scaled_quota(const rf_proposal *proposal)
{
	for (guint index = 0; index < proposal->fits->len; index++)
		if (rf_fit_at(proposal, index)->seen_us && rf_fit_at(proposal, index)->requests)
			return true;
	return false;
}

static void note_duration(const rf_recommendation *recommendation, GArray *reasons)
{
	int64_t days = recommendation->days;
	if (rf_is_too_short(recommendation))
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_SHORT_LOG, true });
	else if (!rf_shows_a_day(recommendation, INT64_MAX))
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_UNDER_A_DAY, true });
	else if (days < ENOUGH_DAYS)
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_FEW_DAYS, true, .count = days });
	if (has_scaled_quota(recommendation->proposal))
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_SCALED_QUOTA, true });
}

static void note_caller_counts(const rf_proposal *proposal, GArray *reasons)
{
	int64_t callers = proposal->outcome->total.callers;
	if (callers < ENOUGH_CALLERS) {
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_FEW_CALLERS, true, .count = callers });
		return;
	}
	for (guint place = 0; place < proposal->policy->tiers->len; place++) {
		int tier = proposal->tier_order[place];
		const rf_fit *fit = proposal->main_fit[tier];
		if (fit && fit->callers && fit->callers < ENOUGH_IN_A_TIER)
			add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_SMALL_TIER, false, .count = fit->callers,
								      .tier = tier });
	}
}

static bool is_worrying(const rf_backtest *backtest)
{
	return backtest->known.callers_failing ||
	       rf_exceeds(backtest->all.callers_failing, many_failing, backtest->all.callers);
}

static void note_backtest(const rf_recommendation *recommendation, GArray *reasons)
{
	const rf_backtest *backtest = recommendation->backtest;
	if (!backtest)
		return;
	const struct rf_counts *all = &backtest->all;
	add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_BACKTEST, is_worrying(backtest),
						      .count = all->callers_failing, .whole = all->callers });
	int64_t requests = recommendation->proposal->outcome->total.requests;
	if (all->requests < requests / SMALL_BACKTEST_DIVISOR)
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_SMALL_BACKTEST, true, .count = all->requests,
							      .whole = requests });
}

/* If a limiting caller's highest day exceeds its next by more than the margin, a day to come may do so again. */
static void note_daily_needs(const rf_proposal *proposal, GArray *reasons)
{
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		const struct rf_limiting_caller *limiting_caller = &fit->count_limiting_caller;
		if (!limiting_caller->daily_needs.measured)
			limiting_caller = &fit->burst_limiting_caller;
		const struct rf_daily_needs *needs = &limiting_caller->daily_needs;
		if (!needs->others_most || needs->others_least == needs->peak)
			continue;
		bool is_outlying = rf_exceeds(needs->peak, proposal->margin, needs->others_most);
		struct rf_trust_reason reason = {
			.kind = is_outlying ? RF_TRUST_OUTLYING_NEED : RF_TRUST_VARYING_NEED,
			.is_caution = is_outlying,
			.least = needs->others_least,
			.most = needs->peak,
			.caller = limiting_caller->caller,
			.tier = fit->tier,
		};
		add_reason(reasons, reason);
	}
}

static bool has_implausible_times(const GArray *warnings)
{
	for (guint index = 0; index < warnings->len; index++)
		if (rf_warning_affects_times(rf_warning_at(warnings, index)))
			return true;
	return false;
}

static void note_log(const rf_input *input, GArray *reasons)
{
	static const struct {
		enum rf_warning_kind warning;
		struct rf_trust_reason reason;
	} flaws[] = {
		{ RF_WARN_PROXY_ADDRESS, { RF_TRUST_PROXY_ADDRESSES, true } },
		{ RF_WARN_SHARED_IDENTITY, { RF_TRUST_SHARED_IDENTITIES, false } },
		{ RF_WARN_ALREADY_THROTTLED, { RF_TRUST_ALREADY_THROTTLED, true } },
		{ RF_WARN_GAPS, { RF_TRUST_GAPS, false } },
	};
	if (has_implausible_times(input->warnings))
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_IMPLAUSIBLE_TIMES, true });
	for (size_t index = 0; index < G_N_ELEMENTS(flaws); index++)
		if (rf_has_warning(input->warnings, flaws[index].warning))
			add_reason(reasons, flaws[index].reason);
	if (rf_exceeds(input->unreadable, many_unreadable, input->lines))
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_UNREADABLE, true, .count = input->unreadable,
							      .whole = input->lines });
	if (input->resolution_us >= RF_SECOND_US)
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_COARSE_TIMES, false });
}

static void note_assumptions(const rf_recommendation *recommendation, GArray *reasons)
{
	const rf_outcome *outcome = recommendation->proposal->outcome;
	if (outcome->limit_factor > 1 && outcome->deployment->balancer != RF_HASHED)
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_SPREAD_OVER_REPLICAS, true });
	const struct rf_targets *targets = &recommendation->proposal->policy->targets;
	bool has_durations = rf_trace_summary(recommendation->input->trace)->fields & RF_WITH(DURATION);
	struct rf_left_out left_out = {
		.retries = !outcome->has_clients,
		.capacity = !rf_targets_have_capacity(targets),
		.concurrency = !recommendation->before && !has_durations,
	};
	if (left_out.retries || left_out.capacity || left_out.concurrency)
		add_reason(reasons, (struct rf_trust_reason){ RF_TRUST_LEFT_OUT, false, .left_out = left_out });
}

void rf_list_trust_reasons(rf_recommendation *recommendation)
{
	GArray *reasons = recommendation->trust = g_array_new(false, false, sizeof(struct rf_trust_reason));
	note_duration(recommendation, reasons);
	note_caller_counts(recommendation->proposal, reasons);
	note_backtest(recommendation, reasons);
	note_daily_needs(recommendation->proposal, reasons);
	note_log(recommendation->input, reasons);
	note_assumptions(recommendation, reasons);
}
