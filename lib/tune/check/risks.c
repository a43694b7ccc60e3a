/* Lists the risks of a checked policy: what the log, or the replay of it, could not test. */
#include "input/long_quotas.h"
#include "tune/check/internal.h"

static void add_risk(GArray *risks, struct rf_risk risk)
{
	g_array_append_val(risks, risk);
}

static GArray *untested_tiers(const rf_outcome *outcome)
{
	GArray *tiers = g_array_new(false, false, sizeof(int));
	for (int tier = 0; tier < (int)outcome->policy->tiers->len; tier++)
		if (!outcome->tiers[tier].all.requests)
			g_array_append_val(tiers, tier);
	return tiers;
}

static void add_long_quotas(GArray *risks, const rf_outcome *outcome)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(outcome->policy);
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		int64_t days = rf_quota_days_seen(outcome->input, RF_ALL_TIME, &limit->rule);
		if (days)
			add_risk(risks, (struct rf_risk){ RF_RISK_LONG_QUOTA, days, limit });
	}
}

void rf_check_find_risks(rf_check_result *check, const rf_outcome *unassigned)
{
	const rf_outcome *outcome = check->card->outcome;
	const struct rf_targets *targets = &outcome->policy->targets;
	GArray *risks = check->risks = g_array_new(false, false, sizeof(struct rf_risk));
	check->untested_tiers = untested_tiers(outcome);

	if (!outcome->limit_count)
		add_risk(risks, (struct rf_risk){ RF_RISK_NO_LIMITS });
	if (unassigned && unassigned->total.callers_failing > outcome->total.callers_failing)
		add_risk(risks, (struct rf_risk){ RF_RISK_TIERS_UNASSIGNED, unassigned->total.callers_failing });
	if (check->untested_tiers->len)
		add_risk(risks, (struct rf_risk){ RF_RISK_TIERS_UNTESTED });
	add_long_quotas(risks, outcome);
	if (outcome->input->unreadable)
		add_risk(risks, (struct rf_risk){ RF_RISK_UNREADABLE_LINES, outcome->input->unreadable });
	if (outcome->total.refused && !outcome->has_clients)
		add_risk(risks, (struct rf_risk){ RF_RISK_NO_RETRIES });
	if (!rf_targets_have_capacity(targets))
		add_risk(risks, (struct rf_risk){ RF_RISK_UNKNOWN_CAPACITY });
}
