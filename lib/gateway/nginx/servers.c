/* Lists the ports and names of nginx's servers as sites, and picks the server for each as nginx does. */
#include "gateway/nginx/importer.h"

static const char *port_of(rf_config *config, const struct rf_directive *listen)
{
	const char *address = rf_directive_argument(listen, "80"), *colon = strrchr(address, ':');

	if (g_str_has_prefix(address, "unix:") || strspn(address, G_CSET_DIGITS) == strlen(address))
		return address;
	return colon && !strchr(colon, ']') ? rf_config_printf(config, "%s", colon + 1) : "80";
}

static GPtrArray *ports_of(rf_config *config, const struct rf_directive *server)
{
	g_autoptr(GPtrArray) listens = rf_directives_inherited(server, "listen");
	GPtrArray *ports = rf_config_list(config);

	for (size_t i = 0; i < MAX(listens->len, 1); i++)
		g_ptr_array_add(ports, (void *)port_of(config, listens->len ? listens->pdata[i] : NULL));
	return ports;
}

/* Whether the server's `listen` for the port has one of two flags. */
static bool listens_with(rf_config *config, const struct rf_directive *server, const char *port, const char *flag,
			 const char *other_flag)
{
	g_autoptr(GPtrArray) listens = rf_directives_inherited(server, "listen");

	for (size_t i = 0; i < listens->len; i++) {
		const struct rf_directive *listen = listens->pdata[i];
		if (g_str_equal(port_of(config, listen), port) &&
		    (g_strv_contains(listen->words, flag) || g_strv_contains(listen->words, other_flag)))
			return true;
	}
	return false;
}

/* A name that starts with `~` is a regex. `.example.com` stands for that name and for `*.example.com`. */
static GPtrArray *names_of(rf_config *config, const struct rf_directive *server)
{
	g_autoptr(GPtrArray) lines = rf_directives_inherited(server, "server_name");
	GPtrArray *names = rf_config_list(config);

	for (size_t i = 0; i < lines->len; i++) {
		for (const char *const *word = ((const struct rf_directive *)lines->pdata[i])->words + 1; *word;
		     word++) {
			const char *name =
				**word == '~' ? *word : rf_config_keep(config, g_ascii_strdown(*word, -1), g_free);
			if (*name == '.')
				g_ptr_array_add(names, (void *)rf_config_printf(config, "*%s", name++));
			if (!RF_ONE_OF(name, "", "_"))
				g_ptr_array_add(names, (void *)name);
		}
	}
	return names;
}

/* How well a server's names fit the host: 0 for not at all, and more for the names that nginx prefers. */
static size_t fit_of(rf_config *config, const struct rf_directive *server, const char *host)
{
	enum { STEP = 1000 }; /* longer than any name */
	const GPtrArray *names = names_of(config, server);
	size_t best = 0;

	for (size_t i = 0; *host && i < names->len; i++) {
		const char *name = names->pdata[i];
		size_t rank = *name == '~' ? 0 : !strchr(name, '*') ? 3 : *name == '*' ? 2 : 1;

		if (rank ? rf_host_matches(name, host)
			 : !strchr(host, '*') && g_regex_match_simple(name + 1, host, G_REGEX_RAW, 0))
			best = MAX(best, rank ? rank * STEP + strlen(name) : 2);
	}
	return best;
}

const struct rf_directive *rf_nginx_server_of(struct rf_nginx *nginx, const struct rf_site *site)
{
	const struct rf_directive *best = g_hash_table_lookup(nginx->site_servers, site);
	size_t best_fit = 0;

	if (best)
		return best;
	g_autoptr(rf_config) scratch = rf_config_new();
	for (size_t i = 0; i < nginx->servers->len; i++) {
		const struct rf_directive *server = nginx->servers->pdata[i];
		if (!rf_list_has(ports_of(scratch, server), site->listener))
			continue;
		size_t fit = fit_of(scratch, server, site->host);
		fit = fit ? fit : listens_with(scratch, server, site->listener, "default_server", "default");
		if (!best || fit > best_fit) {
			best = server;
			best_fit = fit;
		}
	}
	best = best ? best : nginx->http;
	g_hash_table_insert(nginx->site_servers, (void *)site, (void *)best);
	return best;
}

static int likelihood(const struct rf_directive *server)
{
	if (rf_directive_child(server, "return"))
		return -1;
	return 2 * rf_directive_contains(server, rf_nginx_is_limit) + rf_directive_contains(server, rf_nginx_is_pass);
}

static int compare_servers(const void *a, const void *b)
{
	return likelihood(*(void *const *)b) - likelihood(*(void *const *)a);
}

/* The servers that limit come first, then those that proxy. */
static GPtrArray *likeliest_first(struct rf_nginx *nginx)
{
	GPtrArray *servers = rf_config_list(nginx->config);

	g_ptr_array_extend(servers, nginx->servers, NULL, NULL);
	g_ptr_array_sort(servers, compare_servers);
	return servers;
}

const struct rf_directive *rf_nginx_main_server(struct rf_nginx *nginx, GError **error)
{
	const GPtrArray *servers = likeliest_first(nginx);
	const char *named = nginx->import->request->host;
	g_autofree char *host = g_ascii_strdown(named ? named : "", -1);
	const struct rf_directive *best = NULL;

	if (!named)
		return servers->len ? servers->pdata[0] : nginx->http;
	for (size_t i = 0; i < servers->len; i++) {
		if (rf_list_has(ports_of(nginx->config, servers->pdata[i]), named))
			return servers->pdata[i];
		if (fit_of(nginx->config, servers->pdata[i], host) > (best ? fit_of(nginx->config, best, host) : 0))
			best = servers->pdata[i];
	}
	if (!best)
		rf_fail_in(error, nginx->root->place, "no server has the name or port %s (leave --host out for all)",
			   named);
	return best;
}

/* A port whose servers neither limit nor write to the policy's log cannot matter. */
static GPtrArray *ports_that_matter(struct rf_nginx *nginx)
{
	GPtrArray *ports = rf_config_list(nginx->config);

	for (size_t i = 0; i < nginx->servers->len; i++) {
		const struct rf_directive *server = nginx->servers->pdata[i];
		if (rf_directive_contains(server, rf_nginx_is_limit) || rf_nginx_shares_log(nginx, server) ||
		    (likelihood(server) >= 0 &&
		     (rf_directive_inherited(server, "limit_req") || rf_directive_inherited(server, "limit_conn"))))
			g_ptr_array_extend(ports, ports_of(nginx->config, server), NULL, NULL);
	}
	return ports;
}

static void add_site(struct rf_nginx *nginx, const struct rf_directive *server, const char *port, const char *name)
{
	const char *wanted = nginx->import->request->host;

	if (*name != '~')
		rf_import_add_site(nginx->import, port, name)->place = server->place;
	else if (wanted && g_regex_match_simple(name + 1, wanted, G_REGEX_RAW, 0))
		rf_import_add_site(nginx->import, port, wanted);
	else if (!wanted) {
		nginx->import->finds_every_limit = false;
		rf_config_note(
			nginx->config, rf_directive_child(server, "server_name")->place,
			"a route cannot match hosts by this pattern: they get the default server's limits (import "
			"each with --host)");
	}
}

void rf_nginx_add_sites(struct rf_nginx *nginx)
{
	const GPtrArray *servers = likeliest_first(nginx), *wanted_ports = ports_that_matter(nginx);

	for (size_t i = 0; i < servers->len; i++) {
		const GPtrArray *ports = ports_of(nginx->config, servers->pdata[i]);
		const GPtrArray *names = names_of(nginx->config, servers->pdata[i]);

		for (size_t p = 0; p < ports->len; p++) {
			if (listens_with(nginx->config, servers->pdata[i], ports->pdata[p], "ssl", "quic"))
				g_ptr_array_add(nginx->tls_ports, ports->pdata[p]);
			if (!rf_list_has(wanted_ports, ports->pdata[p]))
				continue;
			for (size_t n = 0; n < names->len; n++)
				add_site(nginx, servers->pdata[i], ports->pdata[p], names->pdata[n]);
			add_site(nginx, servers->pdata[i], ports->pdata[p], "");
		}
	}
}
