/*
 * Implements the helpers with which exporters and the shared steps of an export edit limits, take notes and write text.
 */
#include "gateway/export/exporter.h"

bool rf_export_can(const struct rf_export *export, unsigned capabilities)
{
	return (export->gateway->exporter->can & capabilities) == capabilities;
}

struct rf_caller_group *rf_export_tier_group(const struct rf_export *export, const char *tier)
{
	size_t i = 0;

	while (!g_str_equal(((const struct rf_caller_group *)export->groups->pdata[i])->tier, tier))
		i++;
	return export->groups->pdata[i];
}

struct rf_exported_limit *rf_export_add(struct rf_export *export, const struct rf_exported_limit *like,
					const char *preferred_name)
{
	struct rf_exported_limit *exported = rf_config_new0(export->config, struct rf_exported_limit);

	*exported = (struct rf_exported_limit){
		rf_config_unique_name(export->config, export->ids, preferred_name, "limit"), like->written,
		like->wanted, rf_config_keep(export->config, rf_limit_copy(like->limit), (GDestroyNotify)rf_limit_free),
		rf_config_list(export->config)
	};
	g_ptr_array_add(export->limits, exported);
	return exported;
}

void rf_export_attach(struct rf_exported_limit *exported, struct rf_caller_group *group)
{
	g_ptr_array_add(exported->groups, group);
	g_ptr_array_add(group->limits, exported);
}

void rf_export_remove(struct rf_export *export, struct rf_exported_limit *exported)
{
	g_ptr_array_remove(export->limits, exported);
	for (size_t i = 0; i < exported->groups->len; i++)
		g_ptr_array_remove(((struct rf_caller_group *)exported->groups->pdata[i])->limits, exported);
}

bool rf_export_applies_by_default(const struct rf_export *export, const struct rf_exported_limit *exported)
{
	return exported->groups->pdata[0] == export->groups->pdata[0];
}

static int compare_groups(const void *a, const void *b)
{
	return RF_COMPARE((*(struct rf_caller_group *const *)a)->index, (*(struct rf_caller_group *const *)b)->index);
}

const GPtrArray *rf_export_listed_callers(struct rf_export *export, const struct rf_exported_limit *exported)
{
	GPtrArray *callers = rf_config_list(export->config);
	g_autoptr(GPtrArray) own = g_ptr_array_copy(exported->groups, NULL, NULL);
	bool by_default = rf_export_applies_by_default(export, exported);
	const GPtrArray *groups = by_default ? export->groups : own;

	g_ptr_array_sort(own, compare_groups);
	for (size_t i = 0, next_own = 0; i < groups->len; i++) {
		const struct rf_caller_group *group = groups->pdata[i];
		bool is_own = next_own < own->len && own->pdata[next_own] == group;

		next_own += is_own;
		if (group->index > 0 && is_own != by_default)
			g_ptr_array_extend(callers, group->callers, NULL, NULL);
	}
	return callers;
}

const char *rf_export_limit_words(struct rf_export *export, const rf_limit *limit)
{
	return rf_config_keep(export->config, rf_limit_words(limit), g_free);
}

/* Names a limit in a note. Its owner comes first, since tiers and overrides tend to use the same names. */
static char *label_of(const rf_policy *policy, const struct rf_exported_limit *exported)
{
	g_autofree char *label = rf_limit_label(exported->written);
	if (!exported->groups || !exported->groups->len || g_ptr_array_find(policy->limits, exported->written, NULL))
		return g_steal_pointer(&label);
	const char *tier = ((const struct rf_caller_group *)exported->groups->pdata[0])->tier;
	g_autoptr(GPtrArray) of_tier = rf_policy_limits(policy, rf_policy_tier(policy, tier), NULL);
	if (!g_ptr_array_find(of_tier, exported->written, NULL))
		return g_strconcat("an override, ", label, NULL);
	return policy->tiers->len < 2 ? g_steal_pointer(&label) : g_strconcat(tier, ", ", label, NULL);
}

void rf_export_note(struct rf_export *export, const struct rf_exported_limit *exported, const char *format, ...)
{
	const rf_policy *policy = export->policy;
	struct rf_place place = { policy->file ? policy->file : "policy", exported ? exported->written->line : 0 };
	g_autofree char *label = exported ? label_of(policy, exported) : NULL;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	rf_config_note(export->config, place, "%s%s%s", label ? label : "", label ? ": " : "", text);
}

void rf_export_leave_out(struct rf_export *export, struct rf_exported_limit *exported, const char *lacks)
{
	rf_export_note(export, exported, "it is left out: %s %s", export->gateway->name, lacks);
	rf_export_remove(export, exported);
}

void rf_export_unshare(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_export_note(export, exported, "it gets a counter of its own, not a share of '%s'", exported->limit->counter);
	g_clear_pointer(&exported->limit->counter, g_free);
}

const GPtrArray *rf_export_snapshot(struct rf_export *export, const GPtrArray *limits)
{
	GPtrArray *copy = rf_config_list(export->config);

	g_ptr_array_extend(copy, (GPtrArray *)limits, NULL, NULL);
	return copy;
}

void rf_export_print(struct rf_export *export, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_string_append_vprintf(export->out, format, arguments);
	va_end(arguments);
}

void rf_export_comment(struct rf_export *export, const char *indent, const char *format, ...)
{
	enum { MOST_CHARACTERS = 500 }; /* nginx cannot read a line that is longer than its buffer */
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	const char *at = valid;
	rf_export_print(export, "%s%s%s", indent, export->gateway->exporter->comment, *at ? " " : "");
	for (int count = 0; *at && count < MOST_CHARACTERS; count++, at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		g_string_append_unichar(export->out, g_unichar_isgraph(character) ? character : ' ');
		/* Traefik and Helm run the whole file as a template, including its comments. */
		if (g_str_has_prefix(at, "{{"))
			g_string_append_c(export->out, ' ');
	}
	rf_export_print(export, "\n");
}

const char *rf_export_attribute(const struct rf_export *export, const char *field)
{
	if (g_str_equal(field, "caller"))
		return export->key;
	if (g_str_equal(field, RF_HOST) && rf_export_can(export, RF_CAN_COUNT_HOSTS) &&
	    !g_hash_table_contains(export->role_attributes, field))
		return field;
	return RF_ONE_OF(field, RF_ADDRESS, RF_PATH, RF_METHOD) ? field
								: g_hash_table_lookup(export->role_attributes, field);
}

const char *rf_export_header(const struct rf_export *export)
{
	return g_str_has_prefix(export->key, RF_HEADER) ? export->key + strlen(RF_HEADER) : NULL;
}
