/* Actions on the limits of a given policy. */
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

static void add_failing(const rf_agenda *agenda, size_t row, struct record *record)
{
	const rf_study *study = agenda->study;
	const uint32_t *busiest = rf_trace_busiest_first(study->input->trace);
	for (uint32_t rank = 0; rank < study->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		const struct rf_caller_outcome *harm = rf_outcome_caller(study->outcome, caller);
		if (harm->limit != row || !rf_counts_against(study->card, caller))
			continue;
		if (!record->failing++)
			record->busiest_failing = caller;
		record->failing_windows += harm->failing_windows;
		record->failing_if_raised +=
			rf_outcome_caller(agenda->remedies->raised.outcome, caller)->failing_windows > 0;
		record->needs_raise |= !rf_is_suspect(study, caller) &&
				       agenda->remedies->tier_of[caller] == study->outcome->tier_of[caller];
	}
}

static void add_row(const rf_agenda *agenda, size_t row, struct record *record)
{
	const rf_study *study = agenda->study;
	const struct rf_limit_outcome *met = &study->outcome->limits[row];
	record->requests += met->counts->requests;
	record->refused += met->counts->refused;
	record->delayed += met->counts->delayed;
	record->peak_bp = MAX(record->peak_bp, rf_peak_utilization(met->counts));
	record->has_callers |= study->tiers[met->tier].requests > 0;
	record->is_main |= study->tiers[met->tier].limit == record->limit;
	if (met->counts->refused)
		add_failing(agenda, row, record);
	const struct rf_score *missed = rf_missed_after_refusals(study->card, row);
	if (missed) {
		record->missed_after_refusals = missed;
		record->needs_raise |= rf_also_misses(agenda->remedies->moved.card, study->card, missed);
	}
	for (guint i = 0; i < study->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(study->card, i);
		if (score->limit != met || score->is_floor || score->grade != RF_GRADE_MISSED)
			continue;
		record->too_tight = score;
		record->needs_raise |= rf_also_misses(agenda->remedies->moved.card, study->card, score);
	}
}

/* `article` stands before a limit that belongs to no tier. */
static const char *subject_words(const rf_agenda *agenda, const struct record *record, const char *article)
{
	const char *noun = rf_limit_noun(agenda->owner, record->limit);
	return record->tier ? rf_phrase(agenda, "%s's %s", record->tier, noun)
			    : rf_phrase(agenda, "%s %s", article, noun);
}

static const char *failing_words(const rf_agenda *agenda, const struct record *record)
{
	const struct rf_targets *targets = &agenda->study->policy->targets;
	const char *who = record->failing > 1 ? rf_phrase(agenda, "%s", rf_counted(record->failing, "caller").text)
					      : rf_phrase(agenda, RF_CALLER_FORMAT,
							  rf_agenda_caller(agenda, record->busiest_failing));
	const char *how_often =
		record->failing_windows > record->failing
			? rf_phrase(agenda, ", %s times in all", rf_count_words(record->failing_windows).text)
			: "";
	return rf_phrase(agenda, "%s had more than %s refused in %s%s.", who, rf_share_spec(targets->rejection).text,
			 rf_window_words(targets).text, how_often);
}

static const char *trouble_words(const rf_agenda *agenda, const struct record *record)
{
	if (record->failing)
		return failing_words(agenda, record);
	if (record->missed_after_refusals)
		return record->missed_after_refusals->detail;
	if (!record->too_tight)
		return "Once the other limits are raised, this one would be too tight.";
	return rf_phrase(agenda, "It is %s used at the 95th percentile of requests, against a target of %s.",
			 rf_share_spec(record->too_tight->value.share).text,
			 rf_share_spec(record->too_tight->bound.share).text);
}

static const char *relief_words(const rf_agenda *agenda, const struct record *record)
{
	const rf_remedies *remedies = agenda->remedies;
	const char *change = g_hash_table_size(remedies->raised_rules) > 1 ? "these raises" : "this raise";
	if (record->failing_if_raised)
		return rf_phrase(agenda, " Replayed with %s, %s still would.", change,
				 rf_counted(record->failing_if_raised, "caller").text);
	if (rf_scorecard_passes(remedies->raised.card))
		return rf_phrase(agenda, " Replayed with %s, every target is met.", change);
	return record->failing ? rf_phrase(agenda, " Replayed with %s, none would.", change) : "";
}

/* Where one caller doubles the limit for all. */
static const char *setter_words(const rf_agenda *agenda, const struct record *record)
{
	const struct rf_setter *setters[] = { &record->fit->count_setter, &record->fit->burst_setter };
	const struct rf_rule *advised = &record->fit->limit->rule;
	for (size_t i = 0; record->failing > 1 && i < G_N_ELEMENTS(setters); i++)
		if (setters[i]->has_without && rf_rule_allowance(&setters[i]->without, RF_MINUTE_US) <=
						       rf_rule_allowance(advised, RF_MINUTE_US) / 2)
			return rf_phrase(agenda, " Without " RF_CALLER_FORMAT ", %s would do.",
					 rf_agenda_caller(agenda, setters[i]->caller),
					 rf_rule_words(agenda->owner, &setters[i]->without));
	return "";
}

/* "Raise free's burst from 60 to 100": it names only the number that changes. */
static const char *raise_words(const rf_agenda *agenda, const struct record *record, const char *opening,
			       const struct rf_rule *new)
{
	const struct rf_rule *old = &record->limit->rule;
	const char *subject = subject_words(agenda, record, "the");
	const char *from = rf_rule_words(agenda->owner, old), *to = rf_rule_words(agenda->owner, new);
	bool is_alike = old->algorithm == new->algorithm;
	if (is_alike && rf_rule_caps_concurrency(old)) {
		from = rf_phrase(agenda, "%s", rf_count_words(old->max).text);
	} else if (is_alike && old->burst == new->burst) {
		from = rf_phrase(agenda, "%s", rf_rule_rate_spec(old).text);
		to = rf_phrase(agenda, "%s", rf_rule_rate_spec(new).text);
	} else if (is_alike && rf_rate_compare(old->rate, new->rate) == 0) {
		bool is_obvious = record->is_main && rf_limit_is_per(record->limit, "caller");
		subject = !is_obvious	 ? rf_phrase(agenda, "the burst of %s", subject)
			  : record->tier ? rf_phrase(agenda, "%s's burst", record->tier)
					 : "the burst";
		from = rf_phrase(agenda, "%s", rf_count_words(old->burst + old->algorithm->burst_offset).text);
		to = rf_phrase(agenda, "%s", rf_count_words(new->burst + old->algorithm->burst_offset).text);
	}
	return rf_phrase(agenda, "%s %s from %s to %s", opening, subject, from, to);
}

static bool is_second_choice(const struct record *record)
{
	return record->failing && !record->needs_raise;
}

static void propose_raise(const rf_agenda *agenda, const struct record *record, const struct rf_rule *raised)
{
	bool is_second = is_second_choice(record);
	rf_propose(agenda,
		   (struct rf_action){ is_second ? RF_DO_OR_RAISE : RF_DO_RAISE, record->failing,
				       raise_words(agenda, record, is_second ? "Or raise" : "Raise", raised),
				       rf_phrase(agenda, "%s%s%s", trouble_words(agenda, record),
						 relief_words(agenda, record), setter_words(agenda, record)),
				       record->tier, .new_limit = rf_spec_with(agenda, record->limit, raised) });
}

static void propose_unpinning(const rf_agenda *agenda, const struct record *record)
{
	bool is_second = is_second_choice(record);
	rf_propose(agenda, (struct rf_action){ is_second ? RF_DO_OR_PINNED : RF_DO_PINNED, record->failing,
					       rf_phrase(agenda, "%s %s", is_second ? "Or raise" : "Raise",
							 subject_words(agenda, record, "the")),
					       rf_phrase(agenda, "%s It is pinned at %s; unpin it to get a number.",
							 trouble_words(agenda, record),
							 rf_rule_words(agenda->owner, &record->limit->rule)),
					       record->tier });
}

static const char *use_words(const rf_agenda *agenda, const struct record *record)
{
	if (!record->requests)
		return "No request met it, so check what it applies to.";
	if (record->refused)
		return rf_phrase(agenda, "It refused %s, within the targets.",
				 rf_counted(record->refused, "request").text);
	if (!record->peak_bp)
		return "No request found any of it in use.";
	return rf_phrase(agenda, "It refused nothing, and was at most %s used.",
			 rf_share_words(record->peak_bp, RF_FULL_BP).text);
}

/* Over the longer of the horizon and the two periods, so that quotas compare too. */
static rf_int128 allowance_of(const rf_study *study, const struct rf_rule *rule, const struct rf_rule *other)
{
	int64_t period_us = MAX(rule->rate.period_us, other->rate.period_us);
	return rf_rule_allowance(rule, MAX(study->recommendation->request.horizon_us, period_us));
}

/* A cut is not advised on one day's evidence, nor below what a recent month needed. */
static bool has_headroom(const rf_agenda *agenda, const struct record *record)
{
	const rf_study *study = agenda->study;
	if (!record->fit || !record->fit->requests || record->fit->unreachable || !study->recommendation->backtest)
		return false;
	const struct rf_rule *old = &record->limit->rule, *new = &record->fit->limit->rule;
	const GPtrArray *months = agenda->history->months;
	for (guint tier = 0; tier < study->policy->tiers->len; tier++) {
		for (guint i = months->len - MIN(months->len, REMEMBERED_MONTHS);
		     study->tiers[tier].limit == record->limit && i < months->len; i++) {
			const struct rf_month_tier *past = rf_month_tier(months->pdata[i], study->tiers[tier].name);
			if (past && past->need > rf_rule_allowance(new, RF_MINUTE_US))
				return false;
		}
	}
	return allowance_of(study, new, old) * 3 <= allowance_of(study, old, new) * 2;
}

static const char *backtest_words(const rf_agenda *agenda, const struct record *record)
{
	const rf_study *study = agenda->study;
	const GArray *failures = study->recommendation->backtest->failures;
	int64_t failing = 0;
	for (guint i = 0; i < failures->len; i++)
		failing +=
			study->tiers[study->outcome
					     ->tier_of[g_array_index(failures, struct rf_backtest_failure, i).caller]]
				.limit == record->limit;
	return failing ? rf_phrase(agenda, " Cut it by steps: such a fit failed %s in the backtest.",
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

static void propose_on_calm(const rf_agenda *agenda, const struct record *record)
{
	struct rf_action action = { .weight = record->requests,
				    .reason = use_words(agenda, record),
				    .tier = record->tier };
	struct rf_rule raised;
	if (lacks_margin(record, &raised)) {
		action.kind = RF_DO_MARGIN;
		action.title = raise_words(agenda, record, "For a margin, raise", &raised);
		action.new_limit = rf_spec_with(agenda, record->limit, &raised);
	} else if (has_headroom(agenda, record) && (record->is_main || record->refused)) {
		const struct rf_rule *advised = &record->fit->limit->rule;
		action.kind = RF_DO_HEADROOM;
		action.title = rf_phrase(agenda, "%s has headroom",
					 record->is_main && record->tier ? record->tier
									 : subject_words(agenda, record, "The"));
		action.reason =
			rf_phrase(agenda, "%s would do, in place of %s. %s%s", rf_rule_words(agenda->owner, advised),
				  rf_rule_words(agenda->owner, &record->limit->rule), action.reason,
				  backtest_words(agenda, record));
		action.new_limit = rf_spec_with(agenda, record->limit, advised);
	} else if (!record->refused && !record->delayed && record->peak_bp < RF_NEAR_LIMIT_BP &&
		   !(record->is_main && record->fit)) {
		action.kind = RF_DO_NEVER_BOUND;
		action.title = rf_phrase(agenda, "%s never bound", subject_words(agenda, record, "The"));
	} else {
		return;
	}
	rf_propose(agenda, action);
}

static void propose_on_each(const rf_agenda *agenda, const GPtrArray *limits, const char *tier)
{
	const rf_outcome *outcome = agenda->study->outcome;
	for (guint i = 0; i < limits->len; i++) {
		struct record record = { limits->pdata[i], rf_study_fit(agenda->study, limits->pdata[i]), tier };
		for (size_t row = 0; row < outcome->limit_count; row++)
			if (outcome->limits[row].limit == record.limit && outcome->limits[row].tier >= 0)
				add_row(agenda, row, &record);
		const struct rf_rule *raised = g_hash_table_lookup(agenda->remedies->raised_rules, record.limit);
		bool is_in_trouble = record.failing || record.too_tight || record.missed_after_refusals;
		if (raised)
			propose_raise(agenda, &record, raised);
		else if (is_in_trouble && record.limit->pinned)
			propose_unpinning(agenda, &record);
		else if (!is_in_trouble && record.has_callers)
			propose_on_calm(agenda, &record);
	}
}

static bool is_pinned(const struct rf_limit_outcome *met)
{
	return met->limit && met->tier >= 0 && met->limit->pinned;
}

/* Whether an action on a pinned limit already says all that there is to say about a miss. */
static bool blames_pinned(const rf_agenda *agenda, const struct rf_score *score)
{
	const rf_study *study = agenda->study;
	if (score->limit || !g_str_equal(score->target, "rejection"))
		return score->limit && is_pinned(score->limit);
	int tier = rf_policy_tier_index(study->policy, score->tier);
	for (uint32_t caller = 0; caller < study->caller_count; caller++)
		if (study->outcome->tier_of[caller] == tier &&
		    rf_counts_against(agenda->remedies->raised.card, caller) &&
		    !(rf_counts_against(study->card, caller) &&
		      is_pinned(&study->outcome->limits[rf_outcome_caller(study->outcome, caller)->limit])))
			return false;
	return true;
}

static const char *outage_words(const rf_agenda *agenda, const struct rf_score *score)
{
	const rf_outcome *outcome = agenda->study->outcome;
	for (size_t row = 0; score->tier && !score->limit && row < outcome->limit_count; row++) {
		const struct rf_limit_outcome *met = &outcome->limits[row];
		if (met->tier < 0 && !met->limit && met->counts->refused)
			return rf_phrase(agenda,
					 " The outage fails closed and refuses %s, which no limit can mend (try "
					 "on_outage: local).",
					 rf_counted(met->counts->refused, "attempt").text);
	}
	return "";
}

static void propose_on_misses(const rf_agenda *agenda)
{
	const rf_study *study = agenda->study;
	bool has_answer = study->given && rf_scorecard_passes(study->recommendation->plan->card);
	for (guint i = 0; i < study->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(study->card, i);
		if (!rf_score_fails(score) || !rf_also_misses(agenda->remedies->raised.card, study->card, score) ||
		    (study->given && blames_pinned(agenda, score)))
			continue;
		bool names_tier = score->tier && study->policy->tiers->len > 1;
		rf_propose(agenda,
			   (struct rf_action){
				   RF_DO_MISSED,
				   .title = rf_phrase(agenda, "The %s target is %s%s%s", score->target,
						      score->grade == RF_GRADE_MISSED ? "missed" : "not measurable",
						      names_tier ? " on " : "", names_tier ? score->tier : ""),
				   .reason = rf_phrase(agenda, "%s%s", score->detail,
						       has_answer ? " The recommended policy meets it."
								  : outage_words(agenda, score)),
				   .tier = score->tier });
	}
}

void rf_propose_on_limits(const rf_agenda *agenda)
{
	const rf_study *study = agenda->study;
	propose_on_misses(agenda);
	if (!study->given)
		return;
	propose_on_each(agenda, study->policy->limits, NULL);
	for (guint rank = 0; rank < study->policy->tiers->len; rank++) {
		const rf_tier *tier = study->policy->tiers->pdata[study->recommendation->plan->tier_order[rank]];
		propose_on_each(agenda, tier->limits, study->policy->tiers->len > 1 ? tier->name : NULL);
	}
}
