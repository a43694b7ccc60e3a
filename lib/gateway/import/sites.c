/* Keeps the list of a configuration's sites, and joins their request classes into the routes of one policy. */
#include "gateway/import/internal.h"

static struct rf_site *find_site(const GPtrArray *sites, const char *listener, const char *host)
{
	for (size_t i = 0; i < sites->len; i++) {
		struct rf_site *site = sites->pdata[i];
		if (g_str_equal(site->host, host) && g_str_equal(site->listener, listener))
			return site;
	}
	return NULL;
}

static void add_site(rf_config *config, GPtrArray *sites, const char *listener, const char *host)
{
	if (find_site(sites, listener, host))
		return;
	struct rf_site *site = rf_config_new0(config, struct rf_site);
	*site = (struct rf_site){ rf_config_printf(config, "%s", listener), rf_config_printf(config, "%s", host) };
	g_ptr_array_add(sites, site);
}

static const char *host_name(rf_config *config, const char *host)
{
	char *name = rf_config_keep(config, g_ascii_strdown(host, -1), g_free), *port = strrchr(name, ':');

	if (port && !strchr(port, ']'))
		*port = '\0';
	return g_str_equal(name, "*") || strchr(name, '/') ? "" : name;
}

struct rf_site *rf_import_add_site(struct rf_import *import, const char *listener, const char *host)
{
	add_site(import->config, import->sites, listener, host_name(import->config, host));
	add_site(import->config, import->sites, listener, "");
	return find_site(import->sites, listener, host_name(import->config, host));
}

static void keep_to(struct rf_import *import, const char *role, const char *value)
{
	if (rf_list_has(import->logged, role) && !strpbrk(value, " ,\""))
		rf_import_set_input(import, (struct rf_place){ import->request->paths[0] }, "where",
				    rf_config_printf(import->config, "%s=%s", role, value));
}

void rf_narrow_sites(struct rf_import *import)
{
	rf_config *config = import->config;
	const char *named = import->request->host;
	GPtrArray *kept = rf_config_list(config);

	if (import->sites->len == 0)
		rf_import_add_site(import, "", "");
	import->every_site = import->sites;
	if (!named)
		return;
	const char *host = host_name(config, named);
	bool is_listener = find_site(import->sites, named, "") != NULL;
	for (size_t i = 0; i < import->sites->len; i++) {
		const struct rf_site *site = import->sites->pdata[i];
		if (is_listener ? g_str_equal(site->listener, named) : rf_host_matches(site->host, host))
			add_site(config, kept, site->listener, is_listener ? site->host : host);
	}
	if (kept->len == 0) {
		rf_config_note(config, (struct rf_place){ import->request->paths[0] },
			       "no rule names the host %s, so the policy has the limits of any other host", named);
		for (size_t i = 0; i < import->sites->len; i++)
			add_site(config, kept, ((const struct rf_site *)import->sites->pdata[i])->listener, host);
	}
	import->sites = kept;
	keep_to(import, is_listener ? RF_LISTENER : RF_HOST, is_listener ? named : host);
}

static const GPtrArray *classes_of(const struct rf_exploration *exploration, const struct rf_site *site)
{
	return g_hash_table_lookup(exploration->site_classes, site);
}

static bool has_limits(const struct rf_exploration *exploration, const struct rf_site *site)
{
	const GPtrArray *request_classes = classes_of(exploration, site);

	for (size_t i = 0; i < request_classes->len; i++) {
		const GArray *matches = ((const struct rf_request_class *)request_classes->pdata[i])->matches;
		for (size_t m = 0; m < matches->len; m++)
			if (!g_array_index(matches, struct rf_match, m).applied->counts_only)
				return true;
	}
	return false;
}

/* The first site that has a limit, among those of a host or, with NULL, among all. Else the first. */
static const struct rf_site *first_limited(const struct rf_exploration *exploration, const char *host)
{
	const GPtrArray *sites = exploration->import->sites;
	const struct rf_site *first = NULL;

	for (size_t i = 0; i < sites->len; i++) {
		const struct rf_site *site = sites->pdata[i];
		if (host && !g_str_equal(site->host, host))
			continue;
		if (has_limits(exploration, site))
			return site;
		first = first ? first : site;
	}
	return first;
}

static bool names_a_host(const GPtrArray *sites, const char *listener)
{
	for (size_t i = 0; i < sites->len; i++) {
		const struct rf_site *site = sites->pdata[i];
		if (*site->host && g_str_equal(site->listener, listener))
			return true;
	}
	return false;
}

static void note_other_listener(struct rf_exploration *exploration, const struct rf_site *site,
				const struct rf_site *chosen)
{
	exploration->has_guessed |= has_limits(exploration, site);
	rf_config_note(exploration->config,
		       site->place.file ? site->place : (struct rf_place){ exploration->import->request->paths[0] },
		       "requests on %s meet other limits than on %s, and the log does not tell those apart: the policy "
		       "has the limits on %s",
		       site->listener, chosen->listener, chosen->listener);
}

/* Requests for hosts that a listener does not name are few, if it names any. */
static bool is_stray(const GPtrArray *sites, const struct rf_site *site)
{
	return !*site->host && names_a_host(sites, site->listener);
}

/* The site whose limits the host of `site` gets: its own, or another listener's that limits it. */
static const struct rf_site *choose_site(const struct rf_exploration *exploration, const struct rf_site *site)
{
	const GPtrArray *sites = exploration->import->sites;
	const struct rf_site *named = first_limited(exploration, site->host);

	for (size_t i = 0; *site->host && !has_limits(exploration, named) && i < sites->len; i++) {
		const struct rf_site *other = sites->pdata[i];
		bool takes_host = *other->host ? rf_host_matches(other->host, site->host) : !is_stray(sites, other);

		if (takes_host && !find_site(sites, other->listener, site->host) && has_limits(exploration, other))
			return other;
	}
	return named;
}

void rf_choose_listeners(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;
	GPtrArray *kept = rf_config_list(import->config);

	if (rf_list_has(import->logged, RF_LISTENER))
		return;
	for (size_t i = 0; i < import->sites->len; i++) {
		const struct rf_site *site = import->sites->pdata[i], *chosen = choose_site(exploration, site);

		if (site == chosen)
			g_ptr_array_add(kept, (void *)site);
		else if (!is_stray(import->sites, site) &&
			 !rf_same_request_classes(classes_of(exploration, site), classes_of(exploration, chosen)))
			note_other_listener(exploration, site, chosen);
	}
	import->sites = kept;
}

static int compare_sites(const void *a, const void *b)
{
	return rf_compare_hosts((*(struct rf_site *const *)a)->host, (*(struct rf_site *const *)b)->host);
}

static void append_classes(rf_config *config, GPtrArray *list, const GPtrArray *request_classes, const char *listener,
			   const GPtrArray *hosts)
{
	for (size_t i = 0; i < request_classes->len; i++) {
		struct rf_request_class *copy = rf_config_new0(config, struct rf_request_class);

		*copy = *(const struct rf_request_class *)request_classes->pdata[i];
		copy->listener = listener;
		copy->hosts = hosts ? hosts : copy->hosts;
		g_ptr_array_add(list, copy);
	}
}

/* Whether the requests of `sites[index]` would get the same limits without routes of their own. */
static bool is_redundant(const struct rf_exploration *exploration, const GPtrArray *sites, size_t index,
			 const GPtrArray *otherwise)
{
	const struct rf_site *site = sites->pdata[index];

	for (size_t i = index + 1; i < sites->len; i++) {
		const char *later = ((const struct rf_site *)sites->pdata[i])->host;
		if (strchr(later, '*') && (strchr(site->host, '*') || rf_host_matches(later, site->host)) &&
		    !rf_same_request_classes(classes_of(exploration, sites->pdata[i]), otherwise))
			return false;
	}
	return rf_same_request_classes(classes_of(exploration, site), otherwise);
}

/* The request classes of one listener or, with NULL, of all sites. Hosts that are treated alike share theirs. */
static GPtrArray *merge_hosts(struct rf_exploration *exploration, const char *listener)
{
	rf_config *config = exploration->config;
	g_autoptr(GPtrArray) named = g_ptr_array_new(), hosts_by_group = g_ptr_array_new(), groups = g_ptr_array_new();
	GPtrArray *merged = rf_config_list(config);
	const GPtrArray *otherwise = NULL;

	for (size_t i = 0; i < exploration->import->sites->len; i++) {
		struct rf_site *site = exploration->import->sites->pdata[i];
		if (listener && !g_str_equal(site->listener, listener))
			continue;
		if (*site->host)
			g_ptr_array_add(named, site);
		if (!*site->host || !otherwise)
			otherwise = classes_of(exploration, site);
	}
	g_assert(otherwise);
	g_ptr_array_sort(named, compare_sites);
	for (size_t i = 0; i < named->len; i++) {
		const struct rf_site *site = named->pdata[i];
		/* A wildcard can join only the last group, or it would take hosts from the groups between. */
		size_t group = strchr(site->host, '*') && groups->len ? groups->len - 1 : 0;

		if (is_redundant(exploration, named, i, otherwise))
			continue;
		while (group < groups->len &&
		       !rf_same_request_classes(groups->pdata[group], classes_of(exploration, site)))
			group++;
		if (group == groups->len) {
			g_ptr_array_add(groups, (void *)classes_of(exploration, site));
			g_ptr_array_add(hosts_by_group, rf_config_list(config));
		}
		g_ptr_array_add(hosts_by_group->pdata[group], (void *)site->host);
	}
	for (size_t i = 0; i < groups->len; i++)
		append_classes(config, merged, groups->pdata[i], NULL, hosts_by_group->pdata[i]);
	append_classes(config, merged, otherwise, NULL, NULL);
	rf_prune_request_classes(merged);
	return merged;
}

/* The listeners that are treated like the first limited one need no routes, so neither do logs without the field. */
static GPtrArray *merge_listeners(struct rf_exploration *exploration)
{
	const struct rf_import *import = exploration->import;
	GPtrArray *merged = rf_config_list(exploration->config), *done = rf_config_list(exploration->config);
	const GPtrArray *otherwise = merge_hosts(exploration, import->site->listener);

	for (size_t i = 0; i < import->sites->len; i++) {
		const char *listener = ((const struct rf_site *)import->sites->pdata[i])->listener;
		if (rf_list_has(done, listener))
			continue;
		g_ptr_array_add(done, (void *)listener);
		const GPtrArray *own = merge_hosts(exploration, listener);
		if (!rf_same_request_classes(own, otherwise))
			append_classes(exploration->config, merged, own, listener, NULL);
	}
	append_classes(exploration->config, merged, otherwise, NULL, NULL);
	rf_prune_request_classes(merged);
	return merged;
}

/* A replay refuses a log with no host unless some route names the empty one. So if none would, one more is added. */
static void allow_for_unlogged_host(struct rf_exploration *exploration)
{
	GPtrArray *request_classes = exploration->request_classes, *hosts = rf_config_list(exploration->config);
	bool by_host = false;

	for (size_t i = 0; i < request_classes->len; i++) {
		const GPtrArray *own = ((const struct rf_request_class *)request_classes->pdata[i])->hosts;
		if (own && rf_list_has(own, exploration->import->site->host))
			return;
		by_host |= own != NULL;
	}
	if (!by_host)
		return;
	struct rf_request_class *copy = rf_config_new0(exploration->config, struct rf_request_class);
	*copy = *(const struct rf_request_class *)request_classes->pdata[request_classes->len - 1];
	copy->hosts = hosts;
	g_ptr_array_add(hosts, "");
	g_ptr_array_insert(request_classes, (int)request_classes->len - 1, copy);
}

void rf_merge_sites(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;

	import->site = first_limited(exploration, NULL);
	exploration->request_classes = rf_list_has(import->logged, RF_LISTENER) ? merge_listeners(exploration)
										: merge_hosts(exploration, NULL);
	if (!rf_list_has(import->logged, RF_HOST))
		allow_for_unlogged_host(exploration);
}
