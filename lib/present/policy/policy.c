/* Copies a policy's YAML tree into a result tree, for --json. */
#include "present/policy/policy.h"

static struct rf_value scalar_value(const rf_yaml *node)
{
	if (!node->text || node->quoted)
		return rf_text(node->text);
	if (strcmp(node->text, "true") == 0 || strcmp(node->text, "false") == 0)
		return rf_flag(node->text[0] == 't');
	gint64 count;
	bool padded = node->text[0] == '0' && node->text[1];
	if (!padded && g_ascii_string_to_signed(node->text, 10, 0, INT64_MAX, &count, NULL))
		return rf_count(count);
	return rf_text(node->text);
}

static rf_node *add_yaml(const rf_yaml *node, rf_node *parent, const char *key)
{
	if (!node->children)
		return rf_add(parent, key, NULL, scalar_value(node));
	rf_node *described = (node->kind == RF_YAML_MAP ? rf_add_object : rf_add_list)(parent, key, NULL);
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *child = rf_yaml_at(node, i);
		add_yaml(child, described, child->key ? child->key : "");
	}
	return described;
}

rf_node *rf_describe_policy(const rf_policy *policy, rf_node *parent, const char *key)
{
	/* Scripts count on `callers`, even if it is empty. */
	g_autoptr(rf_yaml) root = rf_policy_yaml(policy, "callers");
	return add_yaml(root, parent, key);
}
