/*
 * Imports the limits that HAProxy's rules build from stick tables. A track-sc rule counts a request in a table, through
 * one of a few slots, and later rules refuse the request if a counter is over a bound. The importer runs those rules on
 * each probe (gateway/import/probe.h), and reports one limit for each tracked counter.
 */
#include "gateway/haproxy/condition.h"
#include "gateway/haproxy/internal.h"

#define NEVER_REACHED 1000000000 /* the bound for requests that are counted but never refused */

/* DRY_RUN is a rule that tests a counter but does not refuse: it only sets a variable, say. */
enum action { TRACK, SET, ALLOW, RESPOND, DRY_RUN, ROUTE };

struct rule {
	const struct rf_directive *line;
	enum action action;
	bool tests_counter; /* its condition reads a counter */
	int phase; /* rules run by phase, then as written */
	const rf_haproxy_condition *condition;
	GPtrArray *parts; /* expressions, whose values are joined */
	const char *target; /* the name of a table, a variable or a backend */
	int slot_or_status; /* a slot for TRACK, and a status for RESPOND */
};

struct table {
	const struct rf_directive *line;
	int64_t period_us, expire_us; /* each is 0 if the table has none */
	bool counts_in_flight;
	bool checked[RF_HAPROXY_COUNTERS]; /* some rule tests this counter, for some request */
};

struct haproxy {
	struct rf_import *import;
	rf_config *config;
	const struct rf_directive *root;
	GHashTable *tables, *rules; /* by name; a backend's rules are under "backend NAME" */
	GPtrArray *frontends;
	/* The names of the variables that some rule sets from a counter. */
	GHashTable *counter_variables;
};

/* The state of one probe on its way through the rules. */
struct transaction {
	struct rf_haproxy_request request;
	const struct rule *trackers[RF_HAPROXY_SLOTS];
	int stages[RF_HAPROXY_SLOTS], stage;
	bool checked; /* a rule has refused by a counter since the last rule that tracked */
	struct {
		const struct rule *rule;
		int64_t bound;
		bool untracked; /* the rule refuses before the request is tracked */
	} tightest[RF_HAPROXY_SLOTS][RF_HAPROXY_COUNTERS];
	const char *backend;
};

static const char *name_of(const struct rf_directive *section)
{
	return section->words[1] ? section->words[1] : "";
}

static bool add_table(struct haproxy *haproxy, const struct rf_directive *line, const char *name, GError **error)
{
	struct table *table = rf_config_new0(haproxy->config, struct table);
	g_autofree char *text = g_strjoinv(" ", (char **)line->words);
	const char *rate = strstr(text, "http_req_rate("), *expire = rf_directive_after(line, "expire");

	*table = (struct table){ line, .counts_in_flight = strstr(text, "conn_cur") != NULL };
	g_hash_table_insert(haproxy->tables, (void *)name, table);
	rate = rate ? strchr(rate, '(') + 1 : NULL;
	g_autofree char *period = rate ? g_strndup(rate, strcspn(rate, ")")) : NULL;
	if ((period && !rf_haproxy_duration(period, &table->period_us)) ||
	    (expire && !rf_haproxy_duration(expire, &table->expire_us)))
		return rf_fail_in(error, line->place,
				  "the table's period or expiry is no duration (write it like 10s)");
	return true;
}

static const char *why_unmodelled(const struct rf_directive *line)
{
	const char *second = line->words[1] ? line->words[1] : "";

	if (RF_ONE_OF(line->words[0], "rate-limit", "maxconnrate", "maxsessrate", "maxsslrate"))
		return "it makes new connections wait, and refuses no request";
	if (RF_ONE_OF(line->words[0], "server", "default-server") && rf_directive_after(line, "maxconn"))
		return "maxconn queues requests for one server, whoever sent them";
	if (g_str_has_prefix(second, "bwlim-") || g_str_equal(second, "set-bandwidth-limit"))
		return "it limits bytes a second, not requests";
	if (g_str_has_prefix(second, "lua.") && strstr(second, "limit"))
		return "its script may limit requests";
	return NULL;
}

static bool collect_tables(struct haproxy *haproxy, const struct rf_directive *section, GError **error)
{
	for (size_t i = 0; i < section->children->len; i++) {
		const struct rf_directive *line = section->children->pdata[i];
		const char *name = rf_directive_is(line, "stick-table") ? name_of(section) : NULL;

		if (rf_directive_is(line, "table"))
			name = rf_config_printf(haproxy->config, "%s/%s", name_of(section), name_of(line));
		if (name && !add_table(haproxy, line, name, error))
			return false;
		if (why_unmodelled(line))
			rf_config_note(haproxy->config, line->place, "this line is left out: %s", why_unmodelled(line));
	}
	return true;
}

static const char *between_brackets(rf_config *config, const char *word)
{
	const char *start = word + strcspn(word, "(");

	start += *start != '\0';
	return rf_config_printf(config, "%.*s", (int)strcspn(start, ",)"), start);
}

/* Whether the fetch reads a counter, by itself or through a variable that some rule of the files sets from one. */
static bool reads_counter(const char *fetch, void *context)
{
	struct haproxy *haproxy = context;
	GHashTableIter counted;
	void *name;

	g_hash_table_iter_init(&counted, haproxy->counter_variables);
	while (g_hash_table_iter_next(&counted, &name, NULL))
		if (strstr(fetch, name))
			return true;
	return rf_haproxy_reads_counter(fetch) && !strstr(fetch, "_tracked");
}

static bool is_not_path_or_method(const char *fetch, void *context)
{
	(void)context;
	return !g_str_has_prefix(fetch, "path") && !g_str_has_prefix(fetch, "method");
}

/* Whether a line other than `setter` may read the variable or header `name`. Lines that edit headers do not count. */
static bool is_read_elsewhere(struct haproxy *haproxy, const struct rf_directive *setter, const char *name)
{
	for (size_t s = 0; s < haproxy->root->children->len; s++) {
		const struct rf_directive *section = haproxy->root->children->pdata[s];
		for (size_t i = 0; i < section->children->len; i++) {
			const struct rf_directive *line = section->children->pdata[i];
			for (size_t w = 2; line != setter && w < line->word_count; w++)
				if (strcasestr(line->words[w], name) && strchr(line->words[w], '(') &&
				    !g_str_has_suffix(line->words[1], "-header"))
					return true;
		}
	}
	return false;
}

static bool add_part(struct haproxy *haproxy, struct rule *rule, const char *text, GError **error)
{
	const rf_haproxy_expression *part =
		rf_haproxy_expression_new(haproxy->config, text ? text : "", rule->line->place, error);

	g_ptr_array_add(rule->parts, (void *)part);
	return part != NULL;
}

/* Adds the parts of a format: text with `%[sample]` in it. */
static bool add_format(struct haproxy *haproxy, struct rule *rule, const char *format, GError **error)
{
	g_auto(GStrv) pieces = g_regex_split_simple("%\\[([^]]*)\\]", format ? format : "", G_REGEX_RAW, 0);

	for (size_t i = 0; pieces[i]; i++)
		if (*pieces[i] &&
		    !add_part(haproxy, rule, rf_config_printf(haproxy->config, i % 2 ? "%s" : "str(%s)", pieces[i]),
			      error))
			return false;
	return true;
}

static int status_of(const struct rf_directive *line, const char *action)
{
	const char *given = rf_directive_after(line, "deny_status");
	int64_t status = g_str_equal(action, "deny") ? 403 : g_str_equal(action, "tarpit") ? 500 : 0;

	rf_config_number(given ? given : rf_directive_after(line, "status"), 400, 599, &status);
	return (int)status;
}

/* Sets the rule's action from `words`, which start at the action's name. False if the rule cannot affect any limit. */
static bool read_action(struct haproxy *haproxy, struct rule *rule, const char *const *words)
{
	const char *action = words[0], *table = rf_directive_after(rule->line, "table");
	int64_t slot = 0;

	if (g_str_has_prefix(action, "track-sc") &&
	    rf_config_number(action + strlen("track-sc"), 0, RF_HAPROXY_SLOTS - 1, &slot)) {
		rule->action = TRACK;
		rule->slot_or_status = (int)slot;
		rule->target = table;
		return true;
	}
	if (RF_ONE_OF(action, "deny", "tarpit", "reject", "silent-drop", "return", "redirect")) {
		rule->action = RESPOND;
		rule->slot_or_status = status_of(rule->line, action);
		return rule->tests_counter || !rf_haproxy_condition_fetches(rule->line, is_not_path_or_method, NULL);
	}
	if (RF_ONE_OF(action, "allow", "accept")) {
		rule->action = ALLOW;
		return true;
	}
	rule->action = rule->tests_counter ? DRY_RUN : SET;
	if (g_str_has_prefix(action, "set-var"))
		rule->target = between_brackets(haproxy->config, action);
	else if (g_str_equal(action, "set-header") && words[1])
		rule->target = words[1];
	return rule->tests_counter || (rule->target && is_read_elsewhere(haproxy, rule->line, rule->target));
}

static bool read_operands(struct haproxy *haproxy, struct rule *rule, const char *const *words, GError **error)
{
	rule->parts = rf_config_list(haproxy->config);
	if (rule->action != SET && rule->action != TRACK)
		return true;
	if (g_str_equal(words[0], "set-header")) {
		rule->target = rf_header_attribute(haproxy->config, rule->target);
		return add_format(haproxy, rule, words[2], error);
	}
	if (rule->action == SET && words[1] && reads_counter(words[1], haproxy))
		g_hash_table_add(haproxy->counter_variables, (void *)rule->target);
	return (g_str_has_prefix(words[0], "set-var-fmt") ? add_format : add_part)(haproxy, rule, words[1], error);
}

static int phase_of(const struct rf_directive *line)
{
	static const char *const phases[] = { "connection", "session", "content" };

	for (size_t i = 0; rf_directive_is(line, "tcp-request") && line->word_count > 2 && i < G_N_ELEMENTS(phases);
	     i++)
		if (g_str_equal(line->words[1], phases[i]))
			return (int)i + 1;
	if (line->word_count < 2)
		return 0;
	return rf_directive_is(line, "http-request") ? 4 : rf_directive_is(line, "use_backend") ? 5 : 0;
}

static bool add_rule(struct haproxy *haproxy, const struct rf_directive *line, GPtrArray *rules, GError **error)
{
	struct rule *rule = rf_config_new0(haproxy->config, struct rule);
	const char *const *words = line->words + (rf_directive_is(line, "tcp-request") ? 2 : 1);

	*rule = (struct rule){ line, ROUTE, rf_haproxy_condition_fetches(line, reads_counter, haproxy),
			       phase_of(line) };
	if (rf_directive_is(line, "use_backend") || !rule->phase) {
		if (rule->tests_counter)
			rf_config_note(haproxy->config, line->place,
				       "%s by a counter is not modelled, so it is left out", line->words[0]);
		if (rule->tests_counter || !rule->phase)
			return true;
		rule->target = line->words[1];
	} else if (!read_action(haproxy, rule, words)) {
		return true;
	}
	if (rule->tests_counter)
		rf_import_expect(haproxy->import, line->place);
	g_ptr_array_add(rules, rule);
	return read_operands(haproxy, rule, words, error);
}

static int compare_phases(const void *a, const void *b)
{
	return (*(struct rule *const *)a)->phase - (*(struct rule *const *)b)->phase;
}

static const char *rules_key(struct haproxy *haproxy, const struct rf_directive *section)
{
	return rf_config_printf(haproxy->config, "%s%s", rf_directive_is(section, "backend") ? "backend " : "",
				name_of(section));
}

static bool add_rules(struct haproxy *haproxy, const struct rf_directive *section, GPtrArray *rules, GError **error)
{
	for (size_t i = 0; section && i < section->children->len; i++)
		if (!add_rule(haproxy, section->children->pdata[i], rules, error))
			return false;
	return true;
}

static bool affects_limits(const GPtrArray *rules)
{
	for (size_t i = 0; rules && i < rules->len; i++)
		if (((struct rule *)rules->pdata[i])->tests_counter ||
		    ((struct rule *)rules->pdata[i])->action == TRACK)
			return true;
	return false;
}

/* Reads the rules of a frontend or backend. `routed` says that some backend has limits, so that routing matters. */
static bool add_proxy(struct haproxy *haproxy, const struct rf_directive *section, bool routed, GError **error)
{
	GPtrArray *rules = rf_config_list(haproxy->config);

	if (!add_rules(haproxy, rf_haproxy_defaults(section), rules, error) ||
	    !add_rules(haproxy, section, rules, error))
		return false;
	if (!affects_limits(rules) &&
	    !(routed && (rf_haproxy_setting(section, "default_backend") || rf_directive_child(section, "use_backend"))))
		return true;
	g_ptr_array_sort(rules, compare_phases);
	while (!routed && rules->len && ((struct rule *)rules->pdata[rules->len - 1])->action == ROUTE)
		g_ptr_array_remove_index(rules, rules->len - 1);
	for (size_t i = 0; i < rules->len; i++) {
		struct rule *rule = rules->pdata[i];
		rule->condition = rf_haproxy_condition_new(haproxy->import, rule->line, error);
		if (!rule->condition)
			return false;
	}
	g_hash_table_insert(haproxy->rules, (void *)rules_key(haproxy, section), rules);
	if (!rf_directive_is(section, "backend"))
		g_ptr_array_add(haproxy->frontends, (void *)section);
	return true;
}

static bool collect(struct haproxy *haproxy, GError **error)
{
	const GPtrArray *sections = haproxy->root->children;

	for (size_t i = 0; i < sections->len; i++) {
		const struct rf_directive *section = sections->pdata[i];
		if (!collect_tables(haproxy, section, error) ||
		    (rf_directive_is(section, "backend") && !add_proxy(haproxy, section, false, error)))
			return false;
	}
	bool routed = g_hash_table_size(haproxy->rules) > 0;
	for (size_t i = 0; i < sections->len; i++) {
		const struct rf_directive *section = sections->pdata[i];
		if (RF_ONE_OF(section->words[0], "frontend", "listen") && !add_proxy(haproxy, section, routed, error))
			return false;
	}
	for (size_t i = 0; haproxy->frontends->len > 1 && i < haproxy->frontends->len; i++)
		rf_import_add_host(haproxy->import, name_of(haproxy->frontends->pdata[i]));
	return true;
}

static struct rf_haproxy_sample evaluate(const struct rule *rule, struct rf_haproxy_request *request)
{
	struct rf_haproxy_sample joined = { "" };

	for (size_t i = 0; i < rule->parts->len; i++) {
		struct rf_haproxy_sample part = rf_haproxy_expression_evaluate(rule->parts->pdata[i], request);
		if (!part.value)
			return part;
		joined.value = rf_config_printf(request->config, "%.16384s%s", joined.value, part.value);
	}
	return joined;
}

static void track(struct transaction *transaction, const struct rule *rule)
{
	struct rf_haproxy_slot *slot = &transaction->request.slots[rule->slot_or_status];
	const char *key = slot->key ? NULL : evaluate(rule, &transaction->request).value;

	if (!key || !*key)
		return;
	*slot = (struct rf_haproxy_slot){ rule->target ? rule->target : transaction->request.proxy, key };
	transaction->trackers[rule->slot_or_status] = rule;
	transaction->stages[rule->slot_or_status] = transaction->stage;
}

/* Keeps one bound for each counter: the tightest, where a rule that refuses wins over a dry run. */
static void record_bounds(struct transaction *transaction, const struct rule *rule, const struct rf_truth *truth)
{
	for (size_t slot = 0; slot < RF_HAPROXY_SLOTS; slot++) {
		for (size_t counter = 0; counter < RF_HAPROXY_COUNTERS; counter++) {
			const struct rule *known = transaction->tightest[slot][counter].rule;
			int64_t bound = truth->bounds[slot][counter];

			if (bound == RF_NO_BOUND)
				continue;
			if (known && known->action == rule->action)
				rf_probe_mark_reached(transaction->request.probe, rule->line->place);
			if (known &&
			    (known->action == rule->action ? bound >= transaction->tightest[slot][counter].bound
							   : rule->action == DRY_RUN))
				continue;
			if (known && known->action == rule->action)
				rf_probe_mark_reached(transaction->request.probe, known->line->place);
			transaction->tightest[slot][counter].rule = rule;
			transaction->tightest[slot][counter].bound = bound;
		}
	}
}

static void set_variable(struct rf_haproxy_request *request, const struct rule *rule)
{
	struct rf_haproxy_sample sample = evaluate(rule, request);

	if (!sample.value || *sample.value)
		g_hash_table_insert(request->variables, (void *)rule->target, g_memdup2(&sample, sizeof(sample)));
}

/* Returns false once the request has been answered. */
static bool run_rules(struct transaction *transaction, const GPtrArray *rules)
{
	int finished_phase = 0;

	for (size_t i = 0; rules && i < rules->len; i++) {
		const struct rule *rule = rules->pdata[i];

		/* A request that an earlier rule refuses is not tracked by this one, so this one starts a new stage. */
		transaction->stage +=
			rule->action == TRACK && transaction->checked && transaction->stage < RF_MOST_STAGE;
		transaction->checked = rule->action != TRACK &&
				       (transaction->checked || (rule->tests_counter && rule->action == RESPOND));
		if (rule->phase == finished_phase)
			continue;
		struct rf_truth truth = rf_haproxy_condition_evaluate(rule->condition, &transaction->request);
		if (rule->action == TRACK && truth.when != RF_TRUTH_NEVER && truth.when != RF_TRUTH_ALWAYS) {
			rf_config_note(
				transaction->request.config, rule->line->place,
				"tracking that depends on a counter is not modelled: the policy counts every request");
			truth.when = RF_TRUTH_ALWAYS;
		}
		if (truth.when == RF_TRUTH_OVER && (rule->action == RESPOND || rule->action == DRY_RUN))
			record_bounds(transaction, rule, &truth);
		else if (truth.when != RF_TRUTH_NEVER && (truth.when != RF_TRUTH_ALWAYS || rule->action == DRY_RUN))
			rf_config_note(
				transaction->request.config, rule->line->place,
				"this rule is left out: only refusing a counter that is over a number is modelled");
		else if (truth.when == RF_TRUTH_NEVER)
			continue;
		else if (rule->action == RESPOND)
			return false;
		else if (rule->action == TRACK)
			track(transaction, rule);
		else if (rule->action == SET)
			set_variable(&transaction->request, rule);
		else
			finished_phase = rule->phase;
		if (truth.when == RF_TRUTH_ALWAYS && rule->action == ROUTE)
			transaction->backend = rule->target;
	}
	return true;
}

/* Gives a tracked slot the bounds of rules that read the same table entry before it was tracked. */
static void adopt_earlier_rules(struct transaction *transaction, size_t slot, int counter)
{
	const struct rf_haproxy_slot *slots = transaction->request.slots;
	for (size_t read = 0; read < RF_HAPROXY_SLOTS; read++) {
		const struct rule *rule = transaction->tightest[read][counter].rule;
		if (!rule || !slots[read].only_read || !g_str_equal(slots[read].table, slots[slot].table) ||
		    !g_str_equal(slots[read].key, slots[slot].key))
			continue;
		if (transaction->tightest[slot][counter].rule &&
		    transaction->tightest[slot][counter].bound < transaction->tightest[read][counter].bound)
			continue;
		transaction->tightest[slot][counter] = transaction->tightest[read][counter];
		transaction->tightest[slot][counter].untracked = rule->action == RESPOND;
	}
}

/* Why the table's counter cannot be replayed, or NULL. */
static const char *why_uncounted(const struct table *table, const struct rule *tracker, enum rf_haproxy_counter counter)
{
	if (!table || !(counter == RF_HAPROXY_RATE ? table->period_us : table->counts_in_flight))
		return "no table here stores the counter that it reads";
	if (counter == RF_HAPROXY_IN_FLIGHT && tracker->phase < 3)
		return "it counts open connections, which a log does not show";
	return NULL;
}

static void apply_counter_limit(struct haproxy *haproxy, const struct transaction *transaction, size_t slot,
				enum rf_haproxy_counter counter)
{
	const struct rf_haproxy_slot *tracked = &transaction->request.slots[slot];
	struct table *table = g_hash_table_lookup(haproxy->tables, tracked->table);
	const struct rule *rule = transaction->tightest[slot][counter].rule, *tracker = transaction->trackers[slot];
	const char *why = why_uncounted(table, tracker, counter);
	int64_t bound = rule ? transaction->tightest[slot][counter].bound : NEVER_REACHED;
	struct rf_applied_limit applied = { (rule ? rule : tracker)->line->place,
					    tracked->table,
					    tracked->key,
					    rf_rule_of(counter == RF_HAPROXY_RATE ? &rf_haproxy : &rf_concurrency),
					    transaction->stages[slot],
					    rule ? rule->slot_or_status : 0,
					    rule && rule->action == DRY_RUN,
					    !rule };

	if (why && rule)
		rf_config_note(haproxy->config, applied.place, "this rule is left out: %s", why);
	if (why || (!rule && !table->checked[counter]))
		return;
	table->checked[counter] = true;
	if (counter == RF_HAPROXY_IN_FLIGHT) {
		applied.name = rf_config_printf(haproxy->config, "%s in flight", tracked->table);
		applied.rule.max = bound;
	} else {
		applied.rule.rate = (struct rf_rate){ bound, table->period_us };
		applied.rule.count_refused = !transaction->tightest[slot][counter].untracked;
		/* An expiry of two periods or more changes nothing, since the rate has fallen to 0 by then. */
		applied.rule.expire_us = table->expire_us / 2 < table->period_us ? table->expire_us : 0;
	}
	rf_probe_apply_limit(transaction->request.probe, &applied);
}

static const struct rf_directive *chosen_frontend(const struct haproxy *haproxy)
{
	for (size_t i = 0; i < haproxy->frontends->len; i++)
		if (g_str_equal(name_of(haproxy->frontends->pdata[i]), haproxy->import->host))
			return haproxy->frontends->pdata[i];
	return haproxy->frontends->len ? haproxy->frontends->pdata[0] : NULL;
}

static void decide(void *context, rf_probe *probe)
{
	struct haproxy *haproxy = context;
	const struct rf_directive *frontend = chosen_frontend(haproxy);
	g_autoptr(GHashTable) variables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

	if (!frontend)
		return;
	const struct rf_directive *fallback = rf_haproxy_setting(frontend, "default_backend");
	const struct rf_directive *monitor = rf_haproxy_setting(frontend, "monitor-uri");
	struct transaction transaction = { { haproxy->config, probe, name_of(frontend), .variables = variables },
					   .stage = 1,
					   .backend = fallback ? name_of(fallback) : "" };

	if (monitor && rf_probe_path(probe, monitor->place, RF_PATH_EXACT, name_of(monitor)))
		return;
	if (run_rules(&transaction, g_hash_table_lookup(haproxy->rules, name_of(frontend)))) {
		transaction.request.proxy = transaction.backend;
		run_rules(&transaction,
			  g_hash_table_lookup(haproxy->rules,
					      rf_config_printf(haproxy->config, "backend %s", transaction.backend)));
	}
	for (size_t slot = 0; slot < RF_HAPROXY_SLOTS; slot++)
		for (int counter = 0; transaction.trackers[slot] && counter < RF_HAPROXY_COUNTERS; counter++) {
			adopt_earlier_rules(&transaction, slot, counter);
			apply_counter_limit(haproxy, &transaction, slot, (enum rf_haproxy_counter)counter);
		}
}

/* A dry run can log its verdict, by setting a captured variable to nginx's word for it. */
static void map_verdict(struct haproxy *haproxy, const struct rf_directive *frontend)
{
	const GPtrArray *rules = g_hash_table_lookup(haproxy->rules, name_of(frontend));
	for (size_t i = 0; i < rules->len; i++) {
		const struct rule *rule = rules->pdata[i];
		if (rule->action != DRY_RUN || !rule->target ||
		    !rf_directive_after(rule->line, "str(REJECTED_DRY_RUN)"))
			continue;
		const char *name = rf_haproxy_logged_name(haproxy->config, frontend,
							  rf_config_printf(haproxy->config, "var(%s)", rule->target));
		if (name) {
			rf_import_map_field(haproxy->import, rule->line->place, "verdict", name);
			return;
		}
	}
}

bool rf_haproxy_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct haproxy haproxy = { import,
				   config,
				   rf_haproxy_parse(import, error),
				   rf_config_table(config),
				   rf_config_table(config),
				   rf_config_list(config),
				   rf_config_table(config) };

	import->missing = RF_MISSING_UNLIMITED;
	if (!haproxy.root || !collect(&haproxy, error) || !rf_explore(import, decide, &haproxy, error))
		return false;
	if (chosen_frontend(&haproxy)) {
		rf_haproxy_describe_log(import, chosen_frontend(&haproxy));
		map_verdict(&haproxy, chosen_frontend(&haproxy));
	}
	return true;
}
