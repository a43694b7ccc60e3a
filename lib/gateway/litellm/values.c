/* Reads the numbers, flags and budgets in LiteLLM's files, and reports the keys that the import does not read. */
#include "gateway/litellm/importer.h"

#include <math.h>

#define MOST_SCALED 1e18
/* LiteLLM has thousands of keys, most of them a provider's. Those that bear on limits have one of these words. */
#define BEARS_ON_LIMITS                                                                                         \
	"limit|budget|(^|_)[rt]p[md](_|$)|parallel|retr(y|ies)|fallback|cooldown|fails|timeout|priority|cost_|" \
	"^cache$|^cache_responses$|affinity|tag_filtering|^blocked$|^guardrails$|^router_settings$|aliases$|"   \
	"alias_map|^custom_auth$|^enable_jwt_auth$|^silent_model$|^store_model_in_db$"

void rf_litellm_fail(struct rf_litellm *litellm, const rf_yaml *node, const char *expected)
{
	if (!litellm->error)
		rf_yaml_fail(node, &litellm->error, "%s must be %s", node->key ? node->key : "this entry", expected);
}

const rf_yaml *rf_litellm_expect(struct rf_litellm *litellm, const rf_yaml *node, enum rf_yaml_kind kind)
{
	if (node && node->kind != kind && node->kind != RF_YAML_NULL)
		rf_litellm_fail(litellm, node,
				kind == RF_YAML_MAP    ? "a map"
				: kind == RF_YAML_LIST ? "a list"
						       : "a name");
	return node && node->kind == kind ? node : NULL;
}

static const char *text_of(struct rf_litellm *litellm, const rf_yaml *node)
{
	if (!node->text || !g_str_has_prefix(node->text, RF_LITELLM_ENVIRONMENT))
		return node->text ? node->text : "";
	const char *name = node->text + strlen(RF_LITELLM_ENVIRONMENT),
		   *value = rf_import_getenv(litellm->import, name);
	if (!value)
		rf_import_leave_out(litellm->import, rf_yaml_place(node),
				    "%s is left out: it is the variable %s (set that, and import again)", node->key,
				    name);
	return value;
}

/* LiteLLM holds these numbers as doubles, and its API prints them so: 0.30000000000000004. */
int64_t rf_litellm_scaled(struct rf_litellm *litellm, const rf_yaml *node, int decimals)
{
	const char *text = node && node->kind != RF_YAML_NULL ? text_of(litellm, node) : NULL;
	if (!text)
		return RF_ABSENT;
	g_autoptr(GString) digits = g_string_new(text);
	char *end = NULL;

	g_string_replace(digits, "_", "", 0);
	double scaled = g_ascii_strtod(digits->str, &end) * (double)rf_power_of_ten(decimals);
	if (end != digits->str && !*end && scaled >= 0 && scaled <= (decimals ? MOST_SCALED : (double)RF_MOST_COUNT))
		return llround(scaled);
	rf_litellm_fail(litellm, node, "a plain number from 0 to 10^12, such as 60 or 400000");
	return RF_ABSENT;
}

int64_t rf_litellm_count(struct rf_litellm *litellm, const rf_yaml *node)
{
	return rf_litellm_scaled(litellm, node, 0);
}

int64_t rf_litellm_time_us(struct rf_litellm *litellm, const rf_yaml *node)
{
	return rf_litellm_scaled(litellm, node, 6);
}

bool rf_litellm_flag(const rf_yaml *node)
{
	return node && node->text &&
	       g_regex_match_simple("^(true|yes|on|1)$", node->text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

const rf_yaml *rf_litellm_setting(const struct rf_litellm *litellm, const char *key)
{
	const rf_yaml *node = rf_yaml_get(litellm->router, key);

	return node && !(node->children && rf_yaml_length(node) == 0) ? node : rf_yaml_get(litellm->settings, key);
}

static bool read_period(struct rf_litellm *litellm, const rf_yaml *duration, struct rf_rule *window)
{
	static const struct {
		const char *name;
		int64_t length_us;
	} units[] = { { "s", RF_SECOND_US }, { "m", RF_MINUTE_US },  { "h", RF_HOUR_US },
		      { "d", RF_DAY_US },    { "w", 7 * RF_DAY_US }, { "mo", 30 * RF_DAY_US } };
	char *unit = NULL;
	int64_t count = g_ascii_strtoll(duration->text ? duration->text : "", &unit, 10);

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (g_str_equal(unit, units[i].name) && count > 0 && count <= RF_MOST_PERIOD_US / units[i].length_us) {
			window->rate.period_us = count * units[i].length_us;
			return true;
		}
	}
	rf_litellm_fail(litellm, duration, "a time such as 30s, 10m, 12h, 1d, 7d or 1mo");
	return false;
}

/* LiteLLM resets a budget at the next round time. It knows no weeks there, and takes them for a day. */
static void align_to_calendar(struct rf_litellm *litellm, const rf_yaml *duration, const char *owner,
			      struct rf_rule *window)
{
	int64_t *period_us = &window->rate.period_us;
	const char *zone = rf_yaml_get_text(litellm->settings, "timezone");

	if (g_str_has_suffix(duration->text, "w")) {
		*period_us = RF_DAY_US;
		rf_config_note(
			litellm->config, rf_yaml_place(duration),
			"%s: LiteLLM resets a budget of %s every midnight, and so does the policy (a week is 7d)",
			owner, duration->text);
	}
	window->months = *period_us == 30 * RF_DAY_US;
	if (*period_us == 7 * RF_DAY_US || (zone && !g_str_equal(zone, "UTC")))
		window->align = RF_ALIGN_CALENDAR;
	if (!window->months && *period_us != 7 * RF_DAY_US && RF_DAY_US % *period_us != 0) {
		window->align = RF_ALIGN_FIRST_USE;
		rf_config_note(litellm->config, rf_yaml_place(duration),
			       "%s: its budget's %s begin at its first call, since the files do not say when they do",
			       owner, duration->text);
	} else if (zone && !g_str_equal(zone, "UTC")) {
		rf_config_note(litellm->config, rf_yaml_place(rf_yaml_get(litellm->settings, "timezone")),
			       "budgets reset by the clock of %s (replay with that --timezone)", zone);
	}
}

bool rf_litellm_budget(struct rf_litellm *litellm, const rf_yaml *amount, const rf_yaml *duration, const char *owner,
		       bool from_first_use, struct rf_rule *window)
{
	*window = rf_rule_of(&rf_fixed_window);
	window->decimals = RF_LITELLM_MONEY_DECIMALS;
	window->rate.count = rf_litellm_scaled(litellm, amount, RF_LITELLM_MONEY_DECIMALS);
	if (window->rate.count == RF_ABSENT)
		return false;
	if (!duration) {
		rf_import_leave_out(litellm->import, rf_yaml_place(amount),
				    "%s: max_budget is left out: it has no budget_duration", owner);
		return false;
	}
	if (!read_period(litellm, duration, window))
		return false;
	if (from_first_use)
		window->align = RF_ALIGN_FIRST_USE;
	else
		align_to_calendar(litellm, duration, owner, window);
	*window = rf_rule_simplified(*window);
	return true;
}

static bool is_set(const rf_yaml *node)
{
	return node->text ? *node->text && g_ascii_strcasecmp(node->text, "false") != 0 : rf_yaml_length(node) > 0;
}

void rf_litellm_note_unread(struct rf_litellm *litellm, const rf_yaml *map, const char *owner, const char *read)
{
	g_autoptr(GRegex) bears = g_regex_new(BEARS_ON_LIMITS, G_REGEX_RAW, 0, NULL);

	for (size_t i = 0; map && map->kind == RF_YAML_MAP && i < rf_yaml_length(map); i++) {
		const rf_yaml *node = rf_yaml_at(map, i);
		bool is_name = !node->key[strspn(node->key, G_CSET_a_2_z G_CSET_DIGITS "_")];

		if (is_name && is_set(node) && g_regex_match(bears, node->key, 0, NULL) &&
		    !rf_import_key_is_among(node, read))
			rf_import_leave_out(litellm->import, rf_yaml_place(node), "%s: %s is not in the policy", owner,
					    node->key);
	}
}
