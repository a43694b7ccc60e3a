/* Phrases and nodes that several sections of a recommendation use. */
#include "present/recommend/internal.h"

const char *rf_rule_words(rf_node *owner, const struct rf_rule *rule)
{
	g_autoptr(rf_limit) limit = rf_limit_new(rule->algorithm);
	limit->rule = *rule;
	return rf_keep(owner, rf_limit_words(limit), g_free);
}

rf_node *rf_add_rule(rf_node *parent, const char *key, const struct rf_rule *rule, int64_t horizon_us)
{
	rf_node *node = rf_add_object(parent, key, NULL);
	rf_add(node, "algorithm", NULL, rf_text(rule->algorithm->name));
	if (rf_rule_caps_concurrency(rule))
		rf_add(node, "max", NULL, rf_decimal_or_null(rule->max, rule->decimals));
	else
		rf_add(node, "rate", NULL, rf_text(rf_rule_rate_spec(rule).text));
	if (rf_rule_has_burst(rule))
		rf_add(node, "burst", NULL, rf_decimal_or_null(rule->burst, rule->decimals));
	rf_add(node, "allowance", NULL, rf_decimal_or_null(rf_rule_allowance(rule, horizon_us), rule->decimals));
	return node;
}

struct rf_words rf_horizon_words(int64_t horizon_us)
{
	struct rf_words step = rf_step_words(horizon_us);
	if (g_ascii_isdigit(*step.text))
		return step;
	return rf_words_printf("%s %s", horizon_us == RF_HOUR_US ? "an" : "a", step.text);
}

rf_node *rf_add_rows(rf_node *parent, const char *key, const char *label, struct rf_table table, GArray *rows)
{
	table.row_bytes = g_array_get_element_size(rows);
	table.row_count = rows->len;
	table.rows = rf_keep(parent, g_array_free(rows, false), g_free);
	return rf_add_table(parent, key, label, &table);
}
