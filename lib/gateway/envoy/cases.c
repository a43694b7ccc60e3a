/* Works out the paths that are chosen for each host and method, and joins the hosts and methods that have the same. */
#include "gateway/envoy/cases.h"

#include "gateway/envoy/matcher.h"

/* One of a list of tests in which the first match wins. A NULL `test` matches everything, and ends the list. */
struct choice {
	void *test;
	bool chosen;
	size_t route; /* for a test of paths */
};

typedef bool overlap_test(const void *a, const void *b);

/* One term on paths, and the hosts and methods whose chosen requests it describes. */
struct path_term {
	struct rf_envoy_term term;
	char *grid; /* '1' or '0' for each group of methods, in a row for each host and a last row for other hosts */
};

struct rf_envoy_routes {
	struct rf_export *export;
	GPtrArray *hosts; /* each host that a route names, the more specific first */
	const GPtrArray *method_groups;
	GPtrArray *cells; /* for each cell of a grid, the array of its choices of paths, none of them chosen */
};

struct splitter {
	const rf_envoy_routes *routes;
	rf_config *config;
	const bool *chosen;
	bool joins_paths;
	GPtrArray *path_terms;
	GHashTable *by_signature;
};

static enum rf_tristate answer_after(const void *passed, const struct rf_path_test *asked)
{
	return rf_path_answer(&(GPtrArray){ (void **)&passed, 1 }, asked);
}

static bool paths_overlap(const void *a, const void *b)
{
	return answer_after(a, b) != RF_NO;
}

static bool hosts_overlap(const void *a, const void *b)
{
	return rf_host_matches(a, b) || rf_host_matches(b, a);
}

static bool overlaps_any(const GPtrArray *tests, const void *test, overlap_test *overlap)
{
	for (size_t i = 0; i < tests->len; i++)
		if (overlap(tests->pdata[i], test))
			return true;
	return false;
}

/*
 * Makes the term also accept what reaches the choice at `index`. Fails if that needs to rule out a test which overlaps
 * what the term accepts already.
 */
static bool extend(struct rf_envoy_term *term, const GArray *choices, size_t index, overlap_test *overlap)
{
	void *test = g_array_index(choices, struct choice, index).test;
	g_autoptr(GPtrArray) added = g_ptr_array_new();

	for (size_t i = 0; i < index; i++) {
		void *earlier = g_array_index(choices, struct choice, i).test;
		if ((test && !overlap(earlier, test)) || g_ptr_array_find(term->any, earlier, NULL) ||
		    g_ptr_array_find(term->none, earlier, NULL))
			continue;
		if (overlaps_any(term->any, earlier, overlap))
			return false;
		g_ptr_array_add(added, earlier);
	}
	g_ptr_array_extend(term->none, added, NULL, NULL);
	if (test)
		g_ptr_array_add(term->any, test);
	else
		g_ptr_array_set_size(term->any, 0);
	return true;
}

/* Terms that exclude each other, and together accept what is chosen. */
static GPtrArray *terms_for(rf_config *config, const GArray *choices, overlap_test *overlap, bool joins)
{
	GPtrArray *terms = rf_config_list(config);
	struct rf_envoy_term *term = NULL;
	size_t last = choices->len - 1, count = last;
	bool takes_rest = g_array_index(choices, struct choice, last).chosen;

	/* The last tests need no mention if they are treated like the rest. */
	while (count > 0 && g_array_index(choices, struct choice, count - 1).chosen == takes_rest)
		count--;
	g_autoptr(GArray) needed = g_array_copy((GArray *)choices);
	g_array_remove_range(needed, (guint)count, (guint)(last - count));
	for (size_t i = 0; i < needed->len; i++) {
		if (!g_array_index(needed, struct choice, i).chosen ||
		    (term && (joins || i == count) && extend(term, needed, i, overlap)))
			continue;
		term = rf_config_new0(config, struct rf_envoy_term);
		*term = (struct rf_envoy_term){ rf_config_list(config), rf_config_list(config) };
		extend(term, needed, i, overlap);
		g_ptr_array_add(terms, term);
	}
	return terms;
}

/* Whether an earlier test takes every path that this one does. */
static bool is_shadowed(const GArray *choices, struct rf_path_test *test)
{
	for (size_t i = 0; i < choices->len; i++)
		if (answer_after(test, g_array_index(choices, struct choice, i).test) == RF_YES)
			return true;
	return false;
}

static GArray *path_choices(struct rf_export *export, const char *host, const struct rf_method_group *group)
{
	GArray *choices = rf_config_array(export->config, sizeof(struct choice));

	for (size_t i = 0; i < group->routes->len; i++) {
		size_t route = GPOINTER_TO_SIZE(group->routes->pdata[i]);
		if (!rf_hosts_take(rf_route_hosts(export->config, export->routes->pdata[route]), host ? host : ""))
			continue;
		const GPtrArray *tests = rf_export_route_tests(export, route);
		for (size_t t = 0; t < tests->len; t++) {
			struct rf_path_test *test = tests->pdata[t];
			bool takes_all = test->kind == RF_PATH_PREFIX && RF_ONE_OF(test->text, "", "/");

			if (!is_shadowed(choices, test))
				g_array_append_val(choices,
						   ((struct choice){ takes_all ? NULL : test, .route = route }));
			if (takes_all)
				return choices;
		}
	}
	g_array_append_val(choices, ((struct choice){ NULL, .route = export->routes->len }));
	return choices;
}

static struct path_term *intern_path_term(struct splitter *splitter, const struct rf_envoy_term *term)
{
	rf_config *config = splitter->config;
	g_autoptr(GString) signature = g_string_new(NULL);

	for (size_t i = 0; i < term->any->len + term->none->len; i++) {
		bool is_negated = i >= term->any->len;
		const struct rf_path_test *test =
			is_negated ? term->none->pdata[i - term->any->len] : term->any->pdata[i];
		g_string_append_printf(signature, "%d %d %zu %s", is_negated, test->kind, strlen(test->text),
				       test->text);
	}
	struct path_term *known = g_hash_table_lookup(splitter->by_signature, signature->str);
	if (known)
		return known;
	known = rf_config_new0(config, struct path_term);
	*known = (struct path_term){ *term,
				     rf_config_keep(config, g_strnfill(splitter->routes->cells->len, '0'), g_free) };
	g_hash_table_insert(splitter->by_signature, (void *)rf_config_printf(config, "%s", signature->str), known);
	g_ptr_array_add(splitter->path_terms, known);
	return known;
}

static const char *host_at(const rf_envoy_routes *routes, size_t index)
{
	return index < routes->hosts->len ? routes->hosts->pdata[index] : NULL;
}

const rf_envoy_routes *rf_envoy_routes_new(struct rf_export *export)
{
	rf_envoy_routes *routes = rf_config_new0(export->config, rf_envoy_routes);

	*routes = (rf_envoy_routes){ export, rf_export_hosts(export), rf_method_groups(export, NULL),
				     rf_config_list(export->config) };
	for (size_t host = 0; host <= routes->hosts->len; host++)
		for (size_t group = 0; group < routes->method_groups->len; group++)
			g_ptr_array_add(routes->cells, path_choices(export, host_at(routes, host),
								    routes->method_groups->pdata[group]));
	return routes;
}

static void fill_grids(struct splitter *splitter)
{
	for (size_t cell = 0; cell < splitter->routes->cells->len; cell++) {
		g_autoptr(GArray) choices = g_array_copy(splitter->routes->cells->pdata[cell]);

		for (size_t i = 0; i < choices->len; i++) {
			struct choice *choice = &g_array_index(choices, struct choice, i);
			choice->chosen = splitter->chosen[choice->route];
		}
		const GPtrArray *terms = terms_for(splitter->config, choices, paths_overlap, splitter->joins_paths);

		for (size_t i = 0; i < terms->len; i++)
			intern_path_term(splitter, terms->pdata[i])->grid[cell] = '1';
	}
}

/* The first group stands for every method that the others do not list. */
static struct rf_envoy_term methods_of(const struct splitter *splitter, const char *row)
{
	struct rf_envoy_term term = { rf_config_list(splitter->config), rf_config_list(splitter->config) };

	for (size_t g = 1; g < splitter->routes->method_groups->len; g++)
		if (row[g] != row[0])
			g_ptr_array_extend(
				row[0] == '1' ? term.none : term.any,
				((const struct rf_method_group *)splitter->routes->method_groups->pdata[g])->methods,
				NULL, NULL);
	return term;
}

/* Adds the cases of the hosts whose row is the same as that of `host`, unless an earlier host has added them. */
static void add_cases(const struct splitter *splitter, const struct path_term *paths, size_t host, GPtrArray *cases)
{
	size_t width = splitter->routes->method_groups->len;
	const char *row = paths->grid + host * width;
	g_autoptr(GArray) choices = g_array_new(false, false, sizeof(struct choice));

	if (!memchr(row, '1', width))
		return;
	for (size_t other = 0; other <= splitter->routes->hosts->len; other++) {
		struct choice choice = { (void *)host_at(splitter->routes, other),
					 memcmp(row, paths->grid + other * width, width) == 0 };
		if (choice.chosen && other < host)
			return;
		g_array_append_val(choices, choice);
	}
	const GPtrArray *terms = terms_for(splitter->config, choices, hosts_overlap, true);
	for (size_t i = 0; i < terms->len; i++) {
		struct rf_envoy_case *added = rf_config_new0(splitter->config, struct rf_envoy_case);
		*added = (struct rf_envoy_case){ *(struct rf_envoy_term *)terms->pdata[i], methods_of(splitter, row),
						 paths->term };
		g_ptr_array_add(cases, added);
	}
}

static void note_crossing_hosts(const struct splitter *splitter)
{
	size_t patterns = 0;
	bool all_are_suffixes = true;

	for (size_t i = 0; i < splitter->routes->hosts->len; i++) {
		const char *host = splitter->routes->hosts->pdata[i], *star = strrchr(host, '*');
		patterns += star != NULL;
		all_are_suffixes &= !star || star == host;
	}
	if (patterns > 1 && !all_are_suffixes)
		rf_export_note(
			splitter->routes->export, NULL,
			"a host that fits two of the routes' wildcards, of which neither holds the other, may meet "
			"the limits of both");
}

GPtrArray *rf_envoy_cases(const rf_envoy_routes *routes, const bool *chosen, bool joins_paths)
{
	rf_config *config = routes->export->config;
	struct splitter splitter = {
		routes, config, chosen, joins_paths, rf_config_list(config), rf_config_table(config)
	};
	GPtrArray *cases = rf_config_list(config);

	note_crossing_hosts(&splitter);
	fill_grids(&splitter);
	for (size_t i = 0; i < splitter.path_terms->len; i++)
		for (size_t host = 0; host <= routes->hosts->len; host++)
			add_cases(&splitter, splitter.path_terms->pdata[i], host, cases);
	return cases;
}

const char *rf_envoy_names_regex(rf_config *config, const GPtrArray *names)
{
	g_autoptr(GPtrArray) quoted = g_ptr_array_new();

	for (size_t i = 0; i < names->len; i++)
		g_ptr_array_add(quoted, (void *)rf_regex_quote(config, names->pdata[i]));
	return rf_config_join(config, quoted, "|");
}

const char *rf_envoy_hosts_regex(rf_config *config, const GPtrArray *hosts)
{
	g_autoptr(GString) names = g_string_new(rf_envoy_names_regex(config, hosts));

	g_string_replace(names, "\\*", ".*", 0);
	return rf_config_printf(config, hosts->len > 1 ? "(?i)(?:%s)%s" : "(?i)%s%s", names->str, RF_ENVOY_ANY_PORT);
}
