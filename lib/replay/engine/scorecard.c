#include "replay/engine/scorecard.h"

unsigned rf_target_measures(const struct rf_targets *targets)
{
	return (targets->capacity_rate.count ? RF_MEASURE_SECONDS : 0u) |
	       (targets->capacity_concurrency != RF_ABSENT ? RF_MEASURE_CONCURRENCY : 0u);
}

int64_t rf_callers_that_may_fail(const struct rf_targets *targets, int64_t callers)
{
	struct rf_share share = targets->may_fail;
	return rf_share_is_set(share) ? (int64_t)((rf_int128)callers * share.parts / share.whole) : 0;
}

struct rf_words rf_worst_window_words(const rf_outcome *outcome, const struct rf_caller_outcome *caller)
{
	int64_t window_us = outcome->policy->targets.window_us;
	const rf_zone *zone = outcome->input->zone;
	if (window_us == RF_WHOLE_LOG_US)
		return (struct rf_words){ "over the whole log" };
	if (window_us == RF_DAY_US)
		return rf_words_printf("on %s", rf_day_words(rf_zone_day(zone, caller->worst_begin_us)).text);
	return rf_words_printf("in the %s from %s", rf_duration_spec(window_us).text,
			       rf_time_words(zone, caller->worst_begin_us).text);
}

struct rf_share rf_judged_share(const rf_outcome *outcome, const struct rf_caller_outcome *caller)
{
	int64_t whole = MAX(caller->worst_requests, outcome->policy->targets.min_requests);
	return (struct rf_share){ caller->worst_refused, MAX(whole, 1) };
}

struct rf_counts rf_judged_counts(const struct rf_tier_outcome *tier)
{
	struct rf_counts counts = tier->all;
	counts.requests -= tier->excused.requests;
	counts.attempts -= tier->excused.attempts;
	counts.refused -= tier->excused.refused;
	counts.refused_requests -= tier->excused.refused_requests;
	counts.delayed -= tier->excused.delayed;
	counts.lost -= tier->excused.lost;
	counts.callers -= tier->excused.callers;
	counts.callers_refused -= tier->excused.callers_refused;
	return counts;
}

static struct rf_value share_value(struct rf_share share)
{
	return rf_share_of(share.parts, share.whole);
}

G_GNUC_PRINTF(4, 5)
static void add_score(rf_scorecard *card, struct rf_score score, enum rf_grade grade, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	score.detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	score.grade = grade;
	card->graded[grade]++;
	g_array_append_val(card->scores, score);
}

static enum rf_grade missed_if(bool missed)
{
	return missed ? RF_GRADE_MISSED : RF_GRADE_MET;
}

/* One tier, as the targets see it: without its excused callers. */
struct tier {
	int index;
	const char *name;
	const struct rf_tier_outcome *outcome;
	struct rf_counts counts;
	uint32_t worst; /* RF_NO_NAME if none was refused, or callers were not measured */
};

static void add_idle(rf_scorecard *card, const struct tier *tier, struct rf_score score)
{
	add_score(card, score, RF_GRADE_IDLE, "%s",
		  tier->outcome->all.requests ? "Every caller of this tier is excused."
					      : "No request in the log is on this tier.");
}

static void judge_rejection(rf_scorecard *card, const struct tier *tier)
{
	const rf_outcome *outcome = card->outcome;
	const struct rf_targets *targets = &outcome->policy->targets;
	struct rf_score score = { "rejection", tier->name, .bound = share_value(targets->rejection) };
	if (!tier->counts.requests) {
		add_idle(card, tier, score);
		return;
	}
	g_autoptr(GString) worst = g_string_new(NULL);
	if (tier->worst != RF_NO_NAME) {
		const struct rf_caller_outcome *caller = rf_outcome_caller(outcome, tier->worst);
		score.value = share_value(rf_judged_share(outcome, caller));
		g_string_printf(worst, " The worst hit is " RF_CALLER_FORMAT ", with %s of %s refused %s.",
				rf_trace_caller(outcome->input->trace, tier->worst),
				rf_count_words(caller->worst_refused).text,
				rf_counted(caller->worst_requests, "request").text,
				rf_worst_window_words(outcome, caller).text);
	} else if (!tier->counts.refused_requests) {
		score.value = rf_share_of(0, 1);
	}
	int64_t failing = tier->counts.callers_failing;
	score.is_tolerated = failing && card->tolerates_failing;
	add_score(card, score, missed_if(failing && !card->tolerates_failing),
		  "%s of %s %s more than %s refused in %s%s.%s", rf_count_words(failing).text,
		  rf_counted(tier->counts.callers, "caller").text, failing == 1 ? "has" : "have",
		  rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
		  score.is_tolerated ? ", which may_fail allows" : "", worst->str);
}

static void judge_utilization(rf_scorecard *card, const struct tier *tier, const struct rf_limit_outcome *limit,
			      bool is_floor)
{
	const struct rf_targets *targets = &card->outcome->policy->targets;
	struct rf_share bound = is_floor ? targets->utilization_floor : targets->utilization_p95;
	/* A pinned limit is there for reasons other than this traffic, so it is never too loose. */
	if (!rf_share_is_set(bound) || (is_floor && limit->limit && limit->limit->pinned))
		return;
	struct rf_score score = { is_floor ? "utilization_floor" : "utilization_p95", tier->name, limit,
				  .bound = share_value(bound), .is_floor = is_floor };
	int64_t p95_bp = rf_utilization_percentile(limit->counts, 95);
	if (p95_bp == RF_ABSENT) {
		if (tier->counts.requests)
			add_score(card, score, RF_GRADE_IDLE, "No request that is judged meets %s.", limit->label);
		else
			add_idle(card, tier, score);
		return;
	}
	score.value = rf_share_of(p95_bp, RF_FULL_BP);
	bool missed = is_floor ? rf_exceeds(bound.parts, score.value.share, bound.whole)
			       : rf_exceeds(p95_bp, bound, RF_FULL_BP);
	add_score(card, score, missed_if(missed),
		  "%s%s is %s used at the 95th percentile of requests, against at %s %s.",
		  !missed    ? ""
		  : is_floor ? "Too loose: "
			     : "Too tight: ",
		  limit->label, rf_share_spec(score.value.share).text, is_floor ? "least" : "most",
		  rf_share_spec(bound).text);
}

static void judge_waits(rf_scorecard *card, struct rf_score score, const struct rf_waits *waits, const char *noun,
			const char *verb)
{
	score.value = rf_duration(rf_histogram_percentile(&waits->histogram, 95));
	add_score(card, score, missed_if(rf_waits_miss_p95(waits)), "%s of %s (%s) %s longer than %s; 5%% may.",
		  rf_count_words(waits->over_target).text, rf_counted(waits->count, noun).text,
		  rf_share_words(waits->over_target, waits->count).text, verb,
		  rf_duration_words(score.bound.integer).text);
}

static void judge_delay(rf_scorecard *card, const struct tier *tier, bool longest)
{
	const struct rf_targets *targets = &card->outcome->policy->targets;
	int64_t bound_us = longest ? targets->delay_max_us : targets->delay_p95_us;
	int64_t longest_us = card->outcome->longest_delay_us[tier->index];
	struct rf_score score = { longest ? "delay_max" : "delay_p95", tier->name, .bound = rf_duration(bound_us) };
	if (bound_us == RF_ABSENT)
		return;
	if (!tier->counts.requests) {
		add_idle(card, tier, score);
	} else if (!tier->outcome->delay.count) {
		add_score(card, score, RF_GRADE_IDLE, "No request of this tier is admitted.");
	} else if (!longest) {
		judge_waits(card, score, &tier->outcome->delay, "admitted request", "are held");
	} else {
		score.value = rf_duration(longest_us);
		add_score(card, score, missed_if(longest_us > bound_us), "The longest hold is %s, against at most %s.",
			  rf_duration_words(longest_us).text, rf_duration_words(bound_us).text);
	}
}

static void judge_lost(rf_scorecard *card, const struct tier *tier)
{
	struct rf_share bound = card->outcome->policy->targets.lost;
	struct rf_score score = { "lost", tier->name, .bound = share_value(bound) };
	if (!rf_share_is_set(bound))
		return;
	if (!tier->counts.requests) {
		add_idle(card, tier, score);
		return;
	}
	int64_t lost = tier->counts.lost;
	score.value = rf_share_of(lost, tier->counts.requests);
	add_score(card, score, missed_if(rf_exceeds(lost, bound, tier->counts.requests)),
		  "%s of %s (%s) %s never served%s.", rf_count_words(lost).text,
		  rf_counted(tier->counts.requests, "request").text, rf_share_words(lost, tier->counts.requests).text,
		  lost == 1 ? "is" : "are",
		  lost && !card->outcome->has_clients ? ", as no client is set to retry" : "");
}

static void judge_recovery(rf_scorecard *card, const struct tier *tier)
{
	int64_t bound_us = card->outcome->policy->targets.recovery_p95_us;
	struct rf_score score = { "recovery_p95", tier->name, .bound = rf_duration(bound_us) };
	int64_t refused = tier->counts.refused_requests;
	if (bound_us == RF_ABSENT)
		return;
	if (!tier->counts.requests)
		add_idle(card, tier, score);
	else if (tier->outcome->recovery.count)
		judge_waits(card, score, &tier->outcome->recovery, "recovered request", "take");
	else if (!refused)
		add_score(card, score, RF_GRADE_MET, "No request is refused, so none has to wait.");
	else if (card->outcome->has_clients)
		add_score(card, score, RF_GRADE_UNMEASURED,
			  "Of %s, none ever succeeds (give this tier's clients more attempts or a longer wait).",
			  rf_counted(refused, "refused request").text);
	else
		add_score(card, score, RF_GRADE_UNMEASURED,
			  "No client is set to retry, so nothing recovers from %s (give the policy a clients section, "
			  "or try "
			  "--clients 'retry-after attempts=3').",
			  rf_counted(refused, "refusal").text);
}

static void judge_tier(rf_scorecard *card, int index, uint32_t worst)
{
	const rf_outcome *outcome = card->outcome;
	const struct rf_tier_outcome *counts = &outcome->tiers[index];
	const rf_tier *named = outcome->policy->tiers->pdata[index];
	const struct tier tier = { .index = index,
				   .name = named->name,
				   .outcome = counts,
				   .counts = rf_judged_counts(counts),
				   .worst = worst };
	judge_rejection(card, &tier);
	for (size_t i = 0; i < outcome->limit_count; i++) {
		if (outcome->limits[i].tier != index)
			continue;
		judge_utilization(card, &tier, &outcome->limits[i], false);
		judge_utilization(card, &tier, &outcome->limits[i], true);
	}
	judge_delay(card, &tier, false);
	judge_delay(card, &tier, true);
	judge_lost(card, &tier);
	judge_recovery(card, &tier);
}

static void judge_may_fail(rf_scorecard *card, int64_t callers)
{
	const struct rf_targets *targets = &card->outcome->policy->targets;
	int64_t failing = card->outcome->total.callers_failing;
	struct rf_score score = { "may_fail", .value = rf_share_of(failing, callers),
				  .bound = share_value(targets->may_fail) };
	if (rf_share_is_set(targets->may_fail))
		add_score(card, score, missed_if(!card->tolerates_failing), "%s of %s %s the rejection target; %s may.",
			  rf_count_words(failing).text, rf_counted(callers, "caller").text,
			  failing == 1 ? "fails" : "fail",
			  rf_count_words(rf_callers_that_may_fail(targets, callers)).text);
}

/* Admissions are counted by the second, so a shorter period is judged as its rate over a second. */
static void judge_capacity_rate(rf_scorecard *card)
{
	const rf_outcome *outcome = card->outcome;
	struct rf_rate rate = outcome->policy->targets.capacity_rate;
	if (!rate.count)
		return;
	int64_t window_us = rf_ceil_div(rate.period_us, RF_SECOND_US) * RF_SECOND_US;
	int64_t most = (int64_t)MIN((rf_int128)rate.count * window_us / rate.period_us, INT64_MAX);
	g_assert(outcome->measures & RF_MEASURE_SECONDS);
	struct rf_tally_entry peak = rf_outcome_admitted_peak(outcome, window_us);
	add_score(card, (struct rf_score){ "capacity", .value = rf_count(peak.sum), .bound = rf_count(most) },
		  missed_if(peak.sum > most), "The backend gets %s in the %s from %s, and can take %s.",
		  rf_counted(peak.sum, "request").text, rf_duration_words(window_us).text,
		  rf_time_words(outcome->input->zone, peak.key).text, rf_rate_spec(rate).text);
}

static void judge_capacity_concurrency(rf_scorecard *card)
{
	int64_t most = card->outcome->policy->targets.capacity_concurrency, peak = card->outcome->peak_concurrency;
	struct rf_score score = { "capacity", .value = rf_count_or_null(peak), .bound = rf_count(most) };
	if (most == RF_ABSENT)
		return;
	if (peak == RF_ABSENT)
		add_score(card, score, RF_GRADE_UNMEASURED,
			  "The log has no durations, so requests in flight cannot be counted (map them with --field "
			  "duration=NAME, or give the capacity as a rate, such as 500/s).");
	else
		add_score(card, score, missed_if(peak > most), "The backend has up to %s in flight, and can take %s.",
			  rf_counted(peak, "request").text, rf_count_words(most).text);
}

static void judge_unreadable(rf_scorecard *card)
{
	const rf_input *input = card->outcome->input;
	struct rf_share bound = card->outcome->policy->targets.unreadable;
	struct rf_score score = { "unreadable", .value = rf_share_of(input->unreadable, input->lines),
				  .bound = share_value(bound) };
	if (rf_share_is_set(bound))
		add_score(card, score, missed_if(rf_exceeds(input->unreadable, bound, input->lines)),
			  "%s of %s (%s) cannot be read, against at most %s.", rf_count_words(input->unreadable).text,
			  rf_counted(input->lines, "line").text, rf_share_words(input->unreadable, input->lines).text,
			  rf_share_spec(bound).text);
}

/* By tier, the worst-hit caller that is not excused. */
static uint32_t *worst_callers(const rf_outcome *outcome)
{
	uint32_t *worst = g_new0(uint32_t, outcome->policy->tiers->len);
	for (guint i = 0; i < outcome->policy->tiers->len; i++)
		worst[i] = RF_NO_NAME;
	g_autoptr(GArray) hit = outcome->measures & RF_MEASURE_CALLERS ? rf_outcome_worst_hit(outcome) : NULL;
	for (guint i = hit ? hit->len : 0; i-- > 0;) {
		uint32_t caller = g_array_index(hit, uint32_t, i);
		if (!outcome->excused[caller] && rf_outcome_caller(outcome, caller)->worst_refused)
			worst[outcome->tier_of[caller]] = caller;
	}
	return worst;
}

rf_scorecard *rf_scorecard_new(const rf_outcome *outcome)
{
	int64_t callers = outcome->total.callers - outcome->total_excused.callers;
	rf_scorecard *card = g_new0(rf_scorecard, 1);
	card->outcome = outcome;
	card->scores = g_array_new(false, false, sizeof(struct rf_score));
	card->tolerates_failing =
		outcome->total.callers_failing <= rf_callers_that_may_fail(&outcome->policy->targets, callers);

	g_autofree uint32_t *worst = worst_callers(outcome);
	for (guint tier = 0; tier < outcome->policy->tiers->len; tier++)
		judge_tier(card, (int)tier, worst[tier]);
	judge_may_fail(card, callers);
	judge_capacity_rate(card);
	judge_capacity_concurrency(card);
	judge_unreadable(card);
	return card;
}

void rf_scorecard_free(rf_scorecard *card)
{
	for (guint i = 0; i < card->scores->len; i++)
		g_free(rf_score_at(card, i)->detail);
	g_array_unref(card->scores);
	g_free(card);
}
