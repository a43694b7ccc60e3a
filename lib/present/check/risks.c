/* Describes the risks that a check found, and how to roll out a policy that passes. */
#include "present/check/internal.h"

static void say_untested_tiers(const rf_check_result *check, rf_node *list)
{
	g_autoptr(GString) names = g_string_new(NULL);
	for (guint i = 0; i < check->untested_tiers->len; i++)
		g_string_append_printf(
			names, "%s%s", i ? ", " : "",
			rf_policy_tier_name(check->request.policy, g_array_index(check->untested_tiers, int, i)));
	rf_say(list, RF_PLAIN,
	       "Untested, as no request in the log is on them: the limits of %s. If there should be some, name "
	       "the callers in the policy, or map the log's tier with --field tier=NAME.",
	       names->str);
}

static void say_long_quota(const struct rf_risk *risk, rf_node *list)
{
	g_autofree char *quota = rf_limit_words(risk->limit);
	rf_say(list, RF_PLAIN, "The log has at most %s of a period of the quota of %s, so callers may use it up later.",
	       rf_counted(risk->count, "day").text, quota);
}

static void say_risk(const rf_check_result *check, const struct rf_risk *risk, rf_node *list)
{
	const rf_outcome *outcome = check->card->outcome;
	switch (risk->kind) {
	case RF_RISK_NO_LIMITS:
		rf_say(list, RF_PLAIN, "The plan has no limit at all, so it passes whatever the traffic.");
		break;
	case RF_RISK_TIERS_UNASSIGNED:
		rf_say(list, RF_PLAIN, "Assign the tiers first: with everyone on %s, %s would fail, against %s.",
		       outcome->policy->default_tier, rf_counted(risk->count, "caller").text,
		       rf_count_words(outcome->total.callers_failing).text);
		break;
	case RF_RISK_TIERS_UNTESTED:
		say_untested_tiers(check, list);
		break;
	case RF_RISK_LONG_QUOTA:
		say_long_quota(risk, list);
		break;
	case RF_RISK_UNREADABLE_LINES:
		rf_say(list, RF_PLAIN, "%s of %s (%s) could not be read, so the real traffic may be heavier.",
		       rf_count_words(risk->count).text, rf_counted(outcome->input->lines, "line").text,
		       rf_share_words(risk->count, outcome->input->lines).text);
		break;
	case RF_RISK_NO_RETRIES:
		rf_say(list, RF_PLAIN,
		       "Retries are not included, and refused clients often send more (try --clients 'retry-after "
		       "attempts=3').");
		break;
	case RF_RISK_UNKNOWN_CAPACITY:
		rf_say(list, RF_PLAIN,
		       "The backend's capacity is unknown, so the plan is not checked against it (set the capacity "
		       "target).");
		break;
	}
}

void rf_describe_check_risks(const rf_check_result *check, rf_node *page)
{
	const struct rf_targets *targets = &check->request.policy->targets;
	rf_node *section = rf_add_object(page, NULL, "Risks");
	rf_node *list = rf_add_list(section, "risks", "");
	for (guint i = 0; i < check->risks->len; i++)
		say_risk(check, &g_array_index(check->risks, struct rf_risk, i), list);
	if (check->is_ready_for_shadow)
		rf_say(section, RF_PLAIN,
		       "Run the plan in log-only mode (ratefit export --shadow) before enforcing it. Roll back if a "
		       "caller that is not excused has more than %s of its requests refused in %s, with %s or more "
		       "sent.",
		       rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
		       rf_count_words(targets->min_requests).text);
}
