/* Singles out the slowest routes and the writes by their mean durations, and sizes a limit for each slow route. */
#include "tune/recommend/route_classes.h"

#include "containers/peak_counter.h"

#define LEAST_REQUESTS 20
#define EXPENSIVE_FACTOR 10
#define MOST_EXPENSIVE 5
#define LONGEST_COUNTED_US RF_HOUR_US

static const char *const write_methods[] = { "POST", "PUT", "PATCH", "DELETE", NULL };

enum { REQUESTS, TOTAL_US, TALLIES };

struct job {
	struct rf_span span;
	bool *writes; /* by method */
};

/* A tally's key is twice the route's id, plus 1 for a write. */
static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct job *job = visit->context;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			if (block->arrival_us[row] < job->span.begin_us || block->arrival_us[row] >= job->span.end_us ||
			    block->duration_us[row] == RF_ABSENT || !block->route[row] || rf_was_refused(block, row))
				continue;
			int64_t key =
				INT64_C(2) * block->route[row] + (block->method && job->writes[block->method[row]]);
			rf_tally_add(&visit->tallies[REQUESTS], key, 1);
			rf_tally_add(&visit->tallies[TOTAL_US], key, MIN(block->duration_us[row], LONGEST_COUNTED_US));
		}
	}
}

static int compare_means(const void *a, const void *b)
{
	const struct rf_route_class *first = a, *second = b;
	rf_int128 difference =
		(rf_int128)first->total_us * second->requests - (rf_int128)second->total_us * first->requests;
	if (difference)
		return difference < 0 ? -1 : 1;
	int by_path = strcmp(first->path, second->path);
	return by_path ? by_path : first->writes - second->writes;
}

/* Each route's reads and writes, quickest first. The paths are borrowed. */
static GArray *measure_routes(const rf_input *input, struct rf_span span, GError **error)
{
	const rf_names *methods = rf_trace_names(input->trace, RF_FIELD_METHOD);
	g_autofree bool *writes = g_new0(bool, rf_names_count(methods) + 1);
	for (uint32_t id = 0; id < rf_names_count(methods); id++)
		writes[id] = g_strv_contains(write_methods, rf_names_text(methods, id));
	struct rf_tally tallies[TALLIES] = { 0 };
	struct rf_pass pass = { .visit = visit_caller,
				.context = &(struct job){ span, writes },
				.tallies = tallies,
				.tally_count = TALLIES };
	GArray *routes = rf_trace_run(input->trace, &pass, error)
				 ? g_array_new(false, false, sizeof(struct rf_route_class))
				 : NULL;
	g_autoptr(GArray) entries = rf_tally_entries(&tallies[REQUESTS]);
	for (guint index = 0; routes && index < entries->len; index++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, index);
		const char *path =
			rf_names_text(rf_trace_names(input->trace, RF_FIELD_ROUTE), (uint32_t)(entry.key / 2));
		struct rf_route_class route = { NULL,
						(char *)path,
						entry.key % 2,
						entry.sum,
						rf_tally_get(&tallies[TOTAL_US], entry.key),
						.route = (uint32_t)(entry.key / 2) };
		g_array_append_val(routes, route);
	}
	if (routes)
		g_array_sort(routes, compare_means);
	rf_tally_clear(&tallies[REQUESTS]);
	rf_tally_clear(&tallies[TOTAL_US]);
	return routes;
}

static int64_t mean_us(const struct rf_route_class *class)
{
	return MAX(class->total_us / MAX(class->requests, 1), 1);
}

/* The mean duration of the route that the median request goes to. */
static int64_t typical_mean_us(const GArray *routes)
{
	int64_t left = 0;
	for (guint index = 0; index < routes->len; index++)
		left += g_array_index(routes, struct rf_route_class, index).requests;
	const struct rf_route_class *route = (const struct rf_route_class *)routes->data;
	for (left /= 2; left > route->requests; route++)
		left -= route->requests;
	return mean_us(route);
}

/* The round number nearest to the ratio of the class's mean duration to that of the reads. */
static int64_t weigh(const struct rf_route_class *class, const struct rf_route_class *reads)
{
	int64_t ratio = MAX((mean_us(class) + mean_us(reads) / 2) / mean_us(reads), 1), below = 1;
	while (rf_round_up(below + 1) <= ratio)
		below = rf_round_up(below + 1);
	return ratio - below <= rf_round_up(ratio) - ratio ? below : rf_round_up(ratio);
}

static void clear_class(void *data)
{
	struct rf_route_class *class = data;
	g_free(class->name);
	g_free(class->path);
}

static GArray *classify(const GArray *routes)
{
	GArray *classes = g_array_new(false, false, sizeof(struct rf_route_class));
	g_array_set_clear_func(classes, clear_class);
	struct rf_route_class rest[2] = { { 0 }, { .writes = true } };
	int64_t expensive_us = typical_mean_us(routes) * EXPENSIVE_FACTOR;
	for (guint index = routes->len; index-- > 0;) {
		struct rf_route_class route = g_array_index(routes, struct rf_route_class, index);
		if (mean_us(&route) >= expensive_us && route.requests >= LEAST_REQUESTS &&
		    classes->len < MOST_EXPENSIVE) {
			route.name = g_strdup_printf("expensive-%u", classes->len + 1);
			route.path = g_strdup(route.path);
			g_array_append_val(classes, route);
		} else {
			rest[route.writes].requests += route.requests;
			rest[route.writes].total_us += route.total_us;
		}
	}
	if (rest[0].requests >= LEAST_REQUESTS && rest[1].requests >= LEAST_REQUESTS && weigh(&rest[1], &rest[0]) > 1) {
		rest[1].name = g_strdup("writes");
		g_array_append_val(classes, rest[1]);
	} else {
		rest[0].requests += rest[1].requests;
		rest[0].total_us += rest[1].total_us;
	}
	rest[0].name = g_strdup("the rest");
	g_array_append_val(classes, rest[0]);
	for (guint index = 0; index < classes->len; index++)
		g_array_index(classes, struct rf_route_class, index).weight =
			weigh(&g_array_index(classes, struct rf_route_class, index), &rest[0]);
	return classes;
}

struct peak_job {
	const rf_outcome *outcome;
	struct rf_span span;
	const struct rf_route_class *classes;
	size_t count; /* of those with a path, which come first */
};

static void find_peaks(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct peak_job *job = visit->context;
	int64_t *peaks = visit->maxima;
	struct rf_peak_counter minutes[MOST_EXPENSIVE];
	for (size_t class = 0; class < job->count; class ++)
		minutes[class] = rf_peak_counter_of(RF_MINUTE_US);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			int64_t now_us = block->arrival_us[row];
			for (size_t class = 0; class < job->count; class ++)
				if (block->route[row] == job->classes[class].route && now_us >= job->span.begin_us &&
				    now_us < job->span.end_us &&
				    !rf_is_excused_at(job->outcome->excuses, block->caller, now_us))
					rf_peak_counter_add(&minutes[class], now_us, 1);
		}
	}
	for (size_t class = 0; class < job->count; class ++)
		peaks[class] = MAX(peaks[class], minutes[class].peak);
}

static const rf_limit *find_own_limit(const rf_policy *policy, const char *path)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		if (!limit->routes || limit->routes[1])
			continue;
		const rf_route *route = policy->routes->pdata[rf_policy_route_index(policy, limit->routes[0])];
		for (char **pattern = route->paths; pattern && *pattern; pattern++)
			if (g_pattern_match_simple(*pattern, path))
				return limit;
	}
	return NULL;
}

static bool size_route_limits(const rf_recommendation *recommendation, GArray *found, GError **error)
{
	struct rf_route_class *classes = (struct rf_route_class *)found->data;
	struct peak_job job = { recommendation->proposal->outcome, recommendation->request.span, classes };
	while (classes[job.count].path)
		job.count++;
	int64_t peaks[MOST_EXPENSIVE] = { 0 };
	struct rf_pass pass = { .visit = find_peaks, .context = &job, .maxima = peaks, .maxima_bytes = sizeof(peaks) };
	if (job.count && !rf_trace_run(recommendation->input->trace, &pass, error))
		return false;
	for (size_t class = 0; class < job.count; class ++) {
		classes[class].limit_per_minute =
			rf_size_with_margin((struct rf_size){ peaks[class] }, recommendation->request.margin).count;
		classes[class].own_limit = find_own_limit(recommendation->proposal->policy, classes[class].path);
	}
	return true;
}

static bool weighs_routes(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint index = 0; index < limits->len; index++)
		if (((const rf_limit *)limits->pdata[index])->route_costs->len)
			return true;
	return false;
}

bool rf_find_route_classes(rf_recommendation *recommendation, GError **error)
{
	rf_fields fields = rf_trace_summary(recommendation->input->trace)->fields;
	if (!(fields & RF_WITH(DURATION)) || !(fields & RF_WITH(ROUTE)) ||
	    weighs_routes(recommendation->request.policy))
		return true;
	g_autoptr(GArray) routes = measure_routes(recommendation->input, recommendation->request.span, error);
	if (!routes || !routes->len)
		return routes;
	g_autoptr(GArray) found = classify(routes);
	if (found->len == 1)
		return true;
	if (!size_route_limits(recommendation, found, error))
		return false;
	recommendation->route_classes = g_new(struct rf_route_classes, 1);
	*recommendation->route_classes = (struct rf_route_classes){ g_steal_pointer(&found), fields & RF_WITH(METHOD) };
	return true;
}

void rf_route_classes_free(struct rf_route_classes *classes)
{
	if (classes)
		g_array_unref(classes->classes);
	g_free(classes);
}

/* A route's pattern takes each parameter's name once. */
static char *path_pattern(const char *folded)
{
	g_auto(GStrv) parts = g_strsplit(folded, "{id}", -1);
	GString *pattern = g_string_new(parts[0]);
	for (size_t index = 1; parts[0] && parts[index]; index++)
		g_string_append_printf(pattern, "{id%s}%s", index > 1 ? rf_words_printf("%zu", index).text : "",
				       parts[index]);
	return g_string_free(pattern, false);
}

static rf_limit *new_route_limit(const struct rf_route_class *class)
{
	rf_limit *limit = rf_limit_new(&rf_token_bucket);
	limit->name = g_strdup(class->name);
	limit->rule.rate = (struct rf_rate){ class->limit_per_minute, RF_MINUTE_US };
	limit->rule.burst = class->limit_per_minute;
	limit->routes = g_strdupv((char *[]){ class->name, NULL });
	return limit;
}

rf_policy *rf_route_classes_policy(const struct rf_route_classes *found)
{
	rf_policy *policy = rf_policy_new();
	rf_limit *limit = rf_limit_new(&rf_token_bucket);
	limit->rule.rate = (struct rf_rate){ 1, RF_SECOND_US };
	g_ptr_array_add(rf_policy_add_tier(policy, RF_DEFAULT_TIER)->limits, limit);
	for (guint index = 0; index + 1 < found->classes->len; index++) {
		const struct rf_route_class *class = &g_array_index(found->classes, struct rf_route_class, index);
		rf_route *route = rf_policy_add_route(policy, class->name);
		if (found->has_methods)
			route->methods =
				class->writes ? g_strdupv((char **)write_methods) : g_strsplit("GET HEAD", " ", -1);
		if (class->path) {
			route->paths = g_new0(char *, 2);
			route->paths[0] = path_pattern(class->path);
		}
		rf_limit_set_cost(limit, class->name, class->weight);
		limit->rule.burst = MAX(limit->rule.burst, class->weight);
		if (class->path && !class->own_limit)
			g_ptr_array_add(rf_tier_at(policy, 0)->limits, new_route_limit(class));
	}
	return policy;
}
