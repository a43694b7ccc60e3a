/* Cuts a line into cells, and checks that those with a known meaning hold what they should. */
#include "log/layout/columns.h"

struct columns_layout {
	rf_layout base;
	char separator;
	bool allows_more;
	bool (*fits[RF_MAX_COLUMNS])(struct rf_str value);
};

static bool continues_stamp(struct rf_word before, struct rf_word word)
{
	if (before.opener || word.opener || before.text.len < 8 || !rf_is_digit(*before.text.ptr))
		return false;
	if (rf_starts_like(word.text, "99:99:99"))
		return before.text.len <= strlen("05/Mar/2025") && !rf_contains(before.text, RF_STR(":"));
	bool is_zone =
		(word.text.len == 5 && (rf_starts_like(word.text, "+9999") || rf_starts_like(word.text, "-9999"))) ||
		rf_is_among(word.text, "UTC GMT AM PM");
	return is_zone && rf_contains(before.text, RF_STR(":"));
}

static size_t cut_words(struct rf_str line, struct rf_word *cells)
{
	size_t count = 0;
	struct rf_word word;
	for (const char *at = line.ptr; count < RF_MAX_COLUMNS && rf_take_word(&at, rf_end(line), &word);) {
		if (count && continues_stamp(cells[count - 1], word))
			cells[count - 1].text = rf_str_between(cells[count - 1].text.ptr, rf_end(word.text));
		else
			cells[count++] = word;
	}
	return count;
}

size_t rf_cut_columns(struct rf_str line, char separator, struct rf_word *cells)
{
	if (separator == ' ')
		return cut_words(line, cells);
	size_t count = 0;
	for (const char *at = line.ptr, *end = rf_end(line), *stop; at <= end && count < RF_MAX_COLUMNS;
	     at = stop + 1) {
		while (at < end && *at == ' ')
			at++;
		const char *quote = at < end && *at == '"' ? rf_find_closing_quote(at + 1, end) : end;
		stop = rf_find(quote < end ? quote : at, end, separator);
		cells[count++] = quote < end ? (struct rf_word){ rf_str_between(at + 1, quote), '"' }
					     : (struct rf_word){ rf_trim(rf_str_between(at, stop)) };
	}
	return count;
}

static int split_columns(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into)
{
	(void)needed;
	const struct columns_layout *layout = (const void *)base;
	struct rf_word cells[RF_MAX_COLUMNS];
	size_t count = rf_cut_columns(record, layout->separator, cells);
	if (count < base->names->len || (count > base->names->len && !layout->allows_more))
		return RF_FLAW_SHAPE;
	for (size_t i = 0; i < base->names->len; i++) {
		if (layout->fits[i] && !layout->fits[i](cells[i].text))
			return RF_FLAW_SHAPE;
		into->values[i] = cells[i].text;
	}
	return RF_RECORD_READ;
}

rf_layout *rf_columns_layout(char separator, const struct rf_log_column *columns, size_t count, bool allows_more)
{
	g_assert(count <= RF_MAX_COLUMNS);
	struct columns_layout *layout = rf_layout_new(sizeof(*layout));
	layout->base.split = split_columns;
	layout->separator = separator;
	layout->allows_more = allows_more;
	for (size_t i = 0; i < count; i++) {
		g_autofree char *numbered = g_strdup_printf("column%zu", i + 1);
		rf_layout_add(&layout->base, columns[i].name ? columns[i].name : numbered);
		layout->fits[i] = columns[i].fits;
	}
	return &layout->base;
}
