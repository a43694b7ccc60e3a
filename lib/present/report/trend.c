/* The last month against the one before, and all months side by side. */
#include "present/report/parts.h"

#define RECENT_MONTHS 6
#define LEAST_LARGE_COUNT 1000
#define LEAST_PLOTTED_MONTHS 3

enum figure { DAYS, REQUESTS, PER_DAY, CALLERS, NEW, DEPARTED, AGENTS, NEAR_LIMIT, FAILING, REFUSED, LOGGED, FIGURES };

static const struct {
	const char *key, *label;
} figure_names[FIGURES] = {
	{ "days", "Days with traffic" },	   { "requests", "Requests" },
	{ "requests_per_day", "Requests a day" },  { "caller_count", "Callers" },
	{ "new_callers", "New callers" },	   { "departed_callers", "Departed callers" },
	{ "agent_share", "Requests from agents" }, { "callers_near_limit", "Callers near a limit" },
	{ "callers_failing", "Callers failing" },  { "refused", "Simulated refusals" },
	{ "logged_refused", "Logged refusals" },
};

struct figures {
	struct rf_value values[FIGURES];
};

static const rf_month *month_at(const rf_history *history, guint index)
{
	return history->months->pdata[index];
}

static struct rf_value count_or_dash(int64_t count)
{
	return count == RF_ABSENT ? rf_null("-") : rf_count(count);
}

static struct figures measure(const rf_history *history, guint index)
{
	struct figures figures;
	struct rf_value *values = figures.values;
	const rf_month *month = month_at(history, index), *before = rf_history_before(history, index);
	int64_t stayed = before ? rf_months_common_callers(month, before) : RF_ABSENT;
	values[DAYS] = rf_count(month->days);
	values[REQUESTS] = rf_count(month->requests);
	values[PER_DAY] = rf_real((double)month->requests / (double)month->days);
	values[CALLERS] = rf_count(month->callers);
	values[NEW] = count_or_dash(stayed == RF_ABSENT ? RF_ABSENT : month->callers - stayed);
	values[DEPARTED] = count_or_dash(stayed == RF_ABSENT ? RF_ABSENT : before->callers - stayed);
	values[AGENTS] = rf_share_of(month->agent_requests, month->requests);
	values[NEAR_LIMIT] = rf_count_or_null(month->callers_near_limit);
	values[FAILING] = rf_count_or_null(month->callers_failing);
	values[REFUSED] = rf_count_or_null(month->refused);
	values[LOGGED] = count_or_dash(month->logged_refused);
	return figures;
}

static double amount(struct rf_value value)
{
	return value.type == RF_SHARE  ? (double)value.share.parts / (double)value.share.whole
	       : value.type == RF_REAL ? value.real
				       : (double)value.integer;
}

/* Small counts change by a number, large ones by a percentage, and shares by points. */
static const char *change_words(rf_node *owner, struct rf_value before, struct rf_value now)
{
	if (before.type == RF_NULL || now.type == RF_NULL)
		return "";
	double rise = amount(now) - amount(before);
	if (rise == 0)
		return "same";
	if (now.type == RF_SHARE)
		return rf_keep_printf(owner, "%+.1f points", 100 * rise);
	if (now.type == RF_COUNT && before.integer < LEAST_LARGE_COUNT)
		return rf_keep_printf(owner, "%s%s", rise > 0 ? "+" : "",
				      rf_count_words(now.integer - before.integer).text);
	return rf_keep_printf(owner, "%+.1f%%", 100 * rise / amount(before));
}

static struct rf_value need_of(const rf_month *month, const char *tier)
{
	const struct rf_month_tier *found = rf_month_tier(month, tier);
	return count_or_dash(found ? found->need : RF_ABSENT);
}

static const struct rf_month_tier *tier_at(const rf_month *month, guint index)
{
	return &g_array_index(month->tiers, struct rf_month_tier, index);
}

/* A row of the table for people: the last months, and the last change. `values` has one for each month. */
static void put_row(const rf_history *history, const char *label, const struct rf_value *values,
		    rf_table_builder *builder, rf_node *owner)
{
	guint count = history->months->len;
	rf_table_builder_put(builder, NULL, "Figure", rf_text(label));
	for (guint index = count - MIN(count, RECENT_MONTHS); index < count; index++)
		rf_table_builder_put(builder, NULL, month_at(history, index)->name.text, values[index]);
	if (rf_history_before(history, count - 1))
		rf_table_builder_put(builder, NULL, "Change",
				     rf_text(change_words(owner, values[count - 2], values[count - 1])));
	rf_table_builder_end_row(builder);
}

static void compare_months(const rf_history *history, const struct figures *measured, rf_node *trend)
{
	guint count = history->months->len;
	const rf_month *last = month_at(history, count - 1), *before = rf_history_before(history, count - 1);
	g_autofree struct rf_value *values = g_new(struct rf_value, count);
	rf_table_builder *builder = rf_table_builder_new();
	for (int figure = 0; figure < FIGURES; figure++) {
		for (guint index = 0; index < count; index++)
			values[index] = measured[index].values[figure];
		if (measured[count - 1].values[figure].type != RF_NULL)
			put_row(history, figure_names[figure].label, values, builder, trend);
	}
	for (guint i = 0; i < last->tiers->len; i++) {
		for (guint index = 0; index < count; index++)
			values[index] = need_of(month_at(history, index), tier_at(last, i)->name);
		put_row(history, rf_keep_printf(trend, "Need on %s", tier_at(last, i)->name), values, builder, trend);
	}
	rf_add_built_table(trend, NULL, "", builder)->style = "recent";
	if (before && !rf_months_share_policy(before, last))
		rf_say(trend, RF_CAUTION,
		       "The policy changed after %s, so the simulated figures differ for that reason too.",
		       before->name.text);
}

static void list_months(const rf_history *history, const struct figures *measured, rf_node *trend)
{
	rf_table_builder *builder = rf_table_builder_new(), *needs = rf_table_builder_new();
	for (guint index = 0; index < history->months->len; index++) {
		const rf_month *month = month_at(history, index);
		rf_table_builder_put(builder, "month", "Month", rf_text(month->name.text));
		for (int figure = 0; figure < FIGURES; figure++)
			rf_table_builder_put(builder, figure_names[figure].key, figure_names[figure].label,
					     measured[index].values[figure]);
		rf_table_builder_end_row(builder);
		for (guint i = 0; i < month->tiers->len; i++) {
			const struct rf_month_tier *tier = tier_at(month, i);
			rf_table_builder_put(needs, "month", NULL, rf_text(month->name.text));
			rf_table_builder_put(needs, "tier", NULL, rf_text(tier->name));
			rf_table_builder_put(needs, "caller_count", NULL, rf_count_or_null(tier->callers));
			rf_table_builder_put(needs, "requests", NULL, rf_count_or_null(tier->requests));
			rf_table_builder_put(needs, "need", NULL, rf_count_or_null(tier->need));
			rf_table_builder_put(needs, "allowance", NULL, rf_count_or_null(tier->allowance));
			rf_table_builder_end_row(needs);
		}
	}
	bool is_long = history->months->len > RECENT_MONTHS;
	rf_add_built_table(trend, "months", rf_shown_if(is_long, "Every month"), builder)->style =
		is_long ? "folded" : NULL;
	rf_add_built_table(trend, "tiers", NULL, needs);
}

/* Of a tier's need or, with no tier, of a figure. */
static void plot_months(const rf_history *history, const struct figures *measured, enum figure figure,
			const struct rf_month_tier *tier, rf_node *plots)
{
	rf_table_builder *builder = rf_table_builder_new();
	for (guint index = 0; index < history->months->len; index++) {
		const rf_month *month = month_at(history, index);
		rf_table_builder_put(builder, "month", NULL, rf_text(month->name.text));
		rf_table_builder_put(builder, "value", NULL,
				     tier ? need_of(month, tier->name) : measured[index].values[figure]);
		rf_table_builder_end_row(builder);
	}
	rf_node *plot = rf_add_plot(plots, NULL,
				    tier ? rf_keep_printf(plots, "Need on %s", tier->name) : figure_names[figure].label,
				    "months");
	rf_add(plot, "allowance", NULL, rf_count_or_null(tier ? tier->allowance : RF_ABSENT));
	rf_add_built_table(plot, "points", NULL, builder);
	if (tier)
		rf_say(plot, RF_PLAIN, "The line is the tier's allowance now.");
	else
		rf_say(plot, RF_PLAIN, "%s",
		       figure == PER_DAY   ? "Over the days that have traffic."
		       : figure == CALLERS ? "With at least one request."
					   : "That met a limit nearly or fully used.");
}

static void plot_trend(const rf_history *history, const struct figures *measured, rf_node *trend)
{
	static const enum figure plotted[] = { PER_DAY, CALLERS, NEAR_LIMIT };
	rf_node *plots = rf_add_plots(trend, NULL, "");
	for (size_t i = 0; i < G_N_ELEMENTS(plotted); i++)
		plot_months(history, measured, plotted[i], NULL, plots);
	const rf_month *last = month_at(history, history->months->len - 1);
	for (guint i = 0; i < MIN(last->tiers->len, RF_MOST_SHOWN_TIERS); i++)
		if (tier_at(last, i)->need != RF_ABSENT)
			plot_months(history, measured, FIGURES, tier_at(last, i), plots);
}

void rf_describe_report_trend(const rf_history *history, rf_node *parent)
{
	guint count = history->months->len;
	g_autofree struct figures *measured = g_new(struct figures, count);
	for (guint index = 0; index < count; index++)
		measured[index] = measure(history, index);
	rf_node *trend = rf_add_object(parent, "trend", "Trend");
	rf_node *omissions = rf_add_list(trend, "omissions", NULL);
	for (guint i = 0; i < history->omissions->len; i++) {
		rf_add(omissions, NULL, NULL, rf_text(history->omissions->pdata[i]));
		rf_say(trend, RF_CAUTION, "%s", (const char *)history->omissions->pdata[i]);
	}
	if (count < 2 && !history->omissions->len)
		rf_say(trend, RF_PLAIN, "There is no earlier month to compare with.%s",
		       history->store_path ? ""
					   : " A store (ratefit ingest) keeps the months after their logs are gone.");
	if (history->is_pruned)
		rf_say(trend, RF_CAUTION,
		       "This report covers only part of %s. The trend shows that month as it was saved, with %s.",
		       history->reported_month->name.text,
		       rf_counted(history->reported_month->requests, "request").text);
	if (count > 1) {
		rf_note(trend,
			"A tier's need is the least allowance (burst plus a minute's rate) that can meet the targets.");
		compare_months(history, measured, trend);
	}
	list_months(history, measured, trend);
	if (count >= LEAST_PLOTTED_MONTHS)
		plot_trend(history, measured, trend);
}

void rf_describe_report_change(const rf_history *history, rf_node *parent)
{
	guint last = history->months->len - 1;
	const rf_month *earlier =
		history->reported_month && !history->is_pruned ? rf_history_before(history, last) : NULL;
	if (!earlier)
		return;
	struct figures before = measure(history, last - 1), now = measure(history, last);
	double rise = amount(now.values[PER_DAY]) / amount(before.values[PER_DAY]) - 1;
	const char *turnover = now.values[NEW].type == RF_NULL
				       ? ""
				       : rf_keep_printf(parent, " %s came and %s left,",
							rf_counted(now.values[NEW].integer, "caller").text,
							rf_count_words(now.values[DEPARTED].integer).text);
	int64_t failed = earlier->callers_failing, failing = history->reported_month->callers_failing;
	const char *movement = failed == failing
				       ? "stayed at"
				       : rf_keep_printf(parent, "went from %s to", rf_count_words(failed).text);
	rf_note(parent, "Against %s, requests a day are %s %.1f%%,%s and failing callers %s %s.", earlier->name.text,
		rise < 0 ? "down" : "up", 100 * ABS(rise), turnover, movement, rf_count_words(failing).text);
}
