/* Finds the settings that keep requests out of HAProxy's log. A replay cannot charge what it does not see. */
#include "gateway/haproxy/log.h"

#define UNLOGGED "requests use up the limit but are not logged, so a replay refuses too few"

static int rank_of(const char *level)
{
	static const char *const levels[] = { "emerg", "alert", "crit", "err", "warning", "notice", "info", "debug" };

	for (size_t i = 0; level && i < G_N_ELEMENTS(levels); i++)
		if (g_str_equal(levels[i], level))
			return (int)i;
	return -1;
}

static void add_global_loggers(const struct rf_haproxy *haproxy, GPtrArray *loggers)
{
	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const struct rf_directive *section = haproxy->root->children->pdata[i];
		for (size_t line = 0; rf_directive_is(section, "global") && line < section->children->len; line++)
			if (rf_directive_is(section->children->pdata[line], "log"))
				g_ptr_array_add(loggers, section->children->pdata[line]);
	}
}

static bool is_no_log(const struct rf_directive *line)
{
	return rf_directive_is(line, "no") && g_strcmp0(line->words[1], "log") == 0;
}

/* The `log` lines that take the frontend's requests. */
static GPtrArray *loggers_of(const struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend)
{
	const GPtrArray *lines = rf_haproxy_lines(haproxy->config, frontend->section);
	GPtrArray *loggers = rf_config_list(haproxy->config);

	for (size_t i = 0; i < lines->len; i++) {
		const struct rf_directive *line = lines->pdata[i];

		if (is_no_log(line))
			g_ptr_array_set_size(loggers, 0);
		else if (rf_directive_is(line, "log") && g_strcmp0(line->words[1], "global") == 0)
			add_global_loggers(haproxy, loggers);
		else if (rf_directive_is(line, "log"))
			g_ptr_array_add(loggers, (void *)line);
	}
	return loggers;
}

/* The first level after the facility is the least severe that the logger takes. */
static bool takes_level(const struct rf_directive *logger, const char *level)
{
	for (size_t i = 3; i < logger->word_count; i++)
		if (rank_of(logger->words[i]) >= 0)
			return rank_of(level) <= rank_of(logger->words[i]);
	return true;
}

bool rf_haproxy_logs_level(const struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *proxy, const char *level)
{
	for (size_t i = 0; rank_of(level) >= 0 && i < haproxy->frontends->len; i++) {
		const struct rf_haproxy_proxy *frontend = haproxy->frontends->pdata[i];
		const GPtrArray *loggers = loggers_of(haproxy, frontend);
		bool is_taken = loggers->len == 0 || (frontend != proxy && !rf_haproxy_routes_to(frontend, proxy));

		for (size_t logger = 0; logger < loggers->len; logger++)
			is_taken |= takes_level(loggers->pdata[logger], level);
		if (!is_taken)
			return false;
	}
	return rank_of(level) >= 0;
}

/* A configuration in which nothing logs is taken to be a part of one. */
static bool logs_anything(const struct rf_haproxy *haproxy)
{
	for (size_t i = 0; i < haproxy->root->children->len; i++)
		if (rf_directive_child(haproxy->root->children->pdata[i], "log"))
			return true;
	return false;
}

static void report_loggers(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend)
{
	const GPtrArray *loggers = loggers_of(haproxy, frontend),
			*lines = rf_haproxy_lines(haproxy->config, frontend->section);
	const struct rf_directive *cause = logs_anything(haproxy) ? frontend->section : NULL;
	const char *why = "this frontend has no log";

	for (size_t i = 0; i < lines->len; i++)
		cause = is_no_log(lines->pdata[i]) ? lines->pdata[i] : cause;
	for (size_t i = loggers->len; i-- > 0;) {
		cause = loggers->pdata[i];
		bool is_sampled = rf_directive_after(cause, "sample") != NULL;
		if (takes_level(cause, "info") && !is_sampled)
			return;
		why = is_sampled ? "this log takes only a sample" : "this log leaves out the level info";
	}
	if (cause)
		rf_config_note(haproxy->config, cause->place, "%s: " UNLOGGED, why);
}

/* The importer does not follow requests into a backend that has no limit, so its rules are reported as they stand. */
static void report_backend(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *backend)
{
	for (size_t i = 0; i < backend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(backend, i);

		if (rule->action == RF_HAPROXY_SILENCE && !rf_haproxy_logs_level(haproxy, backend, rule->target))
			rf_config_note(haproxy->config, rule->line->place, "these " UNLOGGED);
		if (rule->action == RF_HAPROXY_SET_SOURCE && g_hash_table_contains(haproxy->key_attributes, RF_ADDRESS))
			rf_config_note(haproxy->config, rule->line->place,
				       "the log has the address that this rule sets, but the frontend reads the one "
				       "before it");
	}
}

static bool has_own_limits(const struct rf_haproxy_proxy *frontend)
{
	for (size_t i = 0; i < frontend->rules->len; i++)
		if (rf_haproxy_rule_at(frontend, i)->action == RF_HAPROXY_TRACK &&
		    rf_haproxy_rule_at(frontend, i)->is_needed)
			return true;
	return false;
}

static bool caps_concurrency(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);

	for (size_t i = 0; i < limits->len; i++)
		if (rf_rule_caps_concurrency(&((const rf_limit *)limits->pdata[i])->rule))
			return true;
	return false;
}

void rf_haproxy_report_unlogged(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend)
{
	const struct rf_directive *only_errors = rf_haproxy_setting(frontend->section, "option", "dontlog-normal");
	const struct rf_directive *early = rf_haproxy_setting(frontend->section, "option", "logasap");
	const struct rf_directive *format = rf_haproxy_read_log(haproxy->config, frontend)->line;

	report_loggers(haproxy, frontend);
	if (only_errors)
		rf_config_note(haproxy->config, only_errors->place, "with dontlog-normal, admitted " UNLOGGED);
	if (early && caps_concurrency(haproxy->import->policy))
		rf_config_note(haproxy->config, early->place,
			       "with logasap, a duration ends when the answer starts, so a replay has too few requests "
			       "in flight");
	if (format ? g_strv_contains(format->words, "tcplog") : loggers_of(haproxy, frontend)->len > 0)
		rf_config_note(haproxy->config, (format ? format : frontend->section)->place,
			       "this frontend logs connections, not requests (add option httplog)");
	for (size_t i = 0; has_own_limits(frontend) && i < haproxy->proxies->len; i++) {
		const struct rf_haproxy_proxy *backend = haproxy->proxies->pdata[i];
		if (!backend->limits && rf_haproxy_routes_to(frontend, backend))
			report_backend(haproxy, backend);
	}
}
