/* The first screen's table: a row for each tier of a new policy, and for each limit of one that is refitted. */
#include "present/recommend/internal.h"
#include "result/table_builder.h"

#define MOST_ROWS 8

enum column { RATE, DAILY, COST, DAILY_COST, IN_FLIGHT, COLUMNS };

static const char *const column_labels[COLUMNS] = { "Requests", "A day", "Cost", "Cost a day", "In flight" };

static enum column column_of(const rf_limit *limit, guint place)
{
	if (place == 0)
		return RATE;
	if (rf_rule_caps_concurrency(&limit->rule))
		return IN_FLIGHT;
	bool is_daily = g_str_has_prefix(limit->name, "daily");
	return limit->cost_logged ? (is_daily ? DAILY_COST : COST) : DAILY;
}

static struct rf_value cell_of(rf_node *owner, const rf_tier *tier, enum column column)
{
	for (guint place = 0; place < tier->limits->len; place++) {
		const struct rf_rule *rule = &((const rf_limit *)tier->limits->pdata[place])->rule;
		if (column_of(tier->limits->pdata[place], place) != column)
			continue;
		return column == RATE || column == COST ? rf_text(rf_rule_words(owner, rule))
							: rf_count(rf_rule_capacity(rule));
	}
	return rf_null("no limit");
}

static void show_tiers(const rf_proposal *proposal, rf_node *result)
{
	const rf_policy *policy = proposal->policy;
	bool is_used[COLUMNS] = { 0 };
	for (guint tier = 0; tier < policy->tiers->len; tier++) {
		const GPtrArray *limits = rf_tier_at(policy, (int)tier)->limits;
		for (guint place = 0; place < limits->len; place++)
			is_used[column_of(limits->pdata[place], place)] = true;
	}
	rf_table_builder *builder = rf_table_builder_new();
	for (guint place = 0; place < policy->tiers->len; place++) {
		const rf_tier *tier = rf_tier_at(policy, proposal->tier_order[place]);
		struct rf_words callers =
			rf_count_words(proposal->outcome->tiers[proposal->tier_order[place]].all.callers);
		rf_table_builder_put(builder, NULL, "Tier", rf_text(tier->name));
		rf_table_builder_put(
			builder, NULL, "Callers",
			rf_text(rf_keep_printf(result, "%s%s", callers.text,
					       g_str_equal(tier->name, policy->default_tier) ? " + new" : "")));
		for (enum column column = 0; column < COLUMNS; column++)
			rf_table_builder_put(builder, NULL, rf_shown_if(is_used[column], column_labels[column]),
					     cell_of(result, tier, column));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(result, NULL, "", builder)->table.preview_rows = MOST_ROWS;
	for (guint index = 0; index < policy->limits->len; index++)
		rf_say(result, RF_PLAIN, "For all callers together: %s.",
		       rf_rule_words(result, &((const rf_limit *)policy->limits->pdata[index])->rule));
}

struct change_row {
	const char *tier, *name, *today, *recommended;
	bool changes;
};

#define AT(member) offsetof(struct change_row, member)

static const struct rf_column change_columns[] = {
	{ NULL, "Tier", RF_TEXT, AT(tier) },
	{ NULL, "Limit", RF_TEXT, AT(name) },
	{ NULL, "Today", RF_TEXT, AT(today) },
	{ NULL, "Recommended", RF_TEXT, AT(recommended) },
};

static const char *kept_words(const rf_fit *fit)
{
	if (!fit)
		return "stays: pinned";
	return !fit->requests				      ? "stays: no traffic"
	       : fit->change == RF_CHANGE_KEPT_LITTLE_TRAFFIC ? "stays: little traffic"
							      : "stays";
}

static const char *name_words(rf_node *owner, const rf_limit *limit)
{
	if (limit->name)
		return limit->name;
	if (limit->cost_name)
		return limit->cost_name;
	return limit->routes				? rf_keep(owner, g_strjoinv(", ", limit->routes), g_free)
	       : rf_rule_caps_concurrency(&limit->rule) ? "in flight"
	       : limit->cost_logged			? "cost"
							: "requests";
}

/* A copy of a policy keeps the order of its limits, and new ones follow them. */
static void add_changes(const rf_proposal *proposal, const char *owner_name, const GPtrArray *given,
			const GPtrArray *limits, GArray *rows, rf_node *result)
{
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index], *before = index < given->len ? given->pdata[index] : NULL;
		struct change_row row = { owner_name, name_words(result, limit),
					  before ? rf_rule_words(result, &before->rule) : "none",
					  rf_rule_words(result, &limit->rule) };
		row.changes = !g_str_equal(row.today, row.recommended);
		if (!row.changes)
			row.recommended = kept_words(rf_fit_of_given(proposal, before));
		g_array_append_val(rows, row);
	}
}

static void show_changes(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	const rf_policy *given = recommendation->request.policy;
	GArray *rows = g_array_new(false, false, sizeof(struct change_row));
	for (guint place = 0; place < given->tiers->len; place++) {
		int tier = proposal->tier_order[place];
		add_changes(proposal, rf_policy_tier_name(given, tier), rf_tier_at(given, tier)->limits,
			    rf_tier_at(proposal->policy, tier)->limits, rows, result);
	}
	add_changes(proposal, "all", given->limits, proposal->policy->limits, rows, result);
	guint all = rows->len;
	for (guint index = all; all > MOST_ROWS && index-- > 0;)
		if (!g_array_index(rows, struct change_row, index).changes)
			g_array_remove_index(rows, index);
	guint hidden = all - rows->len;
	rf_add_rows(result, NULL, "", (struct rf_table){ RF_COLUMNS(change_columns), .preview_rows = MOST_ROWS }, rows);
	if (hidden && hidden < all)
		rf_say(result, RF_PLAIN, "%s %s.", rf_counted(hidden, "other limit").text,
		       hidden == 1 ? "stays as it is" : "stay as they are");
	int64_t overrides = 0;
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		overrides += fit->override && !fit->is_new_override &&
			     (fit->change == RF_CHANGE_RAISED || fit->change == RF_CHANGE_CUT);
	}
	if (overrides)
		rf_say(result, RF_PLAIN, "It also changes %s in overrides.", rf_counted(overrides, "limit").text);
}

void rf_show_recommended_limits(const rf_recommendation *recommendation, rf_node *result)
{
	if (recommendation->before)
		show_changes(recommendation, result);
	else
		show_tiers(recommendation->proposal, result);
}
