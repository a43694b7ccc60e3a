/*
 * Compares a command's log settings with those that a stored log was read with. A store holds requests, not lines, so
 * it cannot read them in another way, and these checks fail if a command asks for that.
 */
#include "store/record.h"

#include "log/text/amounts.h"
#include "log/text/models.h"

/* The value of `entry`, which is `key=value`, or NULL if it has another key. */
static const char *value_of(const char *entry, struct rf_str key)
{
	return rf_str_starts(rf_str_of(entry), key) && entry[key.len] == '=' ? entry + key.len + 1 : NULL;
}

/* Returns the values of one key, which are borrowed, and then NULL. */
static GPtrArray *values_of(char **entries, struct rf_str key)
{
	GPtrArray *values = g_ptr_array_new();
	for (char **entry = entries; *entry; entry++)
		if (value_of(*entry, key))
			g_ptr_array_add(values, (char *)value_of(*entry, key));
	g_ptr_array_add(values, NULL);
	return values;
}

static bool includes(const char *const *whole, const char *const *part)
{
	for (; *part; part++)
		if (!g_strv_contains(whole, *part))
			return false;
	return true;
}

static bool same_set(const void *a, const void *b)
{
	return includes(a, b) && includes(b, a);
}

/* Whether a setting other than `fields` decides what this source's requests are. */
static bool affects_requests(const struct rf_log_setting *row, const struct rf_source *source)
{
	if (g_str_equal(row->key, "timezone"))
		return source->zoneless;
	return !row->chooses_traffic && !rf_is_among(rf_str_of(row->key), "fields amounts mask_callers");
}

static char *setting_words(const struct rf_log_setting *row, char **values)
{
	g_autofree char *joined = g_strjoinv(",", values);
	return *values ? g_strdup_printf("with --%s '%s'", row->flag, joined)
		       : g_strdup_printf("without --%s", row->flag);
}

/* An ingest reads a stored log again in another way, but not one that has grown and whose options are only left out. */
#define REREAD "ingest the whole log into this store again, with these options or this policy"
#define NEW_STORE "ingest the logs into a new store"

static bool fail_on_mismatch(const rf_record *record, const char *store_path, const char *remedy,
			     const char *stored_words, const char *given_words, GError **error)
{
	return rf_fail_at(error, store_path, 0,
			  "%s was ingested %s, and a store cannot read it again %s (keep to the options that it was "
			  "ingested with, or %s)",
			  record->source->name, stored_words, given_words, remedy);
}

static bool check_setting(const rf_record *record, const struct rf_log_setting *row, const char *const *given,
			  const char *store_path, const char *remedy, GError **error)
{
	g_autoptr(GPtrArray) saved = values_of(record->settings, rf_str_of(row->key));
	if (!affects_requests(row, record->source) || same_set(saved->pdata, given))
		return true;
	/* Naming the format that was detected, or the default time zone, changes nothing. */
	if (g_str_equal(row->key, "format") && g_strcmp0(*given, record->source->format) == 0)
		return true;
	if (g_str_equal(row->key, "timezone") && !saved->pdata[0] && g_strcmp0(*given, "UTC") == 0)
		return true;
	g_autofree char *stored_words = setting_words(row, (char **)saved->pdata),
			*given_words = setting_words(row, (char **)given);
	return fail_on_mismatch(record, store_path, remedy, stored_words, given_words, error);
}

static bool check_field(const rf_record *record, const char *field, const char *store_path, GError **error)
{
	g_autoptr(GPtrArray) saved = values_of(record->settings, RF_STR("fields"));
	/* Emptying `sample_rate` changes no request. */
	if (g_str_equal(field, RF_NO_SAMPLE_RATE) || g_strv_contains((const char *const *)saved->pdata, field) ||
	    g_strv_contains((const char *const *)record->source->mapping, field))
		return true;
	g_autofree char *role = g_strndup(field, strcspn(field, "="));
	g_autoptr(GPtrArray) mapped = values_of(record->source->mapping, rf_str_of(role));
	g_autofree char *stored_words = mapped->pdata[0] ? g_strdup_printf("with %s=%s", role, (char *)mapped->pdata[0])
							 : g_strdup_printf("with no field for %s", role);
	g_autofree char *given_words = g_strdup_printf("with --field %s", field);
	return fail_on_mismatch(record, store_path, REREAD, stored_words, given_words, error);
}

bool rf_record_check_settings(const rf_record *record, const rf_log_settings *settings, const char *store_path,
			      GError **error)
{
	for (const struct rf_log_setting *row = rf_log_setting_table; row->flag; row++) {
		const char *const *given = rf_log_settings_get(settings, row->key);
		if (*given && !check_setting(record, row, given, store_path, REREAD, error))
			return false;
	}
	for (const char *const *field = rf_log_settings_get(settings, "fields"); *field; field++)
		if (!check_field(record, *field, store_path, error))
			return false;
	return true;
}

bool rf_record_lacks_amounts(const rf_record *record, const rf_log_settings *settings)
{
	return !includes((const char *const *)record->amounts, rf_log_settings_named_amounts(settings)) ||
	       (!*record->amounts && record->kept > 0 && rf_record_has_settings(record, settings) &&
		rf_maps_model_calls(record->source->format, (const char *const *)record->source->mapping));
}

static char *amount_words(char **amounts)
{
	GString *words = g_string_new("with");
	for (; *amounts; amounts++)
		if (!rf_known_amount_named(*amounts))
			g_string_append_printf(words, " --amount %s", *amounts);
	return g_string_free(g_str_equal(words->str, "with") ? g_string_append(words, "out --amount") : words, false);
}

bool rf_record_check_grown(const rf_record *record, const rf_record *grown, const char *store_path, GError **error)
{
	if (*record->amounts &&
	    !g_strv_equal((const char *const *)record->amounts, (const char *const *)grown->amounts)) {
		g_autofree char *stored_words = amount_words(record->amounts),
				*given_words = amount_words(grown->amounts);
		return fail_on_mismatch(record, store_path, NEW_STORE, stored_words, given_words, error);
	}
	for (const struct rf_log_setting *row = rf_log_setting_table; row->flag; row++) {
		g_autoptr(GPtrArray) given = values_of(grown->settings, rf_str_of(row->key));
		if (!check_setting(record, row, (const char *const *)given->pdata, store_path, NEW_STORE, error))
			return false;
	}
	g_autoptr(GPtrArray) before = values_of(record->settings, RF_STR("fields"));
	g_autoptr(GPtrArray) after = values_of(grown->settings, RF_STR("fields"));
	if (same_set(before->pdata, after->pdata) || same_set(record->source->mapping, grown->source->mapping))
		return true;
	g_autofree char *old_fields = g_strjoinv(" ", record->source->mapping);
	g_autofree char *new_fields = g_strjoinv(" ", grown->source->mapping);
	g_autofree char *stored_words = g_strconcat("with ", old_fields, NULL),
			*given_words = g_strconcat("with ", new_fields, NULL);
	return fail_on_mismatch(record, store_path, NEW_STORE, stored_words, given_words, error);
}

bool rf_record_has_settings(const rf_record *record, const rf_log_settings *settings)
{
	g_autoptr(rf_record) given = rf_record_new(NULL, settings);
	return same_set(record->settings, given->settings);
}
