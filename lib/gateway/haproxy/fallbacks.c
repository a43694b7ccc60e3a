/*
 * Follows a key that falls back through several attributes, where it is not the caller. Probes always carry such a
 * key, so the rules are run again without it.
 */
#include "gateway/haproxy/limits.h"

static const struct rf_haproxy_slot *slot_of_table(const struct rf_haproxy_request *request, const char *table)
{
	for (size_t i = 0; i < RF_HAPROXY_SLOTS; i++)
		if (g_strcmp0(request->slots[i].table, table) == 0)
			return &request->slots[i];
	return NULL;
}

const GPtrArray *rf_haproxy_find_fallbacks(const struct rf_haproxy_transaction *start,
					   const struct rf_haproxy_slot *slot)
{
	struct rf_haproxy_transaction lacking = *start;
	GPtrArray *fallbacks = rf_config_list(start->request.config);
	g_autoptr(GPtrArray) absent = g_ptr_array_new();

	lacking.request.absent = absent;
	for (const char *attribute = slot->attribute; attribute && *attribute && rf_attribute_is_identity(attribute);) {
		g_ptr_array_add(absent, (void *)attribute);
		g_autoptr(rf_haproxy_transaction) run = rf_haproxy_run(&lacking);
		const struct rf_haproxy_slot *next = slot_of_table(&run->request, slot->table);

		attribute = !next ? NULL : next->attribute ? next->attribute : "";
		if (attribute)
			g_ptr_array_add(fallbacks, (void *)attribute);
	}
	return fallbacks;
}

static const GPtrArray *fallbacks_of(const struct rf_import *import, const rf_limit *limit)
{
	const struct rf_applied_limit *applied = g_hash_table_lookup(import->applied, limit);

	return applied && applied->origins->len
		       ? ((const struct rf_haproxy_origin *)applied->origins->pdata[0])->fallbacks
		       : NULL;
}

/* The attributes that a field of the log can stand in with: all but a last RF_ADDRESS or "". */
static GPtrArray *named_fallbacks(rf_config *config, const GPtrArray *fallbacks)
{
	GPtrArray *named = rf_config_list(config);

	for (size_t i = 0; i < fallbacks->len; i++)
		if (*(const char *)fallbacks->pdata[i] && rf_attribute_is_identity(fallbacks->pdata[i]))
			g_ptr_array_add(named, fallbacks->pdata[i]);
	return named;
}

static void add_to_field(struct rf_import *import, struct rf_import_field *field, const GPtrArray *limits)
{
	rf_config *config = import->config;
	const GPtrArray *chosen = NULL;

	for (size_t i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		const GPtrArray *fallbacks = rf_limit_is_per(limit, field->role) ? fallbacks_of(import, limit) : NULL;

		if (!fallbacks)
			continue;
		const GPtrArray *named = named_fallbacks(config, fallbacks);
		if (named->len < fallbacks->len)
			limit->missing = g_str_equal(fallbacks->pdata[named->len], RF_ADDRESS) ? RF_MISSING_ADDRESS
											       : RF_MISSING_SHARED;
		chosen = chosen ? chosen : named;
		if (!g_str_equal(rf_config_join(config, chosen, " "), rf_config_join(config, named, " ")))
			rf_config_note(
				config,
				((const struct rf_applied_limit *)g_hash_table_lookup(import->applied, limit))->place,
				"without %s, this limit counts by other keys than an earlier one, but the policy has "
				"the earlier one's",
				rf_attribute_words(config, field->attribute));
	}
	if (chosen)
		field->fallbacks = chosen;
}

void rf_haproxy_add_fallbacks(struct rf_import *import)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(import->policy);

	for (size_t i = 0; i < import->fields->len; i++) {
		struct rf_import_field *field = &g_array_index(import->fields, struct rf_import_field, i);
		if (g_str_has_prefix(field->role, "by_"))
			add_to_field(import, field, limits);
	}
}
