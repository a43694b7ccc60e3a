/* Compiles each route's paths and regex into one PCRE2 pattern, and matches requests against the patterns in order. */
#include "policy/route.h"

#include "log/text/path.h"

struct rf_router {
	const GPtrArray *routes;
	pcre2_code **patterns; /* by route; NULL where any path will do */
	GPtrArray *tests; /* by route, an array of rf_term_test */
	guint count;
	uint32_t most_groups;
	bool normalizes_paths;
};

struct rf_matcher {
	const rf_router *router;
	rf_pattern_scratch scratch;
	const pcre2_code *matched;
	const char *path;
	GString *normalized;
};

rf_route *rf_route_copy(const rf_route *route)
{
	rf_route *copy = g_new(rf_route, 1);
	*copy = (rf_route){ g_strdup(route->name),
			    g_strdupv(route->methods),
			    g_strdupv(route->paths),
			    g_strdup(route->regex),
			    route->terms ? rf_condition_copy(route->terms) : NULL,
			    route->line,
			    g_strdup(route->comment) };
	return copy;
}

void rf_route_free(rf_route *route)
{
	if (!route)
		return;
	g_free(route->name);
	g_strfreev(route->methods);
	g_strfreev(route->paths);
	g_free(route->regex);
	g_clear_pointer(&route->terms, g_array_unref);
	g_free(route->comment);
	g_free(route);
}

char *rf_route_pattern(const rf_route *route)
{
	if (!route->paths)
		return g_strdup(route->regex);
	GString *pattern = g_string_new(NULL);
	if (route->regex) /* first, so that its groups keep their numbers */
		g_string_append_printf(pattern, "(?:%s)|", route->regex);
	for (char **path = route->paths; *path; path++)
		rf_append_wildcards(g_string_append(pattern, path == route->paths ? "" : "|"), *path, true);
	const char *first_group = strstr(pattern->str, "(?<");
	if (first_group && first_group != g_strrstr(pattern->str, "(?<") && (route->regex || route->paths[1]))
		g_string_prepend(pattern, "(?J)"); /* the alternatives may use one name */
	return g_string_free(pattern, false);
}

static bool compile_pattern(rf_router *router, guint index, GError **error)
{
	g_autofree char *written = rf_route_pattern(router->routes->pdata[index]);
	if (!written)
		return true;
	router->patterns[index] = rf_pattern_compile(written, 0, error);
	if (!router->patterns[index])
		return false;
	uint32_t groups;
	pcre2_pattern_info(router->patterns[index], PCRE2_INFO_CAPTURECOUNT, &groups);
	router->most_groups = MAX(router->most_groups, groups);
	return true;
}

static bool add_test(GPtrArray *tests, const struct rf_match_term *term, const char *const *own_roles, GError **error)
{
	rf_term_test *test = rf_term_test_new(term, own_roles, NULL, error);
	if (test)
		g_ptr_array_add(tests, test);
	return test != NULL;
}

static bool compile_terms(rf_router *router, const rf_route *route, const char *const *own_roles, GError **error)
{
	GPtrArray *tests = g_ptr_array_new_with_free_func((GDestroyNotify)rf_term_test_free);
	g_ptr_array_add(router->tests, tests);
	for (guint i = 0; route->terms && i < route->terms->len; i++)
		if (!add_test(tests, rf_match_term_at(route->terms, i), own_roles, error))
			return false;
	return !route->methods || add_test(tests, &(struct rf_match_term){ "method", route->methods }, NULL, error);
}

rf_router *rf_router_new(const GPtrArray *routes, bool normalizes_paths, const char *const *own_roles, const char *file,
			 GError **error)
{
	g_autoptr(rf_router) router = g_new(rf_router, 1);
	*router = (rf_router){ routes, g_new0(pcre2_code *, routes->len),
			       g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref), routes->len,
			       .normalizes_paths = normalizes_paths };
	for (guint i = 0; i < router->count; i++) {
		const rf_route *route = routes->pdata[i];
		g_autoptr(GError) cause = NULL;
		if (!compile_pattern(router, i, &cause) || !compile_terms(router, route, own_roles, &cause)) {
			rf_fail_at(error, file ? file : "policy", route->line, "the route '%s' has a bad pattern: %s",
				   route->name, cause->message);
			return NULL;
		}
	}
	return g_steal_pointer(&router);
}

void rf_router_free(rf_router *router)
{
	if (!router)
		return;
	for (guint i = 0; i < router->count; i++)
		pcre2_code_free(router->patterns[i]);
	g_free(router->patterns);
	g_ptr_array_unref(router->tests);
	g_free(router);
}

const GPtrArray *rf_router_tests(const rf_router *router, size_t route)
{
	return router->tests->pdata[route];
}

bool rf_router_has_parameter(const rf_router *router, const char *name)
{
	PCRE2_SPTR first, last;
	for (guint i = 0; i < router->count; i++)
		if (router->patterns[i] &&
		    pcre2_substring_nametable_scan(router->patterns[i], (PCRE2_SPTR)name, &first, &last) > 0)
			return true;
	return false;
}

rf_matcher *rf_matcher_new(const rf_router *router)
{
	rf_matcher *matcher = g_new0(rf_matcher, 1);
	matcher->router = router;
	matcher->normalized = g_string_new(NULL);
	rf_pattern_scratch_init(&matcher->scratch, router->most_groups);
	return matcher;
}

void rf_matcher_free(rf_matcher *matcher)
{
	if (!matcher)
		return;
	rf_pattern_scratch_clear(&matcher->scratch);
	g_string_free(matcher->normalized, true);
	g_free(matcher);
}

bool rf_matcher_test(rf_matcher *matcher, const rf_term_test *test, const struct rf_routed_request *request)
{
	return test->field == RF_FIELD_STATUS
		       ? test->by_number[MIN(request->status, RF_STATUS_LIMIT - 1)]
		       : rf_term_matches_name(test, request->names[test->field], &matcher->scratch);
}

static bool meets_terms(rf_matcher *matcher, const GPtrArray *tests, const struct rf_routed_request *request)
{
	for (guint i = 0; i < tests->len; i++)
		if (!rf_matcher_test(matcher, tests->pdata[i], request))
			return false;
	return true;
}

int rf_matcher_match(rf_matcher *matcher, const struct rf_routed_request *request)
{
	const rf_router *router = matcher->router;
	struct rf_str path = request->names[RF_FIELD_PATH];
	if (router->normalizes_paths) {
		char *normalized = g_string_set_size(matcher->normalized, path.len)->str;
		path = (struct rf_str){ normalized, rf_normalize_path(path, normalized) };
	}
	matcher->matched = NULL;
	matcher->path = path.ptr;
	matcher->scratch.gave_up = false;
	for (guint i = 0; i < router->count; i++) {
		const pcre2_code *pattern = router->patterns[i];
		bool matches = meets_terms(matcher, router->tests->pdata[i], request) &&
			       (!pattern || rf_pattern_matches(pattern, path, &matcher->scratch));
		if (matcher->scratch.gave_up)
			return RF_ROUTE_STEP_LIMIT;
		if (matches) {
			matcher->matched = pattern;
			return (int)i;
		}
	}
	return RF_NO_ROUTE;
}

struct rf_str rf_matcher_parameter(const rf_matcher *matcher, const char *name)
{
	if (!matcher->matched)
		return RF_STR("");
	PCRE2_SPTR entry, last;
	int entry_bytes = pcre2_substring_nametable_scan(matcher->matched, (PCRE2_SPTR)name, &entry, &last);
	for (; entry_bytes > 0 && entry <= last; entry += entry_bytes) {
		uint32_t group = (uint32_t)entry[0] << 8 | entry[1];
		PCRE2_SIZE len;
		if (pcre2_substring_length_bynumber(matcher->scratch.match, group, &len) == 0)
			return (struct rf_str){ matcher->path + pcre2_get_ovector_pointer(
									matcher->scratch.match)[(size_t)group * 2],
						len };
	}
	return RF_STR("");
}
