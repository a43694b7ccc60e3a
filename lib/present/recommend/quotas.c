/* Describes the daily quotas of a recommendation: those of the tiers, and then the overrides, largest first. */
#include "present/recommend/internal.h"

#define PREVIEW_ROWS 12

struct quota_row {
	const char *tier, *caller, *unit, *state;
	int64_t need, count;
};

static struct rf_value get_caller(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	const char *caller = ((const struct quota_row *)context)[index].caller;
	return caller ? rf_caller(caller) : rf_null("-");
}

#define AT(member) offsetof(struct quota_row, member)

static const struct rf_column quota_columns[] = {
	{ "tier", "Tier", RF_TEXT, AT(tier) },	   { "caller", "Override for", RF_CALLER, 0, get_caller },
	{ "unit", "Counts", RF_TEXT, AT(unit) },   { "need", "Busy day", RF_COUNT, AT(need) },
	{ "quota", "Quota", RF_COUNT, AT(count) }, { "state", "State", RF_TEXT, AT(state) },
};

static double factor_of(const rf_recommendation *recommendation)
{
	return (double)recommendation->request.quota_factor.parts / (double)recommendation->request.quota_factor.whole;
}

void rf_say_quota_reason(const rf_recommendation *recommendation, const struct rf_quota *quota, rf_node *parent)
{
	if (quota->caller != RF_NO_NAME)
		rf_say(parent, RF_PLAIN, "Its busiest day came to about %s.", rf_count_words(quota->need).text);
	else if (quota->need)
		rf_say(parent, RF_PLAIN,
		       "A busy caller's day comes to about %s. The quota is at least %g times that, and twice the "
		       "tier's below.",
		       rf_count_words(quota->need).text, factor_of(recommendation));
	else
		rf_say(parent, RF_PLAIN, "It saw no request, so it is twice the quota of the tier below.");
}

void rf_describe_quotas(const rf_recommendation *recommendation, rf_node *result)
{
	static const char *const states[] = {
		[RF_QUOTA_ADDED] = "added", [RF_QUOTA_OFFERED] = "offered", [RF_QUOTA_UNENFORCEABLE] = "unenforceable"
	};
	const rf_proposal *proposal = recommendation->proposal;
	GArray *rows = g_array_new(false, false, sizeof(struct quota_row));
	for (guint index = 0; index < proposal->quotas->len; index++) {
		const struct rf_quota *quota = &g_array_index(proposal->quotas, struct rf_quota, index);
		struct quota_row row = { rf_policy_tier_name(proposal->policy, quota->tier),
					 quota->caller == RF_NO_NAME
						 ? NULL
						 : rf_trace_caller(recommendation->input->trace, quota->caller),
					 quota->of_cost ? "cost" : "requests",
					 states[quota->state],
					 quota->need,
					 quota->count };
		g_array_append_val(rows, row);
	}
	rf_node *section = rf_add_object(result, NULL, rows->len ? "Daily quotas" : NULL);
	if (rows->len)
		rf_say(section, RF_PLAIN,
		       "A quota is %g times a busy caller's day, since days vary far more than peaks do. --quota 8 "
		       "stops more, and hurts a few more.",
		       factor_of(recommendation));
	rf_add_rows(section, "quotas", "",
		    (struct rf_table){ RF_COLUMNS(quota_columns), .context = rows->data, .preview_rows = PREVIEW_ROWS },
		    rows);
}
