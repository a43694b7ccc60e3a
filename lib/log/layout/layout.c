/* Implements what all layouts share: reference counting and the list of field names. */
#include "log/layout/layout.h"

rf_split *rf_split_new(size_t records)
{
	rf_split *split = g_malloc0(sizeof(*split) + records * (RF_MAX_FIELDS + 1) * sizeof(*split->all_values));
	split->values = split->all_values;
	return split;
}

void rf_split_free(rf_split *split)
{
	rf_arena_clear(&split->arena);
	pcre2_match_data_free(split->match);
	pcre2_match_context_free(split->match_limits);
	pcre2_jit_stack_free(split->match_stack);
	g_free(split);
}

void *rf_layout_new(size_t bytes)
{
	rf_layout *layout = g_atomic_rc_box_alloc0(bytes);
	layout->names = g_ptr_array_new_with_free_func(g_free);
	return layout;
}

size_t rf_layout_add(rf_layout *layout, const char *name)
{
	if (layout->names->len == RF_MAX_FIELDS)
		return RF_MAX_FIELDS;
	g_ptr_array_add(layout->names, g_utf8_make_valid(name, -1));
	return layout->names->len - 1;
}

rf_layout *rf_layout_ref(rf_layout *layout)
{
	return g_atomic_rc_box_acquire(layout);
}

static void clear(void *data)
{
	rf_layout *layout = data;
	if (layout->clear)
		layout->clear(layout);
	g_ptr_array_unref(layout->names);
}

void rf_layout_unref(rf_layout *layout)
{
	if (layout)
		g_atomic_rc_box_release_full(layout, clear);
}
