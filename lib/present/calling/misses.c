/* Says which targets a recommendation misses, and which limit is in the way. */
#include "present/calling/calling.h"
#include "present/replay/scorecard.h"

#define MOST_MISSES_SHOWN 2

static int rank_of(const struct rf_score *score)
{
	return score->target == RF_TARGET_LOST ? 0 : score->limit && !score->shortfall ? 2 : 1;
}

static int compare_misses(const void *a, const void *b)
{
	return rank_of(*(struct rf_score *const *)a) - rank_of(*(struct rf_score *const *)b);
}

/* The team whose need is the largest part of its limit. */
static guint fullest_team(const rf_division *division)
{
	guint fullest = 0;
	int64_t most = -1;
	for (size_t index = 0; index < division->quota_count; index++) {
		for (guint team = 0; team < division->teams->all->len; team++) {
			const struct rf_team_part *part = &division->quotas[index].parts[team];
			int64_t count =
				part->limit ? rf_rate_in(&part->limit->rule, &division->quotas[index].shared.rule) : 0;
			int64_t thousandths = count ? (int64_t)MIN((rf_int128)part->need * 1000 / count, INT64_MAX) : 0;
			fullest = thousandths > most ? team : fullest;
			most = MAX(most, thousandths);
		}
	}
	return fullest;
}

/* A tier's overrides are judged together, so the words add whose is the tightest. */
static const char *miss_words(const rf_calling *calling, const struct rf_score *score, rf_node *owner)
{
	if (!calling->division || !score->limit || score->limit->limit || score->target != RF_TARGET_UTILIZATION_P95)
		return rf_card_score_words(owner, calling->result->card, score);
	struct rf_score named = *score;
	named.limit_label = "a team's limit";
	return rf_keep_printf(owner, "%s The tightest is %s's.",
			      rf_card_score_words(owner, calling->result->card, &named),
			      rf_team_words(owner, calling->teams, fullest_team(calling->division)));
}

void rf_say_calling_misses(const rf_calling *calling, rf_node *result)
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
		       miss_words(calling, score, list));
	}
	if (judged->is_too_late && (!failures->len || rank_of(failures->pdata[0]) > 0))
		rf_say(list, RF_BAD, "lost: with the %s, too many are lost.",
		       rf_counted(judged->late, "late request").text);
}

/* Whether the limit is a quota, or was made from one. */
static bool is_divided(const rf_division *division, const rf_limit *limit)
{
	for (size_t index = 0; limit && index < division->quota_count; index++) {
		const struct rf_divided_quota *quota = &division->quotas[index];
		if (rf_limit_is_per(limit, "all") && rf_is_like_quota(&quota->shared, limit))
			return true;
		for (guint team = 0; team < division->teams->all->len; team++)
			if (quota->parts[team].limit == limit && !quota->parts[team].is_fixed)
				return true;
	}
	return !limit;
}

/* The remedy for a failing team whose limit may not change and is below its need; NULL if there is no such team. */
static const char *fixed_limit_words(const rf_division *division, rf_node *owner)
{
	for (size_t index = 0; index < division->quota_count; index++) {
		const struct rf_divided_quota *quota = &division->quotas[index];
		const struct rf_rule *unit = &quota->shared.rule;
		for (guint team = 0; team < division->teams->all->len; team++) {
			const struct rf_team_part *part = &quota->parts[team];
			int64_t count =
				part->is_fixed && part->today ? rf_rate_in(&part->today->rule, unit) : part->need;
			if (!division->counts[team].fails || count >= part->need)
				continue;
			return rf_keep_printf(
				owner, "%s the limit that holds %s to %s%s",
				part->today->pinned			     ? "unpin"
				: rf_team_at(division->teams, team)->is_kept ? "do not --keep"
									     : "raise",
				rf_team_words(owner, division->teams, team), rf_part_words(count, unit).text,
				quota->need > unit->rate.count ? "; the quota may then be too small" : "");
		}
	}
	return NULL;
}

static const char *own_limit_words(const rf_calling *calling, const struct rf_limit_outcome *row, rf_node *owner)
{
	bool is_pinned = row->limit && row->limit->pinned;
	return rf_keep_printf(owner, "raise your %slimit '%s'%s%s", is_pinned ? "pinned " : "", row->label,
			      row->counts->refused ? ", which refuses most" : "",
			      is_pinned || calling->divides ? "" : " (--quota none refits it)");
}

const char *rf_calling_remedy_words(const rf_calling *calling, rf_node *owner)
{
	const rf_scorecard *card = calling->result->card;
	const char *fixed = calling->division ? fixed_limit_words(calling->division, owner) : NULL;
	if (fixed)
		return fixed;
	g_autoptr(GPtrArray) failures = rf_scorecard_first_failures(card);
	if (card->outcome->has_clients && !calling->result->is_too_late && failures->len == 1 &&
	    ((const struct rf_score *)failures->pdata[0])->target == RF_TARGET_REJECTION)
		return "add --target rejection=100% if a refusal that a retry mends does no harm";
	if (calling->result->serves_log && failures->len) {
		const struct rf_score *score = failures->pdata[0];
		if (calling->division && is_divided(calling->division, score->limit->limit))
			return "raise the quota to what the teams need, or have them use less";
		return rf_keep_printf(owner, "raise '%s' to what it needs%s", score->limit_label,
				      score->shortfall->limit->pinned || calling->today->policy->written.teams
					      ? ""
					      : " (--quota none refits it)");
	}
	const struct rf_limit_outcome *row = rf_binding_limit(card);
	if (rf_providers_refuse_most(card->outcome) && (card->outcome->total.refused || !row))
		return "list a higher tier or another provider, or relax the targets";
	if (!row)
		return "relax the targets";
	if (calling->division && is_divided(calling->division, row->limit))
		return calling->search ? "get a larger quota, or relax the targets"
				       : "raise the quota, or relax the targets";
	return own_limit_words(calling, row, owner);
}

const struct rf_limit_outcome *rf_undivided_binding_limit(const rf_calling *calling)
{
	const struct rf_limit_outcome *row = rf_binding_limit(calling->today->card);
	if (!row || !row->limit || !calling->division)
		return row && row->limit ? row : NULL;
	bool is_recounted = calling->recounted && g_strcmp0(calling->recounted->name, row->limit->name) == 0;
	return is_recounted || rf_is_like_a_quota(calling->quotas_today, row->limit) ? NULL : row;
}

void rf_say_own_limit(const rf_calling *calling, rf_node *parent)
{
	const struct rf_limit_outcome *row = rf_undivided_binding_limit(calling);
	if (!row || row->limit->pinned || rf_providers_refuse_most(calling->today->card->outcome))
		return;
	if (calling->division)
		rf_say(parent, RF_CAUTION,
		       "Your limit '%s' refuses most today, and still holds beside these. Consider raising it first.",
		       row->label);
	else
		rf_say(parent, RF_PLAIN, "Or %s.", own_limit_words(calling, row, parent));
}
