/*
 * Imports the limits that HAProxy's rules build from stick tables. A track-sc rule counts a request in a table, through
 * one of a few slots, and later rules refuse the request if a counter is over a bound. The importer runs those rules on
 * each probe (gateway/import/probe.h), and reports one limit for each tracked counter.
 */
#include "gateway/haproxy/limits.h"
#include "gateway/haproxy/log.h"

#define TOO_MANY_REQUESTS 429

const struct rf_haproxy_listener *rf_haproxy_listener_of(const struct rf_haproxy *haproxy, const char *name)
{
	for (size_t i = 0; i < haproxy->listeners->len; i++)
		if (g_str_equal(((const struct rf_haproxy_listener *)haproxy->listeners->pdata[i])->name, name))
			return haproxy->listeners->pdata[i];
	return NULL;
}

/* A field with a variable, or with a header that a rule has set, may hold the caller or the tier. */
static void log_values(const struct rf_haproxy_log *log, const struct rf_haproxy_request *request)
{
	for (size_t i = 0; i < log->fields->len; i++) {
		const struct rf_haproxy_field *field = log->fields->pdata[i];
		const struct rf_haproxy_call *fetch = field->expression->pdata[0];
		const char *name = field->rule ? rf_haproxy_plain_attribute(field->expression) : NULL;

		name = rf_haproxy_variable_of(field) ? fetch->arguments[0] : name;
		const struct rf_haproxy_sample *sample = name ? g_hash_table_lookup(request->variables, name) : NULL;
		if (sample && sample->value)
			rf_probe_log_value(request->probe, field->name, sample->value);
	}
}

/* A variable that the frontend sets to plain text may name the tier. */
static void derive_variables(const struct rf_haproxy_transaction *run)
{
	const struct rf_haproxy_request *request = &run->request;

	for (size_t i = 0; i < run->frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(run->frontend, i);
		const struct rf_haproxy_sample *sample =
			rule->is_needed && g_str_has_prefix(rf_haproxy_action_name(rule), "set-var")
				? g_hash_table_lookup(request->variables, rule->target)
				: NULL;

		if (sample && sample->value && rf_value_is_literal(sample->value))
			rf_probe_derive(request->probe, rf_config_printf(request->config, "var(%s)", rule->target),
					sample->value);
	}
}

/* To a policy, a caller that is always turned away looks exempt. A patch must not take the one for the other. */
static void record_served(const struct rf_haproxy_transaction *run)
{
	const GArray *hits = run->request.hits;

	if (run->answer && (rf_haproxy_status_of(run->answer) == 0 || rf_haproxy_status_of(run->answer) >= 400))
		return;
	for (size_t i = 0; i < hits->len; i++) {
		const struct rf_haproxy_hit *hit = &g_array_index(hits, struct rf_haproxy_hit, i);
		g_hash_table_add(hit->patterns->served, (void *)(hit->result ? hit->result : RF_HAPROXY_UNLISTED));
	}
}

/* Clients send a port in the Host header only where it is not the usual one. One note stands for all such rules. */
static void note_port(struct rf_haproxy *haproxy, const struct rf_haproxy_request *request)
{
	for (size_t i = 0; request->port_reader && !haproxy->has_noted_port && i < request->binds->len; i++) {
		const char *port = strrchr(rf_directive_argument(request->binds->pdata[i], ""), ':');

		if (!port || RF_ONE_OF(port, ":80", ":443") || !rf_list_has(haproxy->import->logged, RF_HOST))
			continue;
		haproxy->has_noted_port = true;
		rf_config_note(haproxy->config, request->port_reader->place,
			       "to rules like this one, a Host header with a port is another host, but a policy "
			       "ignores the port (drop it with field(1,:))");
	}
}

static void decide(void *context, rf_probe *probe)
{
	struct rf_haproxy *haproxy = context;
	const struct rf_haproxy_listener *listener = rf_haproxy_listener_of(haproxy, haproxy->import->site->listener);

	if (!listener || !listener->frontend->limits)
		return;
	struct rf_haproxy_transaction start = { { haproxy->import, haproxy->config, probe, listener->binds,
						  rf_probe_attribute(probe, RF_PATH), rf_probe_host(probe),
						  listener->frontend->name, .opaque_samples = haproxy->opaque_samples },
						haproxy,
						listener->frontend };
	g_autoptr(rf_haproxy_transaction) first = rf_haproxy_run(&start);

	rf_haproxy_apply_limits(&start, first);
	if (!rf_probe_is_final(probe))
		return;
	log_values(haproxy->log, &first->request);
	derive_variables(first);
	record_served(first);
	note_port(haproxy, &first->request);
}

bool rf_haproxy_takes_http(const struct rf_haproxy_proxy *frontend)
{
	return !g_str_equal(rf_directive_argument(rf_haproxy_setting(frontend->section, "mode", NULL), ""), "tcp");
}

static struct rf_haproxy_listener *add_listener(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend,
						bool is_marked)
{
	const char *name = rf_config_printf(haproxy->config, "%s%s", frontend->name, is_marked ? "~" : "");
	struct rf_haproxy_listener *listener = (struct rf_haproxy_listener *)rf_haproxy_listener_of(haproxy, name);

	if (listener)
		return listener;
	listener = rf_config_new0(haproxy->config, struct rf_haproxy_listener);
	*listener = (struct rf_haproxy_listener){ name, frontend, rf_config_list(haproxy->config) };
	g_ptr_array_add(haproxy->listeners, listener);
	rf_import_add_site(haproxy->import, name, "");
	return listener;
}

/* --host takes a frontend by its plain name, so that one is a single listener, with both spellings in the log. */
static void add_listeners(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend)
{
	const GPtrArray *lines = frontend->section->children;
	bool is_chosen = g_strcmp0(haproxy->import->request->host, frontend->name) == 0;

	for (size_t i = 0; i < lines->len; i++) {
		const struct rf_directive *line = lines->pdata[i];
		bool is_marked = haproxy->log->marks_tls && g_strv_contains(line->words, "ssl");

		if (!rf_directive_is(line, "bind"))
			continue;
		g_ptr_array_add(add_listener(haproxy, frontend, is_marked && !is_chosen)->binds, (void *)line);
		if (is_marked && is_chosen)
			rf_import_set_input(haproxy->import, line->place, "where",
					    rf_config_printf(haproxy->config, RF_LISTENER "=%s~", frontend->name));
	}
	if (!rf_directive_child(frontend->section, "bind"))
		add_listener(haproxy, frontend, false);
}

/* The frontend by whose log the policy reads all lines: the one that --host names, or the first that limits. */
static const struct rf_haproxy_proxy *main_frontend(const struct rf_haproxy *haproxy)
{
	const struct rf_haproxy_proxy *first = NULL;

	for (size_t i = 0; i < haproxy->frontends->len; i++) {
		const struct rf_haproxy_proxy *frontend = haproxy->frontends->pdata[i];
		if (g_strcmp0(haproxy->import->request->host, frontend->name) == 0)
			return frontend;
		if (!first && frontend->limits && rf_haproxy_takes_http(frontend))
			first = frontend;
	}
	return first;
}

static void add_sites(struct rf_haproxy *haproxy)
{
	haproxy->import->log_place = haproxy->log->frontend->section->place;
	if (haproxy->log->has_frontend)
		g_ptr_array_add(haproxy->import->logged, RF_LISTENER);
	if (rf_haproxy_field_of(haproxy->config, haproxy->log, RF_HOST))
		g_ptr_array_add(haproxy->import->logged, RF_HOST);
	for (size_t i = 0; i < haproxy->frontends->len; i++)
		if (rf_haproxy_takes_http(haproxy->frontends->pdata[i]))
			add_listeners(haproxy, haproxy->frontends->pdata[i]);
}

/* With an error file, the log can have another status than the client gets. */
static void list_logged_statuses(struct rf_haproxy *haproxy)
{
	struct rf_place place = haproxy->log->frontend->section->place;

	if (g_hash_table_size(haproxy->logged_statuses))
		g_hash_table_add(haproxy->logged_statuses, GINT_TO_POINTER(TOO_MANY_REQUESTS));
	for (int status = 200; status < 600; status++)
		if (g_hash_table_contains(haproxy->logged_statuses, GINT_TO_POINTER(status)))
			rf_import_set_input(haproxy->import, place, "refused_status",
					    rf_config_printf(haproxy->config, "%d", status));
}

static void report_on_logs(struct rf_haproxy *haproxy)
{
	const char *chosen = haproxy->import->request->host;
	bool is_narrowed = g_strcmp0(chosen, haproxy->log->frontend->name) == 0;

	rf_haproxy_describe_log(haproxy, haproxy->log);
	list_logged_statuses(haproxy);
	for (size_t i = 0; i < haproxy->frontends->len; i++) {
		const struct rf_haproxy_proxy *frontend = haproxy->frontends->pdata[i];
		if (frontend->limits && rf_haproxy_takes_http(frontend) &&
		    (!is_narrowed || frontend == haproxy->log->frontend))
			rf_haproxy_report_unlogged(haproxy, frontend);
	}
}

static struct rf_haproxy *haproxy_new(struct rf_import *import, const struct rf_directive *root)
{
	rf_config *config = import->config;
	struct rf_haproxy *haproxy = rf_config_new0(config, struct rf_haproxy);

	*haproxy = (struct rf_haproxy){ import,
					config,
					root,
					.proxies = rf_config_list(config),
					.frontends = rf_config_list(config),
					.listeners = rf_config_list(config),
					.backends = rf_config_table(config),
					.tables = rf_config_table(config),
					.key_attributes = rf_config_table(config),
					.opaque_samples = rf_config_table(config),
					.error_files = rf_config_table(config),
					.origins = rf_config_table(config),
					.logged_statuses = rf_config_pointer_table(config),
					.exempt = rf_config_list(config),
					.shadow_lines = rf_config_list(config),
					.process_variables = rf_config_list(config),
					.ipv6 = rf_lookup_new(config, root->place) };
	/* In a policy, ::/0 takes in IPv4 too. */
	rf_lookup_add(haproxy->ipv6, "2000::/3", "");
	rf_lookup_add(haproxy->ipv6, "fc00::/7", "");
	rf_lookup_add(haproxy->ipv6, "::1", "");
	return haproxy;
}

bool rf_haproxy_import(struct rf_import *import, GError **error)
{
	const struct rf_directive *root = rf_haproxy_parse(import, error);
	struct rf_haproxy *haproxy = root ? haproxy_new(import, root) : NULL;

	import->missing = RF_MISSING_UNLIMITED;
	import->parsed = haproxy;
	if (!haproxy || !rf_haproxy_read_proxies(haproxy, error))
		return false;
	for (size_t i = 0; i < haproxy->frontends->len; i++)
		rf_haproxy_find_opaque_samples(haproxy,
					       rf_haproxy_read_log(import->config, haproxy->frontends->pdata[i]));
	if (!rf_haproxy_choose_rules(haproxy, error))
		return false;
	rf_haproxy_report_keywords(haproxy);
	if (main_frontend(haproxy)) {
		haproxy->log = rf_haproxy_read_log(import->config, main_frontend(haproxy));
		add_sites(haproxy);
	}
	if (!rf_explore(import, decide, haproxy, error))
		return false;
	for (size_t i = 0; i < rf_caller_list_length(import->policy->exempt); i++)
		g_ptr_array_add(
			haproxy->exempt,
			(void *)rf_config_printf(import->config, "%s", rf_caller_list_name(import->policy->exempt, i)));
	if (haproxy->log)
		report_on_logs(haproxy);
	return true;
}
