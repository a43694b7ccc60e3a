/* Reads a YAML map into a struct, and writes a struct as a map, as a table of struct rf_key directs. */
#include "policy/keys.h"

#define UNSET "none"

static bool read_text(const rf_yaml *node, char **member, GError **error)
{
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	g_free(*member);
	*member = g_strdup(node->text);
	return true;
}

static bool read_int(const rf_yaml *node, const struct rf_key *key, int *member, GError **error)
{
	int64_t count;
	if (!rf_yaml_count(node, key->least, key->most, &count, error))
		return false;
	*member = (int)count;
	return true;
}

static bool read_day(const rf_yaml *node, int64_t *day, GError **error)
{
	struct rf_span span;
	g_autoptr(rf_zone) utc = rf_zone_new("UTC", NULL);
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	if (strlen(node->text) != strlen("2026-11-12") || !rf_parse_span(node->text, utc, &span, NULL))
		return rf_yaml_fail(node, error, "'%s' is no day (try 2026-11-12)", node->text);
	*day = rf_zone_day(utc, span.begin_us);
	return true;
}

static bool read_dated_entry(const rf_yaml *entry, rf_caller_list **callers, GError **error)
{
	const rf_yaml *days = rf_yaml_get(entry, "days"), *reason = rf_yaml_get(entry, "reason");
	if (!rf_yaml_check_keys(entry, (const char *const[]){ "days", "reason", NULL }, error) ||
	    (reason && !rf_yaml_expect(reason, RF_YAML_SCALAR, error)))
		return false;
	size_t count = days && days->kind == RF_YAML_SCALAR ? 1 : rf_yaml_length(days);
	if (!days || count == 0)
		return rf_yaml_fail(entry, error, "it names no day (add days: [2026-11-12], or give only the reason)");
	for (size_t i = 0; i < count; i++) {
		int64_t day = 0;
		if (!read_day(days->kind == RF_YAML_SCALAR ? days : rf_yaml_at(days, i), &day, error))
			return false;
		rf_caller_list_add_day(callers, entry->key, day, reason ? reason->text : NULL);
	}
	return true;
}

static bool read_caller_list(const rf_yaml *node, const struct rf_key *key, rf_caller_list **callers, GError **error)
{
	if (node->kind == RF_YAML_SCALAR)
		rf_caller_list_add(callers, node->text, NULL);
	bool has_notes = node->kind == RF_YAML_MAP;
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *entry = rf_yaml_at(node, i);
		if (key->dated && has_notes && entry->kind == RF_YAML_MAP) {
			if (!read_dated_entry(entry, callers, error))
				return false;
			continue;
		}
		if (!(has_notes && entry->kind == RF_YAML_NULL) && !rf_yaml_expect(entry, RF_YAML_SCALAR, error))
			return false;
		rf_caller_list_add(callers, has_notes ? entry->key : entry->text, has_notes ? entry->text : NULL);
	}
	return true;
}

static bool read_unset(const struct rf_key *key, void *member)
{
	if (key->type == RF_KEY_SHARE)
		*(struct rf_share *)member = (struct rf_share){ 0, 0 };
	else
		*(int64_t *)member = RF_ABSENT;
	return true;
}

bool rf_key_read(const rf_yaml *node, const struct rf_key *key, void *object, GError **error)
{
	void *member = (char *)object + key->offset;
	bool is_list = key->type == RF_KEY_TEXTS || key->type == RF_KEY_CALLER_LIST;
	if (is_list && key->least > 0 && !node->text && rf_yaml_length(node) == 0)
		return rf_yaml_fail(node, error, "'%s' is empty (name at least one, or leave the key out)", key->name);
	if (key->optional && g_strcmp0(node->text, UNSET) == 0)
		return read_unset(key, member);
	switch (key->type) {
	case RF_KEY_CUSTOM:
		return key->read(node, object, error);
	case RF_KEY_TEXT:
		return read_text(node, member, error);
	case RF_KEY_TEXTS:
		return rf_yaml_texts(node, member, error);
	case RF_KEY_FLAG:
		return rf_yaml_flag(node, member, error);
	case RF_KEY_COUNT:
		return rf_yaml_count(node, key->least, key->most, member, error);
	case RF_KEY_INT:
		return read_int(node, key, member, error);
	case RF_KEY_CHOICE:
		return rf_yaml_choice(node, key->choices, member, error);
	case RF_KEY_DURATION:
		return rf_yaml_duration(node, member, error);
	case RF_KEY_SHARE:
		return rf_yaml_share(node, member, error);
	case RF_KEY_CALLER_LIST:
		return read_caller_list(node, key, member, error);
	case RF_KEY_LIMITS:
		return rf_limits_read(node, *(GPtrArray **)member, error);
	case RF_KEY_SECTION:
		*(rf_yaml **)member = node->kind == RF_YAML_NULL ? NULL : rf_yaml_copy(node);
		return true;
	}
	g_assert_not_reached();
}

bool rf_keys_check(const rf_yaml *map, const struct rf_key *keys, const char *const *others, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	for (const struct rf_key *key = keys; key->name; key++)
		g_ptr_array_add(names, (void *)key->name);
	for (; others && *others; others++)
		g_ptr_array_add(names, (void *)*others);
	g_ptr_array_add(names, NULL);
	return rf_yaml_check_keys(map, (const char *const *)names->pdata, error);
}

bool rf_keys_read(const rf_yaml *map, const struct rf_key *keys, void *object, GError **error)
{
	if (!rf_keys_check(map, keys, NULL, error))
		return false;
	for (const struct rf_key *key = keys; key->name; key++) {
		for (size_t i = 0; i < rf_yaml_length(map); i++) {
			const rf_yaml *entry = rf_yaml_at(map, i);
			if (strcmp(entry->key, key->name) == 0 && !rf_key_read(entry, key, object, error))
				return false;
		}
	}
	return true;
}

static void write_texts(rf_yaml *map, const struct rf_key *key, const char *const *texts)
{
	if (key->usually_one && texts[0] && !texts[1])
		rf_yaml_add_text(map, key->name, texts[0]);
	else if (texts[0])
		rf_yaml_add_texts(map, key->name, texts);
}

static void write_dated_entry(rf_yaml *map, const rf_caller_list *callers, size_t index)
{
	const GArray *days = rf_caller_list_days(callers, index);
	rf_yaml *entry = rf_yaml_add(map, rf_caller_list_name(callers, index), rf_yaml_new(RF_YAML_MAP));
	entry->flow = true;
	rf_yaml *list = rf_yaml_add_texts(entry, "days", NULL);
	for (guint i = 0; i < days->len; i++)
		rf_yaml_add_text(list, NULL, rf_day_words(g_array_index(days, int64_t, i)).text);
	if (*rf_caller_list_note(callers, index))
		rf_yaml_add_text(entry, "reason", rf_caller_list_note(callers, index));
}

static void write_caller_list(rf_yaml *map, const char *name, const rf_caller_list *callers)
{
	bool has_notes = false;
	for (size_t i = 0; i < rf_caller_list_length(callers); i++)
		has_notes |= *rf_caller_list_note(callers, i) != '\0' || rf_caller_list_days(callers, i);
	rf_yaml *node = rf_yaml_add(map, name, rf_yaml_new(has_notes ? RF_YAML_MAP : RF_YAML_LIST));
	for (size_t i = 0; i < rf_caller_list_length(callers); i++) {
		if (rf_caller_list_days(callers, i))
			write_dated_entry(node, callers, i);
		else if (has_notes)
			rf_yaml_add_text(node, rf_caller_list_name(callers, i), rf_caller_list_note(callers, i));
		else
			rf_yaml_add_text(node, NULL, rf_caller_list_name(callers, i));
	}
}

static void write_limits(rf_yaml *map, const char *name, const GPtrArray *limits)
{
	if (limits->len == 0)
		return;
	rf_yaml *list = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_LIST));
	for (guint i = 0; i < limits->len; i++)
		rf_yaml_add(list, NULL, rf_limit_yaml(limits->pdata[i]));
}

static void write_duration(rf_yaml *map, const char *name, int64_t duration_us)
{
	rf_yaml_add_text(map, name, duration_us == RF_ABSENT ? UNSET : rf_duration_spec(duration_us).text);
}

static void write_share(rf_yaml *map, const char *name, struct rf_share share)
{
	rf_yaml_add_text(map, name, rf_share_is_set(share) ? rf_share_spec(share).text : UNSET);
}

static void write_key(rf_yaml *map, const struct rf_key *key, const void *object)
{
	const void *member = (const char *)object + key->offset;
	switch (key->type) {
	case RF_KEY_CUSTOM:
		key->write(map, key->name, object);
		break;
	case RF_KEY_TEXT:
		rf_yaml_add_text(map, key->name, *(char *const *)member);
		break;
	case RF_KEY_TEXTS:
		write_texts(map, key, *(const char *const *const *)member);
		break;
	case RF_KEY_FLAG:
		rf_yaml_add_plain(map, key->name, *(const bool *)member ? "true" : "false");
		break;
	case RF_KEY_COUNT:
		rf_yaml_add_count(map, key->name, *(const int64_t *)member);
		break;
	case RF_KEY_INT:
		rf_yaml_add_count(map, key->name, *(const int *)member);
		break;
	case RF_KEY_CHOICE:
		rf_yaml_add_text(map, key->name, key->choices[*(const int *)member]);
		break;
	case RF_KEY_DURATION:
		write_duration(map, key->name, *(const int64_t *)member);
		break;
	case RF_KEY_SHARE:
		write_share(map, key->name, *(const struct rf_share *)member);
		break;
	case RF_KEY_CALLER_LIST:
		write_caller_list(map, key->name, *(rf_caller_list *const *)member);
		break;
	case RF_KEY_LIMITS:
		write_limits(map, key->name, *(GPtrArray *const *)member);
		break;
	case RF_KEY_SECTION:
		rf_yaml_add(map, key->name, rf_yaml_copy(*(rf_yaml *const *)member));
		break;
	}
}

static size_t member_bytes(enum rf_key_type type)
{
	switch (type) {
	case RF_KEY_FLAG:
		return sizeof(bool);
	case RF_KEY_INT:
	case RF_KEY_CHOICE:
		return sizeof(int);
	case RF_KEY_COUNT:
	case RF_KEY_DURATION:
		return sizeof(int64_t);
	case RF_KEY_SHARE:
		return sizeof(struct rf_share);
	default:
		return sizeof(void *);
	}
}

void rf_keys_write(rf_yaml *map, const struct rf_key *keys, const void *object, const void *defaults)
{
	for (const struct rf_key *key = keys; key->name; key++) {
		const char *member = (const char *)object + key->offset,
			   *default_member = (const char *)defaults + key->offset;
		if (key->type == RF_KEY_CUSTOM || memcmp(member, default_member, member_bytes(key->type)) != 0)
			write_key(map, key, object);
	}
}
