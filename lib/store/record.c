/* Converts a store's record of one log to JSON and back, mostly from tables of keys and struct members. */
#include "store/record.h"

#include "secret/secret.h"

#include <cJSON.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

#define EXACT_BOUND (INT64_C(1) << 53) /* JSON's readers round larger numbers, so those are written as strings */
#define DAY_NUMBERS 6

enum shape { NUMBER, FLAG, TEXT, TEXTS };

struct member {
	const char *key;
	enum shape shape;
	size_t offset;
};

/* Stored keys never change. A key that a record lacks reads as 0 or empty, so a new key needs no migration. */
static const struct member record_members[] = {
	{ "kept", NUMBER, offsetof(rf_record, kept) },	      { "masked", FLAG, offsetof(rf_record, masked) },
	{ "settings", TEXTS, offsetof(rf_record, settings) }, { "amounts", TEXTS, offsetof(rf_record, amounts) },
	{ "custom", TEXTS, offsetof(rf_record, custom) },     { 0 },
};

static const struct member source_members[] = {
	{ "name", TEXT, offsetof(struct rf_source, name) },
	{ "skipped", TEXT, offsetof(struct rf_source, skipped) },
	{ "format", TEXT, offsetof(struct rf_source, format) },
	{ "mapping", TEXTS, offsetof(struct rf_source, mapping) },
	{ "hints", TEXTS, offsetof(struct rf_source, hints) },
	{ "health_checks", TEXTS, offsetof(struct rf_source, health_checks) },
	{ "amounts_found", TEXTS, offsetof(struct rf_source, amounts) },
	{ "numeric_fields", TEXTS, offsetof(struct rf_source, numeric_fields) },
	{ "stamps_end", FLAG, offsetof(struct rf_source, stamps_end) },
	{ "zoneless", FLAG, offsetof(struct rf_source, zoneless) },
	{ "only_health_checks", FLAG, offsetof(struct rf_source, only_health_checks) },
	{ "has_signatures", FLAG, offsetof(struct rf_source, has_signatures) },
	{ "resolution_us", NUMBER, offsetof(struct rf_source, resolution_us) },
	{ "lines", NUMBER, offsetof(struct rf_source, lines) },
	{ "requests", NUMBER, offsetof(struct rf_source, requests) },
	{ "duplicates", NUMBER, offsetof(struct rf_source, duplicates) },
	{ "unreadable", NUMBER, offsetof(struct rf_source, unreadable) },
	{ "other_records", NUMBER, offsetof(struct rf_source, other_records) },
	{ "by_identity", NUMBER, offsetof(struct rf_source, callers[RF_CALLER_IDENTITY]) },
	{ "by_key", NUMBER, offsetof(struct rf_source, callers[RF_CALLER_KEY]) },
	{ "by_address", NUMBER, offsetof(struct rf_source, callers[RF_CALLER_ADDRESS]) },
	{ "by_nobody", NUMBER, offsetof(struct rf_source, callers[RF_CALLER_UNKNOWN]) },
	{ "refused", NUMBER, offsetof(struct rf_source, refused) },
	{ "unexplained_503s", NUMBER, offsetof(struct rf_source, unexplained_503s) },
	{ "sampled", NUMBER, offsetof(struct rf_source, sampled) },
	{ "identified_begin_us", NUMBER, offsetof(struct rf_source, identified.begin_us) },
	{ "identified_end_us", NUMBER, offsetof(struct rf_source, identified.end_us) },
	{ "steps_back", NUMBER, offsetof(struct rf_source, steps_back.count) },
	{ "step_from_us", NUMBER, offsetof(struct rf_source, steps_back.from_us) },
	{ "step_to_us", NUMBER, offsetof(struct rf_source, steps_back.to_us) },
	{ "pages_first_ns", NUMBER, offsetof(struct rf_source, pages.first_ns) },
	{ "pages_last_ns", NUMBER, offsetof(struct rf_source, pages.last_ns) },
	{ "pages_first_entries", NUMBER, offsetof(struct rf_source, pages.first_entries) },
	{ "pages_last_entries", NUMBER, offsetof(struct rf_source, pages.last_entries) },
	{ "cut_entries", NUMBER, offsetof(struct rf_source, pages.cut.entries) },
	{ "cut_ns", NUMBER, offsetof(struct rf_source, pages.cut.time_ns) },
	{ "cut_page_ns", NUMBER, offsetof(struct rf_source, pages.cut.page_ns) },
	{ "cut_is_forward", FLAG, offsetof(struct rf_source, pages.cut.is_forward) },
	{ "first_us", NUMBER, offsetof(struct rf_source, first_us) },
	{ "last_us", NUMBER, offsetof(struct rf_source, last_us) },
	{ "origin_us", NUMBER, offsetof(struct rf_source, origin.source_first_us) },
	{ "origin_hash", NUMBER, offsetof(struct rf_source, origin.source_hash) },
	{ "written_at_end", FLAG, offsetof(struct rf_source, origin.written_at_end) },
	{ "first_hash", NUMBER, offsetof(struct rf_source, content.first_hash) },
	{ "bytes", NUMBER, offsetof(struct rf_source, content.bytes) },
	{ "hash", NUMBER, offsetof(struct rf_source, content.hash) },
	{ "whole_bytes", NUMBER, offsetof(struct rf_source, content.whole_bytes) },
	{ 0 },
};

G_STATIC_ASSERT(sizeof(struct rf_source_day) == DAY_NUMBERS * sizeof(int64_t));

rf_record *rf_record_new(struct rf_source *source, const rf_log_settings *settings)
{
	g_autoptr(GStrvBuilder) given = g_strv_builder_new();
	for (const struct rf_log_setting *row = rf_log_setting_table; row->flag; row++) {
		for (const char *const *value = rf_log_settings_get(settings, row->key);
		     *value && !row->chooses_traffic && !g_str_equal(row->key, "amounts"); value++) {
			g_autofree char *setting = g_strdup_printf("%s=%s", row->key, *value);
			g_strv_builder_add(given, setting);
		}
	}
	rf_record *record = g_new0(rf_record, 1);
	record->source = source;
	record->settings = g_strv_builder_end(given);
	record->custom = g_strdupv((char **)rf_log_settings_custom(settings));
	record->amounts = g_strdupv((char **)rf_log_settings_amounts(settings));
	record->masked = rf_log_settings_masked(settings);
	return record;
}

void rf_record_free(rf_record *record)
{
	if (!record)
		return;
	rf_source_free(record->source);
	g_strfreev(record->settings);
	g_strfreev(record->custom);
	g_strfreev(record->amounts);
	g_free(record);
}

static cJSON *write_number(int64_t number)
{
	char digits[24];
	g_snprintf(digits, sizeof(digits), "%" G_GINT64_FORMAT, number);
	return number > -EXACT_BOUND && number < EXACT_BOUND ? cJSON_CreateRaw(digits) : cJSON_CreateString(digits);
}

/* Zeros at the end are left out. */
static cJSON *write_numbers(const int64_t *numbers, size_t count)
{
	while (count > 0 && numbers[count - 1] == 0)
		count--;
	cJSON *array = cJSON_CreateArray();
	for (size_t index = 0; index < count; index++)
		cJSON_AddItemToArray(array, write_number(numbers[index]));
	return array;
}

static cJSON *write_member(enum shape shape, const void *value)
{
	if (shape == NUMBER)
		return write_number(*(const int64_t *)value);
	if (shape == FLAG)
		return cJSON_CreateBool(*(const bool *)value);
	if (shape == TEXT)
		return *(char *const *)value ? cJSON_CreateString(*(char *const *)value) : cJSON_CreateNull();
	char **texts = *(char **const *)value;
	return cJSON_CreateStringArray((const char *const *)texts, (int)g_strv_length(texts));
}

static void write_members(cJSON *object, const struct member *members, const void *owner)
{
	for (const struct member *member = members; member->key; member++)
		cJSON_AddItemToObject(object, member->key,
				      write_member(member->shape, (const char *)owner + member->offset));
}

char *rf_record_name(const char *source_name, bool masked)
{
	return masked ? rf_shareable_text(rf_str_of(source_name), NULL) : g_strdup(source_name);
}

char *rf_record_write(const rf_record *record)
{
	const struct rf_source *source = record->source;
	g_autoptr(cJSON) object = cJSON_CreateObject();
	write_members(object, source_members, source);
	g_autofree char *name = rf_record_name(source->name, record->masked);
	cJSON_ReplaceItemInObjectCaseSensitive(object, "name", cJSON_CreateString(name));
	g_autofree char *skipped = rf_shareable_skip_reason(source);
	cJSON_ReplaceItemInObjectCaseSensitive(object, "skipped", write_member(TEXT, &skipped));
	write_members(object, record_members, record);
	cJSON_AddItemToObject(object, "marks",
			      write_numbers((const int64_t *)source->content.checkpoints, RF_CONTENT_CHECKPOINTS));

	cJSON *days = cJSON_AddArrayToObject(object, "days");
	for (guint index = 0; index < source->days->len; index++)
		cJSON_AddItemToArray(
			days,
			write_numbers((const int64_t *)source->days->data + (size_t)index * DAY_NUMBERS, DAY_NUMBERS));
	cJSON *flaws = cJSON_AddObjectToObject(object, "flaws");
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++) {
		if (source->flaws[flaw] == 0)
			continue;
		cJSON *entry = cJSON_AddObjectToObject(flaws, rf_flaw_key(flaw));
		cJSON_AddItemToObject(entry, "count", write_number(source->flaws[flaw]));
		cJSON_AddItemToObject(entry, "lines", write_numbers(source->flaw_lines[flaw], RF_SOURCE_EXAMPLES));
	}
	char *printed = cJSON_PrintUnformatted(object), *text = g_strdup(printed);
	cJSON_free(printed);
	return text;
}

static int64_t read_number(const cJSON *item)
{
	if (cJSON_IsString(item))
		return g_ascii_strtoll(item->valuestring, NULL, 10);
	bool is_exact = cJSON_IsNumber(item) && ABS(item->valuedouble) < (double)EXACT_BOUND;
	return is_exact ? (int64_t)item->valuedouble : 0;
}

static void read_numbers(const cJSON *array, int64_t *numbers, size_t count)
{
	const cJSON *item = array ? array->child : NULL;
	for (size_t index = 0; item && index < count; index++, item = item->next)
		numbers[index] = read_number(item);
}

static char **read_texts(const cJSON *array)
{
	g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
	for (const cJSON *item = array ? array->child : NULL; item; item = item->next)
		if (cJSON_IsString(item))
			g_strv_builder_add(texts, item->valuestring);
	return g_strv_builder_end(texts);
}

static void read_members(const cJSON *object, const struct member *members, void *owner)
{
	for (const struct member *member = members; member->key; member++) {
		const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, member->key);
		void *value = (char *)owner + member->offset;
		if (member->shape == NUMBER) {
			*(int64_t *)value = read_number(item);
		} else if (member->shape == FLAG) {
			*(bool *)value = cJSON_IsTrue(item);
		} else if (member->shape == TEXT) {
			*(char **)value = g_strdup(cJSON_GetStringValue(item));
		} else {
			g_strfreev(*(char ***)value);
			*(char ***)value = read_texts(item);
		}
	}
}

rf_record *rf_record_read(const char *text)
{
	g_autoptr(cJSON) object = cJSON_Parse(text);
	g_autoptr(rf_record) record = g_new0(rf_record, 1);
	struct rf_source *source = record->source = rf_source_new(NULL);
	read_members(object, source_members, source);
	read_members(object, record_members, record);
	read_numbers(cJSON_GetObjectItemCaseSensitive(object, "marks"), (int64_t *)source->content.checkpoints,
		     RF_CONTENT_CHECKPOINTS);
	source->origin.tiebreak_hash = source->content.hash;

	const cJSON *days = cJSON_GetObjectItemCaseSensitive(object, "days");
	for (const cJSON *item = days ? days->child : NULL; item; item = item->next) {
		int64_t day[DAY_NUMBERS] = { 0 };
		read_numbers(item, day, DAY_NUMBERS);
		g_array_append_vals(source->days, day, 1);
	}
	const cJSON *flaws = cJSON_GetObjectItemCaseSensitive(object, "flaws");
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++) {
		const cJSON *entry = cJSON_GetObjectItemCaseSensitive(flaws, rf_flaw_key(flaw));
		source->flaws[flaw] = read_number(cJSON_GetObjectItemCaseSensitive(entry, "count"));
		read_numbers(cJSON_GetObjectItemCaseSensitive(entry, "lines"), source->flaw_lines[flaw],
			     RF_SOURCE_EXAMPLES);
	}
	bool is_whole = source->name && (source->format || source->requests == 0) &&
			g_strv_length(record->custom) <= RF_CUSTOM_FIELDS &&
			g_strv_length(record->amounts) <= RF_AMOUNT_FIELDS;
	return is_whole ? g_steal_pointer(&record) : NULL;
}
