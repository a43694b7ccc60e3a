/* The table of every tier's limits, with what each refuses and how much of it is used. */
#include "present/recommend/internal.h"

/* One limit of one tier. The tier's name and callers are shown on its first row only. */
struct limit_row {
	const char *tier, *tier_shown, *who, *spec, *words, *before, *utilization;
	int64_t callers, requests;
	struct rf_fixed_point allowance;
	int64_t refused;
	bool pinned;
};

#define AT(member) offsetof(struct limit_row, member)

static const struct rf_column limit_columns[] = {
	{ "tier", NULL, RF_TEXT, AT(tier) },
	{ NULL, "Tier", RF_TEXT, AT(tier_shown) },
	{ NULL, "Who", RF_TEXT, AT(who) },
	{ "callers", NULL, RF_COUNT, AT(callers) },
	{ "requests", NULL, RF_COUNT, AT(requests) },
	{ "limit", NULL, RF_TEXT, AT(spec) },
	{ NULL, "Limit", RF_TEXT, AT(words) },
	{ "pinned", NULL, RF_FLAG, AT(pinned) },
	{ "allowance", NULL, RF_DECIMAL, AT(allowance) },
	{ "refused", "Refused", RF_COUNT, AT(refused) },
	{ NULL, "Utilization p50/p95/p99", RF_TEXT, AT(utilization) },
	{ NULL, "Was", RF_TEXT, AT(before) },
};

static const char *who_words(rf_node *result, const rf_proposal *proposal, int tier)
{
	const struct rf_counts *counts = &proposal->outcome->tiers[tier].all;
	bool takes_new = tier == rf_policy_default_tier_index(proposal->policy);
	if (proposal->policy->tiers->len == 1)
		return rf_keep_printf(result, "%s + new", rf_counted(counts->callers, "caller").text);
	return rf_keep_printf(result, "%s%s, %s of traffic", rf_counted(counts->callers, "caller").text,
			      takes_new ? " + new" : "",
			      rf_share_words(counts->requests, proposal->outcome->total.requests).text);
}

static const char *before_words(rf_node *result, const rf_proposal *proposal, const rf_limit *limit)
{
	const rf_fit *fit = rf_fit_of(proposal, limit);
	if (!fit)
		return limit->pinned && limit->line ? "pinned" : "none";
	const char *before = rf_rule_words(result, &fit->before);
	return strcmp(before, rf_rule_words(result, &limit->rule)) == 0 ? "the same" : before;
}

static const char *utilization_words(rf_node *result, const struct rf_limit_counts *counts)
{
	if (rf_utilization_percentile(counts, 50) == RF_ABSENT)
		return "no traffic";
	return rf_keep_printf(result, "%s / %s / %s",
			      rf_share_words(rf_utilization_percentile(counts, 50), RF_FULL_BP).text,
			      rf_share_words(rf_utilization_percentile(counts, 95), RF_FULL_BP).text,
			      rf_share_words(rf_utilization_percentile(counts, 99), RF_FULL_BP).text);
}

static void add_tier_rows(const rf_recommendation *recommendation, int tier, GArray *rows, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	const char *name = rf_policy_tier_name(proposal->policy, tier);
	const struct rf_counts *counts = &proposal->outcome->tiers[tier].all;
	struct limit_row row = { name,
				 name,
				 who_words(result, proposal, tier),
				 NULL,
				 "no limit",
				 "",
				 "",
				 counts->callers,
				 counts->requests,
				 { RF_ABSENT } };
	guint first = rows->len;
	for (size_t index = 0; index < proposal->outcome->limit_count; index++) {
		const struct rf_limit_outcome *applied = &proposal->outcome->limits[index];
		if (applied->tier != tier || !applied->limit)
			continue;
		row.spec = rf_keep(result, rf_limit_spec(applied->limit), g_free);
		row.words = rf_keep(result, rf_limit_words(applied->limit), g_free);
		row.before = before_words(result, proposal, applied->limit);
		row.utilization = utilization_words(result, applied->counts);
		row.allowance.decimals = applied->limit->rule.decimals;
		row.allowance.digits = rf_rule_allowance(&applied->limit->rule, recommendation->request.horizon_us);
		row.refused = applied->counts->refused;
		row.pinned = applied->limit->pinned;
		g_array_append_val(rows, row);
		row.tier_shown = row.who = "";
	}
	if (rows->len == first)
		g_array_append_val(rows, row);
}

void rf_describe_plan(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	GArray *rows = g_array_new(false, false, sizeof(struct limit_row));
	for (guint place = 0; place < proposal->policy->tiers->len; place++)
		add_tier_rows(recommendation, proposal->tier_order[place], rows, result);
	struct rf_column *columns = rf_keep(result, g_memdup2(limit_columns, sizeof(limit_columns)), g_free);
	for (size_t index = 0; proposal->outcome->has_clients && index < G_N_ELEMENTS(limit_columns); index++)
		if (columns[index].offset == AT(refused))
			columns[index].label = "Refused attempts";
	struct rf_table table = { columns, G_N_ELEMENTS(limit_columns), .main = true };
	table.column_count -= !recommendation->before;
	rf_add_rows(result, "plan", "Every limit, as each tier meets it", table, rows);
}
