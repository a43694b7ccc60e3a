/* Builds, searches and frees result trees, and reads the cells of their tables. */
#include "result/tree.h"

#include "base/decimal.h"

#include <string.h>

struct kept {
	void *data;
	GDestroyNotify free_data;
};

static rf_node *node_new(enum rf_kind kind)
{
	rf_node *node = g_new0(rf_node, 1);
	node->kind = kind;
	if (kind == RF_OBJECT || kind == RF_LIST)
		node->children = g_ptr_array_new_with_free_func((GDestroyNotify)rf_node_free);
	return node;
}

rf_node *rf_object_new(void)
{
	return node_new(RF_OBJECT);
}

void rf_node_free(rf_node *node)
{
	if (!node)
		return;
	g_clear_pointer(&node->children, g_ptr_array_unref);
	for (guint i = node->kept ? node->kept->len : 0; i-- > 0;) {
		struct kept *kept = &g_array_index(node->kept, struct kept, i);
		kept->free_data(kept->data);
	}
	g_clear_pointer(&node->kept, g_array_unref);
	g_free(node->key);
	g_free(node->label);
	g_free(node);
}

void *rf_keep(rf_node *node, void *data, GDestroyNotify free_data)
{
	if (!node->kept)
		node->kept = g_array_new(false, false, sizeof(struct kept));
	if (data)
		g_array_append_vals(node->kept, &(struct kept){ data, free_data }, 1);
	return data;
}

void rf_set_columns(struct rf_table *table, const struct rf_column *columns, size_t count, rf_node *owner)
{
	table->columns = rf_keep(owner, g_memdup2(columns, count * sizeof(*columns)), g_free);
	table->column_count = count;
}

const char *rf_keep_printf(rf_node *node, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *text = rf_keep(node, g_strdup_vprintf(format, arguments), g_free);
	va_end(arguments);
	return text;
}

rf_node *rf_add_node(rf_node *parent, const char *key, const char *label, rf_node *node)
{
	g_free(node->key);
	g_free(node->label);
	node->key = g_strdup(key);
	node->label = g_strdup(label);
	g_ptr_array_add(parent->children, node);
	return node;
}

rf_node *rf_add(rf_node *parent, const char *key, const char *label, struct rf_value value)
{
	rf_node *node = rf_add_node(parent, key, label, node_new(RF_SCALAR));
	node->value = value;
	if ((value.type == RF_NULL || value.type == RF_TEXT || value.type == RF_CALLER) && value.text)
		node->value.text = rf_keep(node, g_strdup(value.text), g_free);
	return node;
}

rf_node *rf_add_object(rf_node *parent, const char *key, const char *label)
{
	return rf_add_node(parent, key, label, node_new(RF_OBJECT));
}

rf_node *rf_add_list(rf_node *parent, const char *key, const char *label)
{
	return rf_add_node(parent, key, label, node_new(RF_LIST));
}

rf_node *rf_add_table(rf_node *parent, const char *key, const char *label, const struct rf_table *table)
{
	rf_node *node = rf_add_node(parent, key, label, node_new(RF_TABLE));
	node->table = *table;
	return node;
}

rf_node *rf_add_code(rf_node *parent, const char *key, const char *label, const char *text)
{
	rf_node *node = rf_add(parent, key, label, rf_text(text));
	node->kind = RF_CODE;
	return node;
}

rf_node *rf_add_plot(rf_node *parent, const char *key, const char *label, const char *template_name)
{
	rf_node *node = rf_add_object(parent, key, label);
	node->plot = template_name;
	return node;
}

rf_node *rf_say(rf_node *parent, enum rf_tone tone, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *sentence = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	rf_node *node = rf_add(parent, NULL, "", rf_text(sentence));
	node->kind = RF_SENTENCE;
	node->tone = tone;
	return node;
}

struct rf_value rf_table_cell(const struct rf_table *table, size_t row, size_t column_index)
{
	const struct rf_column *column = &table->columns[column_index];
	size_t index = table->order ? table->order[row] : row;
	if (column->get)
		return column->get(column, column->context ? column->context : table->context, index);
	const void *cell = (const char *)table->rows + index * table->row_bytes + column->offset;
	const int64_t *integer = cell;
	const struct rf_share *share = cell;
	const char *const *text = cell;
	switch (column->type) {
	case RF_FLAG:
		return rf_flag(*(const bool *)cell);
	case RF_COUNT:
		return rf_count_or_null(*integer);
	case RF_DECIMAL:
		return rf_decimal_or_null(*integer, ((const struct rf_fixed_point *)cell)->decimals);
	case RF_REAL:
		return rf_real(*(const double *)cell);
	case RF_SHARE:
		return rf_share_of(share->parts, share->whole);
	case RF_DURATION:
		return rf_duration(*integer);
	case RF_TIME:
		return *integer == RF_ABSENT ? rf_null(NULL) : rf_time(*integer);
	case RF_TEXT:
		return rf_text(*text);
	case RF_CALLER:
		return rf_caller(*text);
	case RF_NULL:
		break;
	}
	return rf_null(NULL);
}
