/* Lays out the result of `simulate`: the candidates side by side, and then each in full. */
#include "present/replay/simulate.h"

#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"

static bool is_in_verdict(const struct rf_score *score)
{
	return score->target == RF_TARGET_REJECTION || score->target == RF_TARGET_MAY_FAIL ||
	       score->target == RF_TARGET_UTILIZATION_P95;
}

static void say_miss(const rf_scorecard *card, const struct rf_score *score, rf_node *parent)
{
	bool names_tier = score->tier && card->outcome->policy->tiers->len > 1;
	if (score->shortfall)
		rf_say(parent, RF_CAUTION, "%s", rf_card_score_words(parent, card, score));
	else
		rf_say(parent, RF_CAUTION, "The target %s is %s%s%s. %s", rf_target_key(score->target),
		       score->grade == RF_GRADE_MISSED ? "missed" : "not measurable", names_tier ? " on " : "",
		       names_tier ? score->tier : "", rf_card_score_words(parent, card, score));
}

/* Names the failed targets that the verdict's own sentences do not cover. */
static void say_other_misses(const rf_scorecard *card, rf_node *parent)
{
	for (guint i = 0; i < card->scores->len; i++)
		if (rf_score_fails(rf_score_at(card, i)) && !is_in_verdict(rf_score_at(card, i)))
			say_miss(card, rf_score_at(card, i), parent);
}

/* With providers, the verdict has the figures already. */
static void say_other_misses_briefly(const rf_scorecard *card, rf_node *parent)
{
	g_autoptr(GPtrArray) failures = rf_scorecard_first_failures(card);
	g_autoptr(GString) names = g_string_new(NULL);
	for (guint i = 0; i < failures->len; i++) {
		const struct rf_score *score = failures->pdata[i];
		if (score->grade == RF_GRADE_UNMEASURED || score->shortfall)
			say_miss(card, score, parent);
		else if (!is_in_verdict(score))
			g_string_append_printf(names, "%s%s (%s)", names->len ? ", " : "", rf_target_key(score->target),
					       rf_bound_words(score->bound).text);
	}
	if (names->len)
		rf_say(parent, RF_CAUTION, "Targets missed: %s.", names->str);
}

static void describe_candidate(const rf_scorecard *card, bool is_compared, rf_node *parent)
{
	const rf_outcome *outcome = card->outcome;
	rf_describe_totals(outcome, parent);
	rf_describe_verdict(outcome, parent);
	bool has_providers = outcome->provider_count > 0;
	(has_providers ? say_other_misses_briefly : say_other_misses)(card, parent);
	/* People who compare paths get the table of them all, and each one's sentences. */
	rf_describe_details(outcome, has_providers && is_compared ? rf_add_object(parent, NULL, NULL) : parent);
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
		describe_candidate(cards->pdata[i], outcomes->len > 1, rf_add_object(list, NULL, outcome->name));
		rf_describe_callers_csv(outcome, result);
	}
	return result;
}
