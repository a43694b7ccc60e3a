/* Keeps the list of warnings about an input, and owns their strings. */
#include "input/warning.h"

static void clear_item(void *data)
{
	struct rf_warning_item *item = data;
	g_free((char *)item->name);
	g_free((char *)item->other);
}

GArray *rf_warning_items_new(void)
{
	GArray *items = g_array_new(false, false, sizeof(struct rf_warning_item));
	g_array_set_clear_func(items, clear_item);
	return items;
}

void rf_add_warning_item(GArray *items, struct rf_warning_item item)
{
	item.name = g_strdup(item.name);
	item.other = g_strdup(item.other);
	g_array_append_val(items, item);
}

static void clear_warning(void *data)
{
	struct rf_warning *warning = data;
	g_free((char *)warning->name);
	g_free((char *)warning->other);
	g_clear_pointer(&warning->items, g_array_unref);
	g_clear_pointer(&warning->days, g_array_unref);
}

GArray *rf_warnings_new(void)
{
	GArray *warnings = g_array_new(false, false, sizeof(struct rf_warning));
	g_array_set_clear_func(warnings, clear_warning);
	return warnings;
}

void rf_warn(GArray *warnings, struct rf_warning warning)
{
	warning.name = g_strdup(warning.name);
	warning.other = g_strdup(warning.other);
	g_array_append_val(warnings, warning);
}

static bool are_equal(const struct rf_warning *a, const struct rf_warning *b)
{
	return a->kind == b->kind && g_strcmp0(a->name, b->name) == 0 && g_strcmp0(a->other, b->other) == 0 &&
	       a->count == b->count && a->whole == b->whole && a->time_us == b->time_us &&
	       a->span.begin_us == b->span.begin_us && a->span.end_us == b->span.end_us;
}

void rf_warn_once(GArray *warnings, struct rf_warning warning)
{
	for (guint i = 0; i < warnings->len; i++)
		if (are_equal(rf_warning_at(warnings, i), &warning))
			return;
	rf_warn(warnings, warning);
}

bool rf_has_warning(const GArray *warnings, enum rf_warning_kind kind)
{
	for (guint i = 0; i < warnings->len; i++)
		if (rf_warning_at(warnings, i)->kind == kind)
			return true;
	return false;
}

void rf_remove_warnings(GArray *warnings, enum rf_warning_kind kind)
{
	for (guint i = warnings->len; i-- > 0;)
		if (rf_warning_at(warnings, i)->kind == kind)
			g_array_remove_index(warnings, i);
}
