/* Splits CSV, TSV and W3C rows into cells. libcsv parses rows that hold a quote; others are cut at each delimiter. */
#include "log/layout/layout.h"

#include <csv.h>

struct delimited_layout {
	rf_layout base;
	char delimiter;
	bool quoted; /* CSV's rules hold: cells may be quoted, and a row may leave out its empty last cells */
};

struct row {
	struct rf_split *into;
	size_t count; /* of cells */
	size_t filled; /* cells up to the last that is not empty */
};

static void add_cell(struct row *row, struct rf_str cell)
{
	cell = rf_trim(cell);
	/* Cells past the last field all land in one spare slot. */
	row->into->values[MIN(row->count, RF_MAX_FIELDS)] = cell;
	row->count++;
	if (cell.len)
		row->filled = row->count;
}

static void add_parsed_cell(void *text, size_t length, void *context)
{
	struct row *row = context;
	add_cell(row, rf_arena_copy(&row->into->arena, (struct rf_str){ text, length }));
}

static bool cut_quoted(struct rf_str record, char delimiter, struct row *row)
{
	struct csv_parser parser;
	csv_init(&parser, CSV_STRICT_FINI);
	csv_set_delim(&parser, (unsigned char)delimiter);
	csv_set_blk_size(&parser, record.len + 1);
	bool read = csv_parse(&parser, record.ptr, record.len, add_parsed_cell, NULL, row) == record.len &&
		    csv_fini(&parser, add_parsed_cell, NULL, row) == 0;
	csv_free(&parser);
	return read;
}

/* Returns the quote that closes a W3C string, in which a quote is doubled or escaped; or NULL if none ends the cell. */
static const char *w3c_string_end(const char *at, const char *end, char delimiter)
{
	while ((at = rf_find_closing_quote(at + 1, end)) + 1 < end && at[1] == '"')
		at++;
	return at < end && (at + 1 == end || at[1] == delimiter) ? at : NULL;
}

static bool cut(struct rf_str record, char delimiter, bool quoted, struct row *row)
{
	if (quoted && memchr(record.ptr, '"', record.len))
		return cut_quoted(record, delimiter, row);
	for (const char *at = record.ptr, *end = rf_end(record), *stop; at <= end; at = stop + 1) {
		stop = G_UNLIKELY(at < end && *at == '"') ? w3c_string_end(at, end, delimiter) : NULL;
		if (stop) {
			add_cell(row, rf_str_between(at + 1, stop++));
			continue;
		}
		stop = rf_find(at, end, delimiter);
		add_cell(row, rf_str_between(at, stop));
	}
	return true;
}

static int split_delimited(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into)
{
	const struct delimited_layout *layout = (const void *)base;
	struct row row = { into };
	size_t columns = base->names->len;
	if (!cut(record, layout->delimiter, layout->quoted, &row) || MIN(row.filled, RF_MAX_FIELDS) > columns ||
	    (!layout->quoted && row.count < columns))
		return RF_FLAW_SHAPE;
	for (size_t field = row.count; field < needed; field++)
		into->values[field] = (struct rf_str){ 0 };
	return row.filled ? RF_RECORD_READ : RF_RECORD_OTHER;
}

rf_layout *rf_delimited_layout(struct rf_str header, char header_delimiter, char delimiter, bool quoted)
{
	struct delimited_layout *layout = rf_layout_new(sizeof(*layout));
	layout->base.split = split_delimited;
	layout->delimiter = delimiter;
	layout->quoted = quoted;
	g_autoptr(rf_split) cells = rf_split_new(1);
	struct row row = { cells };
	cut(header, header_delimiter, quoted, &row);
	for (size_t column = 0; column < MIN(row.count, RF_MAX_FIELDS); column++) {
		g_autofree char *name = g_strndup(cells->values[column].ptr, cells->values[column].len);
		rf_layout_add(&layout->base, name);
	}
	return &layout->base;
}

char rf_likely_delimiter(struct rf_str header)
{
	size_t counts[256] = { 0 };
	bool in_quotes = false;
	for (size_t i = 0; i < header.len; i++) {
		in_quotes ^= header.ptr[i] == '"';
		counts[(unsigned char)header.ptr[i]] += !in_quotes;
	}
	char best = ',';
	for (const char *other = ";\t|"; *other; other++)
		if (counts[(unsigned char)*other] > counts[(unsigned char)best])
			best = *other;
	return best;
}
