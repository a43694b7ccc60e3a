/* Builds the tables of `ratefit query`. Their cells are not copied, but read from the query's result when printed. */
#include "present/query/query.h"

#include "store/query/named_queries.h"

#define NAMED_PREVIEW_ROWS 40

/* A column's `offset` is its index in the result. */
static struct rf_value get_cell(const struct rf_column *column, const void *result, size_t row)
{
	struct rf_value value = rf_query_cell(result, row, column->offset);
	if (value.type == RF_COUNT && g_str_has_suffix(column->key, "_us"))
		value.decimals = RF_UNGROUPED;
	return value;
}

void rf_describe_query(const rf_query_result *result, rf_node *parent)
{
	struct rf_column *columns = rf_keep(parent, g_new(struct rf_column, result->column_count), g_free);
	for (size_t index = 0; index < result->column_count; index++) {
		const struct rf_query_column *column = &result->columns[index];
		columns[index] = (struct rf_column){ column->name, column->name, column->type, index, get_cell };
	}
	/* The user's own SQL is shown whole, since it can have a LIMIT. */
	size_t preview_rows = result->is_named ? NAMED_PREVIEW_ROWS : MAX(result->row_count, 1);
	rf_add_table(parent, "rows", "",
		     &(struct rf_table){ .columns = columns,
					 .column_count = result->column_count,
					 .row_count = result->row_count,
					 .context = result,
					 .preview_rows = preview_rows,
					 .main = true });
	if (result->row_count == 0)
		rf_say(parent, RF_PLAIN, "No rows.");
}

void rf_describe_named_queries(GArray *queries, rf_node *parent)
{
	static const struct rf_column columns[] = {
		{ "name", "Query", RF_TEXT, offsetof(struct rf_named_query, name) },
		{ "description", "Gives", RF_TEXT, offsetof(struct rf_named_query, description) },
		{ "sql", NULL, RF_TEXT, offsetof(struct rf_named_query, sql) },
	};
	rf_keep(parent, g_array_ref(queries), (GDestroyNotify)g_array_unref);
	rf_add_table(parent, "queries", "",
		     &(struct rf_table){ .columns = columns,
					 .column_count = G_N_ELEMENTS(columns),
					 .rows = queries->data,
					 .row_bytes = sizeof(struct rf_named_query),
					 .row_count = queries->len,
					 .main = true });
}
