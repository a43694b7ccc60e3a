/* Changes the numbers of Kong's rate-limiting and rate-limiting-advanced plugins where they stand. */
#include "gateway/kong/internal.h"
#include "gateway/kong/periods.h"
#include "gateway/patch/yaml.h"

static const char *digits(struct rf_patch *patch, int64_t count)
{
	return rf_config_printf(patch->config, "%" G_GINT64_FORMAT, count);
}

static const struct rf_kong_period *period_of(const struct rf_rule *rule)
{
	for (const struct rf_kong_period *period = rf_kong_periods; period < rf_kong_periods + RF_KONG_PERIODS;
	     period++)
		if (period->months == rule->months && (period->months || period->length_us == rule->rate.period_us))
			return period;
	return NULL;
}

/* The new rule of the plugin's limit that has this period afterwards; or NULL. */
static const struct rf_rule *wanted_in(const struct rf_patch *patch, const struct rf_kong_plugin *plugin,
				       const struct rf_kong_period *period)
{
	for (size_t i = 0; i < patch->changes->len; i++) {
		const struct rf_planned_change *change = &g_array_index(patch->changes, struct rf_planned_change, i);
		if (g_ptr_array_find(change->today->origins, plugin, NULL) &&
		    period_of(&change->wanted->rule) == period)
			return &change->wanted->rule;
	}
	return NULL;
}

/* Kong does not load a plugin that allows less in a longer period. */
static bool check_order(const struct rf_patch *patch, const struct rf_kong_plugin *plugin, GError **error)
{
	int64_t most = 0;

	for (const struct rf_kong_period *period = rf_kong_periods; period < rf_kong_periods + RF_KONG_PERIODS;
	     period++) {
		const struct rf_rule *rule = wanted_in(patch, plugin, period);
		if (rule && rule->rate.count < most)
			return rf_yaml_fail(
				plugin->node, error,
				"Kong would refuse this plugin: its limit for the %s is below a shorter period's",
				period->name);
		most = rule ? rule->rate.count : most;
	}
	return true;
}

/* `config` is the plugin's, or that of one of its copies. */
static bool resize_period(struct rf_patch *patch, const struct rf_kong_plugin *plugin, const rf_yaml *config,
			  const struct rf_planned_change *change, GError **error)
{
	const struct rf_kong_period *old = period_of(&change->today->rule), *new = period_of(&change->wanted->rule);
	const rf_yaml *entry = rf_import_get(config, old->name);
	const char *count = digits(patch, change->wanted->rule.rate.count);

	if (!new)
		return rf_yaml_fail(
			entry, error,
			"this plugin counts by the second, minute, hour, day, month or year, and not as in %s",
			rf_rule_rate_spec(&change->wanted->rule).text);
	if (!check_order(patch, plugin, error))
		return false;
	if (wanted_in(patch, plugin, old))
		return rf_patch_yaml_set(patch, config, new->name, count, error);
	if (rf_patch_yaml_rename(patch, config, entry, new->name))
		return rf_patch_yaml_scalar(patch, entry, count, error);
	return rf_patch_yaml_set(patch, config, old->name, "null", error) &&
	       rf_patch_yaml_set(patch, config, new->name, count, error);
}

static bool resize_window(struct rf_patch *patch, const struct rf_kong_plugin *plugin, const rf_yaml *config,
			  const struct rf_planned_change *change, GError **error)
{
	const rf_yaml *limits = rf_import_get(config, "limit"), *sizes = rf_import_get(config, "window_size");
	struct rf_rate rate = change->wanted->rule.rate;

	if (rate.period_us % RF_SECOND_US || change->wanted->rule.months)
		return rf_yaml_fail(sizes, error, "a window is a number of whole seconds, and not as in %s",
				    rf_rule_rate_spec(&change->wanted->rule).text);
	for (size_t i = 0; i < plugin->windows->len; i++)
		if (g_array_index(plugin->windows, struct rf_applied_limit, i).rule.rate.period_us ==
			    change->today->rule.rate.period_us &&
		    (!rf_patch_yaml_scalar(patch, rf_yaml_at(limits, i), digits(patch, rate.count), error) ||
		     !rf_patch_yaml_scalar(patch, rf_yaml_at(sizes, i), digits(patch, rate.period_us / RF_SECOND_US),
					   error)))
			return false;
	return true;
}

static bool resize(struct rf_patch *patch, const void *origin, const struct rf_planned_change *change, GError **error)
{
	const struct rf_kong_plugin *plugin = origin;

	for (size_t i = 0; i <= plugin->copies->len; i++) {
		const struct rf_kong_plugin *copy = i < plugin->copies->len ? plugin->copies->pdata[i] : plugin;
		if (!(g_str_equal(plugin->name, RF_KONG_ADVANCED) ? resize_window : resize_period)(
			    patch, plugin, copy->config, change, error))
			return false;
	}
	return true;
}

static bool edit(struct rf_patch *patch, GError **error)
{
	return rf_patch_resize_all(patch, resize, error);
}

const struct rf_patcher rf_kong_patcher = { .edit = edit };
