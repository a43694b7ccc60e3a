/* Checks that the logs have the amounts that the user named. One that they lack would count as 0. */
#include "input/details.h"
#include "input/internal.h"
#include "log/text/amounts.h"

#define FIELDS_SHOWN 12

static bool has_amount(const struct rf_source *source, const char *name)
{
	return g_strv_contains((const char *const *)source->amounts, name);
}

static void add_new(GPtrArray *names, char **more)
{
	for (; *more; more++)
		if (!g_ptr_array_find_with_equal_func(names, *more, g_str_equal, NULL))
			g_ptr_array_add(names, *more);
}

static bool fail_for_amount(const GPtrArray *sources, const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, true);
	for (guint i = 0; i < sources->len; i++)
		add_new(names, ((const struct rf_source *)sources->pdata[i])->numeric_fields);
	guint own_count = names->len;
	for (guint i = 0; i < sources->len; i++)
		add_new(names, ((const struct rf_source *)sources->pdata[i])->amounts);
	const char *nearest = rf_nearest_name(name, (const char *const *)names->pdata);
	g_ptr_array_set_size(names, (int)MIN(own_count, FIELDS_SHOWN));
	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
	g_autofree char *advice = nearest     ? g_strdup_printf("did you mean %s?", nearest)
				  : own_count ? g_strdup_printf("those with numbers are %s%s.", list,
								own_count > FIELDS_SHOWN ? ".." : "")
					      : g_strdup("the first lines have none with numbers.");
	g_set_error(error, RF_ERROR, RF_ERROR_UNLOGGED,
		    "no log has a field '%s' (%s To read another under that name, add --field %s=NAME)", name, advice,
		    name);
	return false;
}

static bool check_amount(rf_input *input, const char *name, GError **error)
{
	const GPtrArray *sources = input->details->sources;
	const struct rf_source *lacking = NULL;
	bool some_have = false;
	for (guint i = 0; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		some_have |= has_amount(source, name);
		if (!lacking && rf_unique_requests(source) > 0 && !has_amount(source, name))
			lacking = source;
	}
	if (!some_have &&
	    !(rf_trace_summary(input->trace)->fields & RF_FIELD_BIT(rf_trace_find_amount(input->trace, name))))
		return fail_for_amount(sources, name, error);
	if (some_have && lacking && rf_amount_kind_of(name) != RF_AMOUNT_CACHED_TOKENS)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_PARTLY_LOGGED_AMOUNT, lacking->name, name });
	return true;
}

bool rf_health_check_amounts(rf_input *input, const struct rf_input_request *request, GError **error)
{
	for (const char *const *name = rf_log_settings_named_amounts(request->settings);
	     request->fields & RF_WITH(AMOUNT) && *name; name++)
		if (!check_amount(input, *name, error))
			return false;
	return true;
}
