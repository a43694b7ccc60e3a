/*
 * Chooses the rules that the importer must run. Most rules of a configuration have nothing to do with its limits, and
 * running them would report conditions that do not matter. A rule is needed if it depends on a counter, if it can keep
 * a request from one that does, or if it sets something that a needed rule reads.
 */
#include "gateway/haproxy/log.h"

struct analysis {
	struct rf_haproxy *haproxy;
	/* These hold the names of variables, attributes, tables and slots. */
	GHashTable *counts; /* set to a counter's value */
	GHashTable *verdicts; /* set or not, as a counter has it */
	GHashTable *read; /* by some needed rule */
	bool refuses_by_backend;
	bool has_changed;
};

static void add_name(struct analysis *analysis, GHashTable *names, const char *name)
{
	if (name && *name && !g_hash_table_contains(names, name))
		analysis->has_changed = g_hash_table_add(names, (void *)name);
}

static const char *slot_name(rf_config *config, const char *number)
{
	return rf_config_printf(config, "sc%c", *number);
}

/* Whether a call reads one of `names` or, if `or_counter` is set, a counter. */
static bool reads_any(const GPtrArray *expressions, GHashTable *names, bool or_counter)
{
	for (size_t i = 0; i < expressions->len; i++) {
		const GPtrArray *calls = expressions->pdata[i];
		const char *attribute = rf_haproxy_attribute(calls);

		if (attribute && g_hash_table_contains(names, attribute))
			return true;
		for (size_t c = 0; c < calls->len; c++) {
			const struct rf_haproxy_call *call = calls->pdata[c];
			if ((or_counter && rf_haproxy_reads_counter(call->name)) ||
			    (strchr(call->arguments[0], '.') && g_hash_table_contains(names, call->arguments[0])))
				return true;
		}
	}
	return false;
}

static void follow_counters(struct analysis *analysis, struct rf_haproxy_rule *rule)
{
	const GPtrArray *tested = rf_haproxy_condition_expressions(rule->condition);

	rule->tests_counter = reads_any(tested, analysis->counts, true);
	rule->depends_on_counter = rule->tests_counter || reads_any(tested, analysis->verdicts, false);
	if (rule->action == RF_HAPROXY_SET && reads_any(rule->value, analysis->counts, true))
		add_name(analysis, analysis->counts, rule->target);
	if ((rule->action == RF_HAPROXY_SET || rule->action == RF_HAPROXY_UNSET) &&
	    (rule->depends_on_counter || reads_any(rule->value, analysis->verdicts, false)))
		add_name(analysis, analysis->verdicts, rule->target);
}

static void add_call(struct analysis *analysis, const struct rf_haproxy_rule *rule, const struct rf_haproxy_call *call)
{
	const char *name = call->name;

	for (size_t i = 0; i < RF_HAPROXY_ARGUMENTS; i++)
		add_name(analysis, analysis->read, call->arguments[i]);
	if (g_str_has_prefix(name, "sc") && (g_ascii_isdigit(name[2]) || name[2] == '_')) {
		for (size_t i = 0; i < (name[2] == '_' ? 2 : 1); i++)
			add_name(analysis, analysis->read,
				 slot_name(analysis->haproxy->config, name[2] == '_' ? call->arguments[i] : name + 2));
	} else if (rf_haproxy_reads_counter(name) && !*call->arguments[0]) {
		add_name(analysis, analysis->read, rule->proxy->name);
	}
	if (g_str_has_prefix(name, "base") || g_str_has_prefix(name, "url32")) {
		add_name(analysis, analysis->read, RF_PATH);
		add_name(analysis, analysis->read, RF_HOST);
	}
	if (g_str_has_prefix(name, "src_") || g_str_has_suffix(name, "+src"))
		add_name(analysis, analysis->read, RF_ADDRESS);
	if (RF_ONE_OF(name, "url_param", "urlp"))
		add_name(analysis, analysis->read, "query");
}

static void add_reads(struct analysis *analysis, const struct rf_haproxy_rule *rule, const GPtrArray *expressions)
{
	struct rf_haproxy *haproxy = analysis->haproxy;

	for (size_t i = 0; i < expressions->len; i++) {
		const GPtrArray *calls = expressions->pdata[i];
		const char *attribute = rf_haproxy_attribute(calls);

		add_name(analysis, analysis->read, attribute);
		if (rule->depends_on_counter || rule->action <= RF_HAPROXY_ALLOW)
			add_name(analysis, haproxy->key_attributes, attribute);
		for (size_t c = 0; c < calls->len; c++)
			add_call(analysis, rule, calls->pdata[c]);
	}
}

static void need(struct analysis *analysis, struct rf_haproxy_rule *rule)
{
	if (rule->is_needed)
		return;
	analysis->has_changed = rule->is_needed = true;
	if (rule->action != RF_HAPROXY_SET_SOURCE)
		add_reads(analysis, rule, rf_haproxy_condition_expressions(rule->condition));
	add_reads(analysis, rule, rule->value);
	if (rule->action == RF_HAPROXY_TRACK) {
		add_name(analysis, analysis->read, rule->target);
		add_name(analysis, analysis->read, rf_config_printf(analysis->haproxy->config, "sc%d", rule->slot));
	}
}

static bool is_per_connection(const struct rf_haproxy_rule *rule)
{
	return rule->phase < RF_HAPROXY_CONTENT;
}

/* Whether the rule counts or tests for a limit. */
static bool is_of_a_limit(const struct analysis *analysis, const struct rf_haproxy_rule *rule)
{
	g_autofree char *slot = g_strdup_printf("sc%d", rule->slot);

	if (rule->action == RF_HAPROXY_TRACK)
		return g_hash_table_contains(analysis->read, rule->target) ||
		       g_hash_table_contains(analysis->read, slot);
	return rule->depends_on_counter && !is_per_connection(rule) && rule->phase < RF_HAPROXY_RESPONSE;
}

static bool only_answers(const struct rf_haproxy_proxy *backend)
{
	for (size_t i = 0; i < backend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(backend, i);
		if (rule->action == RF_HAPROXY_ANSWER && !rule->target &&
		    rf_haproxy_condition_start(rule->line) == rule->line->word_count)
			return true;
	}
	return !backend->has_servers;
}

static bool leads_to_limits(const struct rf_haproxy *haproxy, const struct rf_haproxy_rule *route)
{
	const char *name = route->line->words[1];
	const struct rf_haproxy_proxy *backend = g_hash_table_lookup(haproxy->backends, name);

	for (size_t i = 0; strchr(name, '%') && i < haproxy->proxies->len; i++) {
		backend = haproxy->proxies->pdata[i];
		if (backend->limits && rf_directive_is(backend->section, "backend"))
			return true;
	}
	return backend && backend->limits && !strchr(name, '%');
}

/* The index of the first rule past the phase. */
static size_t end_of_phase(const struct rf_haproxy_proxy *proxy, enum rf_haproxy_phase phase)
{
	size_t end = 0;

	while (end < proxy->rules->len && rf_haproxy_rule_at(proxy, end)->phase <= phase)
		end++;
	return end;
}

/* Whether a request that a counter keeps from this rule meets the rest of its phase instead. */
static bool is_shortcut(const struct rf_haproxy *haproxy, const struct rf_haproxy_rule *rule)
{
	const struct rf_haproxy_proxy *backend = g_hash_table_lookup(haproxy->backends, rule->line->words[1]);

	return rule->action == RF_HAPROXY_ALLOW ||
	       (rule->action == RF_HAPROXY_ROUTE && (!backend || backend->has_servers));
}

/* The number of the proxy's rules that a request meets up to its last limit; SIZE_MAX if that is in a backend. */
static size_t rules_up_to_limits(struct analysis *analysis, struct rf_haproxy_proxy *proxy)
{
	const struct rf_haproxy_proxy *fallback = proxy->default_backend;
	size_t count = fallback && fallback->limits ? SIZE_MAX : 0;

	for (size_t i = 0; i < proxy->rules->len; i++) {
		struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, i);

		if (rule->action == RF_HAPROXY_ROUTE && leads_to_limits(analysis->haproxy, rule))
			count = MAX(count, i + 1);
		if (!is_of_a_limit(analysis, rule))
			continue;
		need(analysis, rule);
		count = MAX(count, is_shortcut(analysis->haproxy, rule) ? end_of_phase(proxy, rule->phase) : i + 1);
		if (rule->action == RF_HAPROXY_ROUTE && !analysis->refuses_by_backend)
			analysis->has_changed = analysis->refuses_by_backend = true;
	}
	return count;
}

static bool is_needed_later_in_phase(const struct rf_haproxy_proxy *proxy, size_t index)
{
	for (size_t i = index + 1; i < proxy->rules->len; i++)
		if (rf_haproxy_rule_at(proxy, i)->is_needed &&
		    rf_haproxy_rule_at(proxy, i)->phase == rf_haproxy_rule_at(proxy, index)->phase)
			return true;
	return false;
}

static bool sets_what_is_read(const struct analysis *analysis, const struct rf_haproxy_rule *rule)
{
	g_autofree char *fetch = g_strdup_printf("var(%s)", rule->target);

	return g_hash_table_contains(analysis->read, rule->target) &&
	       !g_hash_table_contains(analysis->haproxy->opaque_samples, fetch);
}

static bool has_effect(const struct analysis *analysis, const struct rf_haproxy_proxy *proxy, size_t index,
		       size_t count)
{
	const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, index);

	if (is_per_connection(rule) && (rule->depends_on_counter || rule->action == RF_HAPROXY_ANSWER))
		return false;
	switch (rule->action) {
	case RF_HAPROXY_SET:
	case RF_HAPROXY_UNSET:
	case RF_HAPROXY_REPLACE:
		return index < count && sets_what_is_read(analysis, rule);
	case RF_HAPROXY_SET_SOURCE:
		return g_hash_table_contains(analysis->read, RF_ADDRESS);
	case RF_HAPROXY_ALLOW:
		return index < count && is_needed_later_in_phase(proxy, index);
	case RF_HAPROXY_ANSWER:
	case RF_HAPROXY_ROUTE:
		return index < count;
	case RF_HAPROXY_SILENCE:
		return !rf_haproxy_logs_level(analysis->haproxy, proxy, rule->target);
	default:
		return rule->action == RF_HAPROXY_SET_RETRY_AFTER;
	}
}

static void choose_in_proxy(struct analysis *analysis, struct rf_haproxy_proxy *proxy)
{
	size_t count = rules_up_to_limits(analysis, proxy);

	if (count && !proxy->limits)
		analysis->has_changed = proxy->limits = true;
	if (analysis->refuses_by_backend && rf_directive_is(proxy->section, "backend") && only_answers(proxy))
		count = SIZE_MAX;
	for (size_t i = proxy->rules->len; count && i-- > 0;)
		if (!rf_haproxy_rule_at(proxy, i)->is_needed && has_effect(analysis, proxy, i, count))
			need(analysis, rf_haproxy_rule_at(proxy, i));
}

static GPtrArray *all_rules(const struct rf_haproxy *haproxy)
{
	GPtrArray *rules = rf_config_list(haproxy->config);

	for (size_t i = 0; i < haproxy->proxies->len; i++)
		g_ptr_array_extend(rules, ((struct rf_haproxy_proxy *)haproxy->proxies->pdata[i])->rules, NULL, NULL);
	return rules;
}

static void add_unset_variables(struct rf_haproxy *haproxy, const GPtrArray *expressions, GHashTable *set)
{
	for (size_t i = 0; i < expressions->len; i++) {
		const struct rf_haproxy_call *fetch = ((const GPtrArray *)expressions->pdata[i])->pdata[0];
		const char *name = fetch->arguments[0];

		if (g_str_equal(fetch->name, "var") && !g_hash_table_contains(set, name) &&
		    !g_str_has_prefix(name, "proc."))
			g_hash_table_add(haproxy->opaque_samples,
					 (void *)rf_config_printf(haproxy->config, "var(%s)", name));
	}
}

/* Where a script or a filter runs, a variable that no rule sets is taken to come from there. */
static void find_script_variables(struct rf_haproxy *haproxy, const GPtrArray *rules)
{
	GHashTable *set = rf_config_table(haproxy->config);
	bool runs_script = false;

	for (size_t i = 0; i < rules->len; i++) {
		const struct rf_haproxy_rule *rule = rules->pdata[i];
		if (rule->action == RF_HAPROXY_SET)
			g_hash_table_add(set, (void *)rule->target);
		runs_script |= rule->action == RF_HAPROXY_UNKNOWN;
	}
	for (size_t i = 0; i < haproxy->proxies->len; i++)
		runs_script |= rf_haproxy_setting(((struct rf_haproxy_proxy *)haproxy->proxies->pdata[i])->section,
						  "filter", "spoe") != NULL;
	for (size_t i = 0; runs_script && i < rules->len; i++) {
		const struct rf_haproxy_rule *rule = rules->pdata[i];
		add_unset_variables(haproxy, rule->value, set);
		add_unset_variables(haproxy, rf_haproxy_condition_expressions(rule->condition), set);
	}
}

static bool reads_table(const struct rf_haproxy_rule *rule, const GPtrArray *expressions, const char *table)
{
	for (size_t i = 0; i < expressions->len; i++) {
		const GPtrArray *calls = expressions->pdata[i];
		for (size_t c = 0; c < calls->len; c++) {
			const struct rf_haproxy_call *call = calls->pdata[c];
			if (rf_haproxy_reads_counter(call->name) && !g_str_has_prefix(call->name, "sc") &&
			    g_str_equal(*call->arguments[0] ? call->arguments[0] : rule->proxy->name, table))
				return true;
		}
	}
	return false;
}

static void find_late_trackers(const struct rf_haproxy_proxy *proxy)
{
	for (size_t i = 0; i < proxy->rules->len; i++) {
		struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, i);

		for (size_t e = 0; rule->action == RF_HAPROXY_TRACK && e < i; e++) {
			const struct rf_haproxy_rule *earlier = rf_haproxy_rule_at(proxy, e);
			rule->tracks_late |= earlier->is_needed &&
					     (reads_table(earlier, earlier->value, rule->target) ||
					      reads_table(earlier, rf_haproxy_condition_expressions(earlier->condition),
							  rule->target));
		}
	}
}

static void find_diversions(const struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend)
{
	const struct rf_haproxy_proxy *fallback = frontend->default_backend;
	bool all_matter = fallback && fallback->limits;

	for (size_t i = 0; i < frontend->rules->len; i++)
		all_matter |= rf_haproxy_rule_at(frontend, i)->action == RF_HAPROXY_ROUTE &&
			      rf_haproxy_rule_at(frontend, i)->depends_on_counter;
	for (size_t i = 0; !all_matter && i < frontend->rules->len; i++) {
		struct rf_haproxy_rule *rule = rf_haproxy_rule_at(frontend, i);
		rule->only_diverts = rule->action == RF_HAPROXY_ROUTE && !leads_to_limits(haproxy, rule);
	}
}

static bool read_maps(struct rf_haproxy *haproxy, const struct rf_haproxy_rule *rule, GError **error)
{
	for (size_t i = 0; i < rule->value->len; i++)
		if (!rf_haproxy_read_maps(haproxy->config, rule->value->pdata[i], rule->line->place, error))
			return false;
	return true;
}

static bool prepare_rule(struct rf_haproxy *haproxy, const struct rf_haproxy_rule *rule, GError **error)
{
	struct rf_place place = rule->line->place;
	bool refuses = rule->action >= RF_HAPROXY_ALLOW && rule->action <= RF_HAPROXY_FLAG;

	if (rule->tests_counter && is_per_connection(rule) && refuses)
		rf_import_leave_out(haproxy->import, place,
				    "this limit is left out: it is tested once for each connection, so only new "
				    "connections are refused, and those are not in the log");
	else if (rule->tests_counter && rule->phase >= RF_HAPROXY_RESPONSE && rule->action == RF_HAPROXY_UNKNOWN)
		rf_import_leave_out(haproxy->import, place, "this limit is left out: it acts on the server's answer");
	else if (rule->tests_counter && rule->is_needed && refuses)
		rf_import_expect(haproxy->import, place);
	if (rule->is_needed && !read_maps(haproxy, rule, error))
		return false;
	return !rule->is_needed || rule->action == RF_HAPROXY_SET_SOURCE ||
	       rf_haproxy_read_patterns(haproxy->config, rule->condition, error);
}

bool rf_haproxy_choose_rules(struct rf_haproxy *haproxy, GError **error)
{
	rf_config *config = haproxy->config;
	const GPtrArray *rules = all_rules(haproxy);
	struct analysis analysis = { haproxy, rf_config_table(config), rf_config_table(config), rf_config_table(config),
				     .has_changed = true };

	find_script_variables(haproxy, rules);
	for (int round = 0; analysis.has_changed && round < RF_CONFIG_MAX_DEPTH; round++) {
		analysis.has_changed = false;
		for (size_t i = 0; i < rules->len; i++)
			follow_counters(&analysis, rules->pdata[i]);
	}
	do {
		analysis.has_changed = false;
		for (size_t i = 0; i < haproxy->proxies->len; i++)
			choose_in_proxy(&analysis, haproxy->proxies->pdata[i]);
	} while (analysis.has_changed);
	for (size_t i = 0; i < haproxy->proxies->len; i++)
		find_late_trackers(haproxy->proxies->pdata[i]);
	for (size_t i = 0; i < haproxy->frontends->len; i++)
		find_diversions(haproxy, haproxy->frontends->pdata[i]);
	for (size_t i = 0; i < haproxy->process_variables->len; i++) {
		struct rf_haproxy_rule *rule = haproxy->process_variables->pdata[i];
		rule->is_needed = g_hash_table_contains(analysis.read, rule->target);
		if (rule->is_needed && !read_maps(haproxy, rule, error))
			return false;
	}
	for (size_t i = 0; i < rules->len; i++)
		if (!prepare_rule(haproxy, rules->pdata[i], error))
			return false;
	return true;
}
