/*
 * Declares the renderers, which write a result tree (result/tree.h) in each output format. A renderer computes no
 * figure, and escapes text from logs so that it cannot act as markup, a formula or a terminal command.
 *
 *	rf_write_json(stdout, result, &(struct rf_render_options){ .top = RF_TOP_DEFAULT });
 *
 * A writer gives up soon after the stream has failed; ask ferror().
 */
#pragma once

#include "base/calendar.h"
#include "result/tree.h"
#include "secret/secret.h"

#include <stdio.h>

#define RF_TOP_DEFAULT INT64_C(-1)
#define RF_TOP_ALL INT64_MAX

/* The rest of a table that is too long to hold. JSON and CSV print it, for a result that has one table. */
struct rf_row_stream {
	/* Replaces the table's rows with the next ones, and returns their number: 0 at the end, and -1 on an error. */
	int64_t (*read_on)(void *context);
	void *context;
};

struct rf_render_options {
	int64_t top; /* --top: the rows to show of each table that has `preview_rows` */
	const rf_zone *zone; /* the time zone of the times that people read */
	const rf_secrets *secrets; /* if set, formats for people shorten secrets; JSON and CSV never do */
	const struct rf_directory *directory; /* if set, people read callers' names, and scripts get them too */
	bool shows_keys; /* with the whole key after each name */
	const struct rf_row_stream *stream; /* optional */
	/* For the terminal only. */
	size_t width; /* 0: nothing is wrapped or cut */
	bool may_cut_names;
	bool colour;
};

typedef void rf_writer(FILE *out, const rf_node *result, const struct rf_render_options *options);

rf_writer rf_write_terminal, rf_write_json, rf_write_csv, rf_write_markdown;

/*
 * One test case for each row of the main table, from its columns `target`, `tier`, `limit`, `passed`
 * (null: skipped) and `detail`.
 */
rf_writer rf_write_junit;

/*
 * One gauge for each list, named by its key and described by its label. Each item is a series: an object of its value,
 * and then texts, which are its labels. The texts of `result` itself are labels of every series.
 */
rf_writer rf_write_prometheus;

/* An output format other than the terminal's. */
struct rf_output_format {
	const char *name; /* also the name of its flag */
	const char *extension;
	rf_writer *write;
	bool is_shared; /* people share this output, so it shortens API keys and includes the input's warnings */
};

/* Each is NULL if there is none. */
const struct rf_output_format *rf_output_format_find(const char *name);
const struct rf_output_format *rf_output_format_of_path(const char *path);
/* `ending` begins with its dot, and matches in either case. */
bool rf_path_ends_in(const char *path, const char *ending);

/* One CSV field, with no comma after it. Text that a spreadsheet would run gets a leading apostrophe. */
void rf_append_csv_field(GString *row, struct rf_value value);
