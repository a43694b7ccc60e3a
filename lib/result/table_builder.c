#include "result/table_builder.h"

struct rf_sheet {
	GArray *columns, *cells;
	size_t row_count;
};

rf_sheet *rf_sheet_new(void)
{
	rf_sheet *sheet = g_new0(rf_sheet, 1);
	sheet->columns = g_array_new(false, false, sizeof(struct rf_column));
	sheet->cells = g_array_new(false, false, sizeof(struct rf_value));
	return sheet;
}

static void free_sheet(void *data)
{
	rf_sheet *sheet = data;
	g_array_unref(sheet->columns);
	g_array_unref(sheet->cells);
	g_free(sheet);
}

static struct rf_value get_cell(const struct rf_column *column, const void *context, size_t index)
{
	const rf_sheet *sheet = context;
	return g_array_index(sheet->cells, struct rf_value, index * sheet->columns->len + column->offset);
}

void rf_sheet_put(rf_sheet *sheet, const char *key, const char *label, struct rf_value value)
{
	if (sheet->row_count == 0)
		g_array_append_vals(sheet->columns,
				    &(struct rf_column){ key, label, RF_NULL, sheet->columns->len, get_cell }, 1);
	if (value.type != RF_NULL)
		g_array_index(sheet->columns, struct rf_column,
			      sheet->cells->len - sheet->row_count * sheet->columns->len)
			.type = value.type;
	g_array_append_val(sheet->cells, value);
}

void rf_sheet_end_row(rf_sheet *sheet)
{
	sheet->row_count++;
}

rf_node *rf_add_sheet(rf_node *parent, const char *key, const char *label, rf_sheet *sheet)
{
	struct rf_table table = { .columns = (const struct rf_column *)sheet->columns->data,
				  .column_count = sheet->columns->len,
				  .row_count = sheet->row_count,
				  .context = sheet };
	rf_node *node = rf_add_table(parent, key, label, &table);
	rf_keep(node, sheet, free_sheet);
	return node;
}
