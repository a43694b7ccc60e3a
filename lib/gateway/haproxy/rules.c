/* Reads HAProxy's sections into proxies with their rules, and its stick tables. */
#include "gateway/haproxy/rules.h"

static const char *between_brackets(rf_config *config, const char *word)
{
	const char *start = word + strcspn(word, "(");

	start += *start != '\0';
	return rf_config_printf(config, "%.*s", (int)strcspn(start, ",)"), start);
}

static bool add_table(struct rf_haproxy *haproxy, const struct rf_directive *line, const char *name, GError **error)
{
	struct rf_haproxy_table *table = rf_config_new0(haproxy->config, struct rf_haproxy_table);
	g_autofree char *text = g_strjoinv(" ", (char **)line->words + MIN(line->word_count, 2));
	const char *expire = rf_directive_after(line, "expire");

	*table = (struct rf_haproxy_table){ line, name };
	g_hash_table_insert(haproxy->tables, (void *)name, table);
	bool is_valid = !expire || rf_haproxy_duration(expire, &table->expire_us);
	for (int type = 0; type < RF_HAPROXY_DATA_TYPES; type++) {
		const char *stored = strstr(text, rf_haproxy_data_type_names[type]);

		table->stores[type] = stored != NULL;
		if (stored && type != RF_HAPROXY_IN_FLIGHT)
			is_valid &= rf_haproxy_duration(between_brackets(haproxy->config, stored),
							&table->periods_us[type]);
	}
	return is_valid ||
	       rf_fail_in(error, line->place, "the table's period or expiry is no duration (write it like 10s)");
}

static bool add_tables(struct rf_haproxy *haproxy, const struct rf_directive *section, GError **error)
{
	for (size_t i = 0; i < section->children->len; i++) {
		const struct rf_directive *line = section->children->pdata[i];
		const char *name = rf_directive_is(line, "stick-table") ? rf_directive_argument(section, "") : NULL;

		if (rf_directive_is(line, "table"))
			name = rf_config_printf(haproxy->config, "%s/%s", rf_directive_argument(section, ""),
						rf_directive_argument(line, ""));
		if (name && !add_table(haproxy, line, name, error))
			return false;
	}
	return true;
}

/* The word so many after the action's name, or "". */
static const char *operand(const struct rf_haproxy_rule *rule, size_t index)
{
	return rule->action_word + index < rule->line->word_count ? rule->line->words[rule->action_word + index] : "";
}

static void read_expression(rf_config *config, struct rf_haproxy_rule *rule)
{
	g_ptr_array_add(rule->value,
			rf_haproxy_parse_expression(config, operand(rule, 1), rule->line, rule->action_word + 1));
}

static enum rf_haproxy_action read_header_action(rf_config *config, struct rf_haproxy_rule *rule, const char *name)
{
	rule->target =
		g_ascii_strcasecmp(operand(rule, 1), "host") ? rf_header_attribute(config, operand(rule, 1)) : RF_HOST;
	if (g_str_has_prefix(name, "replace-"))
		return RF_HAPROXY_REPLACE;
	if (g_str_equal(name, "del-header"))
		return RF_HAPROXY_UNSET;
	rule->value = rf_haproxy_parse_format(config, rule->line, rule->action_word + 2);
	return RF_HAPROXY_SET;
}

/* Reads an action that changes a variable or a part of the request. Any other gives RF_HAPROXY_UNKNOWN. */
static enum rf_haproxy_action read_change(rf_config *config, struct rf_haproxy_rule *rule, const char *name)
{
	if (g_str_has_prefix(name, "set-var") || g_str_has_prefix(name, "unset-var"))
		rule->target = between_brackets(config, name);
	else if (RF_ONE_OF(name, "set-path", "set-pathq", "set-uri", "replace-path", "replace-pathq", "replace-uri",
			   "normalize-uri"))
		rule->target = RF_PATH;
	else if (RF_ONE_OF(name, "set-method", "set-query"))
		rule->target = name + strlen("set-");
	else if (RF_ONE_OF(name, "set-header", "add-header", "del-header", "replace-header", "replace-value"))
		return read_header_action(config, rule, name);
	else
		return RF_HAPROXY_UNKNOWN;
	if (g_str_has_prefix(name, "unset-var"))
		return RF_HAPROXY_UNSET;
	if (!g_str_has_prefix(name, "set-") || g_str_equal(name, "set-query"))
		return RF_HAPROXY_REPLACE;
	if (g_str_has_prefix(name, "set-var("))
		read_expression(config, rule);
	else
		rule->value = rf_haproxy_parse_format(config, rule->line, rule->action_word + 1);
	return RF_HAPROXY_SET;
}

static enum rf_haproxy_action read_response_action(const struct rf_haproxy_rule *rule, const char *name)
{
	if (rule->phase == RF_HAPROXY_AFTER_RESPONSE && RF_ONE_OF(name, "set-header", "add-header") &&
	    g_ascii_strcasecmp(operand(rule, 1), "retry-after") == 0)
		return RF_HAPROXY_SET_RETRY_AFTER;
	/* These can count a request, or turn a server's answer into what looks like a refusal. */
	return g_str_has_prefix(name, "track-sc") || g_str_has_prefix(name, "lua.") ||
			       RF_ONE_OF(name, "deny", "return", "silent-drop", "set-status")
		       ? RF_HAPROXY_UNKNOWN
		       : RF_HAPROXY_HARMLESS;
}

static enum rf_haproxy_action read_action(rf_config *config, struct rf_haproxy_rule *rule)
{
	const char *name = rf_haproxy_action_name(rule);
	int64_t slot = 0;

	if (g_str_equal(name, "set-log-level")) {
		rule->target = operand(rule, 1);
		return RF_HAPROXY_SILENCE;
	}
	if (rule->phase >= RF_HAPROXY_RESPONSE)
		return read_response_action(rule, name);
	if (g_str_has_prefix(name, "track-sc") &&
	    rf_config_number(name + strlen("track-sc"), 0, RF_HAPROXY_SLOTS - 1, &slot)) {
		rule->slot = (int)slot;
		rule->target = g_str_equal(operand(rule, 2), "table") ? operand(rule, 3) : rule->proxy->name;
		read_expression(config, rule);
		return RF_HAPROXY_TRACK;
	}
	if (RF_ONE_OF(name, "deny", "tarpit", "reject", "silent-drop", "return", "redirect", "auth", "use-service"))
		return RF_HAPROXY_ANSWER;
	if (RF_ONE_OF(name, "allow", "accept"))
		return RF_HAPROXY_ALLOW;
	if (g_str_equal(name, "set-src"))
		return RF_HAPROXY_SET_SOURCE;
	if (g_str_has_prefix(name, "sc-inc-gpc") || g_str_has_prefix(name, "sc-add-gpc") ||
	    g_str_has_prefix(name, "sc-set-gpt"))
		return RF_HAPROXY_FLAG;
	return rf_haproxy_is_harmless_action(name) ? RF_HAPROXY_HARMLESS : read_change(config, rule, name);
}

/* Sets the phase and the place of the action. False if the line is no rule. */
static bool read_phase(struct rf_haproxy_rule *rule)
{
	static const struct {
		const char *keyword, *second;
		enum rf_haproxy_phase phase;
		size_t action_word;
	} forms[] = { { "tcp-request", "connection", RF_HAPROXY_CONNECTION, 2 },
		      { "tcp-request", "session", RF_HAPROXY_SESSION, 2 },
		      { "tcp-request", "content", RF_HAPROXY_CONTENT, 2 },
		      { "http-request", NULL, RF_HAPROXY_HTTP, 1 },
		      { "redirect", NULL, RF_HAPROXY_REDIRECT, 0 },
		      { "use_backend", NULL, RF_HAPROXY_SWITCHING, 0 },
		      { "http-response", NULL, RF_HAPROXY_RESPONSE, 1 },
		      { "http-after-response", NULL, RF_HAPROXY_AFTER_RESPONSE, 1 } };
	const struct rf_directive *line = rule->line;

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		if (line->word_count > MAX(forms[i].action_word, 1) && rf_directive_is(line, forms[i].keyword) &&
		    (!forms[i].second || g_str_equal(line->words[1], forms[i].second))) {
			rule->phase = forms[i].phase;
			rule->action_word = forms[i].action_word;
			return true;
		}
	}
	return false;
}

static void keep_rule(rf_config *config, struct rf_haproxy_proxy *proxy, struct rf_haproxy_rule rule, GHashTable *acls)
{
	rule.condition = rf_haproxy_parse_condition(config, rule.line, acls);
	g_ptr_array_add(proxy->rules, rf_config_keep(config, g_memdup2(&rule, sizeof(rule)), g_free));
}

static void add_rule(rf_config *config, struct rf_haproxy_proxy *proxy, const struct rf_directive *line,
		     GHashTable *acls)
{
	struct rf_haproxy_rule rule = { line, proxy };

	if (!read_phase(&rule))
		return;
	rule.value =
		rule.phase == RF_HAPROXY_SWITCHING ? rf_haproxy_parse_format(config, line, 1) : rf_config_list(config);
	rule.action = rule.phase == RF_HAPROXY_SWITCHING ? RF_HAPROXY_ROUTE : read_action(config, &rule);
	keep_rule(config, proxy, rule, acls);
}

/* A URI with a query is no path of a policy's, and takes too few requests to matter. */
static void add_page(rf_config *config, struct rf_haproxy_proxy *proxy, const struct rf_directive *line,
		     enum rf_haproxy_phase phase)
{
	const char *uri = line ? line->words[line->word_count - 1] : "";

	if (*uri == '/' && !strchr(uri, '?'))
		keep_rule(config, proxy,
			  (struct rf_haproxy_rule){ line, proxy, phase, RF_HAPROXY_ANSWER,
						    .value = rf_config_list(config), .target = uri },
			  NULL);
}

static bool has_servers(const struct rf_haproxy_proxy *proxy)
{
	for (size_t i = 0; i < proxy->section->children->len; i++) {
		const struct rf_directive *line = proxy->section->children->pdata[i];
		if (RF_ONE_OF(line->words[0], "server", "server-template", "dispatch") &&
		    !g_strv_contains(line->words, "disabled"))
			return true;
	}
	return rf_haproxy_setting(proxy->section, "option", "transparent") != NULL;
}

static const struct rf_haproxy_proxy *default_backend_of(const struct rf_haproxy *haproxy,
							 const struct rf_haproxy_proxy *frontend)
{
	const struct rf_directive *line = rf_haproxy_setting(frontend->section, "default_backend", NULL);
	const struct rf_haproxy_proxy *backend =
		g_hash_table_lookup(haproxy->backends, rf_directive_argument(line, ""));

	return line && backend != frontend ? backend : NULL;
}

static int compare_phases(const void *a, const void *b)
{
	return (int)(*(struct rf_haproxy_rule *const *)a)->phase - (int)(*(struct rf_haproxy_rule *const *)b)->phase;
}

static void add_proxy(struct rf_haproxy *haproxy, const struct rf_directive *section)
{
	rf_config *config = haproxy->config;
	struct rf_haproxy_proxy *proxy = rf_config_new0(config, struct rf_haproxy_proxy);
	const GPtrArray *lines = rf_haproxy_lines(config, section);
	GHashTable *acls = rf_config_table(config);

	*proxy = (struct rf_haproxy_proxy){ section, rf_directive_argument(section, ""), rf_config_list(config) };
	for (size_t i = 0; i < lines->len; i++)
		if (g_strv_contains(((const struct rf_directive *)lines->pdata[i])->words, "capture") ||
		    !g_ptr_array_find(haproxy->shadow_lines, lines->pdata[i], NULL))
			add_rule(config, proxy, lines->pdata[i], acls);
	add_page(config, proxy, rf_haproxy_setting(section, "stats", "uri"), RF_HAPROXY_STATS);
	if (!rf_directive_is(section, "backend")) {
		add_page(config, proxy, rf_haproxy_setting(section, "monitor-uri", NULL), RF_HAPROXY_MONITOR);
		g_ptr_array_add(haproxy->frontends, proxy);
	}
	if (!rf_directive_is(section, "frontend"))
		g_hash_table_insert(haproxy->backends, (void *)proxy->name, proxy);
	proxy->has_servers = has_servers(proxy);
	g_ptr_array_sort(proxy->rules, compare_phases);
	g_ptr_array_add(haproxy->proxies, proxy);
}

static void add_process_variables(struct rf_haproxy *haproxy, const struct rf_directive *global)
{
	for (size_t i = 0; i < global->children->len; i++) {
		const struct rf_directive *line = global->children->pdata[i];
		struct rf_haproxy_rule *rule = rf_config_new0(haproxy->config, struct rf_haproxy_rule);

		if (!RF_ONE_OF(line->words[0], "set-var", "set-var-fmt") || line->word_count < 3)
			continue;
		*rule = (struct rf_haproxy_rule){ line, .action = RF_HAPROXY_SET, .action_word = 1,
						  .target = line->words[1], .value = rf_config_list(haproxy->config) };
		if (rf_directive_is(line, "set-var"))
			read_expression(haproxy->config, rule);
		else
			rule->value = rf_haproxy_parse_format(haproxy->config, line, 2);
		g_ptr_array_add(haproxy->process_variables, rule);
	}
}

static bool is_of_shadow(const struct rf_directive *line)
{
	for (size_t i = 1; i < line->word_count; i++)
		if (strstr(line->words[i], RF_HAPROXY_SHADOW_PREFIX))
			return true;
	return false;
}

/* A shadow limits nobody, so it is passed over where the user has limits. By itself it is read as a dry run. */
static void find_shadow(struct rf_haproxy *haproxy)
{
	bool tracks_too = false;

	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const struct rf_directive *section = haproxy->root->children->pdata[i];

		for (size_t l = 0; l < section->children->len; l++) {
			const struct rf_directive *line = section->children->pdata[l];

			if (is_of_shadow(line) && RF_ONE_OF(line->words[0], "acl", "http-request"))
				g_ptr_array_add(haproxy->shadow_lines, (void *)line);
			else
				tracks_too |= rf_directive_option(line, "track-sc") != NULL;
		}
	}
	if (!tracks_too)
		g_ptr_array_set_size(haproxy->shadow_lines, 0);
	if (haproxy->shadow_lines->len)
		rf_config_remark(haproxy->config, ((const struct rf_directive *)haproxy->shadow_lines->pdata[0])->place,
				 "the shadow that starts here limits nobody, so it is passed over");
}

bool rf_haproxy_read_proxies(struct rf_haproxy *haproxy, GError **error)
{
	find_shadow(haproxy);
	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const struct rf_directive *section = haproxy->root->children->pdata[i];

		if (!add_tables(haproxy, section, error))
			return false;
		if (rf_directive_is(section, "global"))
			add_process_variables(haproxy, section);
		if (RF_ONE_OF(section->words[0], "frontend", "backend", "listen") &&
		    (!rf_haproxy_setting(section, "disabled", NULL) || rf_directive_child(section, "enabled")))
			add_proxy(haproxy, section);
	}
	for (size_t i = 0; i < haproxy->frontends->len; i++)
		((struct rf_haproxy_proxy *)haproxy->frontends->pdata[i])->default_backend =
			default_backend_of(haproxy, haproxy->frontends->pdata[i]);
	return true;
}

bool rf_haproxy_routes_to(const struct rf_haproxy_proxy *frontend, const struct rf_haproxy_proxy *backend)
{
	for (size_t i = 0; i < frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(frontend, i);
		if (rule->action == RF_HAPROXY_ROUTE &&
		    (strchr(operand(rule, 1), '%') || g_str_equal(operand(rule, 1), backend->name)))
			return true;
	}
	return frontend->default_backend == backend;
}
