/* Finds every kind of request that a configuration tells apart, and the limits that each kind meets. */
#include "gateway/import/explore.h"

#include "gateway/config/networks.h"

#define MOST_STEPS 20000000
#define MOST_TESTS 2000 /* on the way to one leaf */
#define MOST_REQUEST_CLASSES 5000 /* of one method */
#define IDENTITY_WORDS "key|token|auth|user(?!-agent)|consumer|client|account|tenant"

static const GPtrArray *choices_of(struct rf_exploration *exploration, const char *source)
{
	const GPtrArray *known = source ? g_hash_table_lookup(exploration->choices, source) : NULL;

	return known ? known : rf_config_list(exploration->config);
}

/* Every key of the look-ups, once, but for the empty one. */
static GPtrArray *listed_keys(rf_config *config, const GPtrArray *known)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *keys = rf_config_list(config);

	for (size_t i = 0; i < known->len; i++) {
		const GPtrArray *listed = ((const struct rf_choices *)known->pdata[i])->keys;
		for (size_t k = 0; k < listed->len; k++)
			if (*(const char *)listed->pdata[k] && g_hash_table_add(seen, listed->pdata[k]))
				g_ptr_array_add(keys, listed->pdata[k]);
	}
	return keys;
}

static struct rf_caller_class *add_caller_kind(struct rf_exploration *exploration)
{
	struct rf_caller_class *kind = rf_config_new0(exploration->config, struct rf_caller_class);

	kind->names = rf_config_list(exploration->config);
	g_ptr_array_add(exploration->callers, kind);
	return kind;
}

static void offer_label(struct rf_caller_class *kind, const char *outcome)
{
	if (!kind->label && outcome && g_ascii_isalpha(*outcome) && rf_value_is_known(outcome))
		kind->label = outcome;
}

static void sort_callers(struct rf_exploration *exploration)
{
	const GPtrArray *known = choices_of(exploration, exploration->caller);
	const GPtrArray *names = listed_keys(exploration->config, known);
	GHashTable *kinds = rf_config_table(exploration->config);

	exploration->callers = rf_config_list(exploration->config);
	struct rf_caller_class *unlisted = add_caller_kind(exploration);
	if (exploration->caller)
		add_caller_kind(exploration);
	for (size_t i = 0; i < known->len; i++)
		offer_label(unlisted, ((const struct rf_choices *)known->pdata[i])->otherwise);
	for (size_t n = 0; n < names->len && exploration->steps < MOST_STEPS; n++) {
		g_autoptr(GString) outcomes = g_string_new(NULL);
		struct rf_caller_class found = { 0 };
		for (size_t i = 0; i < known->len; i++, exploration->steps++) {
			const struct rf_choices *choices = known->pdata[i];
			const char *outcome = g_hash_table_lookup(choices->outcomes, names->pdata[n]);
			if (outcome)
				g_string_append_printf(outcomes, "%zu=%s\n", i, outcome);
			offer_label(&found, outcome);
		}
		struct rf_caller_class *kind = g_hash_table_lookup(kinds, outcomes->str);
		if (!kind) {
			kind = add_caller_kind(exploration);
			kind->label = found.label;
			g_hash_table_insert(kinds, (void *)rf_config_printf(exploration->config, "%s", outcomes->str),
					    kind);
		}
		g_ptr_array_add(kind->names, names->pdata[n]);
	}
}

static void list_networks(struct rf_exploration *exploration, const GPtrArray *known)
{
	const GPtrArray *keys = listed_keys(exploration->config, known);
	GHashTable *by_bits = rf_config_table(exploration->config);

	exploration->networks = rf_config_list(exploration->config);
	for (size_t i = 0; i < keys->len; i++) {
		const char *bits = rf_network_bits(exploration->config, keys->pdata[i]);
		if (!bits || g_hash_table_contains(by_bits, bits))
			continue;
		struct rf_listed_network *network = rf_config_new0(exploration->config, struct rf_listed_network);
		*network = (struct rf_listed_network){ keys->pdata[i], bits };
		g_hash_table_insert(by_bits, (void *)bits, network);
		g_ptr_array_add(exploration->networks, network);
	}
	for (size_t i = 0; i < exploration->networks->len; i++) {
		struct rf_listed_network *network = exploration->networks->pdata[i];
		network->within = rf_network_find(by_bits, network->bits, strlen(network->bits) - 1);
	}
}

static void sort_addresses(struct rf_exploration *exploration)
{
	const GPtrArray *known = choices_of(exploration, RF_ADDRESS);
	GHashTable *kinds = rf_config_table(exploration->config);

	list_networks(exploration, known);
	exploration->addresses = rf_config_list(exploration->config);
	g_ptr_array_add(exploration->addresses, NULL);
	for (size_t n = 0; n < exploration->networks->len && exploration->steps < MOST_STEPS; n++) {
		struct rf_listed_network *network = exploration->networks->pdata[n];
		g_autoptr(GString) outcomes = g_string_new(NULL);
		for (size_t i = 0; i < known->len; i++, exploration->steps += 10) {
			const char *outcome = rf_choose_network(exploration->config, known->pdata[i], network);
			if (outcome)
				g_string_append_printf(outcomes, "%zu=%s\n", i, outcome);
		}
		const struct rf_listed_network *alike = g_hash_table_lookup(kinds, outcomes->str);
		network->kind = alike ? alike->kind : exploration->addresses->len;
		if (alike)
			continue;
		g_hash_table_insert(kinds, (void *)rf_config_printf(exploration->config, "%s", outcomes->str), network);
		g_ptr_array_add(exploration->addresses, network);
	}
}

static void list_methods(struct rf_exploration *exploration)
{
	static const char *const usual[] = { "UNLISTED", "GET",	   "HEAD",    "POST",	 "PUT",
					     "PATCH",	 "DELETE", "OPTIONS", "CONNECT", "TRACE" };
	const GPtrArray *keys = listed_keys(exploration->config, choices_of(exploration, RF_METHOD));

	exploration->methods = rf_config_list(exploration->config);
	for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
		g_ptr_array_add(exploration->methods, (void *)usual[i]);
	for (size_t i = 0; i < keys->len && exploration->methods->len <= RF_MOST_KINDS; i++)
		if (!rf_list_has(exploration->methods, keys->pdata[i]))
			g_ptr_array_add(exploration->methods, keys->pdata[i]);
}

/* Branches on each test that the probes leave open, the passing side first. False past the bounds. */
static bool explore(struct rf_exploration *exploration, size_t method, GPtrArray *request_classes)
{
	g_autoptr(GArray) matches = g_array_new(false, false, sizeof(struct rf_match));
	rf_probe probe = { exploration, .method = method, .matches = matches };

	exploration->open = NULL;
	for (probe.caller = 0; probe.caller < exploration->callers->len && !exploration->open; probe.caller++)
		for (probe.address = 0;
		     probe.address < exploration->addresses->len && exploration->steps++ < MOST_STEPS; probe.address++)
			exploration->decide(exploration->context, &probe);
	if (exploration->steps >= MOST_STEPS || request_classes->len >= MOST_REQUEST_CLASSES ||
	    exploration->passed->len + exploration->failed->len >= MOST_TESTS)
		return false;
	struct rf_path_test *test = exploration->open;
	if (!test) {
		struct rf_request_class *request_class = rf_config_new0(exploration->config, struct rf_request_class);
		*request_class = (struct rf_request_class){ UINT64_C(1) << method, rf_config_list(exploration->config),
							    g_array_ref(matches) };
		rf_config_keep(exploration->config, matches, (GDestroyNotify)g_array_unref);
		g_ptr_array_extend(request_class->passed, exploration->passed, NULL, NULL);
		g_ptr_array_add(request_classes, request_class);
		return true;
	}
	bool within_bounds = true;
	for (test->assumed = RF_YES; within_bounds && test->assumed <= RF_NO; test->assumed++) {
		GPtrArray *side = test->assumed == RF_YES ? exploration->passed : exploration->failed;
		g_ptr_array_add(side, test);
		within_bounds = explore(exploration, method, request_classes);
		g_ptr_array_remove_index(side, side->len - 1);
	}
	test->assumed = RF_OPEN;
	return within_bounds;
}

bool rf_request_classes_match_alike(const struct rf_request_class *a, const struct rf_request_class *b)
{
	return a->matches->len == b->matches->len &&
	       (a->matches->len == 0 ||
		memcmp(a->matches->data, b->matches->data, a->matches->len * sizeof(struct rf_match)) == 0);
}

/* Whether the requests of `leaf` would all, none or maybe be taken by `later`. */
static enum rf_tristate falls_to(const struct rf_request_class *request_class, const struct rf_request_class *later)
{
	enum rf_tristate answer = request_class->methods & ~later->methods ? RF_OPEN : RF_YES;

	if (!(request_class->methods & later->methods))
		return RF_NO;
	for (size_t i = 0; i < later->passed->len && answer != RF_NO; i++) {
		enum rf_tristate passes = rf_path_answer(request_class->passed, later->passed->pdata[i]);
		answer = passes == RF_YES ? answer : passes;
	}
	return answer;
}

/* Drops each leaf whose requests would meet the same limits without it. */
static void prune(GPtrArray *request_classes)
{
	for (unsigned i = request_classes->len - 1; i-- > 0;) {
		for (size_t later = i + 1; later < request_classes->len; later++) {
			enum rf_tristate falls = falls_to(request_classes->pdata[i], request_classes->pdata[later]);
			if (falls != RF_NO &&
			    !rf_request_classes_match_alike(request_classes->pdata[i], request_classes->pdata[later]))
				break;
			if (falls == RF_YES) {
				g_ptr_array_remove_index(request_classes, i);
				break;
			}
		}
	}
}

static bool ends_with(const GPtrArray *a, const GPtrArray *b)
{
	bool same = a->len >= b->len;

	for (size_t i = 0; same && i < b->len; i++) {
		const struct rf_request_class *one = a->pdata[a->len - b->len + i], *other = b->pdata[i];
		same = rf_request_classes_match_alike(one, other) && one->passed->len == other->passed->len;
		for (size_t t = 0; same && t < one->passed->len; t++)
			same = one->passed->pdata[t] == other->passed->pdata[t];
	}
	return same;
}

static bool same_request_classes(const GPtrArray *a, const GPtrArray *b)
{
	return a->len == b->len && ends_with(a, b);
}

/* Methods with the same leaves share them. Those of the unlisted method come last, and take every method. */
static void join_methods(struct rf_exploration *exploration, const GPtrArray *by_method)
{
	uint64_t done = 0;

	exploration->request_classes = rf_config_list(exploration->config);
	for (size_t turn = 1; turn <= by_method->len; turn++) {
		size_t method = turn % by_method->len;
		GPtrArray *request_classes = by_method->pdata[method];
		uint64_t alike = 0;
		for (size_t other = 0; other < by_method->len; other++)
			alike |= (uint64_t)same_request_classes(request_classes, by_method->pdata[other]) << other;
		if (method != RF_UNLISTED && (alike & (done | 1)))
			continue;
		done |= alike;
		const GPtrArray *last = by_method->pdata[RF_UNLISTED];
		size_t own = request_classes->len -
			     (method != RF_UNLISTED && ends_with(request_classes, last) ? last->len : 0);
		for (size_t i = 0; i < own; i++) {
			((struct rf_request_class *)request_classes->pdata[i])->methods =
				method == RF_UNLISTED ? RF_EVERY : alike;
			g_ptr_array_add(exploration->request_classes, request_classes->pdata[i]);
		}
	}
	prune(exploration->request_classes);
}

/* A look-up that is met on the way makes new kinds, so the whole is done again until none is new. */
static bool explore_all(struct rf_exploration *exploration)
{
	GPtrArray *by_method;

	do {
		exploration->learned = false;
		g_hash_table_remove_all(exploration->reached);
		sort_callers(exploration);
		sort_addresses(exploration);
		list_methods(exploration);
		if (exploration->addresses->len > RF_MOST_KINDS || exploration->methods->len > RF_MOST_KINDS)
			return false;
		by_method = rf_config_list(exploration->config);
		exploration->asked_method = false;
		for (size_t method = 0; method < exploration->methods->len && (!method || exploration->asked_method);
		     method++) {
			g_ptr_array_add(by_method, rf_config_list(exploration->config));
			if (!explore(exploration, method, by_method->pdata[method]))
				return false;
			prune(by_method->pdata[method]);
		}
	} while (exploration->learned);
	join_methods(exploration, by_method);
	return true;
}

static const char *first_identity(const GPtrArray *sources, const char *words)
{
	for (size_t i = 0; i < sources->len; i++)
		if (rf_source_is_identity(sources->pdata[i]) &&
		    g_regex_match_simple(words, sources->pdata[i], G_REGEX_RAW, 0))
			return sources->pdata[i];
	return NULL;
}

/* Tries each field as the caller, to see every key; then takes the likeliest of those in the keys. */
static bool find_caller(struct rf_exploration *exploration)
{
	const char *named = exploration->import->request->key;

	exploration->caller = NULL;
	g_ptr_array_set_size(exploration->looked_up, 0);
	if (!explore_all(exploration))
		return false;
	for (size_t i = 0; i < exploration->looked_up->len; i++) {
		exploration->caller = exploration->looked_up->pdata[i];
		if (!explore_all(exploration))
			return false;
	}
	const char *caller =
		named ? rf_key_source(exploration->config, named) : first_identity(exploration->keyed, IDENTITY_WORDS);
	caller = caller ? caller : first_identity(exploration->keyed, "");
	caller = caller ? caller : first_identity(exploration->looked_up, IDENTITY_WORDS);
	exploration->caller = caller && rf_source_is_identity(caller) ? caller : NULL;
	return true;
}

/* Without a host from the user, the first that has a limit. */
static bool find_host(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;

	if (import->request->host || import->hosts->len == 0) {
		import->host = import->request->host ? import->request->host : "";
		return find_caller(exploration);
	}
	for (size_t i = 0; i < import->hosts->len && g_hash_table_size(exploration->uses) == 0; i++) {
		import->host = import->hosts->pdata[i];
		if (!find_caller(exploration))
			return false;
	}
	return true;
}

static void report_unreached(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;
	bool several = import->hosts->len > 1;

	for (size_t i = 0; i < import->expected->len; i++) {
		struct rf_place place = g_array_index(import->expected, struct rf_place, i);
		if (g_hash_table_contains(exploration->reached, rf_place_words(exploration->config, place)) ||
		    rf_config_noted(exploration->config, place))
			continue;
		rf_config_note(exploration->config, place,
			       "this limit is left out: no request%s%s was found to meet it",
			       several ? " for the host " : "", several ? import->host : "");
	}
	if (!several || import->request->host || g_hash_table_size(exploration->uses) == 0)
		return;
	g_autoptr(GString) others = g_string_new(NULL);
	for (size_t i = 0; i < import->hosts->len; i++)
		if (import->hosts->pdata[i] != import->host)
			g_string_append_printf(others, "%s%s", others->len ? ", " : "",
					       (char *)import->hosts->pdata[i]);
	rf_config_note(exploration->config, (struct rf_place){ import->request->paths[0] },
		       "the policy is for the host %s; the limits of %s may differ (import those with --host)",
		       import->host, others->str);
}

bool rf_explore(struct rf_import *import, rf_decide *decide, void *context, GError **error)
{
	rf_config *config = import->config;
	struct rf_exploration exploration = {
		import,
		config,
		decide,
		context,
		.looked_up = rf_config_list(config),
		.keyed = rf_config_list(config),
		.choices = rf_config_table(config),
		.tests = rf_config_table(config),
		.uses = rf_config_table(config),
		.regexes = rf_config_table(config),
		.reached = rf_config_table(config),
		.passed = rf_config_list(config),
		.failed = rf_config_list(config),
	};
	const char *path = import->request->paths[0], *host = import->request->host;

	if (host && import->hosts->len && !rf_list_has(import->hosts, host))
		rf_config_note(config, (struct rf_place){ path },
			       "no rule names the host %s itself; the first named is %s", host,
			       (char *)import->hosts->pdata[0]);
	exploration.final = find_host(&exploration);
	if (!exploration.final || !explore_all(&exploration))
		return rf_fail_at(error, path, 0,
				  "its rules tell too many kinds of request apart for a policy (import a copy without "
				  "the routes and conditions that do not limit)");
	rf_build_policy(&exploration);
	report_unreached(&exploration);
	return true;
}
