/* Compiles each route's paths and regex into one PCRE2 pattern, and matches requests against the patterns in order. */
#include "policy/route.h"

#include "secret/secret.h"

#include <pcre2.h>

#define LONGEST_GROUP_NAME 32
#define JIT_STACK_BYTES (32 << 10)
#define MOST_JIT_STACK_BYTES (8 << 20)

struct rf_router {
	const GPtrArray *routes;
	pcre2_code **patterns; /* by route; NULL where any path will do */
	guint count;
	uint32_t most_groups;
};

struct rf_matcher {
	const rf_router *router;
	pcre2_match_data *match;
	pcre2_match_context *context;
	pcre2_jit_stack *stack;
	const pcre2_code *matched;
	const char *path;
};

rf_route *rf_route_copy(const rf_route *route)
{
	rf_route *copy = g_new(rf_route, 1);
	*copy = (rf_route){
		g_strdup(route->name), g_strdupv(route->methods), g_strdupv(route->paths), g_strdup(route->regex),
		route->line,	       g_strdup(route->comment)
	};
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
	g_free(route->comment);
	g_free(route);
}

static void append_parameter(GString *pattern, const char *name, size_t len)
{
	bool nameable = len <= LONGEST_GROUP_NAME && !g_ascii_isdigit(*name) &&
			strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_") == len;
	if (nameable)
		g_string_append_printf(pattern, "(?<%.*s>[^/]+)", (int)len, name);
	else
		g_string_append(pattern, "[^/]+");
}

static void append_path(GString *pattern, const char *path)
{
	for (const char *at = path; *at; at++) {
		size_t name_len = *at == '{' ? strcspn(at + 1, "{}/") : 0;
		if (name_len > 0 && at[name_len + 1] == '}') {
			append_parameter(pattern, at + 1, name_len);
			at += name_len + 1;
		} else if (*at == '*') {
			g_string_append(pattern, ".*");
			at += strspn(at + 1, "*");
		} else {
			g_string_append_printf(pattern, "%s%c", strchr("\\^$.|?+()[]{}", *at) ? "\\" : "", *at);
		}
	}
}

char *rf_route_pattern(const rf_route *route)
{
	if (!route->paths)
		return g_strdup(route->regex);
	GString *pattern = g_string_new(NULL);
	if (route->regex) /* first, so that its groups keep their numbers */
		g_string_append_printf(pattern, "(?:%s)|", route->regex);
	for (char **path = route->paths; *path; path++) {
		g_string_append(pattern, path == route->paths ? "^" : "|^");
		append_path(pattern, *path);
		g_string_append_c(pattern, '$');
	}
	const char *first_group = strstr(pattern->str, "(?<");
	if (first_group && first_group != g_strrstr(pattern->str, "(?<") && (route->regex || route->paths[1]))
		g_string_prepend(pattern, "(?J)"); /* the alternatives may use one name */
	return g_string_free(pattern, false);
}

/*
 * An API key in a logged path may have been replaced by a pseudonym (see secret/secret.h). Where the pattern spells out
 * a key, the returned pattern matches its pseudonym too.
 */
static char *with_pseudonyms(const char *pattern)
{
	GString *widened = g_string_new(NULL);
	const char *rest = pattern;
	for (struct rf_str key; (key = rf_find_key(rf_str_of(rest))).len; rest = key.ptr + key.len) {
		const char *opening = g_strrstr_len(pattern, key.ptr - pattern, "["),
			   *closing = g_strrstr_len(pattern, key.ptr - pattern, "]");
		bool in_class = opening && (!closing || closing < opening);
		bool is_literal = key.ptr > pattern && strchr("/:|(", key.ptr[-1]) && !in_class &&
				  !memchr(key.ptr, '+', key.len) && strspn(key.ptr + key.len, "?*{") == 0;
		g_string_append_len(widened, rest, key.ptr - rest);
		g_string_append_printf(widened, is_literal ? "(?:%.*s|" : "%.*s", (int)key.len, key.ptr);
		if (is_literal) {
			rf_append_pseudonym(widened, key);
			g_string_append_c(widened, ')');
		}
	}
	return g_string_free(g_string_append(widened, rest), false);
}

static bool compile(rf_router *router, guint index, const char *file, GError **error)
{
	const rf_route *route = router->routes->pdata[index];
	g_autofree char *written = rf_route_pattern(route);
	if (!written)
		return true;
	g_autofree char *pattern = with_pseudonyms(written);
	int code;
	PCRE2_SIZE offset;
	pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
					     PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY, &code, &offset, NULL);
	if (!compiled) {
		char cause[256];
		pcre2_get_error_message(code, (PCRE2_UCHAR *)cause, sizeof(cause));
		return rf_fail_at(error, file ? file : "policy", route->line, "the route '%s' has a bad pattern: %s",
				  route->name, cause);
	}
	pcre2_jit_compile(compiled, PCRE2_JIT_COMPLETE); /* where it fails, the interpreter runs */
	uint32_t groups;
	pcre2_pattern_info(compiled, PCRE2_INFO_CAPTURECOUNT, &groups);
	router->most_groups = MAX(router->most_groups, groups);
	router->patterns[index] = compiled;
	return true;
}

rf_router *rf_router_new(const GPtrArray *routes, const char *file, GError **error)
{
	g_autoptr(rf_router) router = g_new(rf_router, 1);
	*router = (rf_router){ routes, g_new0(pcre2_code *, routes->len), routes->len };
	for (guint i = 0; i < router->count; i++)
		if (!compile(router, i, file, error))
			return NULL;
	return g_steal_pointer(&router);
}

void rf_router_free(rf_router *router)
{
	if (!router)
		return;
	for (guint i = 0; i < router->count; i++)
		pcre2_code_free(router->patterns[i]);
	g_free(router->patterns);
	g_free(router);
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
	rf_matcher *matcher = g_new(rf_matcher, 1);
	*matcher = (rf_matcher){ router, pcre2_match_data_create(router->most_groups + 1, NULL),
				 pcre2_match_context_create(NULL),
				 pcre2_jit_stack_create(JIT_STACK_BYTES, MOST_JIT_STACK_BYTES, NULL) };
	pcre2_set_match_limit(matcher->context, RF_ROUTE_MOST_STEPS);
	pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
	return matcher;
}

void rf_matcher_free(rf_matcher *matcher)
{
	if (!matcher)
		return;
	pcre2_match_data_free(matcher->match);
	pcre2_match_context_free(matcher->context);
	pcre2_jit_stack_free(matcher->stack);
	g_free(matcher);
}

static bool matches_method(const rf_route *route, const char *method)
{
	for (char **taken = route->methods; taken && *taken; taken++)
		if (g_ascii_strcasecmp(*taken, method) == 0)
			return true;
	return !route->methods;
}

int rf_matcher_match(rf_matcher *matcher, const char *method, const char *path)
{
	const rf_router *router = matcher->router;
	size_t path_len = strlen(path);
	matcher->matched = NULL;
	matcher->path = path;
	for (guint i = 0; i < router->count; i++) {
		if (!matches_method(router->routes->pdata[i], method))
			continue;
		const pcre2_code *pattern = router->patterns[i];
		int result = pattern ? pcre2_match(pattern, (PCRE2_SPTR)path, path_len, 0, 0, matcher->match,
						   matcher->context)
				     : 1;
		if (result == PCRE2_ERROR_NOMATCH)
			continue;
		if (result < 0)
			return RF_ROUTE_STEP_LIMIT;
		matcher->matched = pattern;
		return (int)i;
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
		if (pcre2_substring_length_bynumber(matcher->match, group, &len) == 0)
			return (struct rf_str){
				matcher->path + pcre2_get_ovector_pointer(matcher->match)[(size_t)group * 2], len
			};
	}
	return RF_STR("");
}
