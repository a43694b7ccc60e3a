/* Evaluates nginx's variables and `if` conditions for a probe, by running the `map`, `geo` and `set` directives. */
#include "gateway/nginx/variables.h"

#define MOST_VALUE_BYTES 65535 /* nginx skips a longer key */
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* A `map` or a `geo` block. One with no `lookup` stands for a variable that is set only after the limits have run. */
struct table {
	const char *subject;
	struct rf_lookup *lookup;
	GPtrArray *patterns; /* the entries with a regex, in order */
	const char *otherwise;
};

struct value {
	const char *text;
	bool is_guess;
};

/* A `set` that the probe has passed. */
struct assignment {
	const struct rf_directive *set, *condition; /* `condition` is its `if`, unless that is known to hold */
	struct rf_nginx_uri uri;
	struct value value; /* its text is NULL until it is read */
	bool is_skipped;
};

struct rf_nginx_variables {
	rf_config *config;
	GHashTable *tables;
	GHashTable *sole_names; /* by a text that is one variable and no more, that variable's name */
	GPtrArray *captures;

	rf_probe *probe;
	struct rf_nginx_server_facts server;
	struct rf_nginx_uri uri;
	GArray *assignments;
	size_t in_effect; /* how many of those precede the directive that is being evaluated */
	GHashTable *mapped; /* struct value; nginx evaluates a map once for each request */
	GPtrArray *mapped_names; /* in the order of first use */
	const char *verdict, *status; /* NULL until the probe is refused */
	int depth, cached_guesses;
};

rf_nginx_variables *rf_nginx_variables_new(rf_config *config)
{
	rf_nginx_variables *variables = rf_config_new0(config, rf_nginx_variables);

	*variables = (rf_nginx_variables){ config,
					   rf_config_table(config),
					   rf_config_table(config),
					   rf_config_list(config),
					   .assignments = rf_config_array(config, sizeof(struct assignment)),
					   .mapped_names = rf_config_list(config),
					   .mapped = rf_config_keep(
						   config, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
						   (GDestroyNotify)g_hash_table_unref) };
	return variables;
}

/* With `hostnames`, `.example.com` stands for that name and for `*.example.com`. */
static void add_domain(rf_config *config, struct table *table, const char *key, const char *value)
{
	rf_lookup_add(table->lookup, key + 1, value);
	rf_lookup_add(table->lookup, rf_config_printf(config, "*%s", key), value);
}

static bool add_entry(rf_config *config, struct table *table, const struct rf_directive *entry, GError **error)
{
	bool geo = rf_directive_is(entry->parent, "geo");
	const char *key = entry->words[0], *value = entry->words[1];

	if (entry->word_count == 1 && RF_ONE_OF(key, "volatile", "hostnames", "proxy_recursive"))
		return true;
	if (geo && RF_ONE_OF(key, "ranges", "delete", "proxy")) {
		rf_config_note(config, entry->place,
			       "geo's `%s` is not modelled: only addresses and networks are matched", key);
		return true;
	}
	if (entry->word_count != 2)
		return rf_fail_in(error, entry->place, "an entry of %s is a key and a value", entry->parent->words[0]);
	if (g_str_equal(key, "default"))
		table->otherwise = table->lookup->otherwise = value;
	else if (*key == '.' && rf_directive_child(entry->parent, "hostnames"))
		add_domain(config, table, key, value);
	else if (*key == '~')
		g_ptr_array_add(table->patterns, (void *)entry);
	else if (g_str_equal(table->subject, "$request_method"))
		rf_lookup_add(table->lookup, rf_config_keep(config, g_ascii_strup(key, -1), g_free), value);
	else
		rf_lookup_add(table->lookup, key + (*key == '\\'), value);
	return true;
}

bool rf_nginx_variables_define(rf_nginx_variables *variables, const struct rf_directive *block, GError **error)
{
	rf_config *config = variables->config;
	const char *name = block->words[block->word_count - 1];
	size_t least_words = rf_directive_is(block, "geo") ? 2 : 3;
	struct table *table = rf_config_new0(config, struct table);

	if (rf_directive_is(block, "auth_request_set")) {
		name = rf_directive_argument(block, "$");
		g_hash_table_insert(variables->tables, rf_config_keep(config, g_ascii_strdown(name + 1, -1), g_free),
				    table);
		return true;
	}
	if (!block->children || block->word_count < least_words || block->word_count > 3 || *name != '$')
		return rf_fail_in(error, block->place, "%s takes a subject, a $variable and a block", block->words[0]);
	*table = (struct table){ block->word_count == 3 ? block->words[1] : "$remote_addr",
				 rf_lookup_new(config, block->place), rf_config_list(config), "" };
	table->lookup->origin = block;
	for (size_t i = 0; i < block->children->len; i++)
		if (!add_entry(config, table, block->children->pdata[i], error))
			return false;
	g_hash_table_insert(variables->tables, rf_config_keep(config, g_ascii_strdown(name + 1, -1), g_free), table);
	return true;
}

void rf_nginx_variables_begin(rf_nginx_variables *variables, rf_probe *probe, struct rf_nginx_server_facts server)
{
	variables->probe = probe;
	variables->server = server;
	variables->uri = RF_ASKED_URI;
	variables->verdict = variables->status = NULL;
	rf_nginx_variables_go_back(variables, 0);
	g_hash_table_remove_all(variables->mapped);
	g_ptr_array_set_size(variables->mapped_names, 0);
}

void rf_nginx_variables_set_uri(rf_nginx_variables *variables, const struct rf_nginx_uri *uri)
{
	variables->uri = *uri;
}

void rf_nginx_variables_pass(rf_nginx_variables *variables, const struct rf_directive *directive)
{
	for (size_t i = 0; i < (directive->children ? directive->children->len : 1); i++) {
		struct assignment assignment = { directive->children ? directive->children->pdata[i] : directive,
						 directive->children ? directive : NULL, variables->uri };
		if (rf_directive_is(assignment.set, "set") && assignment.set->word_count == 3 &&
		    *assignment.set->words[1] == '$')
			g_array_append_val(variables->assignments, assignment);
	}
	variables->in_effect = variables->assignments->len;
}

size_t rf_nginx_variables_passed(const rf_nginx_variables *variables)
{
	return variables->assignments->len;
}

void rf_nginx_variables_go_back(rf_nginx_variables *variables, size_t passed)
{
	g_array_set_size(variables->assignments, (guint)passed);
	variables->in_effect = passed;
}

void rf_nginx_variables_refuse(rf_nginx_variables *variables, const char *verdict, const char *status)
{
	variables->verdict = verdict;
	variables->status = status;
}

static int guesses(const rf_nginx_variables *variables)
{
	return rf_probe_guesses(variables->probe) + variables->cached_guesses;
}

/* Such an assumption has a likely answer, so an `if` acts on it. */
static void assume(rf_nginx_variables *variables, struct rf_place place, const char *note)
{
	rf_probe_assume(variables->probe, place, note);
	variables->cached_guesses--;
}

static const char *use(rf_nginx_variables *variables, const struct value *value)
{
	variables->cached_guesses += value->is_guess;
	return value->text;
}

static const char *server_variable(const struct rf_nginx_server_facts *server, const char *name)
{
	if (g_str_equal(name, "server_name"))
		return *server->name ? server->name : name;
	if (g_str_equal(name, "server_port"))
		return *server->port ? server->port : name;
	if (g_str_equal(name, "scheme"))
		return server->uses_tls ? "https" : "http";
	if (g_str_equal(name, "https"))
		return server->uses_tls ? "on" : "";
	return RF_ONE_OF(name, "server_addr", "hostname") ? name : NULL;
}

static const char *request_variable(rf_nginx_variables *variables, struct rf_place place, const char *name)
{
	const struct rf_nginx_uri *uri = &variables->uri;
	const char *of_server = server_variable(&variables->server, name);

	if (of_server)
		return of_server;
	if (variables->verdict && RF_ONE_OF(name, "status", variables->verdict))
		return g_str_equal(name, "status") ? variables->status : "REJECTED";
	/* These have no value yet when the limits run. */
	if (g_str_has_prefix(name, "upstream_") || g_str_has_prefix(name, "sent_http_") ||
	    RF_ONE_OF(name, "request_body", "limit_req_status", "limit_conn_status"))
		return "";
	if (RF_ONE_OF(name, "host", "http_host"))
		return rf_probe_host(variables->probe);
	if (RF_ONE_OF(name, "uri", "document_uri") && uri->middle == RF_URI_NOTHING)
		return rf_config_printf(variables->config, "%s%s", uri->head, uri->index);
	if (g_str_equal(name, "request_uri") || (RF_ONE_OF(name, "uri", "document_uri") && rf_nginx_uri_is_asked(uri)))
		return rf_probe_attribute(variables->probe, RF_PATH);
	if (RF_ONE_OF(name, "uri", "document_uri")) {
		rf_probe_cannot_tell(variables->probe, uri->place, "the $uri that this makes");
		return "rewritten";
	}
	if (g_str_equal(name, "request_method"))
		return rf_probe_attribute(variables->probe, RF_METHOD);
	return rf_probe_attribute_at(
		variables->probe, place,
		rf_parse_attribute(variables->config, rf_config_printf(variables->config, "$%s", name)));
}

/* $request_uri has the query, which a route never sees. Only a test of how it starts gives the same answer. */
static void note_query(rf_nginx_variables *variables, struct rf_place place, const char *subject, const char *regex)
{
	if (strstr(subject, "request_uri") &&
	    (!regex || !strchr(regex, '^') ||
	     g_regex_match_simple("\\$|\\\\\\?|\\.[*+].|\\[\\^", regex, G_REGEX_RAW, 0)))
		assume(variables, place, "$request_uri holds the query too, but the policy tests only the path");
}

/* Whether a map's entry returns a part of what its regex matched, as in `~^Bearer (.+)$ $1`. */
static bool gives_a_capture(const struct rf_directive *entry)
{
	const char *value = entry->words[1];
	g_autofree char *group = g_strdup_printf("<%s>", value + (*value == '$'));

	return *value == '$' && (g_ascii_isdigit(value[1]) || strstr(entry->words[0], group));
}

static const char *match_patterns(rf_nginx_variables *variables, const struct table *table, const char *subject)
{
	for (size_t i = 0; *subject && i < table->patterns->len; i++) {
		const struct rf_directive *entry = table->patterns->pdata[i];
		const char *regex = entry->words[0] + 1;

		if (gives_a_capture(entry) && !rf_value_is_literal(subject) && !strstr(table->subject, "uri")) {
			if (rf_probe_is_final(variables->probe) && !g_ptr_array_find(variables->captures, entry, NULL))
				g_ptr_array_add(variables->captures, (void *)entry);
			return subject;
		}
		note_query(variables, entry->place, table->subject, regex);
		if (*regex == '*')
			regex = rf_config_printf(variables->config, "(?i)%s", regex + 1);
		if (rf_probe_matches(variables->probe, entry->place, subject, regex))
			return rf_nginx_variables_expand(variables, entry->place, entry->words[1]);
	}
	return NULL;
}

static const char *look_up(rf_nginx_variables *variables, const struct table *table)
{
	struct rf_place place = table->lookup->place;
	const char *subject = rf_nginx_variables_expand(variables, place, table->subject);
	bool is_geo = rf_directive_is(table->lookup->origin, "geo");

	if (is_geo && !g_str_equal(subject, rf_probe_attribute(variables->probe, RF_ADDRESS))) {
		rf_probe_cannot_tell(variables->probe, place, "any address but the client's against networks");
		return table->otherwise;
	}
	if (table->lookup->keys->len)
		note_query(variables, place, table->subject, NULL);
	const char *listed = rf_probe_look_up(variables->probe, subject, table->lookup);
	const char *matched = listed ? NULL : match_patterns(variables, table, subject);
	listed = listed ? listed : table->otherwise;
	return matched ? matched : is_geo ? listed : rf_nginx_variables_expand(variables, place, listed);
}

static const char *mapped_value(rf_nginx_variables *variables, const char *name, const struct table *table)
{
	struct value *value = g_hash_table_lookup(variables->mapped, name);
	int before = guesses(variables);

	if (value)
		return use(variables, value);
	/* A variable that depends on itself is empty while it is evaluated, as in nginx. */
	value = g_memdup2(&(struct value){ "" }, sizeof(*value));
	g_hash_table_insert(variables->mapped, (void *)name, value);
	g_ptr_array_add(variables->mapped_names, (void *)name);
	value->text = table->lookup ? look_up(variables, table) : "";
	value->is_guess = guesses(variables) != before;
	return value->text;
}

static bool condition_holds(rf_nginx_variables *variables, const struct rf_directive *condition);

/* Evaluates a `set` as things stood when the probe passed it. */
static void run_assignment(rf_nginx_variables *variables, size_t index)
{
	struct assignment *assignment = &g_array_index(variables->assignments, struct assignment, index);
	struct rf_nginx_uri uri = variables->uri;
	size_t in_effect = variables->in_effect, first = index;
	int before = guesses(variables);

	while (first > 0 &&
	       g_array_index(variables->assignments, struct assignment, first - 1).condition == assignment->condition)
		first--;
	variables->uri = assignment->uri;
	variables->in_effect = first;
	assignment->is_skipped = assignment->condition && !condition_holds(variables, assignment->condition);
	variables->in_effect = index;
	assignment->value.text = assignment->is_skipped ? ""
							: rf_nginx_variables_expand(variables, assignment->set->place,
										    assignment->set->words[2]);
	assignment->value.is_guess = guesses(variables) != before;
	variables->uri = uri;
	variables->in_effect = in_effect;
}

static const char *variable(rf_nginx_variables *variables, struct rf_place place, const char *name)
{
	const struct table *table = g_hash_table_lookup(variables->tables, name);
	bool is_assigned = false;

	for (size_t i = variables->assignments->len; i-- > 0;) {
		const struct assignment *assignment = &g_array_index(variables->assignments, struct assignment, i);

		if (g_ascii_strcasecmp(assignment->set->words[1] + 1, name) != 0)
			continue;
		is_assigned = true;
		if (i >= variables->in_effect)
			continue;
		if (!assignment->value.text)
			run_assignment(variables, i);
		use(variables, &assignment->value);
		if (!assignment->is_skipped)
			return assignment->value.text;
	}
	if (table)
		return mapped_value(variables, name, table);
	return is_assigned ? "" : request_variable(variables, place, name);
}

/* Returns the name of the variable at `*text`, and moves past it. */
static const char *scan_variable(rf_config *config, const char **text)
{
	bool braced = (*text)[1] == '{';
	const char *start = *text + 1 + braced;
	size_t length = strspn(start, NAME_CHARACTERS);
	g_autofree char *name = g_ascii_strdown(start, (gssize)length);

	*text = start + length + (braced && start[length] == '}');
	return rf_config_intern(config, name);
}

GPtrArray *rf_nginx_variable_names(rf_config *config, const char *text)
{
	GPtrArray *names = rf_config_list(config);

	while ((text = strchr(text, '$')))
		g_ptr_array_add(names, (void *)scan_variable(config, &text));
	return names;
}

/* NULL unless the text is one variable and no more, as most are. Each probe expands the same texts again. */
static const char *sole_name(const rf_nginx_variables *variables, const char *text)
{
	const char *name = g_hash_table_lookup(variables->sole_names, text), *rest = text;

	if (name || *text != '$')
		return name;
	name = scan_variable(variables->config, &rest);
	if (*rest)
		return NULL;
	g_hash_table_insert(variables->sole_names, (void *)rf_config_intern(variables->config, text), (void *)name);
	return name;
}

static const char *join_parts(rf_nginx_variables *variables, struct rf_place place, const char *text)
{
	g_autoptr(GString) value = g_string_new(NULL);

	while (*text && value->len <= MOST_VALUE_BYTES) {
		if (*text == '$')
			g_string_append(value, variable(variables, place, scan_variable(variables->config, &text)));
		else
			g_string_append_c(value, *text++);
	}
	return value->len > MOST_VALUE_BYTES ? "" : rf_config_intern(variables->config, value->str);
}

const char *rf_nginx_variables_expand(rf_nginx_variables *variables, struct rf_place place, const char *text)
{
	if (!strchr(text, '$'))
		return text;
	if (variables->depth >= RF_CONFIG_MAX_DEPTH) {
		rf_probe_cannot_tell(variables->probe, place, "variables that depend on so many others");
		return "";
	}
	const char *name = sole_name(variables, text);

	variables->depth++;
	const char *value = name ? variable(variables, place, name) : join_parts(variables, place, text);
	variables->depth--;
	return strlen(value) > MOST_VALUE_BYTES ? "" : value;
}

void rf_nginx_variables_report(const rf_nginx_variables *variables, const GPtrArray *logged)
{
	for (size_t i = 0; i < variables->mapped_names->len; i++) {
		const char *name = variables->mapped_names->pdata[i];
		const struct value *value = g_hash_table_lookup(variables->mapped, name);

		if (rf_list_has(logged, name))
			rf_probe_log_value(variables->probe, name, value->text);
		rf_probe_derive(variables->probe, rf_config_concat(variables->config, "$", name, ""), value->text);
	}
}

const GPtrArray *rf_nginx_variables_captures(const rf_nginx_variables *variables)
{
	return variables->captures;
}

/* The words between the parentheses of an `if`, which may touch those words or stand apart. */
static GPtrArray *condition_words(const struct rf_directive *condition)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 1; i < condition->word_count; i++) {
		const char *word = condition->words[i];
		size_t opens = i == 1 && *word == '(', length = strlen(word);
		size_t closes = i + 1 == condition->word_count && length > opens && word[length - 1] == ')';

		if (length > opens + closes || length == 0)
			g_ptr_array_add(words, g_strndup(word + opens, length - opens - closes));
	}
	return words;
}

static bool condition_holds(rf_nginx_variables *variables, const struct rf_directive *condition)
{
	g_autoptr(GPtrArray) words = condition_words(condition);
	struct rf_place place = condition->place;

	/* As with try_files, the file is taken to be missing. */
	if (words->len == 2 && g_regex_match_simple("^!?-[fdex]$", words->pdata[0], G_REGEX_RAW, 0)) {
		assume(variables, place, "the policy takes every request here as finding no such file");
		return *(char *)words->pdata[0] == '!';
	}
	if ((words->len != 1 && words->len != 3) || *(char *)words->pdata[0] != '$')
		return rf_probe_cannot_tell(variables->probe, place, "this condition");
	const char *value = rf_nginx_variables_expand(variables, place, words->pdata[0]);
	if (words->len == 1)
		return !RF_ONE_OF(value, "", "0");
	const char *relation = words->pdata[1], *operand = words->pdata[2];
	const char *regex = rf_config_printf(variables->config, "%s%s", strchr(relation, '*') ? "(?i)" : "", operand);
	bool is_equality = strchr(relation, '=');

	note_query(variables, place, words->pdata[0], is_equality ? NULL : regex);
	operand = is_equality ? rf_nginx_variables_expand(variables, place, operand) : operand;
	if (!rf_value_is_literal(operand))
		return rf_probe_cannot_tell(variables->probe, place, "one part of a request against another");
	bool holds = is_equality ? rf_probe_equals(variables->probe, place, value, operand)
				 : rf_probe_matches(variables->probe, place, value, regex);
	return holds != (*relation == '!');
}

enum rf_tristate rf_nginx_variables_test(rf_nginx_variables *variables, const struct rf_directive *condition)
{
	int before = guesses(variables);
	bool holds = condition_holds(variables, condition);

	return guesses(variables) != before ? RF_MAYBE : holds ? RF_YES : RF_NO;
}
