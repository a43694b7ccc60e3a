/* Calibration as a result tree. */
#include "tune/calibrate/internal.h"

#include <stdlib.h>

#define PREVIEW_ROWS 10
#define PREVIEW_FITS 5

static struct rf_share agreeing(int64_t requests, int64_t mismatches)
{
	return (struct rf_share){ requests - mismatches, requests };
}

static struct rf_words agreement_words(const struct rf_agreement *agreement)
{
	/* Two decimals, rounded down: the last half percent is what matters here. */
	int64_t bp = (int64_t)((rf_int128)(agreement->requests - agreement->mismatches) * RF_FULL_BP /
			       MAX(agreement->requests, 1));
	return rf_share_spec((struct rf_share){ bp, RF_FULL_BP });
}

static void say_totals(rf_node *result, const struct rf_agreement *agreement)
{
	int64_t surplus = agreement->predicted - agreement->logged;
	g_autofree char *difference =
		surplus == 0 || agreement->logged == 0
			? g_strdup("")
			: g_strdup_printf(" (%s too %s)", rf_share_words(llabs(surplus), agreement->logged).text,
					  surplus > 0 ? "many" : "few");
	rf_say(result, rf_agreement_is_close(agreement) ? RF_GOOD : RF_CAUTION,
	       "The replay agrees with the log on %s of %s (%s). It predicts %s%s, and the log shows %s.",
	       rf_count_words(agreement->requests - agreement->mismatches).text,
	       rf_counted(agreement->requests, "request").text, agreement_words(agreement).text,
	       rf_counted(agreement->predicted, "refusal").text, difference, rf_count_words(agreement->logged).text);
}

static void say_cautions(rf_node *result, const rf_input *input, const struct rf_agreement *agreement)
{
	int64_t without_verdict = rf_trace_summary(input->trace)->requests - agreement->requests;
	if (without_verdict > 0)
		rf_say(result, RF_CAUTION, "The log has no status or verdict for %s: replayed, but not compared.",
		       rf_counted(without_verdict, "request").text);
	if (agreement->logged == 0)
		rf_say(result, RF_CAUTION,
		       "With no refusal in the log, this does not confirm the limits. If the gateway refuses with "
		       "another "
		       "status than 429, give it with --refused-status.");
	if (input->resolution_us >= RF_SECOND_US && agreement->mismatches > 0)
		rf_say(result, RF_CAUTION,
		       "Whole-second stamps hide which of a second's requests came first, so judge by the totals. "
		       "Counted "
		       "by caller and second, %s agree.",
		       rf_share_words(agreement->requests - agreement->stamp_mismatches, agreement->requests).text);
}

void rf_describe_agreement(rf_node *result, const rf_input *input, const struct rf_agreement *agreement)
{
	int64_t requests = agreement->requests, surplus = agreement->predicted - agreement->logged;
	rf_add(result, "agreement", NULL, rf_share_of(requests - agreement->mismatches, requests));
	rf_add(result, "logged_refused", NULL, rf_count(agreement->logged));
	rf_add(result, "predicted_refused", NULL, rf_count(agreement->predicted));
	rf_add(result, "compared", NULL, rf_count(requests));
	rf_add(result, "only_logged", NULL, rf_count((agreement->mismatches - surplus) / 2));
	rf_add(result, "only_predicted", NULL, rf_count((agreement->mismatches + surplus) / 2));
	rf_add(result, "agreement_by_stamp", NULL, rf_share_of(requests - agreement->stamp_mismatches, requests));
	rf_add(result, "logged_delayed", NULL, rf_count(agreement->logged_delayed));
	rf_add(result, "predicted_delayed", NULL, rf_count(agreement->predicted_delayed));
	rf_add(result, "close", NULL, rf_flag(rf_agreement_is_close(agreement)));
	say_totals(result, agreement);
	if (agreement->logged_delayed > 0)
		rf_say(result, RF_PLAIN, "It predicts %s, and the log shows %s.",
		       rf_counted(agreement->predicted_delayed, "delayed request").text,
		       rf_count_words(agreement->logged_delayed).text);
	say_cautions(result, input, agreement);
}

struct caller_rows {
	const rf_trace *trace;
	const struct rf_caller_agreement *callers;
};

static struct rf_value caller_name(G_GNUC_UNUSED const struct rf_column *column, const void *rows, size_t index)
{
	return rf_caller(rf_trace_caller(((const struct caller_rows *)rows)->trace, (uint32_t)index));
}

static struct rf_value caller_agreement(G_GNUC_UNUSED const struct rf_column *column, const void *rows, size_t index)
{
	const struct rf_caller_agreement *caller = &((const struct caller_rows *)rows)->callers[index];
	return rf_share_of(caller->requests - caller->mismatches, caller->requests);
}

static struct rf_value first_mismatch(G_GNUC_UNUSED const struct rf_column *column, const void *rows, size_t index)
{
	const struct rf_caller_agreement *caller = &((const struct caller_rows *)rows)->callers[index];
	return caller->mismatches ? rf_time(caller->first_mismatch_us) : rf_null("none");
}

static const struct rf_column caller_columns[] = {
	{ "caller", "Caller", RF_CALLER, .get = caller_name },
	{ "requests", "Requests", RF_COUNT, offsetof(struct rf_caller_agreement, requests) },
	{ "logged_refused", "Logged", RF_COUNT, offsetof(struct rf_caller_agreement, logged) },
	{ "predicted_refused", "Predicted", RF_COUNT, offsetof(struct rf_caller_agreement, predicted) },
	{ "disagreements", "Disagree", RF_COUNT, offsetof(struct rf_caller_agreement, mismatches) },
	{ "agreement", "Agreement", RF_SHARE, .get = caller_agreement },
	{ "first_disagreement", "First disagreement", RF_TIME, .get = first_mismatch },
};

static int most_mismatches_first(const void *a, const void *b, void *callers)
{
	const struct rf_caller_agreement *all = callers;
	int64_t first = all[*(const uint32_t *)a].mismatches, second = all[*(const uint32_t *)b].mismatches;
	return RF_COMPARE(second, first);
}

static void describe_callers(rf_node *result, const rf_input *input, struct rf_caller_agreement *callers)
{
	struct caller_rows rows = { input->trace, callers };
	struct rf_table table = {
		.columns = caller_columns,
		.column_count = G_N_ELEMENTS(caller_columns),
		.rows = callers,
		.row_bytes = sizeof(*callers),
		.row_count = rf_trace_summary(input->trace)->caller_count,
		.order = rf_trace_busiest_first(input->trace),
		.context = rf_keep(result, g_memdup2(&rows, sizeof(rows)), g_free),
		.preview_rows = PREVIEW_ROWS,
		.main = true,
	};
	rf_add_table(result, "callers", NULL, &table);

	GArray *refused = rf_keep(result, g_array_new(false, false, sizeof(uint32_t)), (GDestroyNotify)g_array_unref);
	for (size_t i = 0; i < table.row_count; i++)
		if (callers[table.order[i]].logged || callers[table.order[i]].predicted)
			g_array_append_val(refused, table.order[i]);
	g_array_sort_with_data(refused, most_mismatches_first, callers);
	table.order = (const void *)refused->data;
	table.row_count = refused->len;
	table.main = false;
	rf_add_table(result, NULL, "Refusals by caller", &table);
}

struct day_row {
	const char *day;
	int64_t logged, predicted, mismatches;
};

static const struct rf_column day_columns[] = {
	{ "day", "Day", RF_TEXT, offsetof(struct day_row, day) },
	{ "logged_refused", "Logged", RF_COUNT, offsetof(struct day_row, logged) },
	{ "predicted_refused", "Predicted", RF_COUNT, offsetof(struct day_row, predicted) },
	{ "disagreements", "Disagree", RF_COUNT, offsetof(struct day_row, mismatches) },
};

/* It shows people a limit that changed while the log was written. */
static void describe_days(rf_node *result, const struct rf_tally *daily)
{
	g_auto(rf_tally) any = { 0 };
	rf_tally_merge(&any, &daily[RF_DAILY_LOGGED]);
	rf_tally_merge(&any, &daily[RF_DAILY_PREDICTED]);
	g_autoptr(GArray) days = rf_tally_entries(&any);
	struct day_row *rows = rf_keep(result, g_new(struct day_row, days->len), g_free);
	int64_t mismatches = 0;
	for (guint i = 0; i < days->len; i++) {
		int64_t day = g_array_index(days, struct rf_tally_entry, i).key;
		rows[i] = (struct day_row){ rf_keep_printf(result, "%s", rf_day_words(day).text),
					    rf_tally_get(&daily[RF_DAILY_LOGGED], day),
					    rf_tally_get(&daily[RF_DAILY_PREDICTED], day),
					    rf_tally_get(&daily[RF_DAILY_MISMATCHES], day) };
		mismatches += rows[i].mismatches;
	}
	rf_add_table(result, "days", days->len > 1 && mismatches > 0 ? "Refusals by day" : NULL,
		     &(struct rf_table){ day_columns, G_N_ELEMENTS(day_columns), rows, sizeof(*rows), days->len });
}

void rf_describe_breakdown(rf_node *result, const rf_input *input, rf_breakdown *breakdown)
{
	rf_keep(result, breakdown, (GDestroyNotify)rf_breakdown_free);
	describe_callers(result, input, breakdown->callers);
	describe_days(result, breakdown->daily);
}

struct hypothesis_row {
	const char *code, *words;
	struct rf_share agreement, agreement_by_stamp;
	int64_t predicted, mismatches;
	bool explains;
};

/* It explains a disagreement if it removes half of it. */
static bool explains(const struct rf_hypothesis *hypothesis, const struct rf_agreement *agreement)
{
	return 2 * hypothesis->agreement.stamp_mismatches <= agreement->stamp_mismatches;
}

static struct rf_table hypothesis_table(rf_node *result, const GArray *hypotheses, const struct rf_agreement *against)
{
	struct hypothesis_row *rows = rf_keep(result, g_new(struct hypothesis_row, hypotheses->len), g_free);
	for (guint i = 0; i < hypotheses->len; i++) {
		const struct rf_hypothesis *hypothesis = rf_hypothesis_at(hypotheses, i);
		const struct rf_agreement *found = &hypothesis->agreement;
		rows[i] = (struct hypothesis_row){
			hypothesis->code,
			rf_keep_printf(result, "%s", hypothesis->words),
			agreeing(found->requests, found->mismatches),
			agreeing(found->requests, found->stamp_mismatches),
			found->predicted,
			found->mismatches,
			explains(hypothesis, against),
		};
	}
	return (struct rf_table){ .rows = rows, .row_bytes = sizeof(*rows), .row_count = hypotheses->len };
}

#define AT(member) offsetof(struct hypothesis_row, member)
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

/* A limit that is fitted to the log can mimic a plainer cause, so that comes first where it does about as well. */
static const struct rf_hypothesis *likeliest(const GArray *hypotheses, const struct rf_agreement *agreement)
{
	const struct rf_hypothesis *best = rf_hypothesis_at(hypotheses, 0);
	if (!explains(best, agreement))
		return NULL;
	if (best->policy || hypotheses->len < 2)
		return best;
	const struct rf_hypothesis *next = best + 1;
	return explains(next, agreement) && !explains(best, &next->agreement) ? next : best;
}

/* Gives the cause's code, or NULL. */
static const char *say_cause(rf_node *result, const rf_input *input, const struct rf_agreement *agreement,
			     const GArray *hypotheses)
{
	const struct rf_hypothesis *cause = likeliest(hypotheses, agreement);
	if (cause) {
		rf_say(result, RF_CAUTION, "Supposing that %s, the agreement is %s. %s", cause->words,
		       agreement_words(&cause->agreement).text, cause->remedy);
		return cause->code;
	}
	/* Whole seconds move a total by a few percent, and single verdicts by much more. */
	if (input->resolution_us >= RF_SECOND_US &&
	    llabs(agreement->predicted - agreement->logged) * 10 <= agreement->logged) {
		rf_say(result, RF_CAUTION,
		       "No other cause does much better, so the stamps may be all that is wrong. Log milliseconds to "
		       "settle it.");
		return "coarse-time";
	}
	if (input->callers_are_addresses)
		rf_say(result, RF_CAUTION,
		       "None of the usual causes explains the difference, but the callers here are only addresses. "
		       "If the gateway limits by a key, map it with --field caller=NAME.");
	else if (4 * agreement->far_from_limit >= agreement->mismatches)
		rf_say(result, RF_CAUTION,
		       "For %s in the log, no limit was even half used: look for another limiter, or a backend that "
		       "refuses too.",
		       rf_counted(agreement->far_from_limit, "refusal").text);
	else
		rf_say(result, RF_CAUTION,
		       "None of the usual causes explains the difference. Look for several limits, tiers or costs, for "
		       "a "
		       "change while the log was written (try --since), or for traffic that the log lacks.");
	return NULL;
}

void rf_describe_explanations(rf_node *result, const rf_input *input, const struct rf_agreement *agreement,
			      const GArray *hypotheses)
{
	rf_add(result, "explanation", NULL,
	       rf_text(hypotheses->len > 0 ? say_cause(result, input, agreement, hypotheses) : NULL));
	struct rf_table table = hypothesis_table(result, hypotheses, agreement);
	table.columns = explanation_columns;
	table.column_count = G_N_ELEMENTS(explanation_columns);
	table.preview_rows = PREVIEW_FITS;
	rf_add_table(result, "explanations", "Causes tried", &table);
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

void rf_describe_inferred(rf_node *result, const GArray *fits)
{
	const int64_t enough_refusals = 30;
	const struct rf_hypothesis *best = rf_hypothesis_at(fits, 0);
	const rf_limit *limit = best->policy->limits->pdata[0];
	/* Never refusing would be wrong once for each logged refusal. */
	bool fits_log = 2 * best->agreement.stamp_mismatches <= best->agreement.logged;
	bool is_sure = rf_agreement_is_close(&best->agreement) && best->agreement.logged >= enough_refusals;
	rf_node *inferred = rf_add_object(result, "inferred", NULL);
	rf_add(inferred, "limit", NULL, rf_text(best->words));
	describe_numbers(inferred, &limit->rule);
	rf_add(inferred, "confidence", NULL, rf_text(!fits_log ? "none" : is_sure ? "high" : "low"));
	if (!fits_log)
		rf_say(result, RF_BAD,
		       "No single limit explains the logged refusals. Do not rely on the nearest, '%s'.", best->words);
	else if (is_sure)
		rf_say(result, RF_GOOD, "The logged refusals fit '%s'.", best->words);
	else
		rf_say(result, RF_CAUTION, "The best fit is '%s', but %s.", best->words,
		       best->agreement.logged < enough_refusals ? "so few refusals fit many limits" : "only roughly");
}

void rf_describe_other_fits(rf_node *result, const GArray *fits)
{
	struct rf_table table = hypothesis_table(result, fits, &rf_hypothesis_at(fits, 0)->agreement);
	table.columns = fit_columns;
	table.column_count = G_N_ELEMENTS(fit_columns);
	table.preview_rows = PREVIEW_FITS;
	rf_add_table(result, "fits", "The best fit of each algorithm", &table);
}
