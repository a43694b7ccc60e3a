/* Describes how well a replay agrees with the logged verdicts: in total, by caller and by day. */
#include "present/calibrate/internal.h"

#include <stdlib.h>

#define SHOWN_CALLERS 10

struct rf_words rf_agreement_words(const struct rf_agreement *agreement)
{
	int64_t bp = (int64_t)((rf_int128)(agreement->requests - agreement->mismatches) * RF_FULL_BP /
			       MAX(agreement->requests, 1));
	return rf_share_spec((struct rf_share){ bp, RF_FULL_BP });
}

const struct rf_agreement *rf_agreement_with_large_refusals(const rf_calibration *calibration)
{
	const struct rf_hypothesis *cause = calibration->cause;
	return cause && cause->kind == RF_HYPOTHESIS_REFUSED_COST ? &cause->agreement : NULL;
}

static void say_totals(rf_node *page, const struct rf_agreement *agreement, const char *subject)
{
	int64_t surplus = agreement->predicted - agreement->logged;
	g_autofree char *difference =
		surplus == 0 || agreement->logged == 0
			? g_strdup("")
			: g_strdup_printf(" (%s too %s)", rf_share_words(llabs(surplus), agreement->logged).text,
					  surplus > 0 ? "many" : "few");
	rf_say(page, rf_agreement_is_close(agreement) ? RF_GOOD : RF_CAUTION,
	       "%s agrees with the log on %s of %s (%s). It predicts %s%s, and the log shows %s.", subject,
	       rf_count_words(agreement->requests - agreement->mismatches).text,
	       rf_counted(agreement->requests, "request").text, rf_agreement_words(agreement).text,
	       rf_counted(agreement->predicted, "refusal").text, difference, rf_count_words(agreement->logged).text);
}

static void say_cautions(rf_node *page, const rf_calibration *calibration)
{
	const rf_input *input = calibration->input;
	const struct rf_agreement *agreement = &calibration->agreement;
	int64_t without_verdict = rf_trace_summary(input->trace)->requests - agreement->requests;
	if (without_verdict > 0)
		rf_say(page, RF_CAUTION, "The log has no status or verdict for %s: replayed, but not compared.",
		       rf_counted(without_verdict, "request").text);
	if (agreement->logged == 0 && calibration->given)
		rf_say(page, RF_CAUTION,
		       "With no refusal in the log, this does not confirm the limits. If the gateway refuses with "
		       "another status than 429, give it with --refused-status.");
	if (input->resolution_us >= RF_SECOND_US && agreement->mismatches > 0)
		rf_say(page, RF_CAUTION,
		       "Whole-second stamps hide which of a second's requests came first, so judge by the totals. "
		       "Counted by caller and second, %s agree.",
		       rf_share_words(agreement->requests - agreement->stamp_mismatches, agreement->requests).text);
}

void rf_describe_agreement(const rf_calibration *calibration, rf_node *page)
{
	const struct rf_agreement *agreement = &calibration->agreement;
	int64_t requests = agreement->requests, surplus = agreement->predicted - agreement->logged;
	rf_add(page, "agreement", NULL, rf_share_of(requests - agreement->mismatches, requests));
	rf_add(page, "logged_refused", NULL, rf_count(agreement->logged));
	rf_add(page, "predicted_refused", NULL, rf_count(agreement->predicted));
	rf_add(page, "compared", NULL, rf_count(requests));
	rf_add(page, "only_logged", NULL, rf_count((agreement->mismatches - surplus) / 2));
	rf_add(page, "only_predicted", NULL, rf_count((agreement->mismatches + surplus) / 2));
	rf_add(page, "agreement_by_stamp", NULL, rf_share_of(requests - agreement->stamp_mismatches, requests));
	rf_add(page, "logged_delayed", NULL, rf_count(agreement->logged_delayed));
	rf_add(page, "predicted_delayed", NULL, rf_count(agreement->predicted_delayed));
	rf_add(page, "close", NULL, rf_flag(rf_agreement_is_close(agreement)));
	const struct rf_agreement *large = rf_agreement_with_large_refusals(calibration);
	if (large)
		say_totals(page, large,
			   "Refused requests log no size. If they were as large as the largest admitted, the replay");
	else
		say_totals(page, agreement, "The replay");
	if (agreement->logged_delayed > 0)
		rf_say(page, RF_PLAIN, "It predicts %s, and the log shows %s.",
		       rf_counted(agreement->predicted_delayed, "delayed request").text,
		       rf_count_words(agreement->logged_delayed).text);
	say_cautions(page, calibration);
}

static struct rf_value caller_name(G_GNUC_UNUSED const struct rf_column *column, const void *calibration, size_t index)
{
	return rf_caller(rf_trace_caller(((const rf_calibration *)calibration)->input->trace, (uint32_t)index));
}

static struct rf_value caller_agreement(G_GNUC_UNUSED const struct rf_column *column, const void *calibration,
					size_t index)
{
	const struct rf_caller_agreement *caller = &((const rf_calibration *)calibration)->callers[index];
	return rf_share_of(caller->requests - caller->mismatches, caller->requests);
}

static struct rf_value first_mismatch(G_GNUC_UNUSED const struct rf_column *column, const void *calibration,
				      size_t index)
{
	const struct rf_caller_agreement *caller = &((const rf_calibration *)calibration)->callers[index];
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

void rf_describe_agreement_by_caller(const rf_calibration *calibration, rf_node *page)
{
	rf_trace *trace = calibration->input->trace;
	struct rf_table table = {
		.columns = caller_columns,
		.column_count = G_N_ELEMENTS(caller_columns),
		.rows = calibration->callers,
		.row_bytes = sizeof(*calibration->callers),
		.row_count = rf_trace_summary(trace)->caller_count,
		.order = rf_trace_busiest_first(trace),
		.context = calibration,
		.preview_rows = SHOWN_CALLERS,
		.main = true,
	};
	rf_add_table(page, "callers", NULL, &table);

	table.order = (const void *)calibration->refused_callers->data;
	table.row_count = calibration->refused_callers->len;
	table.main = false;
	rf_add_table(page, NULL, "Refusals by caller", &table);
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

/* This table reveals a limit that changed while the log was written. */
void rf_describe_agreement_by_day(const rf_calibration *calibration, rf_node *page)
{
	const GArray *days = calibration->days;
	struct day_row *rows = rf_keep(page, g_new(struct day_row, days->len), g_free);
	for (guint i = 0; i < days->len; i++) {
		const struct rf_day_agreement *day = &g_array_index(days, struct rf_day_agreement, i);
		rows[i] = (struct day_row){ rf_keep_printf(page, "%s", rf_day_words(day->day).text), day->logged,
					    day->predicted, day->mismatches };
	}
	rf_add_table(page, "days", days->len > 1 && calibration->agreement.mismatches > 0 ? "Refusals by day" : NULL,
		     &(struct rf_table){ day_columns, G_N_ELEMENTS(day_columns), rows, sizeof(*rows), days->len });
}
