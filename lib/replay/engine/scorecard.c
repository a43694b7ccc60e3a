/* Grades each target of a policy on a replay's outcome. Excused callers count for none of them. */
#include "replay/engine/scorecard.h"

#include "replay/setup/compiled_policy.h"

unsigned rf_target_measures(const struct rf_targets *targets)
{
	return RF_MEASURE_SHORTFALLS | (targets->capacity_rate.count ? RF_MEASURE_SECONDS : 0u) |
	       (targets->capacity_concurrency != RF_ABSENT ? RF_MEASURE_CONCURRENCY : 0u);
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

bool rf_caller_fails(const rf_outcome *outcome, uint32_t caller)
{
	return rf_outcome_caller(outcome, caller)->failing_windows && !outcome->excused[caller];
}

bool rf_score_is_due_to_limits(const rf_outcome *outcome, const struct rf_score *score)
{
	const struct rf_layer_counts *ours = &outcome->layers[RF_LAYER_LIMITS],
				     *own = &outcome->layers[RF_LAYER_OWN_LIMITS],
				     *real = &outcome->layers[RF_LAYER_PROVIDER];
	if (score->target == RF_TARGET_LOST)
		return ours->lost >= own->lost + real->lost;
	bool is_time = score->target >= RF_TARGET_RECOVERY_P95 && score->target <= RF_TARGET_LATENCY_MAX;
	return !is_time || ours->refused >= own->refused + real->refused;
}

static struct rf_value share_value(struct rf_share share)
{
	return rf_share_of(share.parts, share.whole);
}

static void add_score(rf_scorecard *card, struct rf_score score, enum rf_grade grade)
{
	score.grade = grade;
	score.limit_label = score.limit ? score.limit->label : score.limit_label;
	score.has_clients = card->outcome->has_clients;
	card->graded[grade]++;
	g_array_append_val(card->scores, score);
}

static void add_without_value(rf_scorecard *card, struct rf_score score, enum rf_grade grade,
			      enum rf_no_value_reason no_value_reason)
{
	score.no_value_reason = no_value_reason;
	add_score(card, score, grade);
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
	add_without_value(card, score, RF_GRADE_IDLE,
			  tier->outcome->all.requests ? RF_NO_VALUE_ALL_EXCUSED : RF_NO_VALUE_NO_REQUESTS);
}

static void judge_rejection(rf_scorecard *card, const struct tier *tier)
{
	const rf_outcome *outcome = card->outcome;
	struct rf_score score = { RF_TARGET_REJECTION,
				  tier->name,
				  .bound = share_value(outcome->policy->targets.rejection),
				  .count = tier->counts.callers_failing,
				  .whole = tier->counts.callers,
				  .worst_caller = tier->worst };
	if (!tier->counts.requests) {
		add_idle(card, tier, score);
		return;
	}
	/* A caller that fails on two tiers keeps only its worse window, so the other tier has none to show. */
	if (score.count && tier->worst != RF_NO_NAME && !rf_caller_fails(outcome, tier->worst))
		score.worst_caller = RF_NO_NAME;
	if (score.worst_caller != RF_NO_NAME) {
		score.worst = *rf_outcome_caller(outcome, tier->worst);
		score.limit_label = score.worst.worst_is_of_limit ? outcome->limits[score.worst.limit].label : NULL;
		score.value = share_value(rf_judged_share(outcome, &score.worst));
	} else if (!tier->counts.refused_requests) {
		score.value = rf_share_of(0, 1);
	}
	score.is_tolerated = score.count && card->tolerates_failing;
	add_score(card, score, missed_if(score.count && !card->tolerates_failing));
}

static void judge_utilization(rf_scorecard *card, const struct tier *tier, const struct rf_limit_outcome *limit,
			      enum rf_target target)
{
	const struct rf_targets *targets = &card->outcome->policy->targets;
	bool is_floor = target == RF_TARGET_UTILIZATION_FLOOR;
	struct rf_share bound = is_floor ? targets->utilization_floor : targets->utilization_p95;
	/* A pinned limit is there for reasons other than this traffic, so it is never too loose. */
	if (!rf_share_is_set(bound) || (is_floor && limit->limit && limit->limit->pinned))
		return;
	struct rf_score score = { target, tier->name, limit, .bound = share_value(bound) };
	int64_t p95_bp = rf_utilization_percentile(limit->counts, 95);
	if (p95_bp == RF_ABSENT) {
		if (tier->counts.requests)
			add_without_value(card, score, RF_GRADE_IDLE, RF_NO_VALUE_LIMIT_UNUSED);
		else
			add_idle(card, tier, score);
		return;
	}
	score.value = rf_share_of(p95_bp, RF_FULL_BP);
	bool missed = is_floor ? rf_exceeds(bound.parts, score.value.share, bound.whole)
			       : rf_exceeds(p95_bp, bound, RF_FULL_BP);
	add_score(card, score, missed_if(missed));
}

static void judge_waits(rf_scorecard *card, struct rf_score score, const struct rf_waits *waits)
{
	score.value = rf_duration(rf_histogram_percentile(&waits->histogram, 95));
	score.count = waits->over_target;
	score.whole = waits->count;
	add_score(card, score, missed_if(rf_waits_miss_p95(waits)));
}

static void judge_delay(rf_scorecard *card, const struct tier *tier, enum rf_target target)
{
	const struct rf_targets *targets = &card->outcome->policy->targets;
	int64_t bound_us = target == RF_TARGET_DELAY_MAX ? targets->delay_max_us : targets->delay_p95_us;
	int64_t longest_us = card->outcome->longest_delay_us[tier->index];
	struct rf_score score = { target, tier->name, .bound = rf_duration(bound_us) };
	if (bound_us == RF_ABSENT)
		return;
	if (!tier->counts.requests) {
		add_idle(card, tier, score);
	} else if (!tier->outcome->delay.count) {
		add_without_value(card, score, RF_GRADE_IDLE, RF_NO_VALUE_NONE_ADMITTED);
	} else if (target == RF_TARGET_DELAY_P95) {
		judge_waits(card, score, &tier->outcome->delay);
	} else {
		score.value = rf_duration(longest_us);
		add_score(card, score, missed_if(longest_us > bound_us));
	}
}

static void judge_lost(rf_scorecard *card, const struct tier *tier)
{
	struct rf_share bound = rf_lost_bound(&card->outcome->policy->targets, card->outcome->has_clients);
	struct rf_score score = { RF_TARGET_LOST, tier->name, .bound = share_value(bound), .count = tier->counts.lost,
				  .whole = tier->counts.requests };
	if (!rf_share_is_set(bound))
		return;
	if (!tier->counts.requests) {
		add_idle(card, tier, score);
		return;
	}
	score.value = rf_share_of(score.count, score.whole);
	add_score(card, score, missed_if(rf_exceeds(score.count, bound, score.whole)));
}

static void judge_recovery(rf_scorecard *card, const struct tier *tier)
{
	int64_t bound_us = card->outcome->policy->targets.recovery_p95_us;
	struct rf_score score = { RF_TARGET_RECOVERY_P95, tier->name, .bound = rf_duration(bound_us),
				  .count = tier->counts.refused_requests };
	if (bound_us == RF_ABSENT)
		return;
	if (!tier->counts.requests)
		add_idle(card, tier, score);
	else if (tier->outcome->recovery.count)
		judge_waits(card, score, &tier->outcome->recovery);
	else if (!tier->counts.refused_requests)
		add_without_value(card, score, RF_GRADE_MET, RF_NO_VALUE_NONE_REFUSED);
	else
		add_without_value(card, score, RF_GRADE_UNMEASURED,
				  card->outcome->has_clients ? RF_NO_VALUE_NONE_RECOVERS : RF_NO_VALUE_NO_CLIENTS);
}

static void judge_time(rf_scorecard *card, const struct tier *tier, enum rf_target target, int64_t bound_us)
{
	const rf_outcome *outcome = card->outcome;
	struct rf_score score = { target, tier->name, .bound = rf_duration(bound_us) };
	if (bound_us == RF_ABSENT)
		return;
	bool of_queue = target == RF_TARGET_QUEUE_P95 || target == RF_TARGET_QUEUE_MAX;
	const struct rf_path_times *times = &outcome->times[tier->index];
	const struct rf_longest_times *longest = &outcome->longest_times[tier->index];
	const struct rf_waits *waits = of_queue ? &times->queue : &times->latency;
	int64_t longest_us = of_queue ? longest->queue_us : longest->latency_us;
	if (!tier->counts.requests) {
		add_idle(card, tier, score);
	} else if (!of_queue && !outcome->knows_latency) {
		add_without_value(card, score, RF_GRADE_UNMEASURED, RF_NO_VALUE_NO_LATENCY);
	} else if (!waits->count) {
		add_without_value(card, score, RF_GRADE_UNMEASURED, RF_NO_VALUE_NONE_SERVED);
	} else if (target == RF_TARGET_QUEUE_P95 || target == RF_TARGET_LATENCY_P95) {
		judge_waits(card, score, waits);
	} else {
		score.value = rf_duration(longest_us);
		add_score(card, score, missed_if(longest_us > bound_us));
	}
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
		judge_utilization(card, &tier, &outcome->limits[i], RF_TARGET_UTILIZATION_P95);
		judge_utilization(card, &tier, &outcome->limits[i], RF_TARGET_UTILIZATION_FLOOR);
	}
	judge_delay(card, &tier, RF_TARGET_DELAY_P95);
	judge_delay(card, &tier, RF_TARGET_DELAY_MAX);
	judge_lost(card, &tier);
	judge_recovery(card, &tier);
	const struct rf_targets *targets = &outcome->policy->targets;
	judge_time(card, &tier, RF_TARGET_QUEUE_P95, targets->queue_p95_us);
	judge_time(card, &tier, RF_TARGET_QUEUE_MAX, targets->queue_max_us);
	judge_time(card, &tier, RF_TARGET_LATENCY_P95, targets->latency_p95_us);
	judge_time(card, &tier, RF_TARGET_LATENCY_MAX, targets->latency_max_us);
}

/* Whether `may_fail` covers the callers that fail, together with those whose own quotas would run out. */
static bool tolerates_shortfalls(const rf_outcome *outcome, int64_t callers)
{
	g_autoptr(GHashTable) short_callers = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < outcome->shortfalls->len; i++) {
		const struct rf_shortfall *shortfall = rf_shortfall_at(outcome->shortfalls, i);
		if (rf_key_scope(shortfall->limit) == RF_SCOPE_CALLER &&
		    !(outcome->measures & RF_MEASURE_CALLERS && rf_caller_fails(outcome, shortfall->caller)))
			g_hash_table_add(short_callers, GUINT_TO_POINTER(shortfall->caller));
	}
	return outcome->total.callers_failing + g_hash_table_size(short_callers) <=
	       rf_callers_that_may_fail(&outcome->policy->targets, callers);
}

bool rf_shortfall_fails(const rf_scorecard *card, const struct rf_shortfall *shortfall)
{
	return !card->tolerates_shortfalls || rf_key_scope(shortfall->limit) != RF_SCOPE_CALLER;
}

static void judge_quota(rf_scorecard *card, const struct rf_limit_outcome *row)
{
	const rf_outcome *outcome = card->outcome;
	struct rf_score score = { RF_TARGET_QUOTA, .limit = row, .bound = rf_share_of(1, 1) };
	for (guint i = 0; i < outcome->shortfalls->len; i++) {
		const struct rf_shortfall *shortfall = rf_shortfall_at(outcome->shortfalls, i);
		if (shortfall->row == row && score.count++ == 0)
			score.shortfall = shortfall;
	}
	if (!score.shortfall)
		return;
	if (row->tier >= 0 && !rf_limit_is_per(score.shortfall->limit, "all"))
		score.tier = rf_policy_tier_name(outcome->policy, row->tier);
	if (rf_limit_is_per(score.shortfall->limit, "org"))
		score.org = rf_classifier_org_name(outcome->compiled->classifier, score.shortfall->caller);
	score.value = rf_share_of(score.shortfall->need, score.shortfall->count);
	score.is_tolerated = !rf_shortfall_fails(card, score.shortfall);
	add_score(card, score, missed_if(!score.is_tolerated));
}

/* The quota that runs out first comes first. */
static void judge_quotas(rf_scorecard *card, int64_t callers)
{
	const rf_outcome *outcome = card->outcome;
	card->tolerates_shortfalls = !outcome->shortfalls->len || tolerates_shortfalls(outcome, callers);
	g_autofree bool *is_judged = g_new0(bool, outcome->limit_count);
	for (guint i = 0; i < outcome->shortfalls->len; i++) {
		const struct rf_limit_outcome *row = rf_shortfall_at(outcome->shortfalls, i)->row;
		if (!is_judged[row - outcome->limits])
			judge_quota(card, row);
		is_judged[row - outcome->limits] = true;
	}
}

static void judge_may_fail(rf_scorecard *card, int64_t callers)
{
	const struct rf_targets *targets = &card->outcome->policy->targets;
	int64_t failing = card->outcome->total.callers_failing;
	struct rf_score score = { RF_TARGET_MAY_FAIL, .value = rf_share_of(failing, callers),
				  .bound = share_value(targets->may_fail), .count = failing, .whole = callers };
	if (rf_share_is_set(targets->may_fail))
		add_score(card, score, missed_if(!card->tolerates_failing));
}

static void judge_capacity_rate(rf_scorecard *card)
{
	const rf_outcome *outcome = card->outcome;
	struct rf_rate rate = rf_capacity_in_seconds(&outcome->policy->targets);
	if (!rate.count)
		return;
	int64_t window_us = rate.period_us, most = rate.count;
	g_assert(outcome->measures & RF_MEASURE_SECONDS);
	struct rf_tally_entry peak = rf_outcome_admitted_peak(outcome, window_us);
	struct rf_score score = { RF_TARGET_CAPACITY_RATE, .value = rf_count(peak.sum), .bound = rf_count(most),
				  .peak = { peak.key, peak.key + window_us } };
	add_score(card, score, missed_if(peak.sum > most));
}

static void judge_capacity_concurrency(rf_scorecard *card)
{
	int64_t most = card->outcome->policy->targets.capacity_concurrency, peak = card->outcome->peak_concurrency;
	struct rf_score score = { RF_TARGET_CAPACITY_CONCURRENCY, .value = rf_count_or_null(peak),
				  .bound = rf_count(most) };
	if (most == RF_ABSENT)
		return;
	if (peak == RF_ABSENT)
		add_without_value(card, score, RF_GRADE_UNMEASURED, RF_NO_VALUE_NO_DURATIONS);
	else
		add_score(card, score, missed_if(peak > most));
}

static void judge_unreadable(rf_scorecard *card)
{
	const rf_input *input = card->outcome->input;
	struct rf_share bound = rf_unreadable_bound(&card->outcome->policy->targets);
	struct rf_score score = { RF_TARGET_UNREADABLE, .value = rf_share_of(input->unreadable, input->lines),
				  .bound = share_value(bound), .count = input->unreadable, .whole = input->lines };
	if (rf_share_is_set(bound))
		add_score(card, score, missed_if(rf_exceeds(score.count, bound, score.whole)));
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
			worst[rf_outcome_caller(outcome, caller)->worst_tier] = caller;
	}
	return worst;
}

rf_scorecard *rf_scorecard_new(const rf_outcome *outcome)
{
	int64_t callers = outcome->total.callers - outcome->total_excused.callers;
	rf_scorecard *card = g_new0(rf_scorecard, 1);
	card->outcome = outcome;
	card->scores = g_array_new(false, false, sizeof(struct rf_score));
	card->tolerates_failing = !rf_outcome_misses_rejection(outcome);

	g_autofree uint32_t *worst = worst_callers(outcome);
	for (guint tier = 0; tier < outcome->policy->tiers->len; tier++)
		judge_tier(card, (int)tier, worst[tier]);
	judge_quotas(card, callers);
	judge_may_fail(card, callers);
	judge_capacity_rate(card);
	judge_capacity_concurrency(card);
	judge_unreadable(card);
	return card;
}

rf_scorecard *rf_evaluate(rf_caller_facts *facts, struct rf_candidate candidate, GError **error)
{
	candidate.measures |= RF_MEASURE_CALLERS | rf_target_measures(&candidate.policy->targets);
	GPtrArray *outcomes = rf_replay(facts, &candidate, 1, NULL, error);
	if (!outcomes)
		return NULL;
	rf_scorecard *card = rf_scorecard_new(outcomes->pdata[0]);
	card->own_outcomes = outcomes;
	return card;
}

GPtrArray *rf_scorecard_first_failures(const rf_scorecard *card)
{
	GPtrArray *failures = g_ptr_array_new();
	unsigned listed = 0; /* a bit for each target */
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		unsigned bit = 1U << (rf_target_is_capacity(score->target) ? RF_TARGET_CAPACITY_RATE : score->target);
		if (!rf_score_fails(score) || (listed & bit))
			continue;
		listed |= bit;
		g_ptr_array_add(failures, (void *)score);
	}
	return failures;
}

void rf_scorecard_free(rf_scorecard *card)
{
	g_array_unref(card->scores);
	g_clear_pointer(&card->own_outcomes, g_ptr_array_unref);
	g_free(card);
}
