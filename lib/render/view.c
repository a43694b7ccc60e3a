/* Selects the nodes, rows and columns that output shows, and flushes the renderers' buffers. */
#include "render/view.h"

#include "directory/directory.h"
#include "render/value.h"

#define FULL_BUFFER_BYTES 65536

bool rf_is_shown(const rf_node *node)
{
	if (!node->label)
		return false;
	if (node->kind == RF_TABLE)
		return node->table.row_count > 0 || node->table.main;
	if (node->kind != RF_OBJECT && node->kind != RF_LIST)
		return true;
	for (guint i = 0; i < node->children->len; i++)
		if (rf_is_shown(node->children->pdata[i]))
			return true;
	return false;
}

bool rf_is_fact(const rf_node *node)
{
	if (node->kind != RF_LIST)
		return node->kind == RF_SCALAR;
	for (guint i = 0; i < node->children->len; i++) {
		const rf_node *child = node->children->pdata[i];
		if (child->kind != RF_SCALAR || (child->label && *child->label))
			return false;
	}
	return true;
}

struct rf_script_rows rf_rows_for_scripts(const struct rf_table *table, const struct rf_render_options *options)
{
	bool is_whole = !table->preview_rows || options->top == RF_TOP_DEFAULT;
	return (struct rf_script_rows){ options->stream, .count = table->row_count,
					.left = is_whole ? RF_TOP_ALL : options->top };
}

bool rf_next_script_row(struct rf_script_rows *rows)
{
	if (rows->left-- <= 0)
		return false;
	if (rows->next == rows->count && rows->stream) {
		int64_t count = rows->stream->read_on(rows->stream->context);
		rows->is_broken = count < 0;
		rows->count = (size_t)MAX(count, 0);
		rows->next = 0;
	}
	rows->row = rows->next++;
	return rows->row < rows->count;
}

static char *name_key(const char *caller_key)
{
	return g_str_equal(caller_key, "caller") ? g_strdup("name") : g_strconcat(caller_key, "_name", NULL);
}

struct name_column {
	struct rf_table table; /* in the order of its storage */
	size_t caller_column;
	const rf_directory *directory;
};

static struct rf_value name_cell(const struct rf_column *column, const void *context, size_t index)
{
	(void)column;
	const struct name_column *names = context;
	struct rf_value caller = rf_table_cell(&names->table, index, names->caller_column);
	return rf_text(caller.type == RF_CALLER ? rf_directory_name(names->directory, caller.text) : NULL);
}

static bool has_column(const struct rf_table *table, const char *key)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (g_strcmp0(table->columns[i].key, key) == 0)
			return true;
	return false;
}

struct rf_table rf_table_for_scripts(const struct rf_table *table, const struct rf_render_options *options,
				     rf_node *owner)
{
	struct rf_table named = *table;
	if (!rf_directory_has_names(options->directory))
		return named;
	g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct rf_column));
	g_array_append_vals(columns, table->columns, (guint)table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct rf_column *column = &table->columns[i];
		char *key = column->key && column->type == RF_CALLER ? name_key(column->key) : NULL;
		if (!rf_keep(owner, key, g_free) || has_column(table, key))
			continue;
		struct name_column *names = rf_keep(owner, g_new(struct name_column, 1), g_free);
		*names = (struct name_column){ *table, i, options->directory };
		names->table.order = NULL;
		struct rf_column added = { key, NULL, RF_TEXT, .get = name_cell, .context = names };
		g_array_append_val(columns, added);
	}
	rf_set_columns(&named, (const void *)columns->data, columns->len, owner);
	return named;
}

rf_node *rf_name_for_scripts(const rf_node *object, const rf_node *child, const struct rf_render_options *options)
{
	if (child->kind != RF_SCALAR || child->value.type != RF_CALLER || object->kind != RF_OBJECT || !child->key ||
	    !rf_directory_has_names(options->directory))
		return NULL;
	g_autofree char *key = name_key(child->key);
	for (guint i = 0; i < object->children->len; i++)
		if (g_strcmp0(((const rf_node *)object->children->pdata[i])->key, key) == 0)
			return NULL;
	rf_node *name = g_new(rf_node, 1);
	*name = (rf_node){ RF_SCALAR, g_steal_pointer(&key),
			   .value = rf_text(rf_directory_name(options->directory, child->value.text)) };
	return name;
}

static size_t rows_for_people(const struct rf_table *table, const struct rf_render_options *options)
{
	/* "… and 1 more" would take the room of the row that it hides. */
	if (table->preview_rows && options->top == RF_TOP_DEFAULT && table->row_count > table->preview_rows + 1)
		return table->preview_rows;
	return (size_t)MIN((int64_t)table->row_count, rf_rows_for_scripts(table, options).left);
}

/* Whether any cell of the column says more than "not measurable". `cell` gets the first that is not RF_NULL, if any. */
static bool find_measured(const struct rf_table *table, size_t column, size_t row_count, struct rf_value *cell)
{
	bool found = false;
	for (size_t row = 0; row < row_count; row++) {
		*cell = rf_table_cell(table, row, column);
		if (cell->type != RF_NULL)
			return true;
		found = found || cell->text;
	}
	return found;
}

rf_view *rf_view_new(const struct rf_table *table, const struct rf_render_options *options)
{
	rf_view *view = g_new0(rf_view, 1);
	view->row_count = rows_for_people(table, options);
	view->columns = g_array_new(false, false, sizeof(struct rf_view_column));
	view->notes = g_ptr_array_new_with_free_func(g_free);

	g_autoptr(GString) unmeasured = g_string_new(NULL);
	for (size_t i = 0; i < table->column_count; i++) {
		struct rf_view_column column = { .index = i, .label = table->columns[i].label };
		if (!column.label)
			continue;
		struct rf_value cell = rf_null(NULL);
		if (!find_measured(table, i, view->row_count, &cell) && view->row_count && view->columns->len) {
			g_string_append_printf(unmeasured, "%s%s", unmeasured->len ? ", " : "", column.label);
			continue;
		}
		column.holds_amounts = rf_is_amount(table->columns[i].type) || rf_is_amount(cell.type);
		g_array_append_val(view->columns, column);
	}
	if (view->row_count < table->row_count)
		g_ptr_array_add(view->notes,
				g_strdup_printf("… and %s more (--top)",
						rf_count_words((int64_t)(table->row_count - view->row_count)).text));
	if (unmeasured->len)
		g_ptr_array_add(view->notes, g_strdup_printf("%s: not measurable", unmeasured->str));
	if (!table->row_count)
		g_ptr_array_add(view->notes, g_strdup("No rows."));
	return view;
}

void rf_view_free(rf_view *view)
{
	g_array_unref(view->columns);
	g_ptr_array_unref(view->notes);
	g_free(view);
}

struct rf_value rf_cell_named(const struct rf_table *table, size_t row, const char *key)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (g_strcmp0(table->columns[i].key, key) == 0)
			return rf_table_cell(table, row, i);
	return rf_null(NULL);
}

static void find_main_tables(const rf_node *node, GPtrArray *tables)
{
	if (node->kind == RF_TABLE && node->table.main)
		g_ptr_array_add(tables, (void *)&node->table);
	for (guint i = 0; node->children && i < node->children->len; i++)
		find_main_tables(node->children->pdata[i], tables);
}

GPtrArray *rf_main_tables(const rf_node *result)
{
	GPtrArray *tables = g_ptr_array_new();
	find_main_tables(result, tables);
	return tables;
}

bool rf_flush_text_if_full(FILE *out, GString *text)
{
	return text->len < FULL_BUFFER_BYTES || rf_flush_text(out, text);
}

bool rf_flush_text(FILE *out, GString *text)
{
	bool written = fwrite(text->str, 1, text->len, out) == text->len;
	g_string_truncate(text, 0);
	return written && !ferror(out);
}
