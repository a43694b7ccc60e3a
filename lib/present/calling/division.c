/* Presents a division: how far each quota is oversubscribed, the teams' limits, and who starves whom. */
#include "present/calling/calling.h"
#include "present/recommend/recommend.h"
#include "present/replay/scorecard.h"
#include "result/table_builder.h"

#define MOST_TEAMS_SHOWN 12
#define MOST_TEAMS_BESIDE_SEARCH 6
#define MOST_STARVED_SHOWN 2

struct rf_words rf_part_words(int64_t amount, const struct rf_rule *unit)
{
	return rf_words_printf("%s%s", rf_decimal_words(amount, unit->decimals).text,
			       strchr(rf_rule_rate_spec(unit).text, '/'));
}

static struct rf_value amount_value(int64_t amount, const struct rf_rule *unit)
{
	return rf_decimal_or_null(amount, unit->decimals);
}

/* For people, an amount of a unit or more has two decimals at most. */
static struct rf_value amount_cell(int64_t amount, const struct rf_rule *unit)
{
	int dropped = amount >= rf_power_of_ten(unit->decimals) ? MAX(unit->decimals - 2, 0) : 0;
	return rf_decimal_or_null(amount / rf_power_of_ten(dropped), unit->decimals - dropped);
}

static struct rf_value team_value(const struct rf_team *team)
{
	return team->is_org ? rf_text(team->name) : rf_caller(team->name);
}

static const char *shown_name(const struct rf_team *team)
{
	return rf_team_alias(team) ? rf_team_alias(team) : team->name;
}

const char *rf_team_words(rf_node *owner, const rf_teams *teams, uint32_t index)
{
	const struct rf_team *team = rf_team_at(teams, index);
	return team->is_org ? shown_name(team) : rf_keep_printf(owner, RF_CALLER_FORMAT, team->name);
}

static bool is_tighter(const struct rf_divided_quota *a, const struct rf_divided_quota *b)
{
	return (rf_int128)a->need * b->shared.rule.rate.count > (rf_int128)b->need * a->shared.rule.rate.count;
}

static void say_oversubscription(const struct rf_divided_quota *quota, rf_node *parent)
{
	const struct rf_rule *rule = &quota->shared.rule;
	bool is_scarce = quota->need > rule->rate.count;
	rf_say(parent, is_scarce ? RF_CAUTION : RF_PLAIN, "The teams need %s%s %s%s%s.",
	       rf_times_words(quota->need, rule->rate.count).text, is_scarce ? "" : " of",
	       rf_shared_quota_words(parent, &quota->shared), quota->limited_teams ? "; their limits add up to " : "",
	       quota->limited_teams ? rf_times_words(quota->limits, rule->rate.count).text : "");
	if (rf_quota_runs_out(quota))
		rf_say(parent, RF_CAUTION, "At the pace of the log's %s, they would use it up %s.",
		       rf_duration_words(quota->logged_us).text,
		       rf_run_out_words((int64_t)((rf_int128)rule->rate.period_us * rule->rate.count / quota->need),
					rule->rate.period_us)
			       .text);
	else if (quota->logged_us)
		rf_say(parent, RF_CAUTION, "Those needs are scaled up from %s.",
		       rf_duration_words(quota->logged_us).text);
}

static void add_part(const struct rf_team *team, const struct rf_team_part *part, const struct rf_rule *unit,
		     rf_node *entry)
{
	const struct rf_rule *limit = part->limit ? &part->limit->rule : NULL;
	rf_add(entry, "team", NULL, team_value(team));
	rf_add(entry, "floor", NULL, amount_value(part->floor, unit));
	rf_add(entry, "largest_call", NULL, amount_value(part->largest_call, unit));
	rf_add(entry, "need", NULL, amount_value(part->need, unit));
	rf_add(entry, "share", NULL, amount_value(part->share, unit));
	rf_add(entry, "today", NULL,
	       part->today ? amount_value(rf_rate_in(&part->today->rule, unit), unit) : rf_null(NULL));
	rf_add(entry, "limit", NULL, limit ? amount_value(rf_rate_in(limit, unit), unit) : rf_null(NULL));
	rf_add(entry, "burst", NULL,
	       limit && rf_rule_has_burst(limit) ? amount_value(rf_capacity_in(limit, unit), unit) : rf_null(NULL));
}

static void add_quota(const rf_teams *teams, const struct rf_divided_quota *quota, rf_node *entry)
{
	const struct rf_rule *rule = &quota->shared.rule;
	rf_add(entry, "name", NULL, rf_text(quota->shared.limit->name));
	rf_add(entry, "provider", NULL, rf_text(quota->shared.provider));
	rf_add(entry, "unit", NULL, rf_text(rf_limit_unit(quota->shared.limit)));
	rf_add(entry, "period_s", NULL, rf_duration(rule->rate.period_us));
	rf_add(entry, "quota", NULL, amount_value(rule->rate.count, rule));
	rf_add(entry, "need", NULL, amount_value(quota->need, rule));
	rf_add(entry, "limits", NULL, amount_value(quota->limits, rule));
	rf_add(entry, "oversubscription", NULL, rf_real((double)quota->need / (double)rule->rate.count));
	const rf_limit *for_new = quota->new_teams_limit;
	rf_add(entry, "new_team", NULL, for_new ? amount_value(rf_rate_in(&for_new->rule, rule), rule) : rf_null(NULL));
	rf_node *parts = rf_add_list(entry, "teams", NULL);
	for (guint team = 0; team < teams->all->len; team++)
		add_part(rf_team_at(teams, team), &quota->parts[team], rule, rf_add_object(parts, NULL, NULL));
}

static void put_quota(rf_table_builder *builder, const struct rf_divided_quota *quota, guint team, bool in_full,
		      rf_node *owner)
{
	const struct rf_team_part *part = &quota->parts[team];
	const struct rf_rule *unit = &quota->shared.rule, *limit = part->limit ? &part->limit->rule : NULL;
	const char *period = rf_keep_printf(owner, "%s%s", rf_limit_unit(quota->shared.limit),
					    strchr(rf_rule_rate_spec(unit).text, '/'));
	rf_table_builder_put(builder, NULL, rf_shown_if(in_full, "Need"), amount_cell(part->need, unit));
	rf_table_builder_put(builder, NULL, rf_shown_if(in_full, "Share"), amount_cell(part->share, unit));
	rf_table_builder_put(builder, NULL, rf_keep_printf(owner, in_full ? "Limit, %s" : "%s", period),
			     limit ? amount_cell(rf_rate_in(limit, unit), unit) : rf_null("none"));
}

static struct rf_value lost_cell(const struct rf_team_counts *counts)
{
	return counts->requests ? rf_share_of(counts->lost, counts->requests) : rf_null("idle");
}

static int compare_needs(const void *a, const void *b, void *quota)
{
	const struct rf_team_part *parts = ((const struct rf_divided_quota *)quota)->parts;
	return RF_COMPARE(parts[*(const guint *)b].need, parts[*(const guint *)a].need);
}

/* The tightest quota has all its columns, and the others only the limit. The team of greatest need comes first. */
static void show_teams(const rf_calling *calling, bool verbose, rf_node *parent)
{
	const rf_division *division = calling->division;
	const rf_teams *teams = division->teams;
	const struct rf_divided_quota *tightest = division->quotas, *end = division->quotas + division->quota_count;
	for (const struct rf_divided_quota *quota = division->quotas; quota < end; quota++)
		tightest = is_tighter(quota, tightest) ? quota : tightest;
	g_autoptr(GArray) order = g_array_new(false, false, sizeof(guint));
	bool has_weights = false;
	for (guint team = 0; team < teams->all->len; team++) {
		g_array_append_val(order, team);
		has_weights |= rf_team_weight(rf_team_at(teams, team)) != 1;
	}
	g_array_sort_with_data(order, compare_needs, (void *)tightest);
	rf_table_builder *builder = rf_table_builder_new();
	for (guint place = 0; place < order->len; place++) {
		guint team = g_array_index(order, guint, place);
		const struct rf_team_counts *now = &division->counts[team], *today = &calling->counts_today[team];
		const struct rf_team *member = rf_team_at(teams, team);
		rf_table_builder_put(builder, "team", NULL, team_value(member));
		rf_table_builder_put(builder, NULL, "Team",
				     member->is_org ? rf_text(shown_name(member)) : team_value(member));
		rf_table_builder_put(builder, "weight", rf_shown_if(has_weights, "Weight"),
				     rf_count(rf_team_weight(member)));
		put_quota(builder, tightest, team, true, parent);
		for (const struct rf_divided_quota *quota = division->quotas; quota < end; quota++)
			if (quota != tightest && quota->limited_teams)
				put_quota(builder, quota, team, verbose, parent);
		rf_table_builder_put(builder, "requests", NULL, rf_count(now->requests));
		rf_table_builder_put(builder, "refused_requests", NULL, rf_count(now->refused_requests));
		rf_table_builder_put(builder, "lost", NULL, rf_count(now->lost));
		rf_table_builder_put(builder, "lost_today", NULL, rf_count(today->lost));
		rf_table_builder_put(builder, "callers_failing", NULL, rf_count(now->callers_failing));
		rf_table_builder_put(builder, "passed", NULL, rf_flag(!now->fails));
		rf_table_builder_put(builder, "alias", NULL, rf_text(rf_team_alias(member)));
		rf_table_builder_put(builder, NULL, "Lost", lost_cell(now));
		rf_table_builder_put(builder, NULL, "Lost today", lost_cell(today));
		rf_table_builder_end_row(builder);
	}
	rf_node *table = rf_add_built_table(parent, "teams", "", builder);
	table->table.preview_rows = calling->search ? MOST_TEAMS_BESIDE_SEARCH : MOST_TEAMS_SHOWN;
	table->table.main = true;
}

static void add_starvation(const rf_teams *teams, const GArray *starved, const GArray *quotas, rf_node *list)
{
	for (guint index = 0; index < starved->len; index++) {
		const struct rf_starvation *starvation = &g_array_index(starved, struct rf_starvation, index);
		rf_node *entry = rf_add_object(list, NULL, NULL);
		rf_add(entry, "team", NULL, team_value(rf_team_at(teams, starvation->team)));
		rf_add(entry, "by", NULL, team_value(rf_team_at(teams, starvation->by_team)));
		rf_add(entry, "unit", NULL,
		       rf_text(rf_limit_unit(rf_shared_quota_at(quotas, starvation->quota)->limit)));
		rf_add(entry, "refused", NULL, rf_count(starvation->refused));
	}
}

static void say_starvation(const rf_teams *teams, const GArray *starved, const char *when, rf_node *parent)
{
	if (!starved->len) {
		rf_say(parent, RF_PLAIN, "%s, no team starves another.", when);
		return;
	}
	g_autoptr(GString) words = g_string_new(NULL);
	int64_t others = 0;
	for (guint index = 0; index < starved->len; index++) {
		const struct rf_starvation *starvation = &g_array_index(starved, struct rf_starvation, index);
		if (index >= MOST_STARVED_SHOWN)
			others += starvation->refused;
		else
			g_string_append_printf(words, "%s%s starves %s (%s)", index ? ", " : "",
					       rf_team_words(parent, teams, starvation->by_team),
					       rf_team_words(parent, teams, starvation->team),
					       index ? rf_count_words(starvation->refused).text
						     : rf_counted(starvation->refused, "refusal").text);
	}
	if (others)
		g_string_append_printf(words, ", and other pairs add %s", rf_count_words(others).text);
	rf_say(parent, RF_PLAIN, "%s, %s.", when, words->str);
}

static void say_lifted(const rf_division *division, rf_node *parent)
{
	int64_t lifted = 0;
	for (size_t index = 0; index < division->quota_count; index++)
		for (guint team = 0; team < division->teams->all->len; team++)
			lifted += division->quotas[index].parts[team].is_lifted;
	if (lifted == 1)
		rf_say(parent, RF_CAUTION,
		       "One limit admits more than its share at once, so that its team's largest call can pass.");
	else if (lifted)
		rf_say(parent, RF_CAUTION,
		       "%s admit more than their shares at once, so that the teams' largest calls can pass.",
		       rf_counted(lifted, "limit").text);
}

static void say_absent_teams(const rf_division *division, rf_node *parent)
{
	g_autoptr(GString) limits = g_string_new(NULL), idle = g_string_new(NULL);
	for (size_t index = 0; index < division->quota_count; index++) {
		const struct rf_shared_quota *quota = &division->quotas[index].shared;
		const rf_limit *limit = division->quotas[index].new_teams_limit;
		if (limit)
			g_string_append_printf(
				limits, "%s%s %s%s", limits->len ? " and " : "",
				rf_decimal_words(rf_rate_in(&limit->rule, &quota->rule), quota->rule.decimals).text,
				rf_limit_unit(quota->limit), strchr(rf_rule_rate_spec(&quota->rule).text, '/'));
	}
	if (limits->len && !division->keeps_limits)
		rf_say(parent, RF_PLAIN, "A new %s gets %s.", division->teams->ignores_orgs ? "caller" : "team",
		       limits->str);
	for (guint team = 0; team < division->teams->all->len; team++)
		if (rf_team_at(division->teams, team)->is_idle)
			g_string_append_printf(idle, "%s%s", idle->len ? ", " : "",
					       rf_team_words(parent, division->teams, team));
	if (idle->len)
		rf_say(parent, RF_CAUTION, "The log has no request of %s. A floor is set aside even so.", idle->str);
}

/* What the teams would lose with the limits that were not chosen: their shares, or higher ones. */
static void say_other_division(const rf_division *division, bool exceeds, rf_node *section)
{
	int64_t lost = division->result->card->outcome->total.lost;
	rf_add(section, "lost_at_shares", NULL, rf_count_or_null(division->lost_at_shares));
	rf_add(section, "lost_above_shares", NULL, rf_count_or_null(division->lost_above_shares));
	if (division->lost_at_shares == division->lost_above_shares) {
		if (exceeds && division->result->passes && !division->is_bounded)
			rf_say(section, RF_PLAIN,
			       "The teams seldom peak together, so the targets are met. --oversubscribe 1 holds each "
			       "to its share.");
	} else if (division->is_held_to_shares) {
		rf_say(section, RF_CAUTION,
		       "The teams seldom peak together: with --oversubscribe %s they would lose %s, not %s.",
		       rf_decimal_spec(division->oversubscription.parts, 2).text,
		       rf_counted(division->lost_above_shares, "request").text, rf_count_words(lost).text);
	} else {
		rf_say(section, RF_PLAIN, "Held to their shares (--oversubscribe 1), the teams would lose %s, not %s.",
		       rf_counted(division->lost_at_shares, "request").text, rf_count_words(lost).text);
	}
}

void rf_describe_division(const rf_calling *calling, bool verbose, rf_node *result)
{
	const rf_division *division = calling->division;
	rf_node *section = rf_add_object(result, "division", ""), *quotas = rf_add_list(section, "quotas", NULL);
	bool exceeds = false;
	for (size_t index = 0; index < division->quota_count; index++) {
		add_quota(division->teams, &division->quotas[index], rf_add_object(quotas, NULL, NULL));
		say_oversubscription(&division->quotas[index], section);
		exceeds |= !division->quotas[index].logged_us &&
			   division->quotas[index].limits > division->quotas[index].shared.rule.rate.count;
	}
	show_teams(calling, verbose, section);
	if (calling->recounted)
		rf_say(section, RF_PLAIN, "The teams' limits on tokens now count %s, as the quota does.",
		       rf_limit_unit(calling->recounted));
	say_absent_teams(division, section);
	say_other_division(division, exceeds, section);
	say_lifted(division, section);
	add_starvation(division->teams, calling->starved_today, calling->quotas_today,
		       rf_add_list(section, "starved_today", NULL));
	add_starvation(division->teams, calling->starved, calling->quotas, rf_add_list(section, "starved", NULL));
	say_starvation(division->teams, calling->starved_today, "Today", section);
	if (calling->starved->len || calling->starved_today->len)
		say_starvation(division->teams, calling->starved, "With these limits", section);
}
