/* Builds a table cell by cell. The first row defines the columns, and a column takes the type of its non-null cells. */
#include "result/table_builder.h"

struct rf_table_builder {
	GArray *columns, *cells;
	size_t row_count;
};

rf_table_builder *rf_table_builder_new(void)
{
	rf_table_builder *builder = g_new0(rf_table_builder, 1);
	builder->columns = g_array_new(false, false, sizeof(struct rf_column));
	builder->cells = g_array_new(false, false, sizeof(struct rf_value));
	return builder;
}

static void free_builder(void *data)
{
	rf_table_builder *builder = data;
	g_array_unref(builder->columns);
	g_array_unref(builder->cells);
	g_free(builder);
}

static struct rf_value get_cell(const struct rf_column *column, const void *context, size_t index)
{
	const rf_table_builder *builder = context;
	return g_array_index(builder->cells, struct rf_value, index * builder->columns->len + column->offset);
}

void rf_table_builder_put(rf_table_builder *builder, const char *key, const char *label, struct rf_value value)
{
	if (builder->row_count == 0)
		g_array_append_vals(builder->columns,
				    &(struct rf_column){ key, label, RF_NULL, builder->columns->len, get_cell }, 1);
	if (value.type != RF_NULL)
		g_array_index(builder->columns, struct rf_column,
			      builder->cells->len - builder->row_count * builder->columns->len)
			.type = value.type;
	g_array_append_val(builder->cells, value);
}

void rf_table_builder_end_row(rf_table_builder *builder)
{
	builder->row_count++;
}

rf_node *rf_add_built_table(rf_node *parent, const char *key, const char *label, rf_table_builder *builder)
{
	struct rf_table table = { .columns = (const struct rf_column *)builder->columns->data,
				  .column_count = builder->columns->len,
				  .row_count = builder->row_count,
				  .context = builder };
	rf_node *node = rf_add_table(parent, key, label, &table);
	rf_keep(node, builder, free_builder);
	return node;
}
