/*
 * Declares what all renderers share: the rules on which parts of a result people see and which parts scripts (the
 * readers of JSON and CSV) get, and the buffering of output.
 */
#pragma once

#include "render/render.h"

/* Whether people have anything to see in a node. */
bool rf_is_shown(const rf_node *node);
/* Whether a node is a fact, which people read as one "label: value" line: a scalar, or a list of unlabelled scalars. */
bool rf_is_fact(const rf_node *node);

/* Goes through the rows that scripts get of a table, and on through those of the options' stream. */
struct rf_script_rows {
	const struct rf_row_stream *stream;
	size_t row, next, count; /* in the rows that the table holds now */
	int64_t left; /* of --top */
	bool is_broken; /* the stream has failed, so the output must not look whole */
};

struct rf_script_rows rf_rows_for_scripts(const struct rf_table *table, const struct rf_render_options *options);
/* Sets `row`; false if there is none. */
bool rf_next_script_row(struct rf_script_rows *rows);

/*
 * The table as scripts get it. If the directory has names, each column of callers adds one of their names, at the end,
 * so that no column moves. The copy lives as long as `owner`.
 */
struct rf_table rf_table_for_scripts(const struct rf_table *table, const struct rf_render_options *options,
				     rf_node *owner);
/* Likewise for the child of an object: a scalar with its caller's name, or NULL if it needs none. Free it. */
rf_node *rf_name_for_scripts(const rf_node *object, const rf_node *child, const struct rf_render_options *options);

struct rf_view_column {
	size_t index;
	const char *label;
	bool holds_amounts;
};

/* What people see of a table. */
typedef struct rf_view {
	size_t row_count;
	GArray *columns; /* struct rf_view_column */
	GPtrArray *notes; /* sentences on the rows and columns that are left out */
} rf_view;

rf_view *rf_view_new(const struct rf_table *table, const struct rf_render_options *options);
void rf_view_free(rf_view *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_view, rf_view_free)

/* RF_NULL if no column has that key. */
struct rf_value rf_cell_named(const struct rf_table *table, size_t row, const char *key);

/* Every table marked `main`, in order, as const struct rf_table *. */
GPtrArray *rf_main_tables(const rf_node *result);

/* Both write and empty `text`, the first only if it has grown long. They return false once the stream has failed. */
bool rf_flush_text_if_full(FILE *out, GString *text);
bool rf_flush_text(FILE *out, GString *text);
