/*
 * Finds every class of request that a gateway's configuration tells apart, and the limits that apply to each. It does
 * so by running the importer on probes, which are imagined requests (see gateway/import/probe.h).
 */
#include "gateway/import/internal.h"

#define MOST_REQUEST_CLASSES 5000 /* of one method and site */

struct method_run {
	struct rf_exploration *exploration;
	size_t method;
	GPtrArray *request_classes;
};

/*
 * Runs a probe for each class of caller and of address. If that leaves no path test open, the case is a request class.
 */
static bool run_probes(void *context)
{
	const struct method_run *run = context;
	struct rf_exploration *exploration = run->exploration;
	g_autoptr(GArray) matches = g_array_new(false, false, sizeof(struct rf_match));
	rf_probe probe = { exploration, .method = run->method, .matches = matches };

	for (; probe.caller_class < exploration->caller_classes->len && !exploration->paths.undecided;
	     probe.caller_class++) {
		if (probe.caller_class == RF_ANONYMOUS && !exploration->caller_attribute)
			continue;
		for (probe.address_class = 0;
		     probe.address_class < exploration->address_classes->len && exploration->steps++ < RF_MOST_STEPS;
		     probe.address_class++) {
			probe.guesses = 0;
			exploration->decide(exploration->context, &probe);
			exploration->has_guessed |= probe.guesses && rf_probe_is_final(&probe);
		}
	}
	if (!exploration->paths.undecided) {
		struct rf_request_class *request_class = rf_config_new0(exploration->config, struct rf_request_class);
		*request_class = (struct rf_request_class){ UINT64_C(1) << run->method,
							    rf_config_list(exploration->config), g_array_ref(matches) };
		rf_config_keep(exploration->config, matches, (GDestroyNotify)g_array_unref);
		g_ptr_array_extend(request_class->passed, exploration->paths.passed, NULL, NULL);
		g_ptr_array_add(run->request_classes, request_class);
	}
	return exploration->steps < RF_MOST_STEPS && run->request_classes->len < MOST_REQUEST_CLASSES;
}

/* Whether the hosts of `hosts` are among `later`. NULL stands for all hosts. */
static enum rf_tristate hosts_are_among(const GPtrArray *hosts, const GPtrArray *later)
{
	if (!later || hosts == later)
		return RF_YES;
	for (size_t i = 0; hosts && i < hosts->len; i++)
		for (size_t k = 0; k < later->len; k++)
			if (rf_host_matches(later->pdata[k], hosts->pdata[i]) ||
			    (strchr(later->pdata[k], '*') && strchr(hosts->pdata[i], '*')))
				return RF_MAYBE;
	return hosts ? RF_NO : RF_MAYBE;
}

/* Whether the requests of `request_class` would fall into the class `later`, if the former were dropped. */
static enum rf_tristate is_taken_by(const struct rf_request_class *request_class, const struct rf_request_class *later)
{
	enum rf_tristate answer = hosts_are_among(request_class->hosts, later->hosts);

	if (answer == RF_NO || !(request_class->methods & later->methods) ||
	    (later->listener && g_strcmp0(request_class->listener, later->listener) != 0))
		return RF_NO;
	answer = request_class->methods & ~later->methods ? RF_MAYBE : answer;
	for (size_t i = 0; i < later->passed->len && answer != RF_NO; i++) {
		enum rf_tristate passes = rf_path_answer(request_class->passed, later->passed->pdata[i]);
		answer = passes == RF_YES ? answer : passes;
	}
	return answer;
}

void rf_prune_request_classes(GPtrArray *request_classes)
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

static bool same_hosts(const GPtrArray *a, const GPtrArray *b)
{
	bool same = a && b && a->len == b->len;

	for (size_t i = 0; same && i < a->len; i++)
		same = rf_list_has(b, a->pdata[i]);
	return same || a == b;
}

bool rf_same_request_classes(const GPtrArray *a, const GPtrArray *b)
{
	bool same = a->len == b->len && ends_with(a, b);

	for (size_t i = 0; same && i < a->len; i++) {
		const struct rf_request_class *one = a->pdata[i], *other = b->pdata[i];
		same = one->methods == other->methods && same_hosts(one->hosts, other->hosts);
	}
	return same;
}

/*
 * Merges the methods' lists of request classes into one, in which methods with equal lists share their classes. The
 * classes of the unlisted method come last, and match every method.
 */
static GPtrArray *merge_methods(struct rf_exploration *exploration, const GPtrArray *by_method)
{
	GPtrArray *merged = rf_config_list(exploration->config);
	uint64_t done = 0;

	for (size_t turn = 1; turn <= by_method->len; turn++) {
		size_t method = turn % by_method->len;
		GPtrArray *request_classes = by_method->pdata[method];
		uint64_t alike = 0;
		for (size_t other = 0; other < by_method->len; other++)
			alike |= (uint64_t)(ends_with(request_classes, by_method->pdata[other]) &&
					    ends_with(by_method->pdata[other], request_classes))
				 << other;
		if (method != RF_UNLISTED && (alike & (done | 1)))
			continue;
		done |= alike;
		const GPtrArray *last = by_method->pdata[RF_UNLISTED];
		size_t own = request_classes->len -
			     (method != RF_UNLISTED && ends_with(request_classes, last) ? last->len : 0);
		for (size_t i = 0; i < own; i++) {
			((struct rf_request_class *)request_classes->pdata[i])->methods =
				method == RF_UNLISTED ? RF_ALL_METHODS : alike;
			g_ptr_array_add(merged, request_classes->pdata[i]);
		}
	}
	rf_prune_request_classes(merged);
	return merged;
}

static GPtrArray *explore_site(struct rf_exploration *exploration)
{
	GPtrArray *by_method = rf_config_list(exploration->config);

	exploration->method_was_read = false;
	for (size_t method = 0; method < exploration->methods->len && (!method || exploration->method_was_read);
	     method++) {
		struct method_run run = { exploration, method, rf_config_list(exploration->config) };

		if (!rf_path_each_case(&exploration->paths, run_probes, &run))
			return NULL;
		rf_prune_request_classes(run.request_classes);
		g_ptr_array_add(by_method, run.request_classes);
	}
	return merge_methods(exploration, by_method);
}

/* A text that is equal for runs whose probes get the same answers, as long as no look-up is new. */
static const char *run_signature(const struct rf_exploration *exploration)
{
	rf_config *config = exploration->config;

	return rf_config_printf(
		config, "%d %u\n%s\n%s\n%s\n%s", exploration->is_final_run, exploration->key_attributes->len,
		exploration->caller_attribute ? exploration->caller_attribute : "",
		exploration->tier_attribute ? exploration->tier_attribute : "",
		rf_config_join(config, exploration->fallbacks, RF_PLACEHOLDER_OPEN),
		exploration->absent ? rf_config_join(config, exploration->absent, RF_PLACEHOLDER_OPEN) : "");
}

/* A look-up that is first seen on the way may split classes, so it repeats until none is new. */
bool rf_explore_sites(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;

	if (g_strcmp0(exploration->last_run, run_signature(exploration)) == 0)
		return true;
	do {
		exploration->last_run = run_signature(exploration);
		exploration->found_new_lookup = false;
		g_hash_table_remove_all(exploration->reached);
		g_ptr_array_set_size(exploration->logged_values, 0);
		g_hash_table_remove_all(exploration->logged_by_name[false]);
		g_hash_table_remove_all(exploration->logged_by_name[true]);
		rf_make_classes(exploration);
		if (exploration->address_classes->len > RF_MOST_CLASSES || exploration->methods->len > RF_MOST_CLASSES)
			return false;
		for (size_t i = 0; i < import->sites->len && !exploration->found_new_lookup; i++) {
			import->site = import->sites->pdata[i];
			GPtrArray *request_classes = explore_site(exploration);
			if (!request_classes)
				return false;
			g_hash_table_insert(exploration->site_classes, import->sites->pdata[i], request_classes);
		}
	} while (exploration->found_new_lookup);
	return true;
}

static guint hash_place(const void *data)
{
	const struct rf_place *place = data;

	return (guint)place->line + (place->file ? g_str_hash(place->file) : 0);
}

static gboolean is_same_place(const void *a, const void *b)
{
	const struct rf_place *one = a, *other = b;

	return one->line == other->line && g_strcmp0(one->file, other->file) == 0;
}

static void report_unreached(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;
	rf_config *config = exploration->config;

	for (size_t i = 0; i < import->expected->len; i++) {
		struct rf_place place = g_array_index(import->expected, struct rf_place, i);
		if (g_hash_table_contains(exploration->reached, &place) || rf_config_noted(config, place))
			continue;
		if (import->request->host)
			rf_config_remark(config, place, "no request for %s meets this limit", import->request->host);
		else if (import->finds_every_limit && !exploration->has_guessed)
			rf_config_remark(config, place, "no request meets this limit");
		else
			rf_config_note(
				config, place,
				"this limit is left out: no request that a policy can describe was found to meet it");
	}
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
		.applied_limits = rf_config_table(config),
		.regex_lookups = rf_config_table(config),
		.split_values = rf_config_table(config),
		.reached = rf_config_keep(config, g_hash_table_new_full(hash_place, is_same_place, g_free, NULL),
					  (GDestroyNotify)g_hash_table_unref),
		.logged_values = rf_config_list(config),
		.logged_by_name = { rf_config_table(config), rf_config_table(config) },
		.fallbacks = rf_config_list(config),
		.other_keys = rf_config_table(config),
		.paths = rf_path_cases_new(config),
		.site_classes = rf_config_pointer_table(config),
	};

	rf_narrow_sites(import);
	exploration.is_final_run = rf_choose_keys(&exploration);
	if (exploration.is_final_run)
		rf_choose_listeners(&exploration);
	if (!exploration.is_final_run || !rf_explore_sites(&exploration))
		return rf_fail_at(error, import->request->paths[0], 0,
				  "its rules tell too many kinds of request apart for a policy (import one host with "
				  "--host, or a copy without the routes and conditions that do not limit)");
	rf_merge_sites(&exploration);
	rf_build_policy(&exploration);
	import->caller_lookups = rf_lookups_of(&exploration, exploration.caller_attribute);
	import->address_lookups = rf_lookups_of(&exploration, RF_ADDRESS);
	report_unreached(&exploration);
	return true;
}
