/* Describes a recommendation for the calling side on one screen, and makes the policy that is saved. */
#include "present/calling/calling.h"

#include "present/policy/policy.h"
#include "present/recommend/recommend.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"

#define MOST_MISSES_SHOWN 2

/* What is recommended, as a phrase; "" if that is nothing. */
static const char *advice_words(const rf_calling *calling, rf_node *owner)
{
	const char *changes = calling->search ? rf_changes_words(owner, calling->search->best->changes) : "";
	if (!calling->division || calling->division->keeps_limits)
		return changes;
	return rf_keep_printf(owner, "%s%sthese limits for the %s", changes, *changes ? ", and " : "",
			      rf_counted(calling->teams->all->len, "team").text);
}

static void add_headline(const rf_calling *calling, rf_node *result)
{
	const char *advice = advice_words(calling, result);
	if (calling->result->passes)
		rf_say(result, RF_GOOD, "Recommended: %s.", *advice ? advice : "keep the policy as it is");
	else if (!calling->search)
		rf_say(result, RF_BAD, "No division of the quota among the %s meets every target. This is the fairest.",
		       rf_counted(calling->teams->all->len, "team").text);
	else
		rf_say(result, RF_BAD, "Nothing that was tried meets every target. The nearest%s is %s.",
		       calling->division && calling->division->is_held_to_shares ? " that keeps the teams' shares" : "",
		       *advice ? advice : "the policy as it is");
}

static int rank_of(const struct rf_score *score)
{
	return score->target == RF_TARGET_LOST ? 0 : score->limit ? 2 : 1;
}

static int compare_misses(const void *a, const void *b)
{
	return rank_of(*(struct rf_score *const *)a) - rank_of(*(struct rf_score *const *)b);
}

static void say_misses(const rf_calling *calling, rf_node *result)
{
	const rf_judged *judged = calling->result;
	rf_node *list = rf_add_list(result, NULL, "");
	g_autoptr(GPtrArray) failures = rf_scorecard_first_failures(judged->card);
	/* What is lost matters most, and how full a limit is matters least. */
	g_ptr_array_sort(failures, compare_misses);
	for (guint index = 0; index < MIN(failures->len, MOST_MISSES_SHOWN); index++) {
		const struct rf_score *score = failures->pdata[index];
		int64_t others = -1;
		for (guint other = 0; other < judged->card->scores->len; other++)
			others += rf_score_fails(rf_score_at(judged->card, other)) &&
				  rf_score_at(judged->card, other)->target == score->target;
		bool names_tier = score->tier && judged->policy->tiers->len > 1;
		rf_say(list, RF_BAD, "%s%s%s%s: %s", rf_target_key(score->target), names_tier ? ", tier " : "",
		       names_tier ? score->tier : "",
		       others ? rf_keep_printf(list, " (and %s more)", rf_count_words(others).text) : "",
		       rf_card_score_words(list, judged->card, score));
	}
	if (judged->is_too_late && (!failures->len || rank_of(failures->pdata[0]) > 0))
		rf_say(list, RF_BAD, "lost: with the %s, too many are lost.",
		       rf_counted(judged->late, "late request").text);
}

static bool has_late_requests(const rf_calling *calling)
{
	for (guint index = 0; index < calling->search->tried->len; index++)
		if (((const rf_tried *)calling->search->tried->pdata[index])->trade.late)
			return true;
	return calling->today->late || calling->result->late;
}

static const char *remedy_words(const rf_calling *calling)
{
	const rf_outcome *outcome = calling->result->card->outcome;
	g_autoptr(GPtrArray) failures = rf_scorecard_first_failures(calling->result->card);
	if (outcome->has_clients && !calling->result->is_too_late && failures->len == 1 &&
	    ((const struct rf_score *)failures->pdata[0])->target == RF_TARGET_REJECTION)
		return "add --target rejection=100% if a refusal that a retry mends does no harm";
	if (!calling->search)
		return "raise the quota, or relax the targets";
	if (2 * outcome->layers[RF_LAYER_LIMITS].refused <= outcome->total.refused)
		return "list a higher tier or another provider, or relax the targets";
	return calling->division ? "get a larger quota, or relax the targets"
				 : "raise your own `limits`, which refuse most (--quota none refits them)";
}

static void say_next(const rf_calling *calling, const char *written_to, rf_node *parent)
{
	rf_node *next = rf_add_object(parent, NULL, "");
	if (calling->search && has_late_requests(calling))
		rf_say(next, RF_PLAIN,
		       "A request that waits over %s for its call is late, and counts as lost (or give --target "
		       "latency_p95=TIME).",
		       rf_duration_words(calling->judge.most_wait_us).text);
	if (calling->undivided_teams)
		rf_say(next, RF_PLAIN, "To divide the providers' quota among the %s, add `teams: {}` to the policy.",
		       rf_counted(calling->undivided_teams, "team").text);
	if (!calling->division)
		rf_say_limits_total(calling->result->card->outcome, calling->quotas, next);
	if (!calling->result->passes)
		rf_say(next, RF_PLAIN, "To pass, %s. --verbose shows every target.", remedy_words(calling));
	if (written_to && (calling->result->passes || calling->division)) {
		g_autoptr(GString) path = g_string_new(NULL);
		rf_append_shell_word(path, written_to);
		rf_say(next, RF_PLAIN, "Next: see it in full with ratefit simulate LOG --policy %s", path->str);
	} else if (calling->result->passes || calling->division) {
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
	rf_describe_demand(&calling->judge.demand, result);
	if (calling->search) {
		rf_add(result, "late_after_s", NULL, rf_duration(calling->judge.most_wait_us));
		rf_describe_search(calling, result);
	}
	if (calling->division)
		rf_describe_division(calling, verbose, result);
	say_misses(calling, result);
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
		if (!limit || limit->line)
			continue;
		g_free(limit->comment);
		limit->comment =
			g_strdup_printf("The team needs %s, and its share of the quota is %s.",
					rf_part_words(part->need, unit).text, rf_part_words(part->share, unit).text);
	}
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
	for (size_t index = 0; calling->division && index < calling->division->quota_count; index++)
		comment_limits(calling->division, &calling->division->quotas[index], policy);
	return policy;
}
