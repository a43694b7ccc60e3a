/* Extends a table's layout with fields from a cell that holds a JSON object, as a database's export has them. */
#include "log/layout/layout.h"

struct json_cell_layout {
	rf_layout base;
	rf_layout *table, *json;
	size_t cell;
};

/* A cell that is no JSON has none of the fields. A row that stops short lacks them, as it lacks its last cells. */
static int split_with_cell(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into)
{
	const struct json_cell_layout *layout = (const void *)base;
	size_t columns = layout->table->names->len, count = layout->json->names->len;
	int outcome = layout->table->split(layout->table, record, columns, into);
	if (outcome != RF_RECORD_READ || needed <= columns)
		return outcome;
	struct rf_str cell = into->values[layout->cell], none = { into->values[columns - 1].ptr, 0 };
	struct rf_str first_cells[RF_MAX_JSON_PATHS], picked[RF_MAX_JSON_PATHS];
	memcpy(first_cells, into->values, count * sizeof(cell));
	bool read = cell.len && layout->json->split(layout->json, cell, count, into) == RF_RECORD_READ;
	memcpy(picked, into->values, count * sizeof(cell));
	memcpy(into->values, first_cells, count * sizeof(cell));
	for (size_t i = 0; i < count; i++)
		into->values[columns + i] = read && picked[i].ptr ? picked[i] : none;
	return outcome;
}

static void clear(rf_layout *base)
{
	rf_layout_unref(((struct json_cell_layout *)base)->table);
	rf_layout_unref(((struct json_cell_layout *)base)->json);
}

rf_layout *rf_json_cell_layout(rf_layout *table, const char *column, const char *const *paths)
{
	guint cell, count = g_strv_length((char **)paths);
	if (!g_ptr_array_find_with_equal_func(table->names, column, g_str_equal, &cell) ||
	    table->names->len + count > RF_MAX_FIELDS)
		return rf_layout_ref(table);
	struct json_cell_layout *layout = rf_layout_new(sizeof(*layout));
	layout->base.split = split_with_cell;
	layout->base.clear = clear;
	layout->table = rf_layout_ref(table);
	layout->json = rf_json_layout(paths, count);
	layout->cell = cell;
	for (guint i = 0; i < table->names->len; i++)
		rf_layout_add(&layout->base, table->names->pdata[i]);
	for (; *paths; paths++) {
		g_autofree char *name = g_strconcat(column, ".", *paths, NULL);
		rf_layout_add(&layout->base, name);
	}
	return &layout->base;
}
