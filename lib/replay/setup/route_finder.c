/* Classes the values that routes test, and caches each path's route by the class of the rest of the request. */
#include "replay/setup/route_finder.h"

#include "base/random.h"

#define ROUTE_OFFSET 2 /* is added to a cached route, so that 0 can mean not matched yet */
#define ROUTE_BITS 16
#define LEAST_WAYS 8
#define CACHE_ENTRIES (1 << 22) /* beyond this, a path has only LEAST_WAYS */

rf_fields rf_route_fields(const rf_policy *policy)
{
	rf_fields fields = 0;
	for (guint i = 0; i < policy->routes->len; i++) {
		const rf_route *route = policy->routes->pdata[i];
		fields |= (route->methods ? RF_WITH(METHOD) : 0) | (route->paths || route->regex ? RF_WITH(PATH) : 0);
		for (guint term = 0; route->terms && term < route->terms->len; term++)
			fields |= RF_FIELD_BIT(
				MIN(rf_field_named(rf_match_term_at(route->terms, term)->role, NULL), RF_FIELD_CUSTOM));
	}
	return fields;
}

/* A route that lists the empty value says what becomes of requests without the role. */
static bool allows_no_value(const rf_policy *policy, const char *role)
{
	for (guint i = 0; i < policy->routes->len; i++) {
		const GArray *terms = ((const rf_route *)policy->routes->pdata[i])->terms;
		for (guint term = 0; terms && term < terms->len; term++)
			if (g_str_equal(rf_match_term_at(terms, term)->role, role) &&
			    g_strv_contains((const char *const *)rf_match_term_at(terms, term)->values, ""))
				return true;
	}
	return false;
}

const char *rf_unlogged_route_role(const rf_policy *policy, const rf_trace *trace)
{
	rf_fields logged = rf_trace_summary(trace)->fields;
	RF_EACH_FIELD (field, rf_route_fields(policy) & ~logged & ~RF_WITH(CUSTOM))
		if (!allows_no_value(policy, rf_field_name(field)))
			return rf_field_name(field);
	for (guint i = 0; i < policy->routes->len; i++) {
		const GArray *terms = ((const rf_route *)policy->routes->pdata[i])->terms;
		for (guint term = 0; terms && term < terms->len; term++) {
			const char *role = rf_match_term_at(terms, term)->role;
			enum rf_field field = rf_field_named(role, rf_trace_custom_names(trace));
			if (!(logged & RF_FIELD_BIT(field)) &&
			    (field == RF_FIELD_COUNT || !allows_no_value(policy, role)))
				return role;
		}
	}
	return NULL;
}

static void set_value(const rf_route_finder *finder, struct rf_routed_request *request, enum rf_field field,
		      uint32_t value)
{
	if (field == RF_FIELD_STATUS)
		request->status = (uint16_t)value;
	else
		request->names[field] = rf_str_of(rf_names_text(rf_trace_names(finder->trace, field), value));
}

/* Fills `class_of`, and returns the number of classes. */
static uint32_t find_classes(const rf_route_finder *finder, const GPtrArray *tests, enum rf_field field,
			     uint32_t *class_of, uint32_t value_count)
{
	g_autoptr(rf_matcher) matcher = rf_matcher_new(finder->router);
	g_auto(rf_tally) classes = { 0 };
	struct rf_routed_request request = { 0 };
	uint32_t class_count = 0;
	for (uint32_t value = 0; value < value_count; value++) {
		set_value(finder, &request, field, value);
		uint64_t met = 0;
		for (guint i = 0; i < tests->len; i++) {
			const rf_term_test *test = tests->pdata[i];
			met = test->field == field && rf_matcher_test(matcher, test, &request) ? rf_mix(met, i) : met;
		}
		if (!rf_tally_get(&classes, (int64_t)met))
			rf_tally_add(&classes, (int64_t)met, ++class_count);
		class_of[value] = (uint32_t)rf_tally_get(&classes, (int64_t)met) - 1;
	}
	return class_count;
}

/* Policies with the same routes share their classes and their cache, which outlive the pass. */
static char *memo_name(const rf_policy *policy)
{
	GString *name = g_string_new(policy->normalize_paths ? "normalized routes" : "routes");
	for (guint i = 0; i < policy->routes->len; i++) {
		const rf_route *route = policy->routes->pdata[i];
		g_autofree char *pattern = rf_route_pattern(route);
		g_autofree char *methods = route->methods ? g_strjoinv(",", route->methods) : g_strdup("");
		g_autofree char *terms = route->terms ? rf_condition_text(route->terms) : g_strdup("");
		g_string_append_printf(name, "\n%s %zu %s %zu %s", methods, strlen(terms), terms,
				       pattern ? strlen(pattern) : 0, pattern ? pattern : "");
	}
	return g_string_free(name, false);
}

static void open_cache(rf_route_finder *finder, rf_caller_facts *facts, const GPtrArray *tests, const char *name)
{
	int64_t class_count = 1;
	RF_EACH_FIELD (field, finder->fields & ~RF_WITH(PATH)) {
		uint32_t value_count = field == RF_FIELD_STATUS ? RF_STATUS_LIMIT
								: rf_names_count(rf_trace_names(finder->trace, field));
		g_autofree char *key = g_strdup_printf("%u %s", field, name);
		/* The number of classes stands after the values'. */
		uint32_t *class_of = rf_caller_facts_memo(facts, key, ((size_t)value_count + 1) * sizeof(*class_of));
		if (!class_of[value_count])
			class_of[value_count] = find_classes(finder, tests, field, class_of, value_count);
		finder->columns[finder->column_count++] =
			(struct rf_value_classes){ field, class_of, (uint64_t)class_count };
		class_count = rf_multiply_saturating(class_count, class_of[value_count]);
	}
	size_t path_count = rf_names_count(rf_trace_names(finder->trace, RF_FIELD_PATH));
	uint32_t ways = 1;
	while (ways < class_count && (ways < LEAST_WAYS || path_count * ways < CACHE_ENTRIES))
		ways *= 2;
	finder->ways = class_count <= (int64_t)ways << ROUTE_BITS ? ways : 0;
	finder->cache = rf_caller_facts_memo(facts, name, path_count * finder->ways * sizeof(*finder->cache));
}

static void count_without_host(const struct rf_visit *visit, rf_cursor *cursor)
{
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			*(int64_t *)visit->sums += block->host[row] == 0;
}

/* A log that lacks the host, among others that have it, would pass every limit on a host's routes. */
static bool check_hosts(rf_caller_facts *facts, GError **error)
{
	rf_trace *trace = rf_caller_facts_input(facts)->trace;
	bool *is_checked = rf_caller_facts_memo(facts, "hosts", sizeof(bool));
	int64_t lacking = 0, requests = rf_trace_summary(trace)->requests;
	if (!*is_checked &&
	    !rf_trace_run(trace,
			  &(struct rf_pass){ count_without_host, .sums = &lacking, .sums_bytes = sizeof(lacking) },
			  error))
		return false;
	*is_checked = true;
	if (20 * lacking > requests)
		rf_caller_facts_warn(
			facts, (struct rf_warning){ RF_WARN_PARTLY_LOGGED_HOST, .count = lacking, .whole = requests });
	return true;
}

/* A route that names a model without its version matches none, while that model's calls go by no route. */
static void check_models(rf_caller_facts *facts, const rf_policy *policy, const rf_route_finder *finder)
{
	const rf_names *models = rf_trace_names(finder->trace, RF_FIELD_MODEL);
	g_autoptr(rf_matcher) matcher = rf_matcher_new(finder->router);
	g_autofree bool *is_named = g_new0(bool, rf_names_count(models));
	const char *idle_route = NULL, *unnamed = NULL;
	struct rf_routed_request request = { 0 };
	for (guint route = 0; route < policy->routes->len; route++) {
		const GPtrArray *tests = rf_router_tests(finder->router, route);
		for (guint i = 0; i < tests->len; i++) {
			const rf_term_test *test = tests->pdata[i];
			bool is_idle = test->field == RF_FIELD_MODEL;
			for (uint32_t model = 1; test->field == RF_FIELD_MODEL && model < rf_names_count(models);
			     model++) {
				set_value(finder, &request, RF_FIELD_MODEL, model);
				bool matches = rf_matcher_test(matcher, test, &request);
				is_named[model] |= matches;
				is_idle &= !matches;
			}
			if (is_idle && !idle_route)
				idle_route = ((const rf_route *)policy->routes->pdata[route])->name;
		}
	}
	for (uint32_t model = 1; model < rf_names_count(models); model++)
		if (!is_named[model] && (!unnamed || strcmp(rf_names_text(models, model), unnamed) < 0))
			unnamed = rf_names_text(models, model);
	if (idle_route && unnamed)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_UNMATCHED_MODEL, idle_route, unnamed });
}

rf_route_finder *rf_route_finder_new(rf_caller_facts *facts, const rf_policy *policy, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	if (policy->routes->len > UINT16_MAX - ROUTE_OFFSET) {
		rf_fail(error, "a policy can have %d routes at most", UINT16_MAX - ROUTE_OFFSET);
		return NULL;
	}
	g_autoptr(rf_route_finder) finder = g_new0(rf_route_finder, 1);
	finder->trace = input->trace;
	finder->fields = RF_WITH(PATH);
	finder->router = rf_router_new(policy->routes, policy->normalize_paths, rf_trace_custom_names(input->trace),
				       policy->file, error);
	if (!finder->router)
		return NULL;
	g_autoptr(GPtrArray) tests = g_ptr_array_new();
	for (guint route = 0; route < policy->routes->len; route++)
		g_ptr_array_extend(tests, (GPtrArray *)rf_router_tests(finder->router, route), NULL, NULL);
	for (guint i = 0; i < tests->len; i++) {
		const rf_term_test *test = tests->pdata[i];
		finder->fields |= RF_FIELD_BIT(test->field);
		if (input->masked && test->needs_real_names) {
			rf_fail(error,
				"callers are masked, so no route can match the %s %s (list them one by one, or read "
				"the logs unmasked)",
				test->role, test->needs_real_names);
			return NULL;
		}
	}
	if (finder->fields & rf_trace_summary(input->trace)->fields & RF_WITH(HOST) && !check_hosts(facts, error))
		return NULL;
	if (finder->fields & RF_WITH(MODEL))
		check_models(facts, policy, finder);
	g_autofree char *name = memo_name(policy);
	open_cache(finder, facts, tests, name);
	return g_steal_pointer(&finder);
}

void rf_route_finder_free(rf_route_finder *finder)
{
	if (finder)
		rf_router_free(finder->router);
	g_free(finder);
}

int rf_match_route(const rf_route_finder *finder, rf_matcher **matcher, const struct rf_block *block, size_t row)
{
	if (!*matcher)
		*matcher = rf_matcher_new(finder->router);
	struct rf_routed_request request;
	RF_EACH_FIELD (field, finder->fields)
		set_value(finder, &request, field, rf_block_value(block, field, row));
	return rf_matcher_match(*matcher, &request);
}

/* Once a pattern has given up on a path the replay will fail, so no further path is matched. */
static int match_unless_failed(rf_route_finder *finder, rf_matcher **matcher, const struct rf_block *block, size_t row)
{
	if (atomic_load_explicit(&finder->too_hard_path, memory_order_relaxed))
		return RF_NO_ROUTE;
	int route = rf_match_route(finder, matcher, block, row);
	if (route != RF_ROUTE_STEP_LIMIT)
		return route;
	atomic_store(&finder->too_hard_path, rf_block_value(block, RF_FIELD_PATH, row) + 1);
	return RF_NO_ROUTE;
}

static void find_row_classes(const rf_route_finder *finder, const struct rf_block *block, uint64_t *classes)
{
	memset(classes, 0, block->count * sizeof(*classes));
	for (size_t i = 0; i < finder->column_count; i++) {
		const struct rf_value_classes column = finder->columns[i];
		const uint32_t *names = rf_field_is_named(column.field) ? block->column[column.field] : NULL;
		for (size_t row = 0, count = block->count; row < count; row++)
			classes[row] += column.class_of[names ? names[row] : rf_block_value(block, column.field, row)] *
					column.stride;
	}
}

/* Routes are looked up for a whole block at a time, so that the processor's cache misses overlap. */
void rf_find_routes(rf_route_finder *finder, rf_matcher **matcher, const struct rf_block *block, int *routes)
{
	if (!finder || !finder->ways) {
		for (size_t row = 0; row < block->count; row++)
			routes[row] = finder ? match_unless_failed(finder, matcher, block, row) : RF_NO_ROUTE;
		return;
	}
	const unsigned way_bits = (unsigned)__builtin_ctz(finder->ways);
	const uint64_t last_way = finder->ways - 1;
	const size_t path_count = rf_names_count(rf_trace_names(finder->trace, RF_FIELD_PATH));
	const uint32_t *paths = block->path;
	_Atomic uint32_t *cache = finder->cache;
	uint64_t classes[RF_BLOCK_ROWS];
	find_row_classes(finder, block, classes);
	for (size_t row = 0, count = block->count; row < count; row++) {
		uint64_t class = classes[row], path = paths ? paths[row] : 0;
		_Atomic uint32_t *entry = &cache[(class & last_way) * path_count + path];
		uint32_t known = atomic_load_explicit(entry, memory_order_relaxed),
			 mark = (uint32_t)(class >> way_bits);
		if (G_UNLIKELY(!known || known >> ROUTE_BITS != mark)) {
			known = mark << ROUTE_BITS |
				(uint32_t)(match_unless_failed(finder, matcher, block, row) + ROUTE_OFFSET);
			if (!atomic_load_explicit(&finder->too_hard_path, memory_order_relaxed))
				atomic_store_explicit(entry, known, memory_order_relaxed);
		}
		routes[row] = (int)(known & UINT16_MAX) - ROUTE_OFFSET;
	}
}

bool rf_route_finder_check(const rf_route_finder *finder, GError **error)
{
	uint32_t path = finder ? atomic_load(&finder->too_hard_path) : 0;
	return !path ||
	       rf_fail(error, "a route's pattern took more than %s steps on the path %.200s (simplify the pattern)",
		       rf_count_words(RF_PATTERN_MOST_STEPS).text,
		       rf_names_text(rf_trace_names(finder->trace, RF_FIELD_PATH), path - 1));
}
