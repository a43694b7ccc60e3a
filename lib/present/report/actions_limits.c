/* Words the report's actions on the limits of a given policy, and on the targets that it misses. */
#include "present/replay/scorecard.h"
#include "present/report/action_words.h"

/* Names the limit, as "free's quota" or, if it belongs to no tier, with `article`. */
static const char *subject_words(rf_node *owner, const struct rf_action *action, const char *article)
{
	const char *noun = rf_limit_noun(owner, action->limit);
	return action->tier ? rf_keep_printf(owner, "%s's %s", action->tier, noun)
			    : rf_keep_printf(owner, "%s %s", article, noun);
}

static const char *failing_words(rf_node *owner, const struct rf_targets *targets, const struct rf_limit_use *use)
{
	const char *who = use->failing > 1 ? rf_keep_printf(owner, "%s", rf_counted(use->failing, "caller").text)
					   : rf_keep_printf(owner, RF_CALLER_FORMAT, use->busiest_failing);
	const char *how_often =
		use->failing_windows > use->failing
			? rf_keep_printf(owner, ", %s times in all", rf_count_words(use->failing_windows).text)
			: "";
	return rf_keep_printf(owner, "In the replay, %s %s more than %s refused in %s%s.", who,
			      use->failing > 1 ? "have" : "has", rf_share_spec(targets->rejection).text,
			      rf_window_words(targets).text, how_often);
}

static const char *problem_words(rf_node *owner, const rf_analysis *analysis, const struct rf_limit_use *use)
{
	switch (use->problem) {
	case RF_PROBLEM_FAILING_CALLERS:
		return failing_words(owner, &analysis->policy->targets, use);
	case RF_PROBLEM_AFTER_REFUSALS:
		return rf_card_score_words(owner, analysis->card, use->missed);
	case RF_PROBLEM_UTILIZATION:
		return rf_keep_printf(
			owner, "It is %s used at the 95th percentile of requests, against a target of %s.",
			rf_share_spec(use->missed->value.share).text, rf_share_spec(use->missed->bound.share).text);
	case RF_PROBLEM_NONE:
		break;
	}
	return "Once the other limits are raised, this one would be too tight.";
}

static const char *effect_words(rf_node *owner, const struct rf_raise *raise)
{
	const char *change = raise->is_alone ? "this raise" : "these changes";
	switch (raise->effect) {
	case RF_RAISE_STILL_FAILING:
		return rf_keep_printf(owner, " Replayed with %s, %s still would.", change,
				      rf_counted(raise->still_failing, "caller").text);
	case RF_RAISE_NONE_FAILING:
		return rf_keep_printf(owner, " Replayed with %s, none would.", change);
	case RF_RAISE_MEETS_TARGETS:
		return rf_keep_printf(owner, " Replayed with %s, every target is met.", change);
	case RF_RAISE_UNPROVEN:
		break;
	}
	return "";
}

/* Names only the number that changes, as in "Raise free's burst from 60 to 100". */
static const char *raise_title(rf_node *owner, const struct rf_action *action)
{
	const struct rf_rule *old = &action->limit->rule, *new = action->new_rule;
	const char *subject = subject_words(owner, action, "the");
	const char *from = rf_rule_words(owner, old), *to = rf_rule_words(owner, new);
	bool is_alike = old->algorithm == new->algorithm;
	if (is_alike && rf_rule_caps_concurrency(old)) {
		from = rf_keep_printf(owner, "%s", rf_exact_decimal_words(old->max, old->decimals).text);
	} else if (is_alike && old->burst == new->burst) {
		from = rf_keep_printf(owner, "%s", rf_rule_rate_spec(old).text);
		to = rf_keep_printf(owner, "%s", rf_rule_rate_spec(new).text);
	} else if (is_alike && rf_rate_compare(old->rate, new->rate) == 0) {
		bool is_obvious = action->use.is_main && rf_limit_is_per(action->limit, "caller");
		subject = !is_obvious	 ? rf_keep_printf(owner, "the burst of %s", subject)
			  : action->tier ? rf_keep_printf(owner, "%s's burst", action->tier)
					 : "the burst";
		from = rf_keep_printf(owner, "%s", rf_exact_decimal_words(old->burst, old->decimals).text);
		to = rf_keep_printf(owner, "%s", rf_exact_decimal_words(new->burst, new->decimals).text);
	}
	return rf_keep_printf(owner, "Raise %s from %s to %s", subject, from, to);
}

struct rf_action_words rf_raise_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	if (action->use.problem == RF_PROBLEM_NONE && action->raise.is_for_tier_below)
		return (struct rf_action_words){ raise_title(owner, action),
						 "That keeps its distance from the tier below." };
	const char *reason = rf_keep_printf(owner, "%s%s", problem_words(owner, analysis, &action->use),
					    effect_words(owner, &action->raise));
	return (struct rf_action_words){ raise_title(owner, action), reason };
}

struct rf_action_words rf_pinned_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	const char *title = rf_keep_printf(owner, "Raise %s", subject_words(owner, action, "the"));
	const char *reason = rf_keep_printf(owner, "%s It is pinned at %s; unpin it to get a number.",
					    problem_words(owner, analysis, &action->use),
					    rf_rule_words(owner, &action->limit->rule));
	return (struct rf_action_words){ title, reason };
}

static const char *use_words(rf_node *owner, const struct rf_action *action)
{
	if (!action->use.requests)
		return "No request met it, so check what it applies to.";
	if (action->use.refused)
		return rf_keep_printf(owner, "In the replay it refuses %s, within the targets.",
				      rf_counted(action->use.refused, "request").text);
	if (!action->use.peak_bp)
		return "No request found any of it in use.";
	return rf_keep_printf(owner, "In the replay it refuses nothing, and is at most %s used.",
			      rf_share_words(action->use.peak_bp, RF_FULL_BP).text);
}

struct rf_action_words rf_headroom_words(rf_node *owner, const struct rf_action *action)
{
	const char *subject = action->use.is_main && action->tier ? action->tier : subject_words(owner, action, "The");
	const char *caution = "";
	if (action->backtest_failing)
		caution = rf_keep_printf(owner, " Cut it by steps: such a fit failed %s in the backtest.",
					 rf_counted(action->backtest_failing, "caller").text);
	const char *reason =
		rf_keep_printf(owner, "%s would do, in place of %s. %s%s", rf_rule_words(owner, action->new_rule),
			       rf_rule_words(owner, &action->limit->rule), use_words(owner, action), caution);
	return (struct rf_action_words){ rf_keep_printf(owner, "%s has headroom", subject), reason };
}

struct rf_action_words rf_never_bound_words(rf_node *owner, const struct rf_action *action)
{
	const char *title = rf_keep_printf(owner, "%s never bound", subject_words(owner, action, "The"));
	return (struct rf_action_words){ title, use_words(owner, action) };
}

struct rf_action_words rf_missed_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	const struct rf_score *score = action->miss.score;
	bool names_tier = score->tier && analysis->policy->tiers->len > 1;
	const char *title = rf_keep_printf(owner, "The %s target is %s%s%s", rf_target_key(score->target),
					   score->grade == RF_GRADE_MISSED ? "missed" : "not measurable",
					   names_tier ? " on " : "", names_tier ? score->tier : "");
	int64_t lost_beyond_limits = rf_lost_beyond_limits(analysis->recommendation->proposal->outcome);
	const char *advice = "";
	if (action->miss.is_met_by_recommendation)
		advice = " The recommended policy meets it.";
	else if (action->miss.outage_refused)
		advice = rf_keep_printf(
			owner,
			" The outage fails closed and refuses %s, which no limit can mend (try on_outage: local).",
			rf_counted(action->miss.outage_refused, "attempt").text);
	else if (score->target == RF_TARGET_LOST && lost_beyond_limits)
		advice = rf_keep_printf(owner,
					" Higher limits do not mend it: under the recommended ones, providers and your "
					"limiters for them lose %s.",
					rf_counted(lost_beyond_limits, "request").text);
	const char *reason = rf_keep_printf(owner, "%s%s", rf_card_score_words(owner, analysis->card, score), advice);
	return (struct rf_action_words){ title, reason };
}
