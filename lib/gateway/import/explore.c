/*
 * Finds every class of request that a gateway's configuration tells apart, and the limits that apply to each. It does
 * so by running the importer on probes, which are imagined requests (see gateway/import/probe.h).
 */
#include "gateway/config/networks.h"
#include "gateway/import/internal.h"

#define MOST_STEPS 20000000
#define MOST_TESTS 2000 /* assumed on one branch */
#define MOST_REQUEST_CLASSES 5000 /* of one method */
#define IDENTITY_WORDS "key|token|auth|user(?!-agent)|consumer|client|account|tenant"

static const GPtrArray *lookups_of(struct rf_exploration *exploration, const char *attribute)
{
	const GPtrArray *lookups = attribute ? g_hash_table_lookup(exploration->lookups, attribute) : NULL;

	return lookups ? lookups : rf_config_list(exploration->config);
}

/* Lists each key of the look-ups once, but not the empty key. */
static GPtrArray *listed_keys(rf_config *config, const GPtrArray *lookups)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *keys = rf_config_list(config);

	for (size_t i = 0; i < lookups->len; i++) {
		const GPtrArray *listed = ((const struct rf_lookup *)lookups->pdata[i])->keys;
		for (size_t k = 0; k < listed->len; k++)
			if (*(const char *)listed->pdata[k] && g_hash_table_add(seen, listed->pdata[k]))
				g_ptr_array_add(keys, listed->pdata[k]);
	}
	return keys;
}

static struct rf_caller_class *add_caller_class(struct rf_exploration *exploration)
{
	struct rf_caller_class *caller_class = rf_config_new0(exploration->config, struct rf_caller_class);

	caller_class->names = rf_config_list(exploration->config);
	g_ptr_array_add(exploration->caller_classes, caller_class);
	return caller_class;
}

static void offer_label(struct rf_caller_class *caller_class, const char *result)
{
	if (!caller_class->label && result && g_ascii_isalpha(*result) && rf_value_is_literal(result))
		caller_class->label = result;
}

/* Puts the callers that the look-ups list into classes, by the results that they get. */
static void classify_callers(struct rf_exploration *exploration)
{
	const GPtrArray *lookups = lookups_of(exploration, exploration->caller_attribute);
	const GPtrArray *names = listed_keys(exploration->config, lookups);
	GHashTable *by_results = rf_config_table(exploration->config);

	exploration->caller_classes = rf_config_list(exploration->config);
	struct rf_caller_class *unlisted = add_caller_class(exploration);
	if (exploration->caller_attribute)
		add_caller_class(exploration);
	for (size_t i = 0; i < lookups->len; i++)
		offer_label(unlisted, ((const struct rf_lookup *)lookups->pdata[i])->otherwise);
	for (size_t n = 0; n < names->len && exploration->steps < MOST_STEPS; n++) {
		g_autoptr(GString) results = g_string_new(NULL);
		struct rf_caller_class found = { 0 };
		for (size_t i = 0; i < lookups->len; i++, exploration->steps++) {
			const struct rf_lookup *lookup = lookups->pdata[i];
			const char *result = g_hash_table_lookup(lookup->results, names->pdata[n]);
			if (result)
				g_string_append_printf(results, "%zu=%s\n", i, result);
			offer_label(&found, result);
		}
		struct rf_caller_class *caller_class = g_hash_table_lookup(by_results, results->str);
		if (!caller_class) {
			caller_class = add_caller_class(exploration);
			caller_class->label = found.label;
			g_hash_table_insert(by_results,
					    (void *)rf_config_printf(exploration->config, "%s", results->str),
					    caller_class);
		}
		g_ptr_array_add(caller_class->names, names->pdata[n]);
	}
}

static void list_networks(struct rf_exploration *exploration, const GPtrArray *lookups)
{
	const GPtrArray *keys = listed_keys(exploration->config, lookups);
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
		network->parent = rf_network_find(by_bits, network->bits, strlen(network->bits) - 1);
	}
}

/* Puts the networks that the look-ups list into classes, by the results that they get. */
static void classify_addresses(struct rf_exploration *exploration)
{
	const GPtrArray *lookups = lookups_of(exploration, RF_ADDRESS);
	GHashTable *by_results = rf_config_table(exploration->config);

	list_networks(exploration, lookups);
	exploration->address_classes = rf_config_list(exploration->config);
	g_ptr_array_add(exploration->address_classes, NULL);
	for (size_t n = 0; n < exploration->networks->len && exploration->steps < MOST_STEPS; n++) {
		struct rf_listed_network *network = exploration->networks->pdata[n];
		g_autoptr(GString) results = g_string_new(NULL);
		for (size_t i = 0; i < lookups->len; i++, exploration->steps += 10) {
			const char *result = rf_look_up_network(exploration->config, lookups->pdata[i], network);
			if (result)
				g_string_append_printf(results, "%zu=%s\n", i, result);
		}
		const struct rf_listed_network *alike = g_hash_table_lookup(by_results, results->str);
		network->address_class = alike ? alike->address_class : exploration->address_classes->len;
		if (alike)
			continue;
		g_hash_table_insert(by_results, (void *)rf_config_printf(exploration->config, "%s", results->str),
				    network);
		g_ptr_array_add(exploration->address_classes, network);
	}
}

/* The first method stands for every method that is not in the list. */
static void list_methods(struct rf_exploration *exploration)
{
	static const char *const standard[] = { "UNLISTED", "GET",    "HEAD",	 "POST",    "PUT",
						"PATCH",    "DELETE", "OPTIONS", "CONNECT", "TRACE" };
	const GPtrArray *keys = listed_keys(exploration->config, lookups_of(exploration, RF_METHOD));

	exploration->methods = rf_config_list(exploration->config);
	for (size_t i = 0; i < G_N_ELEMENTS(standard); i++)
		g_ptr_array_add(exploration->methods, (void *)standard[i]);
	for (size_t i = 0; i < keys->len && exploration->methods->len <= RF_MOST_CLASSES; i++)
		if (!rf_list_has(exploration->methods, keys->pdata[i]))
			g_ptr_array_add(exploration->methods, keys->pdata[i]);
}

/*
 * Runs a probe for each class of caller and of address, under the current assumptions about the path. If the importer
 * asks for a path test that they do not decide, it recurses: first the test passes, then it fails. Otherwise this
 * branch is a request class. Returns false if the work exceeds its bounds.
 */
static bool explore(struct rf_exploration *exploration, size_t method, GPtrArray *request_classes)
{
	g_autoptr(GArray) matches = g_array_new(false, false, sizeof(struct rf_match));
	rf_probe probe = { exploration, .method = method, .matches = matches };

	exploration->undecided = NULL;
	for (probe.caller_class = 0; probe.caller_class < exploration->caller_classes->len && !exploration->undecided;
	     probe.caller_class++)
		for (probe.address_class = 0;
		     probe.address_class < exploration->address_classes->len && exploration->steps++ < MOST_STEPS;
		     probe.address_class++)
			exploration->decide(exploration->context, &probe);
	if (exploration->steps >= MOST_STEPS || request_classes->len >= MOST_REQUEST_CLASSES ||
	    exploration->passed->len + exploration->failed->len >= MOST_TESTS)
		return false;
	struct rf_path_test *test = exploration->undecided;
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
	test->assumed = RF_MAYBE;
	return within_bounds;
}

/* Whether the requests of `request_class` would fall into the class `later`, if the former were dropped. */
static enum rf_tristate is_taken_by(const struct rf_request_class *request_class, const struct rf_request_class *later)
{
	enum rf_tristate answer = request_class->methods & ~later->methods ? RF_MAYBE : RF_YES;

	if (!(request_class->methods & later->methods))
		return RF_NO;
	for (size_t i = 0; i < later->passed->len && answer != RF_NO; i++) {
		enum rf_tristate passes = rf_path_answer(request_class->passed, later->passed->pdata[i]);
		answer = passes == RF_YES ? answer : passes;
	}
	return answer;
}

/* Drops each class whose requests would get the same limits from the classes after it. */
static void prune(GPtrArray *request_classes)
{
	for (unsigned i = request_classes->len - 1; i-- > 0;) {
		for (size_t later = i + 1; later < request_classes->len; later++) {
			enum rf_tristate taken = is_taken_by(request_classes->pdata[i], request_classes->pdata[later]);
			if (taken != RF_NO &&
			    !rf_request_classes_match_alike(request_classes->pdata[i], request_classes->pdata[later]))
				break;
			if (taken == RF_YES) {
				g_ptr_array_remove_index(request_classes, i);
				break;
			}
		}
	}
}

/* Whether the list of request classes `a` ends with the classes of `b`. */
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

/*
 * Merges the methods' lists of request classes into one, in which methods with equal lists share their classes. The
 * classes of the unlisted method come last, and match every method.
 */
static void merge_methods(struct rf_exploration *exploration, const GPtrArray *by_method)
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
				method == RF_UNLISTED ? RF_ALL_METHODS : alike;
			g_ptr_array_add(exploration->request_classes, request_classes->pdata[i]);
		}
	}
	prune(exploration->request_classes);
}

/* Explores every method. A look-up that is first seen on the way may split classes, so it repeats until none is new. */
static bool explore_all(struct rf_exploration *exploration)
{
	GPtrArray *by_method;

	do {
		exploration->found_new_lookup = false;
		g_hash_table_remove_all(exploration->reached);
		classify_callers(exploration);
		classify_addresses(exploration);
		list_methods(exploration);
		if (exploration->address_classes->len > RF_MOST_CLASSES || exploration->methods->len > RF_MOST_CLASSES)
			return false;
		by_method = rf_config_list(exploration->config);
		exploration->method_was_read = false;
		for (size_t method = 0; method < exploration->methods->len && (!method || exploration->method_was_read);
		     method++) {
			g_ptr_array_add(by_method, rf_config_list(exploration->config));
			if (!explore(exploration, method, by_method->pdata[method]))
				return false;
			prune(by_method->pdata[method]);
		}
	} while (exploration->found_new_lookup);
	merge_methods(exploration, by_method);
	return true;
}

static const char *first_matching_identity(const GPtrArray *attributes, const char *words)
{
	for (size_t i = 0; i < attributes->len; i++)
		if (rf_attribute_is_identity(attributes->pdata[i]) &&
		    g_regex_match_simple(words, attributes->pdata[i], G_REGEX_RAW, 0))
			return attributes->pdata[i];
	return NULL;
}

/*
 * Chooses the attribute that names the caller. Each candidate is explored as the caller first, to reveal every key.
 * Then --key wins, or else the likeliest attribute in the keys.
 */
static bool find_caller(struct rf_exploration *exploration)
{
	const char *named = exploration->import->request->key;

	exploration->caller_attribute = NULL;
	g_ptr_array_set_size(exploration->identities_read, 0);
	if (!explore_all(exploration))
		return false;
	for (size_t i = 0; i < exploration->identities_read->len; i++) {
		exploration->caller_attribute = exploration->identities_read->pdata[i];
		if (!explore_all(exploration))
			return false;
	}
	const char *caller = named ? rf_parse_attribute(exploration->config, named)
				   : first_matching_identity(exploration->key_attributes, IDENTITY_WORDS);
	caller = caller ? caller : first_matching_identity(exploration->key_attributes, "");
	caller = caller ? caller : first_matching_identity(exploration->identities_read, IDENTITY_WORDS);
	exploration->caller_attribute = caller && rf_attribute_is_identity(caller) ? caller : NULL;
	return true;
}

/* Chooses the host, and its caller's attribute. Without --host, it is the first host that has a limit. */
static bool find_host(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;

	if (import->request->host || import->hosts->len == 0) {
		import->host = import->request->host ? import->request->host : "";
		return find_caller(exploration);
	}
	for (size_t i = 0; i < import->hosts->len && g_hash_table_size(exploration->applied_limits) == 0; i++) {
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
	if (!several || import->request->host || g_hash_table_size(exploration->applied_limits) == 0)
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
		.identities_read = rf_config_list(config),
		.key_attributes = rf_config_list(config),
		.lookups = rf_config_table(config),
		.tests = rf_config_table(config),
		.applied_limits = rf_config_table(config),
		.regex_lookups = rf_config_table(config),
		.reached = rf_config_table(config),
		.passed = rf_config_list(config),
		.failed = rf_config_list(config),
	};
	const char *path = import->request->paths[0], *host = import->request->host;

	if (host && import->hosts->len && !rf_list_has(import->hosts, host))
		rf_config_note(config, (struct rf_place){ path },
			       "no rule names the host %s itself; the first named is %s", host,
			       (char *)import->hosts->pdata[0]);
	exploration.is_final_run = find_host(&exploration);
	if (!exploration.is_final_run || !explore_all(&exploration))
		return rf_fail_at(error, path, 0,
				  "its rules tell too many kinds of request apart for a policy (import a copy without "
				  "the routes and conditions that do not limit)");
	rf_build_policy(&exploration);
	report_unreached(&exploration);
	return true;
}
