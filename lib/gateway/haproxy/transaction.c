/* Does with a probe what HAProxy does with a request: runs each proxy's rules by phase, until one answers. */
#include "gateway/haproxy/transaction.h"

#define DEFAULT_KEY_BYTES 32
#define TOKEN_PREFIX_BYTES 128 /* JSON web tokens of one issuer are alike for about so long */

static void add_doubt(struct rf_haproxy_transaction *transaction, const char *text)
{
	struct rf_haproxy_doubt doubt = { transaction->request.line->place, text };

	g_array_append_val(transaction->doubts, doubt);
}

static void count_request(struct rf_haproxy_request *request)
{
	for (size_t slot = 0; slot < RF_HAPROXY_SLOTS; slot++)
		request->slots[slot].counted = request->slots[slot].table != NULL;
}

static bool may_see_ipv6(const struct rf_haproxy_transaction *transaction)
{
	for (size_t i = 0; i < transaction->request.binds->len; i++) {
		const struct rf_directive *bind = transaction->request.binds->pdata[i];
		const char *address = rf_directive_argument(bind, "");

		if (strchr(address, ':') != strrchr(address, ':') || strstr(address, "v6@") ||
		    g_strv_contains(bind->words, "accept-proxy"))
			return true;
	}
	for (size_t i = 0; i < transaction->frontend->rules->len; i++)
		if (rf_haproxy_rule_at(transaction->frontend, i)->action == RF_HAPROXY_SET_SOURCE)
			return true;
	return false;
}

/* Whether the table takes the key. One of `type ip` has no room for an IPv6 address. */
static bool takes_key(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_table *table, const char *key)
{
	struct rf_haproxy_request *request = &transaction->request;
	const char *type = rf_directive_after(table->line, "type");
	int64_t key_bytes = DEFAULT_KEY_BYTES;

	if (g_str_equal(key, rf_probe_attribute(request->probe, RF_ADDRESS))) {
		if (g_strcmp0(type, "ip") != 0 || !may_see_ipv6(transaction) ||
		    !rf_probe_look_up(request->probe, key, transaction->haproxy->ipv6))
			return true;
		rf_config_remark(
			request->config, table->line->place,
			"a table of type ip counts no IPv6 client, so those are exempt (type ipv6 takes both)");
		return false;
	}
	rf_config_number(rf_directive_after(table->line, "len"), 1, INT32_MAX, &key_bytes);
	if (g_strcmp0(type, "string") == 0 &&
	    ((strstr(key, RF_HEADER "authorization") && key_bytes < TOKEN_PREFIX_BYTES) ||
	     (strstr(key, request->path) && key_bytes <= DEFAULT_KEY_BYTES)))
		add_doubt(transaction,
			  rf_config_printf(
				  request->config,
				  "the table %s keeps the first %d bytes of a key, so keys that begin alike share a "
				  "counter there, but not in the policy",
				  table->name, (int)key_bytes));
	if (type && g_str_has_prefix(type, "ip") && !g_regex_match_simple("ip|forwarded|addr|src", key, G_REGEX_RAW, 0))
		add_doubt(transaction,
			  rf_config_printf(request->config,
					   "the table %s holds addresses, so HAProxy counts no other key, but "
					   "the policy does",
					   table->name));
	return true;
}

static void track(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_rule *rule)
{
	struct rf_haproxy_request *request = &transaction->request;
	const struct rf_haproxy_table *table = g_hash_table_lookup(transaction->haproxy->tables, rule->target);

	if (request->slots[rule->slot].table)
		return;
	struct rf_haproxy_sample key = rf_haproxy_evaluate(rule->value->pdata[0], request);
	if (!key.value)
		return;
	if (table && !key.is_hashed && !takes_key(transaction, table, key.value)) {
		g_ptr_array_add(transaction->spared_tables, (void *)rule->target);
		return;
	}
	if (key.has_port && !request->port_reader)
		request->port_reader = request->line;
	if (key.changed_by || key.removed_prefix)
		add_doubt(transaction, "this key was rewritten, but the policy counts by what the log shows");
	request->slots[rule->slot] = (struct rf_haproxy_slot){ rule->target, key.value, rule };
	transaction->stages[rule->slot] = transaction->stage;
}

/* Whether a rule that does not track this request would track no other with its key either. */
static bool tests_only_key(const struct rf_haproxy_rule *rule)
{
	const GPtrArray *tested = rf_haproxy_condition_expressions(rule->condition);
	const char *key = rf_haproxy_attribute(rule->value->pdata[0]);

	for (size_t i = 0; i < tested->len; i++)
		if (!key || g_strcmp0(rf_haproxy_attribute(tested->pdata[i]), key) != 0)
			return false;
	return true;
}

/* Whether the conditions after a variable's name, as in set-var(txn.a,ifnotset), let it take the sample. */
static bool may_set(struct rf_haproxy_request *request, const struct rf_haproxy_rule *rule,
		    struct rf_haproxy_sample sample)
{
	const char *action = rf_haproxy_action_name(rule);
	const struct rf_haproxy_sample *old = g_hash_table_lookup(request->variables, rule->target);
	bool is_set = old && rf_haproxy_found(*old);

	if (strstr(action, ",ifgt") || strstr(action, ",iflt"))
		rf_haproxy_note(request, "ifgt and iflt are not modelled: the variable is taken to be set");
	if (strstr(action, ",ifnotempty") && sample.value && !*sample.value)
		return false;
	if (strstr(action, ",ifempty") && is_set && (!old->value || *old->value))
		return false;
	return is_set ? !strstr(action, ",ifnotset") && !strstr(action, ",ifnotexists")
		      : !strstr(action, ",ifset") && !strstr(action, ",ifexists");
}

static void store(struct rf_haproxy_request *request, const char *name, struct rf_haproxy_sample sample)
{
	g_hash_table_insert(request->variables, (void *)name, g_memdup2(&sample, sizeof(sample)));
}

static void set(struct rf_haproxy_request *request, const struct rf_haproxy_rule *rule)
{
	struct rf_haproxy_sample sample = g_str_has_prefix(rf_haproxy_action_name(rule), "set-var(")
						  ? rf_haproxy_evaluate(rule->value->pdata[0], request)
						  : rf_haproxy_evaluate_format(rule->value, request);

	if (!rf_haproxy_found(sample) || !may_set(request, rule, sample))
		return;
	if (g_str_equal(rule->target, RF_PATH) && sample.value)
		sample.value = rf_config_printf(request->config, "%.*s", (int)strcspn(sample.value, "?"), sample.value);
	store(request, rule->target, sample);
}

static void replace(struct rf_haproxy_request *request, const struct rf_haproxy_rule *rule)
{
	const char *const *words = rule->line->words + rule->action_word;

	if (!g_str_equal(rule->target, RF_PATH) || !g_str_has_prefix(words[0], "replace-") || !words[1] || !words[2]) {
		rf_haproxy_note(request, "%s is not modelled: later rules are taken to see the request as it came",
				words[0]);
		return;
	}
	struct rf_haproxy_sample path = rf_haproxy_read_attribute(request, RF_PATH);
	if (!path.value)
		return;
	rf_haproxy_replace_path(request, &path, words[1], words[2]);
	store(request, RF_PATH, path);
}

/* The log has the address that set-src gives. So only a rule that read the address before it differs from the log. */
static void set_source(struct rf_haproxy_transaction *transaction)
{
	const struct rf_directive *reader = transaction->request.address_reader;

	if (reader)
		add_doubt(transaction,
			  rf_config_printf(
				  transaction->request.config,
				  "the log has the address that this rule sets, but line %d reads the one before it",
				  (int)reader->place.line));
}

/* A monitor's requests are never logged. One in the log with that path had a query, and met the limits. */
static void pass_monitor(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_rule *rule)
{
	struct rf_haproxy_request *request = &transaction->request;

	for (size_t slot = 0; slot < RF_HAPROXY_SLOTS; slot++)
		if (request->slots[slot].table &&
		    rf_probe_path(request->probe, rule->line->place, RF_PATH_EXACT, rule->target))
			add_doubt(transaction,
				  "these requests use up the limit but are not logged, so a replay refuses too few");
}

/* A backend whose name is worked out, and that does not exist, leaves the default one. */
static void route(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_rule *rule)
{
	const char *name = rf_haproxy_evaluate_format(rule->value, &transaction->request).value;

	if (name && !rf_value_is_literal(name))
		rf_haproxy_note(&transaction->request,
				"a policy cannot tell which backend this names: the default one is taken");
	const struct rf_haproxy_proxy *backend = g_hash_table_lookup(transaction->haproxy->backends, name ? name : "");
	if (backend || !strchr(rule->line->words[1], '%'))
		transaction->backend = backend == transaction->frontend ? NULL : backend;
	transaction->route = rule;
}

static void act(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_rule *rule)
{
	struct rf_haproxy_request *request = &transaction->request;

	switch (rule->action) {
	case RF_HAPROXY_TRACK:
		track(transaction, rule);
		break;
	case RF_HAPROXY_SET:
		set(request, rule);
		break;
	case RF_HAPROXY_UNSET:
		store(request, rule->target, (struct rf_haproxy_sample){ 0 });
		break;
	case RF_HAPROXY_REPLACE:
		replace(request, rule);
		break;
	case RF_HAPROXY_ANSWER:
		transaction->answer = rule;
		break;
	case RF_HAPROXY_ROUTE:
		route(transaction, rule);
		break;
	case RF_HAPROXY_FLAG:
		request->is_flagged = true;
		break;
	case RF_HAPROXY_SILENCE:
		add_doubt(transaction,
			  "these requests use up the limit but are not logged, so a replay refuses too few");
		break;
	case RF_HAPROXY_SET_RETRY_AFTER:
		rf_haproxy_set_retry_after(&transaction->reply, rule->line, rule->line->words[rule->action_word + 2]);
		break;
	default:
		break;
	}
}

/*
 * A rule that answers before the limiter is taken to let requests by where a policy cannot test its condition, since
 * most requests are served. One that silences the log is taken to fire, so that it is reported.
 */
static bool fires(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_rule *rule)
{
	struct rf_haproxy_request *request = &transaction->request;
	bool is_answer = rule->action == RF_HAPROXY_ANSWER;

	if (rule->action == RF_HAPROXY_SET_RETRY_AFTER && !request->status)
		return false;
	if (is_answer && rule->target)
		return rf_probe_path(request->probe, rule->line->place, RF_PATH_PREFIX, rule->target);
	if (rule->depends_on_counter || (!is_answer && rule->action < RF_HAPROXY_SILENCE))
		return rf_haproxy_holds(rule->condition, request, NULL) == RF_YES;
	enum rf_tristate holds = rf_haproxy_holds(rule->condition, request, transaction->haproxy->key_attributes);
	if (holds == RF_MAYBE && is_answer)
		add_doubt(transaction, "this rule answers some requests before the limiter, and a policy cannot tell "
				       "which: it limits them too");
	return holds == RF_YES || (holds == RF_MAYBE && !is_answer);
}

/* Stages follow the rules as written, whether they fire or not, so that a limit has one stage for all requests. */
static void advance_stage(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_rule *rule)
{
	if (rule->depends_on_counter && (rule->action == RF_HAPROXY_ANSWER || rule->action == RF_HAPROXY_ROUTE)) {
		transaction->has_tested = true;
		transaction->has_tested_since = transaction->has_tracked_late;
	}
	if (rule->action != RF_HAPROXY_TRACK)
		return;
	if (rule->tracks_late ? transaction->has_tested_since : transaction->has_tested) {
		transaction->stage += transaction->stage < RF_MOST_STAGE;
		transaction->has_tested = rule->tracks_late;
		transaction->has_tracked_late = transaction->has_tested_since = false;
	}
	transaction->has_tracked_late |= rule->tracks_late;
}

/* Returns whether the rule ends its phase. */
static bool run_rule(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_rule *rule)
{
	struct rf_haproxy_request *request = &transaction->request;

	request->rule = rule;
	request->line = rule->line;
	if (rule->phase == RF_HAPROXY_MONITOR) {
		pass_monitor(transaction, rule);
		return false;
	}
	if (rule->action == RF_HAPROXY_SET_SOURCE) {
		set_source(transaction);
		return false;
	}
	if (!fires(transaction, rule)) {
		if (rule->action == RF_HAPROXY_TRACK && tests_only_key(rule))
			g_ptr_array_add(transaction->spared_tables, (void *)rule->target);
		return false;
	}
	if (rule->depends_on_counter)
		g_ptr_array_add(transaction->fired, (void *)rule);
	act(transaction, rule);
	return rule->action == RF_HAPROXY_ALLOW || rule->action == RF_HAPROXY_ROUTE;
}

/* Asking this first spares the conditions of the many rules that lead to no limit. */
static bool may_reach_limits(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_proxy *frontend,
			     size_t first)
{
	struct rf_haproxy_request *request = &transaction->request;

	for (size_t i = first; i < frontend->rules->len; i++) {
		request->rule = rf_haproxy_rule_at(frontend, i);
		request->line = request->rule->line;
		if (request->rule->action == RF_HAPROXY_ROUTE && request->rule->is_needed &&
		    !request->rule->only_diverts && rf_haproxy_holds(request->rule->condition, request, NULL) == RF_YES)
			return true;
	}
	return false;
}

static void run_phases(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_proxy *proxy,
		       enum rf_haproxy_phase first, enum rf_haproxy_phase last)
{
	int ended_phase = -1;
	bool has_looked_ahead = false;

	for (size_t i = 0; proxy && i < proxy->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, i);

		if (transaction->answer && last < RF_HAPROXY_RESPONSE)
			return;
		if (!rule->is_needed || rule->phase < first || rule->phase > last)
			continue;
		if (rule->only_diverts && !has_looked_ahead && (int)rule->phase != ended_phase &&
		    !may_reach_limits(transaction, proxy, i))
			ended_phase = (int)rule->phase;
		has_looked_ahead |= rule->only_diverts;
		advance_stage(transaction, rule);
		if ((int)rule->phase != ended_phase && run_rule(transaction, rule))
			ended_phase = (int)rule->phase;
		if (rule->phase == RF_HAPROXY_HTTP)
			count_request(&transaction->request);
	}
}

/* What tcp-request rules track is counted after the last of them, so not if one rejects the request. */
static void run_proxy(struct rf_haproxy_transaction *transaction, const struct rf_haproxy_proxy *proxy,
		      bool is_frontend)
{
	transaction->request.proxy_name = proxy->name;
	run_phases(transaction, proxy, is_frontend ? RF_HAPROXY_CONNECTION : RF_HAPROXY_CONTENT, RF_HAPROXY_CONTENT);
	if (transaction->answer)
		return;
	count_request(&transaction->request);
	run_phases(transaction, proxy, is_frontend ? RF_HAPROXY_MONITOR : RF_HAPROXY_HTTP,
		   is_frontend ? RF_HAPROXY_SWITCHING : RF_HAPROXY_REDIRECT);
}

static void set_process_variables(struct rf_haproxy_transaction *transaction)
{
	struct rf_haproxy_request *request = &transaction->request;
	const GPtrArray *rules = transaction->haproxy->process_variables;

	for (size_t i = 0; i < rules->len; i++) {
		request->rule = rules->pdata[i];
		request->line = request->rule->line;
		if (request->rule->is_needed)
			store(request, request->rule->target,
			      rf_haproxy_evaluate_format(request->rule->value, request));
	}
}

struct rf_haproxy_transaction *rf_haproxy_run(const struct rf_haproxy_transaction *start)
{
	struct rf_haproxy_transaction *transaction = g_memdup2(start, sizeof(*start));

	transaction->request.variables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	transaction->request.thresholds = g_array_new(false, false, sizeof(struct rf_haproxy_threshold));
	transaction->request.hits = g_array_new(false, false, sizeof(struct rf_haproxy_hit));
	transaction->fired = g_ptr_array_new();
	transaction->spared_tables = g_ptr_array_new();
	transaction->doubts = g_array_new(false, false, sizeof(struct rf_haproxy_doubt));
	transaction->stage = 1;
	transaction->backend = transaction->frontend->default_backend;
	set_process_variables(transaction);
	run_proxy(transaction, transaction->frontend, true);
	if (transaction->answer)
		transaction->backend = NULL;
	if (transaction->backend)
		run_proxy(transaction, transaction->backend, false);
	transaction->is_answered = transaction->answer || (transaction->backend && !transaction->backend->has_servers);
	/* Only a refusal's reply matters, and reading it can mean reading a file. */
	if (transaction->is_answered && start->request.assumed) {
		transaction->reply = rf_haproxy_reply_of(transaction);
		transaction->request.status = transaction->reply.status;
	}
	enum rf_haproxy_phase first = transaction->is_answered ? RF_HAPROXY_AFTER_RESPONSE : RF_HAPROXY_RESPONSE;
	if (transaction->request.status || !transaction->is_answered) {
		run_phases(transaction, transaction->backend, first, RF_HAPROXY_AFTER_RESPONSE);
		run_phases(transaction, transaction->frontend, first, RF_HAPROXY_AFTER_RESPONSE);
	}
	return transaction;
}

void rf_haproxy_transaction_free(struct rf_haproxy_transaction *transaction)
{
	g_hash_table_unref(transaction->request.variables);
	g_array_unref(transaction->request.thresholds);
	g_array_unref(transaction->request.hits);
	g_ptr_array_unref(transaction->fired);
	g_ptr_array_unref(transaction->spared_tables);
	g_array_unref(transaction->doubts);
	g_free(transaction);
}
