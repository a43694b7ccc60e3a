/* Lays out the result of `simulate`: the candidates side by side, and then each in full. */
#include "present/replay/simulate.h"

#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"

/* Names the failed targets that the verdict's own sentences do not cover. */
static void say_other_misses(const rf_scorecard *card, rf_node *parent)
{
	for (guint i = 0; i < card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(card, i);
		bool names_tier = score->tier && card->outcome->policy->tiers->len > 1;
		bool is_in_verdict = score->target == RF_TARGET_REJECTION || score->target == RF_TARGET_MAY_FAIL ||
				     score->target == RF_TARGET_UTILIZATION_P95;
		if (rf_score_fails(score) && !is_in_verdict)
			rf_say(parent, RF_CAUTION, "The target %s is %s%s%s. %s", rf_target_key(score->target),
			       score->grade == RF_GRADE_MISSED ? "missed" : "not measurable", names_tier ? " on " : "",
			       names_tier ? score->tier : "", rf_card_score_words(parent, card, score));
	}
}

static void describe_candidate(const rf_scorecard *card, rf_node *parent)
{
	const rf_outcome *outcome = card->outcome;
	rf_describe_totals(outcome, parent);
	rf_describe_verdict(outcome, parent);
	say_other_misses(card, parent);
	rf_describe_details(outcome, parent);
}

rf_node *rf_describe_simulation(const GPtrArray *outcomes, const GPtrArray *cards, const struct rf_demand *demand)
{
	rf_node *result = rf_object_new();
	rf_describe_demand(demand, result);
	if (outcomes->len > 1)
		rf_describe_side_by_side(outcomes, result, "Side by side");
	rf_node *list = rf_add_list(result, "candidates", "");
	for (guint i = 0; i < outcomes->len; i++) {
		const rf_outcome *outcome = outcomes->pdata[i];
		describe_candidate(cards->pdata[i], rf_add_object(list, NULL, outcome->name));
		rf_describe_callers_csv(outcome, result);
	}
	return result;
}
