/* Finds the middlewares that a list names, across Traefik's providers, and flattens their chains. */
#include "gateway/traefik/internal.h"

#define MOST_STEPS 1000 /* middlewares in one list, counting those inside chains */

/* Other providers know a Kubernetes resource as NAMESPACE-NAME. One that does not say its namespace may be in any. */
static bool is_named(const struct rf_traefik_item *item, struct rf_str name, bool has_namespace, const char *namespace)
{
	size_t bytes = strlen(item->name);

	if (!has_namespace)
		return rf_str_equal(name, rf_str_of(item->name)) &&
		       (!namespace || !item->namespace || g_str_equal(namespace, item->namespace));
	if (name.len <= bytes || name.ptr[name.len - bytes - 1] != '-' ||
	    memcmp(name.ptr + name.len - bytes, item->name, bytes) != 0)
		return false;
	return !item->namespace ||
	       rf_str_equal((struct rf_str){ name.ptr, name.len - bytes - 1 }, rf_str_of(item->namespace));
}

struct rf_traefik_item *rf_traefik_find(const GPtrArray *items, const char *reference,
					const struct rf_traefik_item *user)
{
	struct rf_str name = { reference, strcspn(reference, "@") };
	const char *provider = reference[name.len] ? reference + name.len + 1 : user->provider;
	bool has_namespace = reference[name.len] && g_str_equal(provider, RF_TRAEFIK_CRD);
	/*
	 * The configuration of any other provider, such as swarm or http, can only have been given in one of these
	 * forms.
	 */
	bool is_any = !provider || !RF_ONE_OF(provider, RF_TRAEFIK_FILE, RF_TRAEFIK_DOCKER, RF_TRAEFIK_CRD, "internal");

	for (size_t i = 0; i < items->len; i++) {
		struct rf_traefik_item *item = items->pdata[i];
		if (is_named(item, name, has_namespace, user->namespace) &&
		    (is_any || g_str_equal(item->provider, provider)))
			return item;
	}
	return NULL;
}

/* A list has names or, in Kubernetes, maps with a name. A label has `a,b`. */
static GPtrArray *references_in(rf_config *config, const rf_yaml *list)
{
	GPtrArray *references = rf_import_texts(config, list);

	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		const char *name = rf_import_text(rf_yaml_at(list, i), "name", NULL);
		const char *namespace = rf_import_text(rf_yaml_at(list, i), "namespace", NULL);

		if (name && namespace && !strchr(name, '@'))
			name = rf_config_printf(config, "%s-%s@" RF_TRAEFIK_CRD, namespace, name);
		if (name)
			g_ptr_array_add(references, (void *)name);
	}
	return references;
}

static struct rf_lookup *networks_of(rf_config *config, const rf_yaml *settings)
{
	const GPtrArray *networks = rf_import_texts(config, rf_import_get(settings, "sourceRange"));
	struct rf_lookup *lookup = rf_lookup_new(config, rf_yaml_place(settings));

	for (size_t i = 0; i < networks->len; i++)
		rf_lookup_add(lookup, networks->pdata[i], "");
	return lookup;
}

static bool read_step(struct rf_traefik_setup *traefik, struct rf_traefik_step *step, GError **error)
{
	const rf_yaml *node = step->middleware->node, *limiter = rf_traefik_limiter_of(node);

	step->middleware->uses++;
	if (rf_yaml_length(node) > 1)
		rf_config_note(
			traefik->config, rf_yaml_place(node),
			"%s is of several types, so Traefik drops the routers that use it, but the policy has them",
			step->middleware->name);
	step->settings = limiter ? limiter : node->kind == RF_YAML_MAP ? rf_yaml_at(node, 0) : NULL;
	step->run = step->settings ? rf_traefik_runner_of(step->settings) : NULL;
	if (step->settings && rf_import_get(step->settings, "sourceRange"))
		step->networks = networks_of(traefik->config, step->settings);
	return !limiter || rf_traefik_read_limiter(traefik, step, error);
}

bool rf_traefik_extend_chain(struct rf_traefik_setup *traefik, struct rf_traefik_chain *chain, const rf_yaml *list,
			     const struct rf_traefik_item *user, GError **error)
{
	const GPtrArray *references = references_in(traefik->config, list);

	chain->steps = chain->steps ? chain->steps : rf_config_list(traefik->config);
	rf_note_variables(traefik->config, list);
	for (size_t i = 0; i < references->len; i++) {
		struct rf_traefik_step *step = rf_config_new0(traefik->config, struct rf_traefik_step);

		*step = (struct rf_traefik_step){ rf_traefik_find(traefik->middlewares, references->pdata[i], user),
						  references->pdata[i] };
		g_ptr_array_add(chain->steps, step);
		if (chain->steps->len > MOST_STEPS)
			return rf_yaml_fail(list, error,
					    "this list has over %d middlewares (does a chain hold itself?)",
					    MOST_STEPS);
		if (!step->middleware) {
			if (*step->name && !g_str_has_suffix(step->name, "@internal"))
				rf_config_note(
					traefik->config, rf_yaml_place(list),
					"the middleware %s is in none of these files: if it limits or answers, name "
					"its file too",
					step->name);
			continue;
		}
		const rf_yaml *inner = rf_import_get(rf_import_get(step->middleware->node, "chain"), "middlewares");
		if (!read_step(traefik, step, error) ||
		    !rf_traefik_extend_chain(traefik, chain, inner, step->middleware, error))
			return false;
		chain->limits |= step->limit != NULL;
	}
	return true;
}
