/*
 * The result tree: all that a command has to say, as typed values. Renderers know nothing else.
 *
 *	rf_node *audit = rf_object_new();
 *	rf_add(audit, "caller_count", "Callers", rf_count(917));
 *	rf_say(audit, RF_PLAIN, "The busiest is " RF_CALLER_FORMAT ".", name);
 *	rf_add_table(audit, "callers", "Busiest callers", &(struct rf_table){ ... });
 *
 * Each node and column has a `key` for JSON and CSV, and a `label` for people. With a NULL key it is for people
 * only (but the children of an object with no key appear in its parent's JSON); with a NULL label it is for
 * scripts only, children too. An empty label shows the content with no heading.
 * The tree copies keys, labels and text. A table borrows its columns and rows: see rf_keep().
 */
#pragma once

#include "base/value.h"
#include "secret/secret.h"

/*
 * A cell is read from the row at `offset`: a bool, an int64 (RF_ABSENT is null), a double, a struct rf_share
 * or a string pointer, by `type`. Where `get` is set, it gives the cell instead; it is passed the index of the
 * row in the table's storage, and text that it returns must live as long as the tree.
 */
struct rf_column {
	const char *key, *label;
	enum rf_type type;
	size_t offset;
	struct rf_value (*get)(const struct rf_column *column, const void *context, size_t index);
	const void *context; /* if set, `get` is passed this in place of the table's */
};

/* As the `decimals` of an RF_COUNT, has it shown without separators, so that it can be pasted. */
#define RF_UNGROUPED (-1)

/* Cells are read as they are printed, so two million callers need no second copy. */
struct rf_table {
	const struct rf_column *columns;
	size_t column_count;
	const void *rows;
	size_t row_bytes, row_count;
	const uint32_t *order; /* if set, the `row_count` storage indexes to show, in order */
	const void *context; /* for `get` */
	size_t preview_rows; /* people see this many unless --top says otherwise; 0 is all, and --top cuts none */
	bool main; /* the table that --csv prints; several with the same columns are printed as one */
};

enum rf_tone { RF_PLAIN, RF_GOOD, RF_CAUTION, RF_BAD };

enum rf_kind {
	RF_SCALAR,
	RF_OBJECT,
	RF_LIST, /* of any nodes, whose keys are ignored; a series is a list of scalars or a table */
	RF_TABLE,
	RF_SENTENCE, /* prose, in `value.text` */
	RF_CODE, /* lines to copy as they are, in `value.text` */
};

typedef struct rf_node rf_node;

struct rf_node {
	enum rf_kind kind;
	char *key, *label;
	struct rf_value value;
	enum rf_tone tone;
	struct rf_table table;
	GPtrArray *children; /* of an object or a list */
	GArray *kept;

	/* The three below borrow their strings. */
	const char *style; /* a class for the HTML page, which also hands such a node with no label to its script */
	const char *plot; /* see rf_add_plot() */
	const char *image; /* a link to the file that the plot was drawn in, percent-encoded */
};

rf_node *rf_object_new(void);
void rf_node_free(rf_node *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_node, rf_node_free)

/* Each returns the new node, which `parent` owns. */
rf_node *rf_add(rf_node *parent, const char *key, const char *label, struct rf_value value);
rf_node *rf_add_object(rf_node *parent, const char *key, const char *label);
rf_node *rf_add_list(rf_node *parent, const char *key, const char *label);
rf_node *rf_add_table(rf_node *parent, const char *key, const char *label, const struct rf_table *table);
rf_node *rf_add_code(rf_node *parent, const char *key, const char *label, const char *text);
/*
 * An object that reports/plots/TEMPLATE.gp draws. Its scalars and tables, by their keys, are the template's variables
 * and data blocks; its sentences are the caption.
 */
rf_node *rf_add_plot(rf_node *parent, const char *key, const char *label, const char *template_name);
/* Takes over a tree that was built apart. */
rf_node *rf_add_node(rf_node *parent, const char *key, const char *label, rf_node *node);
/* A sentence for people. In a list it is a bullet, and a string in the JSON too. */
rf_node *rf_say(rf_node *parent, enum rf_tone tone, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Gives the table a copy of these columns, which lives as long as `owner`. */
void rf_set_columns(struct rf_table *table, const struct rf_column *columns, size_t count, rf_node *owner);

/* The column with another label. With NULL, only scripts get it. */
static inline struct rf_column rf_with_label(struct rf_column column, const char *label)
{
	column.label = label;
	return column;
}

/* The column with another key. With NULL, only people see it. */
static inline struct rf_column rf_with_key(struct rf_column column, const char *key)
{
	column.key = key;
	return column;
}

/* Frees `data` with the node, and returns it. */
void *rf_keep(rf_node *node, void *data, GDestroyNotify free_data);
/* A formatted string that lives as long as the node. */
const char *rf_keep_printf(rf_node *node, const char *format, ...) G_GNUC_PRINTF(2, 3);

struct rf_value rf_table_cell(const struct rf_table *table, size_t row, size_t column_index);
