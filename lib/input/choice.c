/* Counts and drops the rows that a filter flagged, and judges whether the filter did what the user meant. */
#include "containers/sort.h"
#include "input/details.h"
#include "log/format/health_check.h"
#include "log/format/roles.h"
#include "trace/segments.h"

/* Every request has these, so one without a value comes from a log that does not record it. */
#define UNIVERSAL_FIELDS (RF_WITH(HOST) | RF_WITH(METHOD) | RF_WITH(PATH) | RF_WITH(ROUTE) | RF_WITH(ADDRESS))

bool rf_input_make_filter(rf_input *input, const struct rf_input_request *request, GError **error)
{
	rf_filter **filter = &input->details->choice.filter;
	if (!*filter)
		*filter = rf_log_settings_filter(request->settings, rf_log_settings_custom(request->settings), false,
						 error);
	return *filter != NULL;
}

/* It adds up eight flags at a time, since this runs on one thread for every request. */
static uint32_t count_health_checks(const uint8_t *signatures, const bool *excluded, size_t count)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint32_t checks = 0;
	size_t row = 0;
	for (; row + 8 <= count; row += 8) {
		uint64_t flags = rf_word_at((const char *)signatures + row) / RF_SIGNATURE_HEALTH_CHECK & ones;
		checks += (uint32_t)((flags & ~rf_word_at((const char *)excluded + row)) * ones >> 56);
	}
	for (; row < count; row++)
		checks += signatures[row] >= RF_SIGNATURE_HEALTH_CHECK && !excluded[row];
	return checks;
}

static void count_block(const struct rf_block *block, struct rf_choice_counts *counts)
{
	static const bool none[RF_BLOCK_ROWS];
	const bool *flags = block->excluded ? block->excluded : none;
	uint32_t excluded = 0, refused = 0;
	for (size_t row = 0; block->excluded && row < block->count; row++) {
		excluded += flags[row];
		refused += flags[row] & rf_was_refused(block, row);
	}
	counts->excluded += excluded;
	counts->excluded_refused += refused;
	counts->health_checks += block->signature ? count_health_checks(block->signature, flags, block->count) : 0;
}

void rf_input_drop_excluded(rf_input *input)
{
	struct rf_choice *choice = &input->details->choice;
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	choice->read = (struct rf_span){ summary->first_us, summary->last_us + 1 };
	const struct rf_segments *segments = rf_trace_segments(input->trace);
	rf_fields fields = RF_WITH(SIGNATURE) | (choice->filter->fields ? RF_WITH(EXCLUDED) | RF_WITH(LOGGED) : 0);
	g_autofree void *buffer = g_malloc(rf_columns_bytes(fields, RF_BLOCK_ROWS));
	for (size_t index = 0; index < segments->list->len; index++) {
		struct rf_block block = rf_segment_read(segments, index, fields, buffer);
		count_block(&block, &choice->counts);
	}
	if (choice->counts.excluded > 0)
		rf_trace_drop_excluded(input->trace);
}

char *rf_input_filter_flags(const rf_input *input)
{
	const rf_filter *filter = input->details->choice.filter;
	GString *flags = g_string_new(NULL);
	for (guint i = 0; i < filter->conditions->len; i++) {
		g_autofree char *flag = rf_filter_flag(rf_filter_condition_at(filter, i), input->masked);
		g_string_append_printf(flags, "%s%s", i ? " " : "", flag);
	}
	return g_string_free(flags, false);
}

bool rf_input_check_choice(const rf_input *input, GError **error)
{
	if (!rf_filter_check(input->details->choice.filter, error))
		return false;
	if (input->excluded == 0 || rf_trace_summary(input->trace)->requests > 0)
		return true;
	g_autofree char *flags = rf_input_filter_flags(input);
	g_set_error(error, RF_ERROR, RF_ERROR_EMPTY,
		    "no request is left of %s after %s (see which values the log has with `ratefit audit --by ROLE`)",
		    rf_count_words(input->excluded).text, flags);
	return false;
}

void rf_health_check_choice(rf_input *input)
{
	const rf_filter *filter = input->details->choice.filter;
	for (guint i = 0; i < filter->conditions->len; i++) {
		g_autofree char *flag = rf_filter_flag(rf_filter_condition_at(filter, i), input->masked);
		if (filter->counts.matched[i] == 0)
			rf_warn(input->warnings, (struct rf_warning){ RF_WARN_UNMATCHED_FILTER, flag });
	}
	RF_EACH_FIELD (field, filter->fields & UNIVERSAL_FIELDS)
		if (20 * (filter->counts.rows - filter->counts.with_value[field]) > filter->counts.rows)
			rf_warn(input->warnings,
				(struct rf_warning){ RF_WARN_PARTLY_LOGGED_ROLE, rf_field_name(field) });
}

bool rf_input_chooses_by(const rf_input *input, enum rf_field field)
{
	return input->details->choice.filter->where_fields & RF_FIELD_BIT(field);
}

/* Whether a condition of --exclude with no other term matches the name. */
static bool is_excluded(const rf_filter *filter, enum rf_field field, const char *name)
{
	g_auto(rf_pattern_scratch) scratch = { 0 };
	rf_pattern_scratch_init(&scratch, 0);
	for (guint i = 0; i < filter->conditions->len; i++) {
		const struct rf_filter_condition *condition = rf_filter_condition_at(filter, i);
		const rf_term_test *test = condition->tests->pdata[0];
		if (condition->excludes && condition->tests->len == 1 && test->field == field &&
		    rf_term_matches_name(test, rf_str_of(name), &scratch))
			return true;
	}
	return false;
}

/* The sources' terms for this column as one condition, or NULL if there are none. */
static char *health_check_condition(const rf_input *input, enum rf_field field)
{
	g_autoptr(GPtrArray) values = g_ptr_array_new_null_terminated(1, NULL, true);
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		for (char **term = source->health_checks; *term; term++) {
			const char *value = rf_value_of_role((const char *[]){ *term, NULL }, rf_field_name(field));
			if (value && !g_ptr_array_find_with_equal_func(values, value, g_str_equal, NULL))
				g_ptr_array_add(values, (char *)value);
		}
	}
	for (guint index = values->len; index-- > 0;)
		if (is_excluded(input->details->choice.filter, field, values->pdata[index]))
			g_ptr_array_remove_index(values, index);
	g_ptr_array_sort(values, rf_compare_strings);
	g_autofree char *list = g_strjoinv(",", (char **)values->pdata);
	return values->len ? g_strconcat(rf_field_name(field), "=", list, NULL) : NULL;
}

/* The sources do not say what a filter left. Rows tell a health check's path, but not its agent. */
char **rf_input_health_checks(const rf_input *input)
{
	const struct rf_choice *choice = &input->details->choice;
	g_autofree char *by_path = health_check_condition(input, RF_FIELD_PATH);
	g_autofree char *by_agent = health_check_condition(input, RF_FIELD_AGENT);
	g_autoptr(GStrvBuilder) conditions = g_strv_builder_new();
	if (by_path &&
	    rf_are_many_health_checks(choice->counts.health_checks, rf_trace_summary(input->trace)->requests))
		g_strv_builder_add(conditions, by_path);
	if (by_agent && !(choice->filter->fields & ~RF_WITH(ARRIVAL)))
		g_strv_builder_add(conditions, by_agent);
	return g_strv_builder_end(conditions);
}
