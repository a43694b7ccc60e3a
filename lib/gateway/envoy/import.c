/*
 * Imports Envoy's local rate limit filters and the configuration of its rate limit service. Each probe
 * (gateway/import/probe.h) is routed, and then run through its listener's filters in order.
 */
#include "gateway/envoy/internal.h"

/* The state of one probe on its way through the filters. */
struct stream {
	struct rf_envoy *envoy;
	rf_probe *probe;
	const struct rf_envoy_listener *listener;
	const rf_yaml *host, *route;
	int stage;
};

struct descriptor {
	GArray *entries;
	struct rf_envoy_cost cost;
	bool on_response;
};

/* One counter that a filter charges. */
struct charge {
	struct rf_applied_limit applied;
	struct rf_envoy_cost on_request, on_response;
	bool is_checked; /* some descriptor names it as the request arrives */
};

static void clear_descriptor(void *descriptor)
{
	g_array_unref(((struct descriptor *)descriptor)->entries);
}

static GArray *new_descriptors(void)
{
	GArray *descriptors = g_array_new(false, false, sizeof(struct descriptor));

	g_array_set_clear_func(descriptors, clear_descriptor);
	return descriptors;
}

/* Envoy reads hits_addend only in a filter's own rate_limits, and not in a route's or a virtual host's. */
static struct rf_envoy_cost cost_of(struct stream *stream, const rf_yaml *item, bool is_filters_own)
{
	const rf_yaml *addend = rf_import_get(item, "hits_addend");
	struct rf_envoy_cost cost = { 1 };

	if (addend && !is_filters_own)
		rf_config_note(stream->envoy->config, rf_yaml_place(addend),
			       "each request is taken to cost 1: Envoy reads hits_addend only in a filter's own "
			       "rate_limits");
	else if (addend)
		cost.format = rf_import_text(addend, "format", NULL);
	if (addend && is_filters_own && !cost.format &&
	    !rf_config_number(rf_import_text(addend, "number", ""), 0, UINT32_MAX, &cost.number))
		rf_config_note(stream->envoy->config, rf_yaml_place(addend),
			       "each request is taken to cost 1: this hits_addend has no number or format");
	return cost;
}

/* `settings` is NULL if `owner` is the filter's own configuration. */
static void add_descriptors(struct stream *stream, const rf_yaml *owner, const rf_yaml *settings, GArray *descriptors)
{
	const rf_yaml *items = rf_import_get(owner, "rate_limits");

	for (size_t i = 0; i < rf_yaml_length(items); i++) {
		const rf_yaml *item = rf_yaml_at(items, i);
		if (settings &&
		    !g_str_equal(rf_import_text(item, "stage", "0"), rf_import_text(settings, "stage", "0")))
			continue;
		/* The local filter passes over such an item, whatever the runtime says of the key. */
		if (*rf_import_text(item, "disable_key", "") &&
		    g_hash_table_contains(stream->envoy->local_filters, settings))
			continue;
		struct descriptor descriptor = { rf_envoy_descriptor(stream->envoy, item, stream->probe),
						 cost_of(stream, item, !settings),
						 rf_import_flag(item, "apply_on_stream_done", false) };
		if (descriptor.entries)
			g_array_append_val(descriptors, descriptor);
	}
}

/* Whether the router will pass the request on. Only then are the rate_limits of its route and virtual host read. */
static bool is_forwarded(const struct stream *stream)
{
	if (stream->listener->virtual_hosts->len == 0)
		return true;
	return stream->route && !rf_import_get(stream->route, "direct_response") &&
	       !rf_import_get(stream->route, "redirect");
}

/* The filter's own rate_limits come before the route's, and those before the virtual host's. */
static GArray *descriptors_for(struct stream *stream, const rf_yaml *settings, const rf_yaml *own)
{
	GArray *descriptors = new_descriptors();
	const rf_yaml *action = rf_import_get(stream->route, "route");
	const rf_yaml *embedded = rf_import_get(own, "rate_limits") ? own : settings;
	const char *choice = rf_import_text(own, "vh_rate_limits", "OVERRIDE");

	add_descriptors(stream, embedded, NULL, descriptors);
	if (rf_import_get(embedded, "rate_limits") || !is_forwarded(stream))
		return descriptors;
	add_descriptors(stream, action, settings, descriptors);
	if (g_str_equal(choice, "INCLUDE") || rf_import_flag(action, "include_vh_rate_limits", false) ||
	    (g_str_equal(choice, "OVERRIDE") && !rf_import_get(action, "rate_limits")))
		add_descriptors(stream, stream->host, settings, descriptors);
	for (size_t i = 0; i < stream->envoy->patched_actions->len; i++)
		add_descriptors(stream, stream->envoy->patched_actions->pdata[i], settings, descriptors);
	return descriptors;
}

static struct charge *charge_for(GArray *charges, const struct rf_applied_limit *applied)
{
	size_t i = 0;

	while (i < charges->len && !g_str_equal(g_array_index(charges, struct charge, i).applied.key, applied->key))
		i++;
	if (i == charges->len)
		g_array_append_val(charges, (struct charge){ *applied });
	return &g_array_index(charges, struct charge, i);
}

/* Finds each descriptor's counter, and adds up the costs of those that name the same. */
static GArray *find_charges(struct stream *stream, const rf_descriptor_tree *tree, const GArray *descriptors,
			    bool is_local)
{
	GArray *charges = g_array_new(false, false, sizeof(struct charge));
	struct rf_applied_limit applied;

	for (size_t i = 0; i < descriptors->len; i++) {
		struct descriptor descriptor = g_array_index(descriptors, struct descriptor, i);
		if ((is_local && descriptor.on_response) ||
		    !rf_descriptor_tree_find(tree, stream->probe, descriptor.entries, is_local, &applied))
			continue;
		struct charge *charge = charge_for(charges, &applied);
		struct rf_envoy_cost *cost = descriptor.on_response ? &charge->on_response : &charge->on_request;

		cost->number += descriptor.cost.format ? 0 : descriptor.cost.number;
		cost->format = descriptor.cost.format ? descriptor.cost.format : cost->format;
		charge->is_checked |= !descriptor.on_response;
	}
	return charges;
}

static void apply_charge(struct stream *stream, struct charge charge)
{
	charge.applied.stage = MIN(stream->stage, RF_MOST_STAGE);
	if (charge.applied.rule.algorithm && charge.is_checked &&
	    rf_envoy_set_costs(&stream->envoy->log, &charge.applied, charge.on_request, charge.on_response))
		rf_probe_apply_limit(stream->probe, &charge.applied);
}

static int slowest_first(const void *a, const void *b)
{
	const struct rf_rule *one = &((const struct charge *)a)->applied.rule,
			     *other = &((const struct charge *)b)->applied.rule;

	return one->algorithm && other->algorithm ? rf_rate_compare(one->rate, other->rate)
						  : !one->algorithm - !other->algorithm;
}

/* Each bucket is a stage of its own, since Envoy does not give tokens back when a later bucket refuses. */
static void run_local_filter(struct stream *stream, const rf_yaml *settings)
{
	const struct rf_envoy_local_filter *local = g_hash_table_lookup(stream->envoy->local_filters, settings);

	if (!local || !local->enabled)
		return;
	g_autoptr(GArray) descriptors = rf_import_get(settings, "descriptors")
						? descriptors_for(stream, settings, settings)
						: new_descriptors();
	g_autoptr(GArray) charges = find_charges(stream, local->tree, descriptors, true);
	g_array_sort(charges, slowest_first);
	for (size_t i = 0; i < charges->len && g_array_index(charges, struct charge, i).applied.rule.algorithm; i++) {
		stream->stage += i > 0;
		apply_charge(stream, g_array_index(charges, struct charge, i));
	}
	stream->stage += local->default_bucket.rule.algorithm && rf_import_get(settings, "descriptors");
	if (charges->len == 0 || rf_import_flag(settings, "always_consume_default_token_bucket", true))
		apply_charge(stream, (struct charge){ local->default_bucket, { 1 }, .is_checked = true });
	stream->stage++;
}

static void ask_service(struct stream *stream, const struct rf_envoy_global_filter *global,
			const rf_descriptor_tree *tree, const GArray *descriptors)
{
	g_autoptr(GArray) charges = find_charges(stream, tree, descriptors, false);

	for (size_t i = 0; i < charges->len; i++) {
		struct charge charge = g_array_index(charges, struct charge, i);

		charge.applied.status = global->status;
		charge.applied.retry_after_us = global->retry_after_us;
		charge.applied.dry_run |= global->dry_run;
		apply_charge(stream, charge);
	}
	stream->stage++;
}

static void run_global_filter(struct stream *stream, const rf_yaml *filter, const rf_yaml *settings, const rf_yaml *own)
{
	const struct rf_envoy_global_filter *global = g_hash_table_lookup(stream->envoy->global_filters, settings);
	const char *domain = rf_import_text(own, "domain", rf_import_text(settings, "domain", ""));
	const rf_descriptor_tree *tree = g_hash_table_lookup(stream->envoy->domains, domain);

	if (!global || !global->enabled || !is_forwarded(stream))
		return;
	if (!tree) {
		rf_import_leave_out(
			stream->envoy->import, rf_yaml_place(filter),
			"the limits of the domain %s are in the rate limit service's file (name it after this one)",
			domain);
		return;
	}
	g_autoptr(GArray) descriptors = descriptors_for(stream, settings, own);
	ask_service(stream, global, tree, descriptors);
}

/* The settings that the route gives a filter, or else its virtual host, or else their route configuration. */
static const rf_yaml *per_filter(const struct stream *stream, const rf_yaml *filter)
{
	const rf_yaml *owners[] = { stream->route, stream->host,
				    g_hash_table_lookup(stream->envoy->route_configs, stream->host) };
	const rf_yaml *own = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(owners) && !own; i++)
		own = rf_yaml_get(rf_import_get(owners[i], "typed_per_filter_config"),
				  rf_import_text(filter, "name", ""));
	return own;
}

static bool answers_preflight(struct stream *stream, const rf_yaml *filter, const rf_yaml *own)
{
	if (!own && !rf_import_get(rf_import_get(stream->route, "route"), "cors") &&
	    !rf_import_get(stream->host, "cors"))
		return false;
	rf_config_remark(stream->envoy->config, rf_yaml_place(filter),
			 "every OPTIONS request is taken for a preflight, which this filter answers");
	return rf_probe_equals(stream->probe, rf_yaml_place(filter), rf_probe_attribute(stream->probe, RF_METHOD),
			       "OPTIONS");
}

/* Returns whether the request goes on to the next filter. */
static bool run_filter(struct stream *stream, const rf_yaml *filter)
{
	const rf_yaml *typed = rf_import_get(filter, "typed_config"), *settings = rf_envoy_unwrap(typed);
	const rf_yaml *own = per_filter(stream, filter);

	if (rf_import_flag(own ? own : filter, "disabled", false))
		return true;
	if (rf_envoy_is_local(typed)) {
		run_local_filter(stream, g_hash_table_contains(stream->envoy->local_filters, rf_envoy_unwrap(own))
						 ? rf_envoy_unwrap(own)
						 : settings);
		return true;
	}
	if (rf_envoy_is_global(typed)) {
		run_global_filter(stream, filter, settings, rf_envoy_unwrap(own));
		return true;
	}
	const char *kind = rf_envoy_filter_kind(stream->envoy->config, filter);
	if (g_str_equal(kind, "health_check"))
		return rf_import_flag(settings, "pass_through_mode", false) ||
		       !rf_envoy_headers_match(stream->envoy, settings, stream->probe);
	return !g_str_equal(kind, "cors") || !answers_preflight(stream, filter, own);
}

static bool is_a_filters_own(const struct rf_envoy *envoy, const rf_yaml *settings)
{
	for (size_t i = 0; i < envoy->listeners->len; i++) {
		const GPtrArray *filters = ((const struct rf_envoy_listener *)envoy->listeners->pdata[i])->filters;
		for (size_t f = 0; f < filters->len; f++)
			if (rf_envoy_unwrap(rf_import_get(filters->pdata[f], "typed_config")) == settings)
				return true;
	}
	return false;
}

static const GPtrArray *unattached_nodes(struct rf_envoy *envoy)
{
	if (envoy->unattached_nodes)
		return envoy->unattached_nodes;
	envoy->unattached_nodes = rf_config_list(envoy->config);
	for (size_t i = 0; i < envoy->local_nodes->len; i++) {
		rf_yaml *settings = envoy->local_nodes->pdata[i];
		if (!is_a_filters_own(envoy, settings) && rf_import_get(settings, "token_bucket"))
			g_ptr_array_add(envoy->unattached_nodes, settings);
	}
	return envoy->unattached_nodes;
}

/* Applies the settings that were meant for one route to every request, if the files define no routes. */
static void run_unattached_locals(struct stream *stream)
{
	struct rf_envoy *envoy = stream->envoy;

	if (stream->listener->virtual_hosts->len || g_hash_table_size(envoy->route_configs))
		return;
	const GPtrArray *nodes = unattached_nodes(envoy);
	for (size_t i = 0; i < nodes->len; i++) {
		const rf_yaml *settings = nodes->pdata[i];
		rf_config_note(envoy->config, rf_yaml_place(settings),
			       "no route is defined here, so this limit is taken to apply to every request");
		run_local_filter(stream, settings);
	}
}

static void ask_standalone_service(struct stream *stream, const rf_descriptor_tree *tree)
{
	g_autoptr(GPtrArray) guessed = g_ptr_array_new();
	g_autoptr(GArray) descriptors = new_descriptors();

	rf_descriptor_tree_guess(tree, stream->probe, guessed);
	for (size_t i = 0; i < guessed->len; i++)
		g_array_append_val(descriptors, ((struct descriptor){ guessed->pdata[i], { 1 } }));
	ask_service(stream, &(struct rf_envoy_global_filter){ .retry_after_us = RF_RETRY_AFTER_NONE }, tree,
		    descriptors);
}

static int best_rank(const rf_yaml *domains, const char *host)
{
	int best = 0;

	for (size_t i = 0; i < rf_yaml_length(domains); i++)
		if (rf_yaml_at(domains, i)->text)
			best = MAX(best, rf_envoy_domain_rank(rf_yaml_at(domains, i)->text, host));
	return best;
}

static void find_route(struct stream *stream, const char *host)
{
	const GPtrArray *virtual_hosts = stream->listener->virtual_hosts;
	int best = 0;

	for (size_t i = 0; i < virtual_hosts->len; i++) {
		int rank = best_rank(rf_import_get(virtual_hosts->pdata[i], "domains"), host);
		stream->host = rank > best ? virtual_hosts->pdata[i] : stream->host;
		best = MAX(best, rank);
	}
	const rf_yaml *routes = rf_import_get(stream->host, "routes");
	for (size_t i = 0; i < rf_yaml_length(routes) && !stream->route; i++)
		if (rf_envoy_route_matches(stream->envoy, rf_import_get(rf_yaml_at(routes, i), "match"), stream->probe))
			stream->route = rf_yaml_at(routes, i);
}

static void decide(void *context, rf_probe *probe)
{
	struct rf_envoy *envoy = context;
	const struct rf_site *site = envoy->import->site;
	struct stream stream = { envoy, probe, envoy->listeners->pdata[0], .stage = 1 };

	for (size_t i = 1; i < envoy->listeners->len && !g_str_equal(stream.listener->name, site->listener); i++)
		stream.listener = envoy->listeners->pdata[i];
	if (stream.listener->server_names && !best_rank(stream.listener->server_names, site->host))
		return;
	find_route(&stream, site->host);
	for (size_t i = 0; i < stream.listener->filters->len; i++)
		if (!run_filter(&stream, stream.listener->filters->pdata[i]))
			return;
	run_unattached_locals(&stream);
	if (envoy->standalone_domain)
		ask_standalone_service(&stream, envoy->standalone_domain);
}

static void add_sites_for(struct rf_import *import, const char *listener, const rf_yaml *hosts)
{
	for (size_t i = 0; i < rf_yaml_length(hosts); i++)
		if (rf_yaml_at(hosts, i)->text)
			rf_import_add_site(import, listener, rf_yaml_at(hosts, i)->text);
}

static void add_sites(struct rf_envoy *envoy, const struct rf_envoy_listener *listener)
{
	add_sites_for(envoy->import, listener->name, listener->server_names);
	for (size_t i = 0; i < listener->virtual_hosts->len; i++)
		add_sites_for(envoy->import, listener->name,
			      rf_import_get(listener->virtual_hosts->pdata[i], "domains"));
	for (size_t i = 0; i < envoy->matched_hosts->len; i++)
		rf_import_add_site(envoy->import, listener->name, envoy->matched_hosts->pdata[i]);
	rf_import_add_site(envoy->import, listener->name, "");
}

static bool counts_by_address(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (limit->per && g_strv_contains((const char *const *)limit->per, RF_ADDRESS))
			return true;
	}
	return false;
}

static void note_address(struct rf_envoy *envoy, const rf_yaml *manager)
{
	const rf_yaml *hops = rf_import_get(manager, "xff_num_trusted_hops");
	const rf_yaml *detection = rf_import_get(manager, "original_ip_detection_extensions");

	if (hops && g_strcmp0(hops->text, "0") != 0)
		detection = hops;
	if (detection && !rf_envoy_log_has(&envoy->log, "%DOWNSTREAM_REMOTE_ADDRESS"))
		rf_config_note(envoy->config, rf_yaml_place(detection),
			       "this chooses the address that the limits count by, and no log format here records that "
			       "one (log %%DOWNSTREAM_REMOTE_ADDRESS%%)");
	if (rf_import_get(manager, "@type") && !detection && !rf_import_flag(manager, "use_remote_address", false))
		rf_config_remark(
			envoy->config, rf_yaml_place(manager),
			"without use_remote_address, the limits by address count by the end of X-Forwarded-For, "
			"which a client can write unless a proxy stands before Envoy");
}

bool rf_envoy_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct rf_envoy envoy = { import,
				  config,
				  { import },
				  .listeners = rf_config_list(config),
				  .local_nodes = rf_config_list(config),
				  .patched_actions = rf_config_list(config),
				  .route_configs = rf_config_pointer_table(config),
				  .local_filters = rf_config_pointer_table(config),
				  .global_filters = rf_config_pointer_table(config),
				  .matchers = rf_config_pointer_table(config),
				  .matched_hosts = rf_config_list(config),
				  .domains = rf_config_table(config),
				  .names = rf_config_table(config) };

	if (!rf_envoy_read_files(&envoy, error))
		return false;
	for (size_t i = 0; i < envoy.listeners->len; i++) {
		add_sites(&envoy, envoy.listeners->pdata[i]);
		rf_envoy_note_unknown(&envoy, envoy.listeners->pdata[i]);
	}
	if (envoy.standalone_domain)
		rf_config_note(config, (struct rf_place){ import->request->paths[0] },
			       "without Envoy's own file, each descriptor key is taken for the header of that name");
	import->missing = RF_MISSING_UNLIMITED;
	rf_envoy_log_prepare(&envoy.log);
	if (!rf_explore(import, decide, &envoy, error))
		return false;
	rf_envoy_log_describe(&envoy.log);
	for (size_t i = 0; i < envoy.listeners->len && counts_by_address(import->policy); i++)
		note_address(&envoy, ((const struct rf_envoy_listener *)envoy.listeners->pdata[i])->manager);
	return true;
}
