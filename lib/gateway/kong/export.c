/*
 * Exports a policy as Kong's declarative file: a global rate-limiting plugin for the default caller group, and a plugin
 * on each listed consumer.
 */
#include "gateway/export/exporter.h"
#include "gateway/kong/periods.h"

/* Requests a second that stand for no limit. Disabling the plugin would not do: Kong then applies the global one. */
#define UNLIMITED 1000000000

/* Uses the shortest of Kong's periods in which the rate refills a whole burst. */
struct rf_rule rf_kong_bucket(struct rf_rate rate, int64_t capacity)
{
	const struct rf_kong_period *period = rf_kong_periods;

	while (period + 1 < rf_kong_periods + RF_KONG_PERIODS && period->length_us < rf_refill_us(rate, capacity))
		period++;
	return rf_kong_rule(period, MAX(capacity, rf_count_in(rate, period->length_us)));
}

/* Whether the window `other` always refuses no later than `rule` would, so that `rule` is never reached. */
static bool is_covered(const struct rf_rule *rule, const struct rf_rule *other)
{
	if (other->rate.period_us == rule->rate.period_us)
		return other->rate.count <= rule->rate.count;
	return other->rate.period_us > rule->rate.period_us && other->rate.count < rule->rate.count;
}

/*
 * A window that is long enough for a bucket's burst may admit far more at once. This adds a shorter window beside it,
 * which refuses only what the bucket would too.
 */
static void bound_burst(struct rf_export *export, struct rf_caller_group *group, struct rf_exported_limit *exported)
{
	const struct rf_rule *bucket = &exported->wanted, *window = &exported->limit->rule;
	const struct rf_kong_period *period = rf_kong_periods;
	if (!rf_rule_has_burst(bucket) || window->rate.period_us == period->length_us)
		return;
	while (period[1].length_us < window->rate.period_us)
		period++;
	int64_t count = rf_rule_capacity(bucket) + rf_count_in(bucket->rate, period->length_us);
	if (2 * count > window->rate.count)
		return;
	struct rf_exported_limit *shorter = rf_export_add(export, exported, exported->id);
	shorter->wanted = shorter->limit->rule = rf_kong_rule(period, count);
	rf_export_attach(shorter, group);
	rf_export_note(export, exported, "its bursts are bounded by %s", rf_export_limit_words(export, shorter->limit));
}

/* Kong runs one such plugin for a request, so a group can have only one key, and one count for each period. */
static void adjust_group(struct rf_export *export, struct rf_caller_group *group)
{
	const GPtrArray *limits = rf_export_snapshot(export, group->limits);
	bool any_by_caller = false;

	for (size_t i = 0; i < limits->len; i++)
		any_by_caller |= rf_counts_by(((const struct rf_exported_limit *)limits->pdata[i])->limit, "caller");
	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		if (any_by_caller && !rf_counts_by(exported->limit, "caller"))
			rf_export_leave_out(export, exported,
					    "runs one rate-limiting plugin for a request, with one key");
		else
			bound_burst(export, group, exported);
	}
	for (size_t i = group->limits->len; i-- > 0;) {
		struct rf_exported_limit *exported = group->limits->pdata[i];
		bool covered = false;

		for (size_t k = 0; k < group->limits->len; k++)
			covered |=
				k != i &&
				is_covered(&exported->limit->rule,
					   &((const struct rf_exported_limit *)group->limits->pdata[k])->limit->rule);
		if (covered)
			rf_export_leave_out(export, exported, "would never reach it, beside a tighter window");
	}
}

/* Kong's counter is named by the address and the period, whichever consumer's plugin counts. */
static void name_counter(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;
	const rf_policy *policy = export->policy;
	g_clear_pointer(&limit->counter, g_free);
	if (rf_counts_by(limit, "caller"))
		return;
	limit->counter = g_strdup(rf_duration_spec(limit->rule.rate.period_us).text);
	limit->missing = RF_MISSING_CALLER;
	if (export->groups->len > 1 && !g_ptr_array_find(policy->limits, exported->written, NULL))
		rf_export_note(export, exported, "an address has one count, whichever tiers its requests are on");
}

/* A plugin has one status for all its periods. It sends the real wait, or with hide_client_headers none. */
static void unify_refusals(struct rf_export *export, const struct rf_caller_group *group)
{
	int64_t retry_after_us = RF_RETRY_AFTER_NONE;

	for (size_t i = 0; i < group->limits->len; i++)
		if (((const struct rf_exported_limit *)group->limits->pdata[i])->written->retry_after_us !=
		    RF_RETRY_AFTER_NONE)
			retry_after_us = RF_RETRY_AFTER_EXACT;
	for (size_t i = 0; i < group->limits->len; i++) {
		struct rf_exported_limit *exported = group->limits->pdata[i];
		const rf_limit *first = ((const struct rf_exported_limit *)group->limits->pdata[0])->limit;

		if (exported->written->retry_after_us != retry_after_us)
			rf_export_note(export, exported,
				       "its retry_after is left out: this plugin sends the real wait");
		if (rf_refusal_status(exported->limit) != rf_refusal_status(first))
			rf_export_note(export, exported, "its status becomes %d: a plugin has one for all its periods",
				       rf_refusal_status(first));
		exported->limit->retry_after_us = retry_after_us;
		exported->limit->status = first->status;
	}
}

static void adjust_limits(struct rf_export *export)
{
	for (size_t i = 0; i < export->groups->len; i++)
		adjust_group(export, export->groups->pdata[i]);
	for (size_t i = 0; i < export->groups->len; i++)
		unify_refusals(export, export->groups->pdata[i]);
	for (size_t i = 0; i < export->limits->len; i++)
		name_counter(export, export->limits->pdata[i]);
}

static void add_plugin(struct rf_export *export, rf_yaml *owner, const struct rf_caller_group *group)
{
	rf_yaml *plugin =
		rf_yaml_add(rf_yaml_add(owner, "plugins", rf_yaml_new(RF_YAML_LIST)), NULL, rf_yaml_new(RF_YAML_MAP));
	const rf_limit *first =
		group->limits->len ? ((const struct rf_exported_limit *)group->limits->pdata[0])->limit : NULL;
	const char *attribute = first && first->per ? rf_export_attribute(export, first->per[0]) : export->key;

	rf_yaml_add_text(plugin, "name", "rate-limiting");
	rf_yaml_add_texts(plugin, "tags", (const char *const[]){ "ratefit", group->id, NULL });
	rf_yaml *config = rf_yaml_add(plugin, "config", rf_yaml_new(RF_YAML_MAP));
	config->flow = true;
	for (const struct rf_kong_period *period = rf_kong_periods; period < rf_kong_periods + RF_KONG_PERIODS;
	     period++) {
		for (size_t i = 0; first && i < group->limits->len; i++) {
			struct rf_rate rate =
				((const struct rf_exported_limit *)group->limits->pdata[i])->limit->rule.rate;
			if (rate.period_us == period->length_us)
				rf_yaml_add_count(config, period->name, rate.count);
		}
	}
	if (!first)
		rf_yaml_add_count(config, "second", UNLIMITED);
	rf_yaml_add_text(config, "policy", "local");
	rf_yaml_add_text(config, "limit_by",
			 g_str_equal(attribute, RF_USER)      ? "consumer"
			 : g_str_equal(attribute, RF_ADDRESS) ? "ip"
							      : "header");
	if (g_str_has_prefix(attribute, RF_HEADER))
		rf_yaml_add_text(config, "header_name", rf_export_header(export));
	if (first && first->status)
		rf_yaml_add_count(config, "error_code", rf_refusal_status(first));
	if (first && first->retry_after_us == RF_RETRY_AFTER_NONE)
		rf_yaml_add_plain(config, "hide_client_headers", "true");
}

static bool write_kong(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_new(RF_YAML_MAP);
	const struct rf_caller_group *default_group = export->groups->pdata[0];
	rf_yaml *consumers = NULL;

	rf_yaml_add_text(root, "_format_version", "3.0");
	if (default_group->limits->len)
		add_plugin(export, root, default_group);
	for (size_t p = 1; p < export->groups->len; p++) {
		const struct rf_caller_group *group = export->groups->pdata[p];
		for (size_t i = 0; i < group->callers->len; i++) {
			consumers = consumers ? consumers : rf_yaml_add(root, "consumers", rf_yaml_new(RF_YAML_LIST));
			rf_yaml *consumer = rf_yaml_add(consumers, NULL, rf_yaml_new(RF_YAML_MAP));
			rf_yaml_add_text(consumer, "username", group->callers->pdata[i]);
			add_plugin(export, consumer, group);
		}
	}
	rf_export_print(export, "# Merge it into your declarative file. A caller is a consumer's username, and each "
				"Kong node counts for itself.\n");
	rf_yaml_write(export->out, root);
	return true;
}

const struct rf_exporter rf_kong_exporter = {
	.can = RF_KEY_HEADER | RF_KEY_ADDRESS | RF_KEY_USER | RF_LISTS_USER | RF_CAN_SHARE,
	.default_key = RF_USER,
	.own_key_fields = "^(consumer|authenticated_entity)([._]|$)",
	.comment = "#",
	.adjust_limits = adjust_limits,
	.write = write_kong,
};
