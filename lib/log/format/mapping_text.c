/* Puts a mapping, and the names of a source's fields, into words for results and errors. */
#include "log/format/field_guess.h"
#include "secret/secret.h"

#define NAMES_SHOWN 30

const char *rf_given_role_name(enum rf_role role, const struct rf_log_options *options)
{
	if (role >= RF_ROLE_AMOUNT)
		return options->amounts[role - RF_ROLE_AMOUNT];
	return role < RF_ROLE_CUSTOM ? rf_role_name(role) : options->custom[role - RF_ROLE_CUSTOM];
}

static bool starts_with_digit(struct rf_str value)
{
	return rf_is_digit(*value.ptr);
}

/* The first row of a file with no header is data, and so are the keys of a JSON object that lists customers. */
bool rf_field_names_could_be_data(const struct rf_field_samples *samples)
{
	bool is_header = false;
	for (int i = 0; i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, i);
		if (!samples->open_ended && rf_is_secret(rf_str_of(field->name), false))
			return true;
		if (is_header)
			continue;
		is_header = (field->count || !samples->open_ended) && rf_has_known_name(field);
		is_header |= !samples->open_ended && !strpbrk(field->name, G_CSET_DIGITS) &&
			     rf_mostly(field, starts_with_digit);
	}
	return !is_header;
}

char *rf_field_samples_names(const struct rf_field_samples *samples)
{
	if (rf_field_names_could_be_data(samples))
		return g_strdup("not shown, as its first record may be data and not names");
	GString *names = g_string_new("");
	for (int i = 0, shown = 0; i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, i);
		bool spare = samples->open_ended || rf_is_unnamed(field);
		if ((spare && !field->count) || shown++ >= NAMES_SHOWN)
			continue;
		g_autofree char *name = rf_shareable_text(rf_str_of(field->name), NULL);
		g_string_append_printf(names, "%s%.40s", names->len ? ", " : "", name);
	}
	return g_string_free(names, FALSE);
}

/* Where records name their fields, lists only those that the user named or that the first lines have. */
static GString *describe_rule(const struct rf_field_rule *rule, const struct rf_field_samples *samples, bool by_user)
{
	GString *text = g_string_new("");
	for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, term->field);
		bool spare = samples->takes_labels ? !field->seen && field->place == RF_PLACE_LABEL
						   : samples->open_ended && field->count == 0;
		if (spare && !by_user)
			continue;
		g_string_append(text, text->len == 0 ? "" : term->joins ? "+" : "|");
		g_string_append(text, field->name);
		if (term->unit)
			g_string_append_printf(text, ":%s", rf_unit_name(term->unit));
	}
	return text;
}

char **rf_mapping_describe(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			   const struct rf_log_options *options)
{
	GPtrArray *lines = g_ptr_array_new();
	for (enum rf_role role = 0; role < RF_ROLE_AMOUNT; role++) {
		if (mapping->rules[role].count == 0 || !rf_given_role_name(role, options))
			continue;
		g_autoptr(GString) fields = describe_rule(&mapping->rules[role], samples, options->fields[role]);
		if (role == RF_ROLE_TIME && mapping->order)
			g_string_append(fields, mapping->order == RF_DAY_FIRST ? ":dmy" : ":mdy");
		if (role == RF_ROLE_TIME && mapping->first_month.year)
			g_string_append_printf(fields, ":%04d-%02d", mapping->first_month.year,
					       mapping->first_month.month);
		if (role == RF_ROLE_TIME && mapping->rules[RF_ROLE_DURATION].count)
			g_string_append(fields, mapping->edge == RF_EDGE_END ? ":end" : ":start");
		if (fields->len)
			g_ptr_array_add(lines, g_strconcat(rf_given_role_name(role, options), "=", fields->str, NULL));
	}
	g_ptr_array_add(lines, NULL);
	return (char **)g_ptr_array_free(lines, FALSE);
}
