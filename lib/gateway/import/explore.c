/* Finds every kind of request that a configuration tells apart, and the limits that each kind meets. */
#include "gateway/import/explore.h"

#include "gateway/config/networks.h"

#define MOST_STEPS 20000000
#define MOST_TESTS 2000 /* on the way to one leaf */
#define MOST_LEAVES 5000 /* of one method */
#define IDENTITY_WORDS "key|token|auth|user(?!-agent)|consumer|client|account|tenant"

static const GPtrArray *choices_of(struct rf_inquiry *inquiry, const char *source)
{
	const GPtrArray *known = source ? g_hash_table_lookup(inquiry->choices, source) : NULL;

	return known ? known : rf_config_list(inquiry->config);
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

static struct rf_caller_kind *add_caller_kind(struct rf_inquiry *inquiry)
{
	struct rf_caller_kind *kind = rf_config_new0(inquiry->config, struct rf_caller_kind);

	kind->names = rf_config_list(inquiry->config);
	g_ptr_array_add(inquiry->callers, kind);
	return kind;
}

static void offer_label(struct rf_caller_kind *kind, const char *outcome)
{
	if (!kind->label && outcome && g_ascii_isalpha(*outcome) && rf_value_is_known(outcome))
		kind->label = outcome;
}

static void sort_callers(struct rf_inquiry *inquiry)
{
	const GPtrArray *known = choices_of(inquiry, inquiry->caller);
	const GPtrArray *names = listed_keys(inquiry->config, known);
	GHashTable *kinds = rf_config_table(inquiry->config);

	inquiry->callers = rf_config_list(inquiry->config);
	struct rf_caller_kind *unlisted = add_caller_kind(inquiry);
	if (inquiry->caller)
		add_caller_kind(inquiry);
	for (size_t i = 0; i < known->len; i++)
		offer_label(unlisted, ((const struct rf_choices *)known->pdata[i])->otherwise);
	for (size_t n = 0; n < names->len && inquiry->steps < MOST_STEPS; n++) {
		g_autoptr(GString) outcomes = g_string_new(NULL);
		struct rf_caller_kind found = { 0 };
		for (size_t i = 0; i < known->len; i++, inquiry->steps++) {
			const struct rf_choices *choices = known->pdata[i];
			const char *outcome = g_hash_table_lookup(choices->outcomes, names->pdata[n]);
			if (outcome)
				g_string_append_printf(outcomes, "%zu=%s\n", i, outcome);
			offer_label(&found, outcome);
		}
		struct rf_caller_kind *kind = g_hash_table_lookup(kinds, outcomes->str);
		if (!kind) {
			kind = add_caller_kind(inquiry);
			kind->label = found.label;
			g_hash_table_insert(kinds, (void *)rf_config_printf(inquiry->config, "%s", outcomes->str),
					    kind);
		}
		g_ptr_array_add(kind->names, names->pdata[n]);
	}
}

static void list_networks(struct rf_inquiry *inquiry, const GPtrArray *known)
{
	const GPtrArray *keys = listed_keys(inquiry->config, known);
	GHashTable *by_bits = rf_config_table(inquiry->config);

	inquiry->networks = rf_config_list(inquiry->config);
	for (size_t i = 0; i < keys->len; i++) {
		const char *bits = rf_network_bits(inquiry->config, keys->pdata[i]);
		if (!bits || g_hash_table_contains(by_bits, bits))
			continue;
		struct rf_network *network = rf_config_new0(inquiry->config, struct rf_network);
		*network = (struct rf_network){ keys->pdata[i], bits };
		g_hash_table_insert(by_bits, (void *)bits, network);
		g_ptr_array_add(inquiry->networks, network);
	}
	for (size_t i = 0; i < inquiry->networks->len; i++) {
		struct rf_network *network = inquiry->networks->pdata[i];
		network->within = rf_network_find(by_bits, network->bits, strlen(network->bits) - 1);
	}
}

static void sort_addresses(struct rf_inquiry *inquiry)
{
	const GPtrArray *known = choices_of(inquiry, RF_ADDRESS);
	GHashTable *kinds = rf_config_table(inquiry->config);

	list_networks(inquiry, known);
	inquiry->addresses = rf_config_list(inquiry->config);
	g_ptr_array_add(inquiry->addresses, NULL);
	for (size_t n = 0; n < inquiry->networks->len && inquiry->steps < MOST_STEPS; n++) {
		struct rf_network *network = inquiry->networks->pdata[n];
		g_autoptr(GString) outcomes = g_string_new(NULL);
		for (size_t i = 0; i < known->len; i++, inquiry->steps += 10) {
			const char *outcome = rf_choose_network(inquiry->config, known->pdata[i], network);
			if (outcome)
				g_string_append_printf(outcomes, "%zu=%s\n", i, outcome);
		}
		const struct rf_network *alike = g_hash_table_lookup(kinds, outcomes->str);
		network->kind = alike ? alike->kind : inquiry->addresses->len;
		if (alike)
			continue;
		g_hash_table_insert(kinds, (void *)rf_config_printf(inquiry->config, "%s", outcomes->str), network);
		g_ptr_array_add(inquiry->addresses, network);
	}
}

static void list_methods(struct rf_inquiry *inquiry)
{
	static const char *const usual[] = { "UNLISTED", "GET",	   "HEAD",    "POST",	 "PUT",
					     "PATCH",	 "DELETE", "OPTIONS", "CONNECT", "TRACE" };
	const GPtrArray *keys = listed_keys(inquiry->config, choices_of(inquiry, RF_METHOD));

	inquiry->methods = rf_config_list(inquiry->config);
	for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
		g_ptr_array_add(inquiry->methods, (void *)usual[i]);
	for (size_t i = 0; i < keys->len && inquiry->methods->len <= RF_MOST_KINDS; i++)
		if (!rf_list_has(inquiry->methods, keys->pdata[i]))
			g_ptr_array_add(inquiry->methods, keys->pdata[i]);
}

/* Branches on each test that the probes leave open, the passing side first. False past the bounds. */
static bool explore(struct rf_inquiry *inquiry, size_t method, GPtrArray *leaves)
{
	g_autoptr(GArray) meetings = g_array_new(false, false, sizeof(struct rf_meeting));
	rf_probe probe = { inquiry, .method = method, .meetings = meetings };

	inquiry->open = NULL;
	for (probe.caller = 0; probe.caller < inquiry->callers->len && !inquiry->open; probe.caller++)
		for (probe.address = 0; probe.address < inquiry->addresses->len && inquiry->steps++ < MOST_STEPS;
		     probe.address++)
			inquiry->decide(inquiry->context, &probe);
	if (inquiry->steps >= MOST_STEPS || leaves->len >= MOST_LEAVES ||
	    inquiry->passed->len + inquiry->failed->len >= MOST_TESTS)
		return false;
	struct rf_path_test *test = inquiry->open;
	if (!test) {
		struct rf_leaf *leaf = rf_config_new0(inquiry->config, struct rf_leaf);
		*leaf = (struct rf_leaf){ UINT64_C(1) << method, rf_config_list(inquiry->config),
					  g_array_ref(meetings) };
		rf_config_keep(inquiry->config, meetings, (GDestroyNotify)g_array_unref);
		g_ptr_array_extend(leaf->passed, inquiry->passed, NULL, NULL);
		g_ptr_array_add(leaves, leaf);
		return true;
	}
	bool within_bounds = true;
	for (test->assumed = RF_YES; within_bounds && test->assumed <= RF_NO; test->assumed++) {
		GPtrArray *side = test->assumed == RF_YES ? inquiry->passed : inquiry->failed;
		g_ptr_array_add(side, test);
		within_bounds = explore(inquiry, method, leaves);
		g_ptr_array_remove_index(side, side->len - 1);
	}
	test->assumed = RF_OPEN;
	return within_bounds;
}

bool rf_leaves_meet_alike(const struct rf_leaf *a, const struct rf_leaf *b)
{
	return a->meetings->len == b->meetings->len &&
	       (a->meetings->len == 0 ||
		memcmp(a->meetings->data, b->meetings->data, a->meetings->len * sizeof(struct rf_meeting)) == 0);
}

/* Whether the requests of `leaf` would all, none or maybe be taken by `later`. */
static enum rf_answer falls_to(const struct rf_leaf *leaf, const struct rf_leaf *later)
{
	enum rf_answer answer = leaf->methods & ~later->methods ? RF_OPEN : RF_YES;

	if (!(leaf->methods & later->methods))
		return RF_NO;
	for (size_t i = 0; i < later->passed->len && answer != RF_NO; i++) {
		enum rf_answer passes = rf_path_answer(leaf->passed, later->passed->pdata[i]);
		answer = passes == RF_YES ? answer : passes;
	}
	return answer;
}

/* Drops each leaf whose requests would meet the same limits without it. */
static void prune(GPtrArray *leaves)
{
	for (unsigned i = leaves->len - 1; i-- > 0;) {
		for (size_t later = i + 1; later < leaves->len; later++) {
			enum rf_answer falls = falls_to(leaves->pdata[i], leaves->pdata[later]);
			if (falls != RF_NO && !rf_leaves_meet_alike(leaves->pdata[i], leaves->pdata[later]))
				break;
			if (falls == RF_YES) {
				g_ptr_array_remove_index(leaves, i);
				break;
			}
		}
	}
}

static bool ends_with(const GPtrArray *a, const GPtrArray *b)
{
	bool same = a->len >= b->len;

	for (size_t i = 0; same && i < b->len; i++) {
		const struct rf_leaf *one = a->pdata[a->len - b->len + i], *other = b->pdata[i];
		same = rf_leaves_meet_alike(one, other) && one->passed->len == other->passed->len;
		for (size_t t = 0; same && t < one->passed->len; t++)
			same = one->passed->pdata[t] == other->passed->pdata[t];
	}
	return same;
}

static bool same_leaves(const GPtrArray *a, const GPtrArray *b)
{
	return a->len == b->len && ends_with(a, b);
}

/* Methods with the same leaves share them. Those of the unlisted method come last, and take every method. */
static void join_methods(struct rf_inquiry *inquiry, const GPtrArray *by_method)
{
	uint64_t done = 0;

	inquiry->leaves = rf_config_list(inquiry->config);
	for (size_t turn = 1; turn <= by_method->len; turn++) {
		size_t method = turn % by_method->len;
		GPtrArray *leaves = by_method->pdata[method];
		uint64_t alike = 0;
		for (size_t other = 0; other < by_method->len; other++)
			alike |= (uint64_t)same_leaves(leaves, by_method->pdata[other]) << other;
		if (method != RF_UNLISTED && (alike & (done | 1)))
			continue;
		done |= alike;
		const GPtrArray *last = by_method->pdata[RF_UNLISTED];
		size_t own = leaves->len - (method != RF_UNLISTED && ends_with(leaves, last) ? last->len : 0);
		for (size_t i = 0; i < own; i++) {
			((struct rf_leaf *)leaves->pdata[i])->methods = method == RF_UNLISTED ? RF_EVERY : alike;
			g_ptr_array_add(inquiry->leaves, leaves->pdata[i]);
		}
	}
	prune(inquiry->leaves);
}

/* A look-up that is met on the way makes new kinds, so the whole is done again until none is new. */
static bool explore_all(struct rf_inquiry *inquiry)
{
	GPtrArray *by_method;

	do {
		inquiry->learned = false;
		g_hash_table_remove_all(inquiry->reached);
		sort_callers(inquiry);
		sort_addresses(inquiry);
		list_methods(inquiry);
		if (inquiry->addresses->len > RF_MOST_KINDS || inquiry->methods->len > RF_MOST_KINDS)
			return false;
		by_method = rf_config_list(inquiry->config);
		inquiry->asked_method = false;
		for (size_t method = 0; method < inquiry->methods->len && (!method || inquiry->asked_method);
		     method++) {
			g_ptr_array_add(by_method, rf_config_list(inquiry->config));
			if (!explore(inquiry, method, by_method->pdata[method]))
				return false;
			prune(by_method->pdata[method]);
		}
	} while (inquiry->learned);
	join_methods(inquiry, by_method);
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
static bool find_caller(struct rf_inquiry *inquiry)
{
	const char *named = inquiry->import->request->key;

	inquiry->caller = NULL;
	g_ptr_array_set_size(inquiry->looked_up, 0);
	if (!explore_all(inquiry))
		return false;
	for (size_t i = 0; i < inquiry->looked_up->len; i++) {
		inquiry->caller = inquiry->looked_up->pdata[i];
		if (!explore_all(inquiry))
			return false;
	}
	const char *caller =
		named ? rf_key_source(inquiry->config, named) : first_identity(inquiry->keyed, IDENTITY_WORDS);
	caller = caller ? caller : first_identity(inquiry->keyed, "");
	caller = caller ? caller : first_identity(inquiry->looked_up, IDENTITY_WORDS);
	inquiry->caller = caller && rf_source_is_identity(caller) ? caller : NULL;
	return true;
}

/* Without a host from the user, the first that has a limit. */
static bool find_host(struct rf_inquiry *inquiry)
{
	struct rf_import *import = inquiry->import;

	if (import->request->host || import->hosts->len == 0) {
		import->host = import->request->host ? import->request->host : "";
		return find_caller(inquiry);
	}
	for (size_t i = 0; i < import->hosts->len && g_hash_table_size(inquiry->uses) == 0; i++) {
		import->host = import->hosts->pdata[i];
		if (!find_caller(inquiry))
			return false;
	}
	return true;
}

static void report_unreached(struct rf_inquiry *inquiry)
{
	struct rf_import *import = inquiry->import;
	bool several = import->hosts->len > 1;

	for (size_t i = 0; i < import->expected->len; i++) {
		struct rf_place place = g_array_index(import->expected, struct rf_place, i);
		if (g_hash_table_contains(inquiry->reached, rf_place_words(inquiry->config, place)) ||
		    rf_config_noted(inquiry->config, place))
			continue;
		rf_config_note(inquiry->config, place, "this limit is left out: no request%s%s was found to meet it",
			       several ? " for the host " : "", several ? import->host : "");
	}
	if (!several || import->request->host || g_hash_table_size(inquiry->uses) == 0)
		return;
	g_autoptr(GString) others = g_string_new(NULL);
	for (size_t i = 0; i < import->hosts->len; i++)
		if (import->hosts->pdata[i] != import->host)
			g_string_append_printf(others, "%s%s", others->len ? ", " : "",
					       (char *)import->hosts->pdata[i]);
	rf_config_note(inquiry->config, (struct rf_place){ import->request->paths[0] },
		       "the policy is for the host %s; the limits of %s may differ (import those with --host)",
		       import->host, others->str);
}

bool rf_inquire(struct rf_import *import, rf_decide *decide, void *context, GError **error)
{
	rf_config *config = import->config;
	struct rf_inquiry inquiry = {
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
	inquiry.final = find_host(&inquiry);
	if (!inquiry.final || !explore_all(&inquiry))
		return rf_fail_at(error, path, 0,
				  "its rules tell too many kinds of request apart for a policy (import a copy without "
				  "the routes and conditions that do not limit)");
	rf_draft(&inquiry);
	report_unreached(&inquiry);
	return true;
}
