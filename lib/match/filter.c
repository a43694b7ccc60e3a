/* Builds a filter from the user's conditions, and says what is wrong with one. filter_rows.c applies it. */
#include "match/filter.h"

static void clear_condition(void *data)
{
	struct rf_filter_condition *condition = data;
	g_ptr_array_unref(condition->tests);
	g_array_unref(condition->terms);
}

static const char *flag_of(const struct rf_filter_condition *condition)
{
	return condition->excludes ? "--exclude" : "--where";
}

static bool fail_on_role(const char *role, GError **error)
{
	const char *nearest = rf_nearest_field_name(role);
	if (nearest)
		return rf_fail(error, "there is no role '%s' (did you mean %s?)", role, nearest);
	return rf_fail(error, "there is no role '%s' (for a field of your own, add --field %s=NAME)", role, role);
}

static bool add_test(rf_filter *filter, const struct rf_filter_condition *condition, const struct rf_match_term *term,
		     const struct rf_filter_request *request, GError **error)
{
	rf_term_test *test = rf_term_test_new(term, request->own_roles, request->zone, error);
	if (!test)
		return false;
	g_ptr_array_add(condition->tests, test);
	if (test->field == RF_FIELD_COUNT)
		return fail_on_role(term->role, error);
	filter->fields |= RF_FIELD_BIT(test->field);
	filter->where_fields |= condition->excludes ? 0 : RF_FIELD_BIT(test->field);
	return !request->names_are_masked || !test->needs_real_names ||
	       rf_fail(error, "the store is masked, so no %s can be matched with %s (list them one by one)", term->role,
		       test->needs_real_names);
}

static bool add_condition(rf_filter *filter, const char *text, bool excludes, const struct rf_filter_request *request,
			  GError **error)
{
	if (filter->conditions->len == RF_MOST_CONDITIONS)
		return rf_fail(error, "a filter has %d conditions at most (list a role's values in one, with commas)",
			       RF_MOST_CONDITIONS);
	struct rf_filter_condition condition = { excludes, rf_condition_parse(text, error) };
	if (!condition.terms)
		return false;
	condition.tests = g_ptr_array_new_with_free_func((GDestroyNotify)rf_term_test_free);
	g_array_append_val(filter->conditions, condition);
	for (guint i = 0; i < condition.terms->len; i++) {
		if (!add_test(filter, &condition, rf_match_term_at(condition.terms, i), request, error)) {
			g_prefix_error(error, "%s: ", flag_of(&condition));
			return false;
		}
	}
	return true;
}

rf_filter *rf_filter_new(const struct rf_filter_request *request, GError **error)
{
	g_autoptr(rf_filter) filter = g_new0(rf_filter, 1);
	filter->conditions = g_array_new(false, false, sizeof(struct rf_filter_condition));
	g_array_set_clear_func(filter->conditions, clear_condition);
	for (const char *const *text = request->where; *text; text++)
		if (!add_condition(filter, *text, false, request, error))
			return NULL;
	for (const char *const *text = request->exclude; *text; text++)
		if (!add_condition(filter, *text, true, request, error))
			return NULL;
	return g_steal_pointer(&filter);
}

void rf_filter_free(rf_filter *filter)
{
	if (filter)
		g_array_unref(filter->conditions);
	g_free(filter);
}

bool rf_condition_check(const char *text, GError **error)
{
	g_autoptr(GArray) terms = rf_condition_parse(text, error);
	for (guint i = 0; terms && i < terms->len; i++)
		if (!rf_match_term_check(rf_match_term_at(terms, i), error))
			return false;
	return terms != NULL;
}

char *rf_filter_flag(const struct rf_filter_condition *condition, bool masked)
{
	g_autoptr(GArray) terms = rf_condition_copy(condition->terms);
	rf_condition_rename(terms, rf_mask_in_condition, &masked);
	g_autofree char *text = rf_condition_text(terms);
	GString *flag = g_string_new(flag_of(condition));
	rf_append_shell_word(g_string_append_c(flag, ' '), text);
	return g_string_free(flag, false);
}

bool rf_filter_check(const rf_filter *filter, GError **error)
{
	if (filter->counts.given_up)
		return rf_fail(error, "a filter's pattern took more than %s steps (use fewer * in it)",
			       rf_count_words(RF_PATTERN_MOST_STEPS).text);
	for (guint i = 0; filter->counts.rows > 0 && i < filter->conditions->len; i++) {
		const struct rf_filter_condition *condition = rf_filter_condition_at(filter, i);
		for (guint term = 0; term < condition->tests->len; term++) {
			const rf_term_test *test = condition->tests->pdata[term];
			if (filter->counts.with_value[test->field] > 0)
				continue;
			rf_fail(error,
				"%s needs each request's %s, and the log gives none (if it has one, map it with "
				"--field "
				"%s=NAME; for a store, ingest the logs again)",
				flag_of(condition), test->role, test->field == RF_FIELD_ROUTE ? "path" : test->role);
			if (error)
				(*error)->code = RF_ERROR_UNLOGGED;
			return false;
		}
	}
	return true;
}

static const rf_term_test *time_test_of(const struct rf_filter_condition *condition)
{
	for (guint i = 0; i < condition->tests->len; i++)
		if (((const rf_term_test *)condition->tests->pdata[i])->field == RF_FIELD_ARRIVAL)
			return condition->tests->pdata[i];
	return NULL;
}

bool rf_filter_sets_apart(const rf_filter *filter, int64_t time_us)
{
	bool may_be_kept = !filter->where_fields;
	for (guint i = 0; i < filter->conditions->len; i++) {
		const struct rf_filter_condition *condition = rf_filter_condition_at(filter, i);
		const rf_term_test *test = time_test_of(condition);
		if (!condition->excludes)
			may_be_kept |= !test || rf_term_matches_time(test, time_us);
		else if (test && rf_term_matches_time(test, time_us))
			return true;
	}
	return !may_be_kept;
}
