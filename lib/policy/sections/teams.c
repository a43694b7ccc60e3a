/* Reads and checks a policy's `teams` section. */
#include "policy/sections/teams.h"

#include "policy/keys.h"

#define MONTH_US (30 * RF_DAY_US)
#define YEAR_US (365 * RF_DAY_US)

const struct rf_key rf_team_keys[] = {
	{ "weight", RF_KEY_COUNT, .help = "Its part of a scarce quota, against the others' weights; 1 unless given." },
	{ "floor", RF_KEY_SECTION, .help = "The least that it gets: a share, a rate, or a map of quotas to either.",
	  .schema = RF_SCHEMA_TEXT_OR(RF_SCHEMA_MAP("{\"type\": \"string\"}")) },
	{ NULL },
};

static bool parse_rate(const char *text, struct rf_team_floor *floor)
{
	g_auto(GStrv) halves = g_strsplit(text, "/", 2);
	if (g_strv_length(halves) != 2 || !rf_parse_decimal(halves[0], &floor->amount, NULL) ||
	    floor->amount.digits < 0)
		return false;
	g_autofree char *one = g_strconcat("1/", halves[1], NULL);
	struct rf_rate rate = { 1, g_str_equal(halves[1], "month")  ? MONTH_US
				   : g_str_equal(halves[1], "year") ? YEAR_US
								    : 0 };
	bool is_read = rate.period_us || rf_parse_rate(one, &rate, NULL);
	floor->period_us = rate.period_us;
	return is_read;
}

static bool add_floor(const rf_yaml *node, const char *quota, GArray *floors, GError **error)
{
	struct rf_team_floor floor = { node, quota };
	if (!node->text || !(g_str_has_suffix(node->text, "%") ? rf_parse_share(node->text, &floor.share, NULL)
							       : parse_rate(node->text, &floor)))
		return rf_yaml_fail(node, error,
				    "a floor is a share of the quota or a rate (try 20%%, 300k/min or 12.50/day)");
	g_array_append_val(floors, floor);
	return true;
}

static bool read_terms(const rf_yaml *node, struct rf_team_terms *terms, GError **error)
{
	if (node->kind == RF_YAML_SCALAR)
		return rf_yaml_count(node, 1, RF_MOST_TEAM_WEIGHT, &terms->weight, error);
	const rf_yaml *floor = rf_yaml_get(node, "floor");
	if (!rf_keys_check(node, rf_team_keys, NULL, error) ||
	    !rf_yaml_count(rf_yaml_get(node, "weight"), 1, RF_MOST_TEAM_WEIGHT, &terms->weight, error))
		return false;
	if (floor && floor->kind != RF_YAML_MAP)
		return add_floor(floor, NULL, terms->floors, error);
	for (size_t i = 0; i < rf_yaml_length(floor); i++)
		if (!add_floor(rf_yaml_at(floor, i), rf_yaml_at(floor, i)->key, terms->floors, error))
			return false;
	return true;
}

static void clear_terms(void *terms)
{
	g_array_unref(((struct rf_team_terms *)terms)->floors);
}

GArray *rf_team_terms_read(const rf_policy *policy, GError **error)
{
	const rf_yaml *section = policy->written.teams;
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct rf_team_terms));
	g_array_set_clear_func(all, clear_terms);
	if (!rf_yaml_expect(section, RF_YAML_MAP, error))
		return NULL;
	for (size_t i = 0; i < rf_yaml_length(section); i++) {
		struct rf_team_terms terms = { rf_yaml_at(section, i), 1,
					       g_array_new(false, false, sizeof(struct rf_team_floor)) };
		g_array_append_val(all, terms);
		if (!read_terms(terms.node, &g_array_index(all, struct rf_team_terms, i), error))
			return NULL;
	}
	return g_steal_pointer(&all);
}
