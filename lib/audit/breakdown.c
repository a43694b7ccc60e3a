/* Counts the requests, callers, refusals and peaks of each value of a column, in one pass. */
#include "audit/breakdown.h"

#include "trace/pass.h"

struct value_sums {
	int64_t requests, callers, logged_refused;
};

/* What a worker last saw of one value. */
struct latest {
	uint32_t caller; /* plus 1 */
	int64_t minute_end_us, minute_requests;
};

struct job {
	enum rf_field field;
	size_t value_count;
};

static void *latest_new(const void *job)
{
	return g_new0(struct latest, ((const struct job *)job)->value_count);
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	enum rf_field field = ((const struct job *)visit->context)->field;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			uint32_t value = rf_block_value(block, field, row);
			struct value_sums *sums = (struct value_sums *)visit->sums + value;
			struct latest *latest = (struct latest *)visit->scratch + value;
			bool is_new_caller = latest->caller != block->caller + 1;
			if (is_new_caller || block->arrival_us[row] >= latest->minute_end_us)
				*latest = (struct latest){ block->caller + 1,
							   (rf_floor_div(block->arrival_us[row], RF_MINUTE_US) + 1) *
								   RF_MINUTE_US };
			sums->requests++;
			sums->callers += is_new_caller;
			sums->logged_refused += rf_was_refused(block, row);
			int64_t *peak_minute = (int64_t *)visit->maxima + value;
			latest->minute_requests++;
			*peak_minute = MAX(*peak_minute, latest->minute_requests);
		}
	}
}

static int busiest_first(const void *a, const void *b, void *names)
{
	const struct rf_breakdown_row *left = a, *right = b;
	if (left->requests != right->requests)
		return RF_COMPARE(right->requests, left->requests);
	return names ? strcmp(rf_names_text(names, left->value), rf_names_text(names, right->value))
		     : RF_COMPARE(left->value, right->value);
}

bool rf_breakdown_fields(const char *role, rf_fields *fields, GError **error)
{
	enum rf_field field = MIN(rf_field_named(role, NULL), RF_FIELD_CUSTOM);
	*fields = RF_FIELD_BIT(field);
	return rf_field_is_named(field) || field == RF_FIELD_STATUS || field == RF_FIELD_LOGGED ||
	       rf_fail(error, "traffic cannot be broken down by %s (try host, route, tier, method or status)", role);
}

static bool fail_unlogged(const char *role, enum rf_field field, GError **error)
{
	const char *nearest = field == RF_FIELD_COUNT ? rf_nearest_field_name(role) : NULL;
	if (nearest)
		return rf_fail(error, "there is no role '%s' to break the traffic down by (did you mean %s?)", role,
			       nearest);
	return rf_fail(error,
		       "the log gives no %s to break the traffic down by (if it has one, map it with --field %s=NAME)",
		       role, field == RF_FIELD_ROUTE ? "path" : role);
}

rf_breakdown *rf_breakdown_new(const rf_input *input, const char *role, GError **error)
{
	enum rf_field field = rf_field_named(role, rf_trace_custom_names(input->trace));
	if (!(rf_trace_summary(input->trace)->fields & RF_FIELD_BIT(field))) {
		fail_unlogged(role, field, error);
		return NULL;
	}
	rf_names *names = rf_field_is_named(field) ? rf_trace_names(input->trace, field) : NULL;
	struct job job = { field, names ? rf_names_count(names) : RF_STATUS_LIMIT };
	g_autofree struct value_sums *sums = g_new0(struct value_sums, job.value_count);
	g_autofree int64_t *peak_minute = g_new0(int64_t, job.value_count);
	struct rf_pass pass = { visit_caller,
				&job,
				.sums = sums,
				.sums_bytes = job.value_count * sizeof(*sums),
				.maxima = peak_minute,
				.maxima_bytes = job.value_count * sizeof(*peak_minute),
				.scratch_new = latest_new,
				.scratch_free = g_free };
	if (!rf_trace_run(input->trace, &pass, error))
		return NULL;
	rf_breakdown *breakdown = g_new(rf_breakdown, 1);
	*breakdown = (rf_breakdown){ role, field, g_array_new(false, false, sizeof(struct rf_breakdown_row)) };
	for (uint32_t value = 0; value < job.value_count; value++) {
		struct rf_breakdown_row row = { value, sums[value].requests, sums[value].callers,
						sums[value].logged_refused, peak_minute[value] };
		if (row.requests > 0)
			g_array_append_val(breakdown->rows, row);
	}
	g_array_sort_with_data(breakdown->rows, busiest_first, names);
	return breakdown;
}

void rf_breakdown_free(rf_breakdown *breakdown)
{
	if (breakdown)
		g_array_unref(breakdown->rows);
	g_free(breakdown);
}
