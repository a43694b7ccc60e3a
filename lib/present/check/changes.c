/* Describes the settings in which a checked policy differs from its baseline. */
#include "present/check/internal.h"

#define SAID_CHANGES 12
#define SHOWN_CHANGES 30

/* A side that is NULL is not set in that policy. */
struct change_row {
	const char *setting, *before, *after;
};

static struct rf_value side_cell(const struct rf_column *column, const void *rows, size_t index)
{
	const char *row = (const char *)((const struct change_row *)rows + index);
	const char *text = *(const char *const *)(row + column->offset);
	return text ? rf_text(text) : rf_null("not set");
}

static const struct rf_column change_columns[] = {
	{ "path", "Setting", RF_TEXT, offsetof(struct change_row, setting) },
	{ "before", "Before", RF_TEXT, offsetof(struct change_row, before), side_cell },
	{ "after", "After", RF_TEXT, offsetof(struct change_row, after), side_cell },
};

void rf_describe_check_changes(const rf_check_result *check, rf_node *page)
{
	rf_node *section = rf_add_object(page, NULL, check->changes ? "The settings that change" : NULL);
	size_t count = check->changes ? check->changes->len : 0;
	struct change_row *rows = rf_keep(section, g_new(struct change_row, count), g_free);
	for (size_t i = 0; i < count; i++) {
		const struct rf_policy_change *change = &g_array_index(check->changes, struct rf_policy_change, i);
		rows[i] = (struct change_row){ change->path, change->before, change->after };
		if (change->kind == RF_CHANGED_ORDER)
			rows[i].setting = rf_keep_printf(section, "%s (order)", change->path);
	}
	rf_add_table(section, "changes", "",
		     &(struct rf_table){ change_columns, G_N_ELEMENTS(change_columns), rows, sizeof(*rows), count,
					 .context = rows, .preview_rows = SHOWN_CHANGES });
}

/* "600 → 300/min", "burst 100 → 50" */
static void append_setting(GString *words, const struct rf_policy_change *setting)
{
	const char *before = setting->before ? setting->before : "not set",
		   *after = setting->after ? setting->after : "not set";
	const char *period = strchr(before, '/');
	bool is_rate = g_str_equal(setting->path, "rate");
	bool keeps_period = is_rate && period && g_strcmp0(period, strchr(after, '/')) == 0;
	g_string_append_printf(words, "%s%s%.*s → %s", is_rate ? "" : setting->path, is_rate ? "" : " ",
			       (int)(keeps_period ? (size_t)(period - before) : strlen(before)), before, after);
}

/* "pro", "pro, limit exports", "limit 2" */
static void append_subject(GString *words, const struct rf_policy_change *change)
{
	if (change->owner)
		g_string_append(words, change->owner);
	if (change->limit && g_strcmp0(change->limit, change->owner) != 0)
		g_string_append_printf(words, "%slimit %s", words->len ? ", " : "", change->limit);
	if (!words->len)
		g_string_append_printf(words, "%s%s", change->path, change->kind == RF_CHANGED_ORDER ? " (order)" : "");
}

const char *rf_policy_change_words(const struct rf_policy_change *change, rf_node *owner)
{
	GString *words = g_string_new(NULL);
	append_subject(words, change);
	for (guint i = 0; change->settings && i < change->settings->len; i++) {
		g_string_append(words, i ? ", " : ": ");
		append_setting(words, &g_array_index(change->settings, struct rf_policy_change, i));
	}
	const char *value = change->after ? change->after : change->before;
	if (!value || ((!change->before || !change->after) && !*value))
		g_string_append(words, change->after ? ": added" : ": removed");
	else if (!change->before || !change->after)
		g_string_append_printf(words, ": %s %s", change->after ? "adds" : "removes", value);
	else if (!change->settings)
		g_string_append_printf(words, ": %s → %s", *change->before ? change->before : "\"\"",
				       *value ? value : "\"\"");
	return rf_keep(owner, g_string_free(words, false), g_free);
}

void rf_say_check_changes(const rf_check_result *check, rf_node *page)
{
	const GArray *changes = check->changes;
	rf_node *section = rf_add_object(page, NULL, "What changes");
	rf_node *lines = changes->len > 1 ? rf_add_list(section, NULL, "") : section;
	for (guint i = 0; i < MIN(changes->len, SAID_CHANGES); i++)
		rf_say(lines, RF_PLAIN, "%s",
		       rf_policy_change_words(&g_array_index(changes, struct rf_policy_change, i), page));
	if (changes->len > SAID_CHANGES)
		rf_say(lines, RF_PLAIN, "… and %s more (--verbose)", rf_count_words(changes->len - SAID_CHANGES).text);
	if (!changes->len)
		rf_say(section, RF_PLAIN, "Nothing: the plan says the same as the baseline.");
	if (check->targets_differ)
		rf_say(section, RF_CAUTION, "The targets themselves change. Both policies are judged by the new ones.");
	if (check->inputs_differ)
		rf_say(section, RF_CAUTION, "The input sections differ. The logs are read as the plan says, for both.");
}
