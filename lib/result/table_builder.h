/*
 * Builds a small table from ready values, cell by cell. It suits a table whose columns depend on what there is to show.
 */
#pragma once

#include "result/tree.h"

typedef struct rf_table_builder rf_table_builder;

rf_table_builder *rf_table_builder_new(void);
/* Every row puts the same columns, in the same order. Keys, labels and text are borrowed. */
void rf_table_builder_put(rf_table_builder *builder, const char *key, const char *label, struct rf_value value);
void rf_table_builder_end_row(rf_table_builder *builder);
/* Adds the table to `parent` and returns its node, which takes over the builder. */
rf_node *rf_add_built_table(rf_node *parent, const char *key, const char *label, rf_table_builder *builder);

/* A label, or NULL to keep a figure from people where it would only be noise. */
static inline const char *rf_shown_if(bool shown, const char *label)
{
	return shown ? label : NULL;
}
