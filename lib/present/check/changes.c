/* Describes the settings in which a checked policy differs from its baseline. */
#include "present/check/internal.h"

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
	rf_node *section = rf_add_object(page, NULL, check->changes ? "What changes" : NULL);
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
	if (!count)
		rf_say(section, RF_PLAIN, "Nothing: the plan says the same as the baseline.");
	if (check->targets_differ)
		rf_say(section, RF_CAUTION, "The targets themselves change. Both policies are judged by the new ones.");
	if (check->inputs_differ)
		rf_say(section, RF_CAUTION, "The input sections differ. The logs are read as the plan says, for both.");
}
