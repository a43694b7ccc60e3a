/*
 * Reads and writes a policy's `input` section, which holds the same settings as the flags that say how to read a log.
 */
#include "policy/keys.h"

#define FIELDS "fields"

static bool set(rf_log_settings *settings, const char *key, const rf_yaml *node, GError **error)
{
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	bool is_role = strcmp(key, FIELDS) == 0 && node->key && strcmp(node->key, FIELDS) != 0;
	g_autofree char *value = is_role ? g_strconcat(node->key, "=", node->text, NULL) : g_strdup(node->text);
	return rf_log_settings_set(settings, key, value, error) || rf_yaml_locate(node, error);
}

static bool read_setting(rf_log_settings *settings, const struct rf_log_setting *setting, const rf_yaml *node,
			 GError **error)
{
	if (!setting->argument) {
		bool on = false;
		return rf_yaml_flag(node, &on, error) &&
		       (rf_log_settings_set(settings, setting->key, on ? "true" : "false", error) ||
			rf_yaml_locate(node, error));
	}
	if (!setting->repeats || !node->children)
		return set(settings, setting->key, node, error);
	if (strcmp(setting->key, FIELDS) != 0 && !rf_yaml_expect(node, RF_YAML_LIST, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		if (!set(settings, setting->key, rf_yaml_at(node, i), error))
			return false;
	return true;
}

bool rf_input_section_read(const rf_yaml *node, void *policy, GError **error)
{
	g_autoptr(GPtrArray) keys = g_ptr_array_new();
	for (const struct rf_log_setting *setting = rf_log_setting_table; setting->flag; setting++)
		g_ptr_array_add(keys, (void *)setting->key);
	g_ptr_array_add(keys, NULL);
	if (!rf_yaml_check_keys(node, (const char *const *)keys->pdata, error))
		return false;
	for (const struct rf_log_setting *setting = rf_log_setting_table; setting->flag; setting++) {
		const rf_yaml *given = rf_yaml_get(node, setting->key);
		if (given && !read_setting(((rf_policy *)policy)->input, setting, given, error))
			return false;
	}
	return true;
}

static void write_fields(rf_yaml *section, const char *const *assignments)
{
	rf_yaml *fields = rf_yaml_add(section, FIELDS, rf_yaml_new(RF_YAML_MAP));
	fields->flow = true;
	for (; *assignments; assignments++) {
		g_auto(GStrv) sides = g_strsplit(*assignments, "=", 2);
		rf_yaml_add_text(fields, sides[0], sides[1]);
	}
}

void rf_input_section_write(rf_yaml *map, const char *name, const void *policy)
{
	rf_yaml *section = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP));
	for (const struct rf_log_setting *setting = rf_log_setting_table; setting->flag; setting++) {
		const char *const *values = rf_log_settings_get(((const rf_policy *)policy)->input, setting->key);
		if (!values[0])
			continue;
		if (strcmp(setting->key, FIELDS) == 0)
			write_fields(section, values);
		else if (setting->repeats)
			rf_yaml_add_texts(section, setting->key, values);
		else
			(setting->argument ? rf_yaml_add_text : rf_yaml_add_plain)(section, setting->key, values[0]);
	}
}
