/* Actions on the limits of a given policy. */
#include "present/replay/scorecard.h"
#include "present/report/actions.h"

/* Headroom is set against the need of so many months. */
#define REMEMBERED_MONTHS 12

/* How one limit fared, over all the tiers that meet it. */
struct record {
	const rf_limit *limit;
	const rf_fit *fit; /* NULL if it is pinned */
	const char *tier; /* that it is written in; NULL for the policy's own, or if there is but one */
	bool is_main, has_callers;
	int64_t requests, refused, delayed, peak_bp;
	int64_t failing, failing_windows; /* the callers that it refused more often than any other limit did */
	uint32_t busiest_failing;
	int64_t failing_if_raised;
	const struct rf_score *too_tight, *missed_after_refusals;
	bool needs_raise; /* moving callers and excusing suspects is not enough */
};

static void add_failing(const rf_action_list *action_list, size_t row, struct record *record)
{
	const rf_analysis *analysis = action_list->analysis;
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	for (uint32_t rank = 0; rank < analysis->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		const struct rf_caller_outcome *counts = rf_outcome_caller(analysis->outcome, caller);
		if (counts->limit != row || !rf_caller_misses_target(analysis->card, caller))
			continue;
		if (!record->failing++)
			record->busiest_failing = caller;
		record->failing_windows += counts->failing_windows;
		record->failing_if_raised +=
			rf_outcome_caller(action_list->remedies->raised.outcome, caller)->failing_windows > 0;
		record->needs_raise |= !rf_is_suspect(analysis, caller) &&
				       action_list->remedies->tier_of[caller] == analysis->outcome->tier_of[caller];
	}
}

static void add_row(const rf_action_list *action_list, size_t row, struct record *record)
{
	const rf_analysis *analysis = action_list->analysis;
	const struct rf_limit_outcome *tier_limit = &analysis->outcome->limits[row];
	record->requests += tier_limit->counts->requests;
	record->refused += tier_limit->counts->refused;
	record->delayed += tier_limit->counts->delayed;
	record->peak_bp = MAX(record->peak_bp, rf_peak_utilization(tier_limit->counts));
	record->has_callers |= analysis->tiers[tier_limit->tier].requests > 0;
	record->is_main |= analysis->tiers[tier_limit->tier].limit == record->limit;
	if (tier_limit->counts->refused)
		add_failing(action_list, row, record);
	const struct rf_score *missed = rf_missed_after_refusals(analysis->card, row);
	if (missed) {
		record->missed_after_refusals = missed;
		record->needs_raise |= rf_also_misses(action_list->remedies->moved.card, analysis->card, missed);
	}
	for (guint i = 0; i < analysis->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(analysis->card, i);
		if (score->limit != tier_limit || score->target == RF_TARGET_UTILIZATION_FLOOR ||
		    score->grade != RF_GRADE_MISSED)
			continue;
		record->too_tight = score;
		record->needs_raise |= rf_also_misses(action_list->remedies->moved.card, analysis->card, score);
	}
}

/* `article` stands before a limit that belongs to no tier. */
static const char *subject_words(const rf_action_list *action_list, const struct record *record, const char *article)
{
	const char *noun = rf_limit_noun(action_list->owner, record->limit);
	return record->tier ? rf_phrase(action_list, "%s's %s", record->tier, noun)
			    : rf_phrase(action_list, "%s %s", article, noun);
}

static const char *failing_words(const rf_action_list *action_list, const struct record *record)
{
	const struct rf_targets *targets = &action_list->analysis->policy->targets;
	const char *who = record->failing > 1 ? rf_phrase(action_list, "%s", rf_counted(record->failing, "caller").text)
					      : rf_phrase(action_list, RF_CALLER_FORMAT,
							  rf_action_list_caller(action_list, record->busiest_failing));
	const char *how_often =
		record->failing_windows > record->failing
			? rf_phrase(action_list, ", %s times in all", rf_count_words(record->failing_windows).text)
			: "";
	return rf_phrase(action_list, "%s had more than %s refused in %s%s.", who,
			 rf_share_spec(targets->rejection).text, rf_window_words(targets).text, how_often);
}

static const char *trouble_words(const rf_action_list *action_list, const struct record *record)
{
	if (record->failing)
		return failing_words(action_list, record);
	if (record->missed_after_refusals)
		return rf_card_score_words(action_list->owner, action_list->analysis->card,
					   record->missed_after_refusals);
	if (!record->too_tight)
		return "Once the other limits are raised, this one would be too tight.";
	return rf_phrase(action_list, "It is %s used at the 95th percentile of requests, against a target of %s.",
			 rf_share_spec(record->too_tight->value.share).text,
			 rf_share_spec(record->too_tight->bound.share).text);
}

static const char *relief_words(const rf_action_list *action_list, const struct record *record)
{
	const rf_remedies *remedies = action_list->remedies;
	const char *change = g_hash_table_size(remedies->raised_rules) > 1 ? "these raises" : "this raise";
	if (record->failing_if_raised)
		return rf_phrase(action_list, " Replayed with %s, %s still would.", change,
				 rf_counted(record->failing_if_raised, "caller").text);
	if (rf_scorecard_passes(remedies->raised.card))
		return rf_phrase(action_list, " Replayed with %s, every target is met.", change);
	return record->failing ? rf_phrase(action_list, " Replayed with %s, none would.", change) : "";
}

/* Where one caller doubles the limit for all. */
static const char *limiting_caller_words(const rf_action_list *action_list, const struct record *record)
{
	const struct rf_limiting_caller *setters[] = { &record->fit->count_limiting_caller,
						       &record->fit->burst_limiting_caller };
	const struct rf_rule *recommended = &record->fit->limit->rule;
	for (size_t i = 0; record->failing > 1 && i < G_N_ELEMENTS(setters); i++)
		if (setters[i]->has_without && rf_rule_allowance(&setters[i]->without, RF_MINUTE_US) <=
						       rf_rule_allowance(recommended, RF_MINUTE_US) / 2)
			return rf_phrase(action_list, " Without " RF_CALLER_FORMAT ", %s would do.",
					 rf_action_list_caller(action_list, setters[i]->caller),
					 rf_rule_words(action_list->owner, &setters[i]->without));
	return "";
}

/* "Raise free's burst from 60 to 100": it names only the number that changes. */
static const char *raise_words(const rf_action_list *action_list, const struct record *record, const char *opening,
			       const struct rf_rule *new)
{
	const struct rf_rule *old = &record->limit->rule;
	const char *subject = subject_words(action_list, record, "the");
	const char *from = rf_rule_words(action_list->owner, old), *to = rf_rule_words(action_list->owner, new);
	bool is_alike = old->algorithm == new->algorithm;
	if (is_alike && rf_rule_caps_concurrency(old)) {
		from = rf_phrase(action_list, "%s", rf_count_words(old->max).text);
	} else if (is_alike && old->burst == new->burst) {
		from = rf_phrase(action_list, "%s", rf_rule_rate_spec(old).text);
		to = rf_phrase(action_list, "%s", rf_rule_rate_spec(new).text);
	} else if (is_alike && rf_rate_compare(old->rate, new->rate) == 0) {
		bool is_obvious = record->is_main && rf_limit_is_per(record->limit, "caller");
		subject = !is_obvious	 ? rf_phrase(action_list, "the burst of %s", subject)
			  : record->tier ? rf_phrase(action_list, "%s's burst", record->tier)
					 : "the burst";
		from = rf_phrase(action_list, "%s", rf_count_words(old->burst + old->algorithm->burst_offset).text);
		to = rf_phrase(action_list, "%s", rf_count_words(new->burst + old->algorithm->burst_offset).text);
	}
	return rf_phrase(action_list, "%s %s from %s to %s", opening, subject, from, to);
}

static bool is_second_choice(const struct record *record)
{
	return record->failing && !record->needs_raise;
}

static void propose_raise(const rf_action_list *action_list, const struct record *record, const struct rf_rule *raised)
{
	bool is_second = is_second_choice(record);
	rf_propose(action_list,
		   (struct rf_action){ is_second ? RF_ACTION_OR_RAISE : RF_ACTION_RAISE, record->failing,
				       raise_words(action_list, record, is_second ? "Or raise" : "Raise", raised),
				       rf_phrase(action_list, "%s%s%s", trouble_words(action_list, record),
						 relief_words(action_list, record),
						 limiting_caller_words(action_list, record)),
				       record->tier, .new_limit = rf_spec_with(action_list, record->limit, raised) });
}

static void propose_unpinning(const rf_action_list *action_list, const struct record *record)
{
	bool is_second = is_second_choice(record);
	rf_propose(action_list,
		   (struct rf_action){ is_second ? RF_ACTION_OR_PINNED : RF_ACTION_PINNED, record->failing,
				       rf_phrase(action_list, "%s %s", is_second ? "Or raise" : "Raise",
						 subject_words(action_list, record, "the")),
				       rf_phrase(action_list, "%s It is pinned at %s; unpin it to get a number.",
						 trouble_words(action_list, record),
						 rf_rule_words(action_list->owner, &record->limit->rule)),
				       record->tier });
}

static const char *use_words(const rf_action_list *action_list, const struct record *record)
{
	if (!record->requests)
		return "No request met it, so check what it applies to.";
	if (record->refused)
		return rf_phrase(action_list, "It refused %s, within the targets.",
				 rf_counted(record->refused, "request").text);
	if (!record->peak_bp)
		return "No request found any of it in use.";
	return rf_phrase(action_list, "It refused nothing, and was at most %s used.",
			 rf_share_words(record->peak_bp, RF_FULL_BP).text);
}

/* Over the longer of the horizon and the two periods, so that quotas compare too. */
static rf_int128 allowance_of(const rf_analysis *analysis, const struct rf_rule *rule, const struct rf_rule *other)
{
	int64_t period_us = MAX(rule->rate.period_us, other->rate.period_us);
	return rf_rule_allowance(rule, MAX(analysis->recommendation->request.horizon_us, period_us));
}

/* A cut is not advised on one day's evidence, nor below what a recent month needed. */
static bool has_headroom(const rf_action_list *action_list, const struct record *record)
{
	const rf_analysis *analysis = action_list->analysis;
	if (!record->fit || !record->fit->requests || record->fit->unreachable || !analysis->recommendation->backtest)
		return false;
	const struct rf_rule *old = &record->limit->rule, *new = &record->fit->limit->rule;
	const GPtrArray *months = action_list->history->months;
	for (guint tier = 0; tier < analysis->policy->tiers->len; tier++) {
		for (guint i = months->len - MIN(months->len, REMEMBERED_MONTHS);
		     analysis->tiers[tier].limit == record->limit && i < months->len; i++) {
			const struct rf_month_tier *past = rf_month_tier(months->pdata[i], analysis->tiers[tier].name);
			if (past && past->need > rf_rule_allowance(new, RF_MINUTE_US))
				return false;
		}
	}
	return allowance_of(analysis, new, old) * 3 <= allowance_of(analysis, old, new) * 2;
}

static const char *backtest_words(const rf_action_list *action_list, const struct record *record)
{
	const rf_analysis *analysis = action_list->analysis;
	const GArray *failures = analysis->recommendation->backtest->failures;
	int64_t failing = 0;
	for (guint i = 0; i < failures->len; i++)
		failing += analysis->tiers[analysis->outcome->tier_of
						   [g_array_index(failures, struct rf_backtest_failure, i).caller]]
				   .limit == record->limit;
	return failing ? rf_phrase(action_list, " Cut it by steps: such a fit failed %s in the backtest.",
				   rf_counted(failing, "caller").text)
		       : "";
}

static bool lacks_margin(const struct record *record, struct rf_rule *raised)
{
	const rf_fit *fit = record->fit;
	return fit && fit->requests && !fit->lifted && !fit->floored && record->peak_bp >= RF_NEAR_LIMIT_BP &&
	       record->limit->rule.algorithm == fit->limit->rule.algorithm &&
	       rf_raise_rule(&record->limit->rule, &fit->limit->rule, raised);
}

static void propose_on_calm(const rf_action_list *action_list, const struct record *record)
{
	struct rf_action action = { .weight = record->requests,
				    .reason = use_words(action_list, record),
				    .tier = record->tier };
	struct rf_rule raised;
	if (lacks_margin(record, &raised)) {
		action.kind = RF_ACTION_MARGIN;
		action.title = raise_words(action_list, record, "For a margin, raise", &raised);
		action.new_limit = rf_spec_with(action_list, record->limit, &raised);
	} else if (has_headroom(action_list, record) && (record->is_main || record->refused)) {
		const struct rf_rule *recommended = &record->fit->limit->rule;
		action.kind = RF_ACTION_HEADROOM;
		action.title = rf_phrase(action_list, "%s has headroom",
					 record->is_main && record->tier ? record->tier
									 : subject_words(action_list, record, "The"));
		action.reason = rf_phrase(action_list, "%s would do, in place of %s. %s%s",
					  rf_rule_words(action_list->owner, recommended),
					  rf_rule_words(action_list->owner, &record->limit->rule), action.reason,
					  backtest_words(action_list, record));
		action.new_limit = rf_spec_with(action_list, record->limit, recommended);
	} else if (!record->refused && !record->delayed && record->peak_bp < RF_NEAR_LIMIT_BP &&
		   !(record->is_main && record->fit)) {
		action.kind = RF_ACTION_NEVER_BOUND;
		action.title = rf_phrase(action_list, "%s never bound", subject_words(action_list, record, "The"));
	} else {
		return;
	}
	rf_propose(action_list, action);
}

static void propose_on_each(const rf_action_list *action_list, const GPtrArray *limits, const char *tier)
{
	const rf_outcome *outcome = action_list->analysis->outcome;
	for (guint i = 0; i < limits->len; i++) {
		struct record record = { limits->pdata[i], rf_analysis_fit(action_list->analysis, limits->pdata[i]),
					 tier };
		for (size_t row = 0; row < outcome->limit_count; row++)
			if (outcome->limits[row].limit == record.limit && outcome->limits[row].tier >= 0)
				add_row(action_list, row, &record);
		const struct rf_rule *raised = g_hash_table_lookup(action_list->remedies->raised_rules, record.limit);
		bool is_in_trouble = record.failing || record.too_tight || record.missed_after_refusals;
		if (raised)
			propose_raise(action_list, &record, raised);
		else if (is_in_trouble && record.limit->pinned)
			propose_unpinning(action_list, &record);
		else if (!is_in_trouble && record.has_callers)
			propose_on_calm(action_list, &record);
	}
}

static bool is_pinned(const struct rf_limit_outcome *tier_limit)
{
	return tier_limit->limit && tier_limit->tier >= 0 && tier_limit->limit->pinned;
}

/* Whether an action on a pinned limit already says all that there is to say about a miss. */
static bool is_due_to_pinned_limit(const rf_action_list *action_list, const struct rf_score *score)
{
	const rf_analysis *analysis = action_list->analysis;
	if (score->limit || score->target != RF_TARGET_REJECTION)
		return score->limit && is_pinned(score->limit);
	int tier = rf_policy_tier_index(analysis->policy, score->tier);
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++)
		if (analysis->outcome->tier_of[caller] == tier &&
		    rf_caller_misses_target(action_list->remedies->raised.card, caller) &&
		    !(rf_caller_misses_target(analysis->card, caller) &&
		      is_pinned(&analysis->outcome->limits[rf_outcome_caller(analysis->outcome, caller)->limit])))
			return false;
	return true;
}

static const char *outage_words(const rf_action_list *action_list, const struct rf_score *score)
{
	const rf_outcome *outcome = action_list->analysis->outcome;
	for (size_t row = 0; score->tier && !score->limit && row < outcome->limit_count; row++) {
		const struct rf_limit_outcome *tier_limit = &outcome->limits[row];
		if (tier_limit->tier < 0 && !tier_limit->limit && tier_limit->counts->refused)
			return rf_phrase(action_list,
					 " The outage fails closed and refuses %s, which no limit can mend (try "
					 "on_outage: local).",
					 rf_counted(tier_limit->counts->refused, "attempt").text);
	}
	return "";
}

static void propose_on_misses(const rf_action_list *action_list)
{
	const rf_analysis *analysis = action_list->analysis;
	bool has_answer = analysis->policy_given && rf_scorecard_passes(analysis->recommendation->proposal->card);
	for (guint i = 0; i < analysis->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(analysis->card, i);
		if (!rf_score_fails(score) ||
		    !rf_also_misses(action_list->remedies->raised.card, analysis->card, score) ||
		    (analysis->policy_given && is_due_to_pinned_limit(action_list, score)))
			continue;
		bool names_tier = score->tier && analysis->policy->tiers->len > 1;
		rf_propose(
			action_list,
			(struct rf_action){
				RF_ACTION_MISSED,
				.title = rf_phrase(action_list, "The %s target is %s%s%s", rf_target_key(score->target),
						   score->grade == RF_GRADE_MISSED ? "missed" : "not measurable",
						   names_tier ? " on " : "", names_tier ? score->tier : ""),
				.reason = rf_phrase(
					action_list, "%s%s",
					rf_card_score_words(action_list->owner, action_list->analysis->card, score),
					has_answer ? " The recommended policy meets it."
						   : outage_words(action_list, score)),
				.tier = score->tier });
	}
}

void rf_propose_on_limits(const rf_action_list *action_list)
{
	const rf_analysis *analysis = action_list->analysis;
	propose_on_misses(action_list);
	if (!analysis->policy_given)
		return;
	propose_on_each(action_list, analysis->policy->limits, NULL);
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		const rf_tier *tier =
			analysis->policy->tiers->pdata[analysis->recommendation->proposal->tier_order[rank]];
		propose_on_each(action_list, tier->limits, analysis->policy->tiers->len > 1 ? tier->name : NULL);
	}
}
