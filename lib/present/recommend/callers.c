/* Describes a recommendation's callers: who is refused, and who is promoted or suspect. */
#include "present/recommend/internal.h"
#include "present/replay/caller_columns.h"
#include "present/replay/scorecard.h"

#define MOST_HIT_SHOWN 5

static const char *name_of(const rf_recommendation *recommendation, uint32_t caller)
{
	return rf_trace_caller(recommendation->input->trace, caller);
}

static void say_hit(const rf_recommendation *recommendation, uint32_t caller, rf_node *list)
{
	const rf_outcome *outcome = recommendation->proposal->outcome;
	const struct rf_caller_outcome *counts = rf_outcome_caller(outcome, caller);
	struct rf_words lost = { "" };
	if (outcome->has_clients)
		lost = rf_words_printf(" at first, and loses %s",
				       counts->lost ? rf_count_words(counts->lost).text : "none");
	rf_say(list, RF_PLAIN, RF_CALLER_FORMAT " (%s) is refused %s of %s%s; its worst is %s of %s refused %s (%s).",
	       name_of(recommendation, caller),
	       outcome->excused[caller] ? "excused"
					: rf_label_words(rf_profile_label(recommendation->profiles, caller)),
	       rf_count_words(counts->refused_requests).text, rf_counted(counts->requests, "request").text, lost.text,
	       rf_count_words(counts->worst_refused).text, rf_count_words(counts->worst_requests).text,
	       rf_worst_window_words(outcome, counts).text,
	       rf_share_words(counts->worst_refused, counts->worst_requests).text);
}

void rf_describe_proposal_effect(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_outcome *outcome = recommendation->proposal->outcome;
	rf_node *section = rf_add_object(result, NULL, outcome->total.refused ? "Who is refused most" : NULL);
	g_autoptr(GArray) hit = rf_outcome_worst_hit(outcome);
	rf_node *list = rf_add_list(section, NULL, "");
	for (guint index = 0; index < MIN(hit->len, MOST_HIT_SHOWN); index++)
		say_hit(recommendation, g_array_index(hit, uint32_t, index), list);
}

static struct rf_value get_label(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	return rf_text(
		rf_label_words(rf_profile_label(((const rf_recommendation *)context)->profiles, (uint32_t)index)));
}

static struct rf_value get_need(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	return rf_count_or_null(((const rf_recommendation *)context)->proposal->need[index]);
}

static struct rf_value get_requests(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	return rf_count(
		rf_outcome_caller(((const rf_recommendation *)context)->proposal->outcome, (uint32_t)index)->requests);
}

static struct rf_value get_active(const struct rf_column *column, const void *context, size_t index)
{
	const struct rf_profile *profile = &((const rf_recommendation *)context)->profiles->callers[index];
	return rf_count(*(const uint32_t *)((const char *)profile + column->offset));
}

static struct rf_value get_errors(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	const rf_profiles *profiles = ((const rf_recommendation *)context)->profiles;
	return rf_count_or_null(profiles->has_status ? profiles->callers[index].errors : RF_ABSENT);
}

/* Every caller, busiest first. */
static struct rf_table callers_table(const rf_recommendation *recommendation, rf_node *owner)
{
	rf_trace *trace = recommendation->input->trace;
	const struct rf_column *replayed = rf_caller_columns(recommendation->proposal->outcome, owner);
	const struct rf_column columns[] = {
		replayed[RF_COLUMN_CALLER],
		replayed[RF_COLUMN_TIER],
		{ "label", NULL, RF_TEXT, 0, get_label },
		{ "need", NULL, RF_COUNT, 0, get_need },
		{ "requests", NULL, RF_COUNT, 0, get_requests },
		replayed[RF_COLUMN_REFUSED],
		{ "peak_minute", NULL, RF_COUNT, offsetof(struct rf_profile, peak_minute) },
		{ "burst_requests", NULL, RF_COUNT, offsetof(struct rf_profile, in_bursts) },
		{ "client_errors", NULL, RF_COUNT, 0, get_errors },
		{ "active_minutes", NULL, RF_COUNT, offsetof(struct rf_profile, active_minutes), get_active },
		{ "active_days", NULL, RF_COUNT, offsetof(struct rf_profile, active_days), get_active },
		replayed[RF_COLUMN_REFUSED_REQUESTS],
	};
	struct rf_table table = { .rows = recommendation->profiles->callers,
				  .row_bytes = sizeof(struct rf_profile),
				  .row_count = rf_trace_summary(trace)->caller_count,
				  .order = rf_trace_busiest_first(trace),
				  .context = recommendation,
				  .preview_rows = RF_RECOMMEND_PREVIEW_ROWS };
	rf_set_columns(&table, columns, G_N_ELEMENTS(columns), owner);
	return table;
}

/* A row of the tables of promoted callers, outliers and suspects. */
struct caller_row {
	const char *caller, *tier, *label, *evidence, *action;
	int64_t need, requests, refused, refused_requests;
};

#define AT(member) offsetof(struct caller_row, member)

static const struct rf_column promoted_columns[] = {
	{ "caller", "Caller", RF_CALLER, AT(caller) }, { "tier", "Tier", RF_TEXT, AT(tier) },
	{ "need", "Needs", RF_COUNT, AT(need) },       { "requests", "Requests", RF_COUNT, AT(requests) },
	{ "label", "Looks like", RF_TEXT, AT(label) }, { "evidence", "Evidence", RF_TEXT, AT(evidence) },
};

static const struct rf_column suspect_columns[] = {
	{ "caller", "Caller", RF_CALLER, AT(caller) },
	{ "tier", "Tier", RF_TEXT, AT(tier) },
	{ "need", "Needs", RF_COUNT, AT(need) },
	{ "refused", NULL, RF_COUNT, AT(refused) },
	{ "refused_requests", "Refused", RF_COUNT, AT(refused_requests) },
	{ "evidence", "Evidence", RF_TEXT, AT(evidence) },
};

static const struct rf_column outlier_columns[] = {
	{ "caller", "Caller", RF_CALLER, AT(caller) }, { "tier", "Tier", RF_TEXT, AT(tier) },
	{ "need", "Needs", RF_COUNT, AT(need) },       { "label", "Looks like", RF_TEXT, AT(label) },
	{ "evidence", "Why", RF_TEXT, AT(evidence) },  { "advice", "Advice", RF_TEXT, AT(action) },
};

static struct caller_row row_of(const rf_recommendation *recommendation, uint32_t caller, rf_node *owner)
{
	const rf_proposal *proposal = recommendation->proposal;
	const struct rf_caller_outcome *counts = rf_outcome_caller(proposal->outcome, caller);
	return (struct caller_row){ .caller = name_of(recommendation, caller),
				    .tier = rf_policy_tier_name(proposal->policy, proposal->tier_of[caller]),
				    .label = rf_label_words(rf_profile_label(recommendation->profiles, caller)),
				    .evidence = rf_keep(owner, rf_profile_evidence(recommendation->profiles, caller),
							g_free),
				    .need = proposal->need[caller],
				    .requests = counts->requests,
				    .refused = counts->refused,
				    .refused_requests = counts->refused_requests };
}

static GArray *rows_of(const rf_recommendation *recommendation, const GArray *callers, rf_node *owner)
{
	GArray *rows = g_array_new(false, false, sizeof(struct caller_row));
	for (guint index = 0; index < callers->len; index++) {
		struct caller_row row = row_of(recommendation, g_array_index(callers, uint32_t, index), owner);
		g_array_append_val(rows, row);
	}
	return rows;
}

static int compare_needs(const void *a, const void *b)
{
	int64_t first = ((const struct caller_row *)a)->need, second = ((const struct caller_row *)b)->need;
	return RF_COMPARE(second, first);
}

static void add_caller_rows(rf_node *section, const char *key, const char *label, struct rf_table table, GArray *rows)
{
	g_array_sort(rows, compare_needs);
	table.preview_rows = RF_RECOMMEND_PREVIEW_ROWS;
	rf_add_rows(section, key, label, table, rows);
}

static void add_outliers(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	GArray *rows = g_array_new(false, false, sizeof(struct caller_row));
	for (guint index = 0; index < recommendation->findings.outliers->len; index++) {
		struct rf_outlier outlier = g_array_index(recommendation->findings.outliers, struct rf_outlier, index);
		struct caller_row row = row_of(recommendation, outlier.caller, section);
		row.tier = rf_policy_tier_name(proposal->policy, outlier.tier);
		row.evidence = outlier.fails_now ? "fails under today's limit" : "doubles its tier's limit";
		row.action = outlier.better_tier < 0
				     ? "give it an override"
				     : rf_keep_printf(section, "move it to %s",
						      rf_policy_tier_name(proposal->policy, outlier.better_tier));
		g_array_append_val(rows, row);
	}
	add_caller_rows(section, "outgrown", "Outgrown their tier, or worth an override",
			(struct rf_table){ RF_COLUMNS(outlier_columns) }, rows);
}

static void say_labels(const int64_t *counts, rf_node *section)
{
	g_autoptr(GString) words = g_string_new(NULL);
	for (enum rf_label label = RF_LABEL_VISITOR; label < RF_LABELS; label++)
		if (counts[label])
			g_string_append_printf(words, "%s%s", words->len ? ", " : "",
					       rf_counted(counts[label], rf_label_words(label)).text);
	rf_say(section, RF_PLAIN, "By their traffic: %s.", words->str);
}

void rf_describe_caller_profiles(const rf_recommendation *recommendation, rf_node *result)
{
	const struct rf_findings *findings = &recommendation->findings;
	rf_node *section = rf_add_object(result, NULL, "Callers");
	struct rf_table all = callers_table(recommendation, result);
	say_labels(findings->labelled, section);
	if (findings->promoted->len || findings->suspects->len || findings->outliers->len)
		rf_say(section, RF_PLAIN,
		       "\"Needs\" is the most that a limit must let through in %s for the caller not to fail.",
		       rf_horizon_words(recommendation->request.horizon_us).text);
	add_caller_rows(section, "promoted", "Above the default tier",
			(struct rf_table){ RF_COLUMNS(promoted_columns) },
			rows_of(recommendation, findings->promoted, section));
	add_outliers(recommendation, section);
	add_caller_rows(section, "suspects", "Suspects", (struct rf_table){ RF_COLUMNS(suspect_columns) },
			rows_of(recommendation, findings->suspects, section));
	rf_add_table(result, "callers", NULL, &all);
}
