/* Reads counts for each unit, and constant waits. */
#include "gateway/envoy/rules.h"

#include "gateway/import/documents.h"

const struct rf_envoy_unit rf_envoy_units[] = {
	{ "Second", RF_SECOND_US }, { "Minute", RF_MINUTE_US },	 { "Hour", 60 * RF_MINUTE_US }, { "Day", RF_DAY_US },
	{ "Week", 7 * RF_DAY_US },  { "Month", 30 * RF_DAY_US }, { "Year", 365 * RF_DAY_US },	{ NULL },
};

const struct rf_envoy_unit *rf_envoy_next_unit(const struct rf_envoy_unit *unit, int step)
{
	return g_strcmp0(unit[step].name, "Week") == 0 ? unit + step + step : unit + step;
}

const struct rf_envoy_unit *rf_envoy_unit_of(int64_t length_us)
{
	const struct rf_envoy_unit *unit = rf_envoy_units;

	while (unit->name && unit->length_us != length_us)
		unit++;
	return unit->name ? unit : NULL;
}

bool rf_envoy_read_rate(const rf_yaml *map, const char *count_key, struct rf_rate *rate, GError **error)
{
	const char *names[G_N_ELEMENTS(rf_envoy_units)] = { 0 }, *unit = rf_import_text(map, "unit", "");

	*rate = (struct rf_rate){ 0 };
	for (size_t i = 0; rf_envoy_units[i].name; i++) {
		names[i] = rf_envoy_units[i].name;
		if (g_ascii_strcasecmp(unit, names[i]) == 0)
			rate->period_us = rf_envoy_units[i].length_us;
	}
	if (!rate->period_us)
		return rf_yaml_fail_unknown(map, "unit", unit, names, error);
	return rf_yaml_count(rf_import_get(map, count_key), 0, UINT32_MAX, &rate->count, error);
}

int64_t rf_envoy_retry_after_us(rf_config *config, const rf_yaml *header)
{
	int64_t wait_s;

	if (rf_config_number(rf_import_text(header, "value", ""), 1, RF_MOST_PERIOD_US / RF_SECOND_US, &wait_s))
		return wait_s * RF_SECOND_US;
	rf_config_note(config, rf_yaml_place(header),
		       "this Retry-After is no number of seconds: the policy takes it for the real wait");
	return RF_RETRY_AFTER_EXACT;
}
