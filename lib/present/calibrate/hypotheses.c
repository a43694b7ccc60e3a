/* Describes the hypotheses of a calibration: the causes that were tried, and the limits that were inferred. */
#include "present/calibrate/internal.h"

#define SHOWN_HYPOTHESES 5

static const struct {
	const char *code, *remedy;
} kinds[] = {
	[RF_HYPOTHESIS_COARSE_TIME] = { "coarse-time", "Log milliseconds to settle it." },
	[RF_HYPOTHESIS_REPLICAS] = { "replicas", "Say so in the policy's deployment section, or give the replicas one "
						 "shared store." },
	[RF_HYPOTHESIS_KEY] = { "key", "Check the gateway's key, and set per: in the policy." },
	[RF_HYPOTHESIS_COUNT_REFUSED] = { "count-refused", "Set count_refused in the policy." },
	[RF_HYPOTHESIS_REFUSED_COST] = { "refused-cost", "Log the size of refused requests to settle it." },
	[RF_HYPOTHESIS_FITTED_LIMIT] = { "limit", "Check that the policy is the one that was deployed." },
	[RF_HYPOTHESIS_HEADERS] = { "headers", "Give the policy the limits that the headers state." },
};

static const char *const key_words[] = {
	[RF_SUPPOSED_CALLER] = "the key is the caller",
	[RF_SUPPOSED_ADDRESS] = "the key is the address",
	[RF_SUPPOSED_ORG] = "the key is the org",
	[RF_SUPPOSED_ALL] = "all callers share one counter",
};

/* Words a hypothesis. The words live as long as the page. */
typedef const char *hypothesis_wording(const struct rf_hypothesis *hypothesis, rf_node *page);

static const char *joined_specs(const struct rf_hypothesis *hypothesis, const char *separator, rf_node *page)
{
	const GPtrArray *limits = hypothesis->policy->limits;
	GString *specs = g_string_new(NULL);
	for (guint i = 0; i < limits->len; i++) {
		g_autofree char *spec = rf_limit_spec(limits->pdata[i]);
		g_string_append_printf(specs, "%s%s", i ? separator : "", spec);
	}
	return rf_keep(page, g_string_free(specs, false), g_free);
}

static const char *limit_specs(const struct rf_hypothesis *hypothesis, rf_node *page)
{
	return joined_specs(hypothesis, "; ", page);
}

static const char *quoted_specs(const struct rf_hypothesis *hypothesis, rf_node *page)
{
	return rf_keep_printf(page, "'%s'", joined_specs(hypothesis, "' and '", page));
}

/* The words follow "Supposing that". */
static const char *supposition(const struct rf_hypothesis *hypothesis, rf_node *page)
{
	switch (hypothesis->kind) {
	case RF_HYPOTHESIS_COARSE_TIME:
		return "requests were spread over their second";
	case RF_HYPOTHESIS_REPLICAS:
		if (hypothesis->replicas == RF_ABSENT)
			return "each logged replica counts for itself";
		return rf_keep_printf(page, "%s each count for themselves",
				      rf_counted(hypothesis->replicas, "replica").text);
	case RF_HYPOTHESIS_KEY:
		return key_words[hypothesis->key];
	case RF_HYPOTHESIS_COUNT_REFUSED:
		return hypothesis->count_refused ? "refused requests are charged too"
						 : "refused requests are not charged";
	case RF_HYPOTHESIS_REFUSED_COST:
		return "refused requests were as large as the largest admitted";
	case RF_HYPOTHESIS_FITTED_LIMIT:
	case RF_HYPOTHESIS_HEADERS:
		return rf_keep_printf(page, "the %s %s",
				      hypothesis->policy->limits->len > 1 ? "limits are" : "limit is",
				      quoted_specs(hypothesis, page));
	case RF_HYPOTHESIS_AS_GIVEN: /* it is never an alternative */
		break;
	}
	g_assert_not_reached();
}

struct hypothesis_row {
	const char *code, *words;
	struct rf_share agreement, agreement_by_stamp;
	int64_t predicted, mismatches;
	bool explains;
};

/* The table has no columns yet. */
static struct rf_table hypothesis_table(const GArray *hypotheses, hypothesis_wording *words_of, rf_node *page)
{
	struct hypothesis_row *rows = rf_keep(page, g_new(struct hypothesis_row, hypotheses->len), g_free);
	for (guint i = 0; i < hypotheses->len; i++) {
		const struct rf_hypothesis *hypothesis = rf_hypothesis_at(hypotheses, i);
		const struct rf_agreement *found = &hypothesis->agreement;
		rows[i] = (struct hypothesis_row){
			.code = kinds[hypothesis->kind].code,
			.words = words_of(hypothesis, page),
			.agreement = { found->requests - found->mismatches, found->requests },
			.agreement_by_stamp = { found->requests - found->stamp_mismatches, found->requests },
			.predicted = found->predicted,
			.mismatches = found->mismatches,
			.explains = hypothesis->explains,
		};
	}
	return (struct rf_table){
		.rows = rows, .row_bytes = sizeof(*rows), .row_count = hypotheses->len, .preview_rows = SHOWN_HYPOTHESES
	};
}

#define AT(field) offsetof(struct hypothesis_row, field)
#define FIGURE_COLUMNS                                                       \
	{ "predicted_refused", "Predicted", RF_COUNT, AT(predicted) },       \
		{ "disagreements", "Disagree", RF_COUNT, AT(mismatches) },   \
		{ "agreement", "Agreement", RF_SHARE, AT(agreement) },       \
	{                                                                    \
		"agreement_by_stamp", NULL, RF_SHARE, AT(agreement_by_stamp) \
	}

static const struct rf_column explanation_columns[] = {
	{ "code", NULL, RF_TEXT, AT(code) },
	{ "supposing", "Supposing that", RF_TEXT, AT(words) },
	FIGURE_COLUMNS,
	{ "explains", NULL, RF_FLAG, AT(explains) },
};

static const struct rf_column fit_columns[] = {
	{ "limit", "Limit", RF_TEXT, AT(words) },
	FIGURE_COLUMNS,
};

/* Returns the code that scripts get for the diagnosis, or NULL if it names no cause. */
static const char *say_diagnosis(const rf_calibration *calibration, rf_node *page)
{
	const struct rf_hypothesis *cause = calibration->cause;
	switch (calibration->diagnosis) {
	case RF_DIAGNOSIS_NONE:
		break;
	case RF_DIAGNOSIS_HYPOTHESIS:
		if (rf_agreement_with_large_refusals(calibration))
			rf_say(page, RF_CAUTION,
			       "Other commands and the table of callers take them at the median size, which agrees on "
			       "%s and predicts %s. %s",
			       rf_agreement_words(&calibration->agreement).text,
			       rf_counted(calibration->agreement.predicted, "refusal").text, kinds[cause->kind].remedy);
		else
			rf_say(page, RF_CAUTION, "Supposing that %s, the agreement is %s. %s", supposition(cause, page),
			       rf_agreement_words(&cause->agreement).text, kinds[cause->kind].remedy);
		return kinds[cause->kind].code;
	case RF_DIAGNOSIS_COARSE_TIME:
		rf_say(page, RF_CAUTION, "No other cause does much better, so the stamps may be all that is wrong. %s",
		       kinds[RF_HYPOTHESIS_COARSE_TIME].remedy);
		return kinds[RF_HYPOTHESIS_COARSE_TIME].code;
	case RF_DIAGNOSIS_ADDRESSES_ONLY:
		rf_say(page, RF_CAUTION,
		       "None of the usual causes explains the difference, but the callers here are only addresses. "
		       "If the gateway limits by a key, map it with --field caller=NAME.");
		break;
	case RF_DIAGNOSIS_OTHER_LIMITER:
		rf_say(page, RF_CAUTION,
		       "For %s in the log, no limit was even half used: look for another limiter, or a backend that "
		       "refuses too.",
		       rf_counted(calibration->agreement.far_from_limit, "refusal").text);
		break;
	case RF_DIAGNOSIS_UNKNOWN:
		rf_say(page, RF_CAUTION,
		       "None of the usual causes explains the difference. Look for several limits, tiers or costs, for "
		       "a change while the log was written (try --since), or for traffic that the log lacks.");
		break;
	}
	return NULL;
}

/* Large refusals would excuse a limit that is somewhat too high, so the reader gets the one that fits best too. */
static void say_second_opinion(const rf_calibration *calibration, rf_node *page)
{
	if (!calibration->cause || calibration->cause->kind != RF_HYPOTHESIS_REFUSED_COST)
		return;
	for (guint i = 0; i < calibration->alternatives->len; i++) {
		const struct rf_hypothesis *other = rf_hypothesis_at(calibration->alternatives, i);
		if ((other->kind == RF_HYPOTHESIS_FITTED_LIMIT || other->kind == RF_HYPOTHESIS_HEADERS) &&
		    other->explains)
			rf_say(page, RF_CAUTION,
			       "That would also excuse a limit that is a little too high. The log alone gives %s.",
			       quoted_specs(other, page));
	}
}

void rf_describe_diagnosis(const rf_calibration *calibration, rf_node *page)
{
	rf_add(page, "explanation", NULL, rf_text(say_diagnosis(calibration, page)));
	say_second_opinion(calibration, page);
	struct rf_table table = hypothesis_table(calibration->alternatives, supposition, page);
	table.columns = explanation_columns;
	table.column_count = G_N_ELEMENTS(explanation_columns);
	bool is_said = table.row_count == 1 && calibration->cause;
	rf_add_table(page, "explanations",
		     is_said			     ? NULL
		     : calibration->rests_on_guesses ? "Causes tried, each with refused requests taken as large"
						     : "Causes tried",
		     &table);
}

static void describe_numbers(rf_node *inferred, const struct rf_rule *rule)
{
	unsigned takes = rule->algorithm->takes;
	bool is_window = (takes & RF_TAKES_RATE) && !(takes & RF_TAKES_BURST);
	double per_second = (double)rule->rate.count * RF_SECOND_US / (double)MAX(rule->rate.period_us, 1);
	rf_add(inferred, "algorithm", NULL, rf_text(rule->algorithm->name));
	rf_add(inferred, "rate", NULL, rf_text(takes & RF_TAKES_RATE ? rf_rule_rate_spec(rule).text : NULL));
	rf_add(inferred, "rate_per_s", NULL, takes & RF_TAKES_RATE ? rf_real(per_second) : rf_null(NULL));
	rf_add(inferred, "burst", NULL, rf_count_or_null(takes & RF_TAKES_BURST ? rule->burst : RF_ABSENT));
	rf_add(inferred, "window_s", NULL, rf_duration(is_window ? rule->rate.period_us : RF_ABSENT));
	rf_add(inferred, "max", NULL, rf_count_or_null(takes & RF_TAKES_MAX ? rule->max : RF_ABSENT));
}

static void describe_limit(rf_node *object, const rf_limit *limit)
{
	g_autofree char *spec = rf_limit_spec(limit);
	rf_add(object, "limit", NULL, rf_text(spec));
	describe_numbers(object, &limit->rule);
	rf_add(object, "cost", NULL,
	       rf_text(limit->cost_name	    ? limit->cost_name
		       : limit->cost_logged ? "logged"
					    : NULL));
}

static void say_inference(const rf_calibration *calibration, rf_node *page)
{
	const struct rf_hypothesis *best = rf_hypothesis_at(calibration->fits, 0);
	const char *specs = quoted_specs(best, page);
	switch (calibration->grade) {
	case RF_INFERENCE_UNFIT:
		rf_say(page, RF_BAD, "No %s the logged refusals. Do not rely on the nearest, %s.",
		       best->policy->limits->len > 1 ? "limits explain" : "single limit explains", specs);
		break;
	case RF_INFERENCE_FEW_REFUSALS:
		rf_say(page, RF_CAUTION, "The best fit is %s, but so few refusals fit many limits.", specs);
		break;
	case RF_INFERENCE_ROUGH:
		rf_say(page, RF_CAUTION, "The best fit is %s, but only roughly.", specs);
		break;
	case RF_INFERENCE_CLOSE:
		if (best->kind == RF_HYPOTHESIS_HEADERS)
			rf_say(page, RF_GOOD, "The headers state %s, and the log bears that out.", specs);
		else
			rf_say(page, RF_GOOD, "The logged refusals fit %s.", specs);
		break;
	case RF_INFERENCE_STATED:
		rf_say(page, RF_CAUTION, "The headers suggest %s, but the log does not confirm all that they state.",
		       specs);
		break;
	case RF_INFERENCE_CONTRADICTED:
		rf_say(page, RF_BAD, "The headers suggest %s, but the logged verdicts contradict that.", specs);
		break;
	}
	if (best->kind != RF_HYPOTHESIS_HEADERS && calibration->headers->policy->limits->len > 0)
		rf_say(page, RF_CAUTION, "The limits that the headers state explain the refusals much worse.");
}

void rf_describe_inferred_limit(const rf_calibration *calibration, rf_node *page)
{
	static const char *const confidence_names[] = {
		[RF_INFERENCE_UNFIT] = "none", [RF_INFERENCE_FEW_REFUSALS] = "low", [RF_INFERENCE_ROUGH] = "low",
		[RF_INFERENCE_CLOSE] = "high", [RF_INFERENCE_STATED] = "low",	    [RF_INFERENCE_CONTRADICTED] = "low",
	};
	const struct rf_hypothesis *best = rf_hypothesis_at(calibration->fits, 0);
	rf_node *inferred = rf_add_object(page, "inferred", NULL);
	describe_limit(inferred, best->policy->limits->pdata[0]);
	rf_add(inferred, "confidence", NULL, rf_text(confidence_names[calibration->grade]));
	rf_add(inferred, "source", NULL, rf_text(best->kind == RF_HYPOTHESIS_HEADERS ? "headers" : "refusals"));
	rf_node *limits = rf_add_list(inferred, "limits", NULL);
	for (guint i = 0; i < best->policy->limits->len; i++)
		describe_limit(rf_add_object(limits, NULL, NULL), best->policy->limits->pdata[i]);
	say_inference(calibration, page);
}

void rf_describe_fitted_limits(const rf_calibration *calibration, rf_node *page)
{
	struct rf_table table = hypothesis_table(calibration->fits, limit_specs, page);
	table.columns = fit_columns;
	table.column_count = G_N_ELEMENTS(fit_columns);
	rf_add_table(page, "fits",
		     table.row_count == 1	     ? NULL
		     : calibration->rests_on_guesses ? "The best fits, with refused requests taken as large"
						     : "The best fit of each algorithm",
		     &table);
}
