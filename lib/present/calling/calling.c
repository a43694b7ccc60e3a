/* Describes a recommendation for the calling side on one screen, and makes the policy that is saved. */
#include "present/calling/calling.h"

#include "present/policy/policy.h"
#include "present/recommend/recommend.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"

static struct rf_words teams_words(const rf_teams *teams)
{
	return rf_counted(teams->all->len, teams->has_orgs && !teams->ignores_orgs ? "team" : "caller");
}

/* What is recommended, as a phrase; "" if that is nothing. */
static const char *advice_words(const rf_calling *calling, rf_node *owner)
{
	const char *changes = calling->search ? rf_changes_words(owner, calling->search->best->changes) : "";
	if (!calling->division || calling->division->keeps_limits)
		return changes;
	return rf_keep_printf(owner, "%s%sthese limits for the %s", changes, *changes ? ", and " : "",
			      teams_words(calling->teams).text);
}

static void add_headline(const rf_calling *calling, rf_node *result)
{
	const char *advice = advice_words(calling, result);
	if (calling->result->passes)
		rf_say(result, RF_GOOD, "Recommended: %s.", *advice ? advice : "keep the policy as it is");
	else if (!calling->search && calling->division->keeps_limits)
		rf_say(result, RF_BAD, "The policy misses its targets, and none of the teams' limits may change.");
	else if (!calling->search)
		rf_say(result, RF_BAD, "No division of the quota among the %s meets every target. This is the fairest.",
		       teams_words(calling->teams).text);
	else
		rf_say(result, RF_BAD, "Nothing that was tried meets every target. The nearest%s: %s.",
		       calling->division && calling->division->is_held_to_shares ? " that keeps the teams' shares" : "",
		       *advice ? advice : "the policy as it is");
}

static void say_next(const rf_calling *calling, const char *written_to, rf_node *parent)
{
	rf_node *next = rf_add_object(parent, NULL, "");
	if (calling->why_undivided)
		rf_say(next, RF_CAUTION, "The quota is not divided: %s.", calling->why_undivided);
	if (calling->teams && calling->teams->all->len > 1 && !calling->divides && calling->quotas_today->len)
		rf_say(next, RF_PLAIN, "To divide the providers' quota among the %s, add `teams: {}` to the policy.",
		       teams_words(calling->teams).text);
	if (!calling->division)
		rf_say_limits_total(calling->result->card->outcome, calling->quotas, next);
	if (!calling->result->passes)
		rf_say(next, RF_PLAIN, "To pass, %s. --verbose shows every target.",
		       rf_calling_remedy_words(calling, next));
	if (!calling->result->passes && (!calling->division || !*advice_words(calling, next)))
		return;
	if (written_to) {
		g_autoptr(GString) path = g_string_new(NULL);
		rf_append_shell_word(path, written_to);
		rf_say(next, RF_PLAIN, "Next: see it in full with ratefit simulate LOG --policy %s", path->str);
	} else {
		rf_say(next, RF_PLAIN, "Next: save it with --write-policy new.yaml.");
	}
}

rf_node *rf_describe_calling(const rf_calling *calling, const char *written_to, bool verbose)
{
	const rf_judged *judged = calling->result;
	rf_node *result = rf_object_new();
	rf_add(result, "passed", NULL, rf_flag(judged->passes));
	rf_describe_policy(judged->policy, result, "policy");
	add_headline(calling, result);
	if (judged->passes && !calling->today->passes)
		rf_say_own_limit(calling, result);
	rf_describe_demand(&calling->judge.demand, result);
	if (calling->search) {
		rf_add(result, "late_after_s", NULL, rf_duration(calling->judge.most_wait_us));
		rf_describe_search(calling, result);
	}
	if (calling->division)
		rf_describe_division(calling, verbose, result);
	rf_say_calling_misses(calling, result);
	rf_describe_misses(judged->card, rf_add_object(result, NULL, NULL));
	rf_node *details = rf_add_object(result, NULL, verbose ? "" : NULL);
	rf_describe_targets(judged->card, details, "Targets");
	rf_node *replay = rf_add_object(details, "replay", NULL);
	rf_describe_totals(judged->card->outcome, replay);
	rf_describe_tiers(judged->card->outcome, replay);
	rf_describe_reactions(judged->card->outcome, details);
	say_next(calling, written_to, result);
	return result;
}

static void comment_limits(const rf_division *division, const struct rf_divided_quota *quota, rf_policy *policy)
{
	const struct rf_rule *unit = &quota->shared.rule;
	for (guint team = 0; team < division->teams->all->len; team++) {
		const struct rf_team_part *part = &quota->parts[team];
		rf_limit *limit = rf_team_limit(policy, rf_team_at(division->teams, team), &quota->shared);
		/* A limit that the user wrote has a line. */
		if (!limit || limit->line || part->is_fixed || !part->need)
			continue;
		g_free(limit->comment);
		limit->comment =
			g_strdup_printf("The team needs %s, and its share of the quota is %s.",
					rf_part_words(part->need, unit).text, rf_part_words(part->share, unit).text);
	}
}

static void comment_new_teams_limit(const rf_division *division, const struct rf_divided_quota *quota,
				    rf_policy *policy)
{
	struct rf_team team = rf_new_team(division->teams, policy);
	rf_limit *limit = rf_team_limit(policy, &team, &quota->shared);
	if (limit && !limit->line && !limit->comment)
		limit->comment = g_strdup("For a team that the log does not have.");
}

rf_policy *rf_calling_policy(const rf_calling *calling)
{
	rf_policy *policy = rf_policy_copy(calling->result->policy);
	const struct rf_counts *total = &calling->result->card->outcome->total;
	const struct rf_trace_summary *summary = rf_trace_summary(calling->input->trace);
	g_autoptr(rf_node) words = rf_object_new();
	const char *changes = calling->search ? rf_changes_words(words, calling->search->best->changes) : "";
	g_free(policy->comment);
	policy->comment = g_strdup_printf(
		"Recommended by ratefit from %s, from %s to %s.%s%s%s\nIt loses %s of them, and %s.",
		rf_counted(total->requests, "request").text,
		rf_minute_words(calling->input->zone, summary->first_us).text,
		rf_minute_words(calling->input->zone, summary->last_us).text, *changes ? "\nChanged: " : "", changes,
		*changes ? "." : "", rf_count_words(total->lost).text,
		calling->result->passes ? "meets its targets" : "misses its targets");
	for (size_t index = 0; calling->division && index < calling->division->quota_count; index++) {
		comment_new_teams_limit(calling->division, &calling->division->quotas[index], policy);
		comment_limits(calling->division, &calling->division->quotas[index], policy);
	}
	return policy;
}
