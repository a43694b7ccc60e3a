/*
 * Reads a log of no known format whose columns can be told by their values: a time, the client's address, a request or
 * URL, and perhaps a status. Where two columns could be one of these, it does not choose, but shows what to pass.
 */
#include "log/layout/columns.h"
#include "log/detect/search.h"
#include "log/text/address.h"
#include "log/text/messages.h"
#include "log/text/value_kinds.h"

#define MOST_LINES 256
#define NONE RF_MAX_COLUMNS
#define SEVERAL (RF_MAX_COLUMNS + 1)

/* The first lines, cut at one separator. */
struct table {
	char separator;
	size_t rows, count; /* `count` is the number of cells that the first row has */
	bool ragged; /* rows differ in their number of cells */
	struct rf_word cells[MOST_LINES][RF_MAX_COLUMNS];
	struct rf_log_column columns[RF_MAX_COLUMNS];
};

/* Bit N stands for column N. */
typedef uint64_t column_set;

static bool is_calendar_time(struct rf_str value)
{
	return !rf_looks_like_number(value) && rf_looks_like_stamp(value);
}

/* Seconds, milliseconds, microseconds or nanoseconds, from 2014 to 2033. */
static bool is_epoch_time(struct rf_str value)
{
	size_t digits = MIN(strspn(value.ptr, G_CSET_DIGITS), value.len);
	return digits >= 10 && digits % 3 == 1 && *value.ptr == '1' && value.ptr[1] >= '4' &&
	       rf_looks_like_number(value);
}

static bool is_date(struct rf_str value)
{
	g_autofree char *noon = g_strdup_printf("%.*s 12:00:00", (int)MIN(value.len, 32), value.ptr);
	return !rf_looks_like_number(value) && rf_looks_like_stamp(rf_str_of(noon));
}

static bool is_url(struct rf_str value)
{
	return *value.ptr == '/' || rf_str_starts(value, RF_STR("http://")) || rf_str_starts(value, RF_STR("https://"));
}

static bool is_status(struct rf_str value)
{
	unsigned status = value.len == 3 ? rf_read_status(value) : 0;
	return status == 101 || (status >= 200 && status <= 208) || (status >= 300 && status <= 308) ||
	       (status >= 400 && status <= 431) || status == 444 || status == 451 || (status >= 494 && status <= 511) ||
	       (status >= 520 && status <= 530);
}

static bool is_address(struct rf_str value)
{
	return rf_holds_address(value) && (!rf_contains(value, RF_STR(" ")) || rf_looks_like_addresses(value));
}

static bool is_envoy_flags(struct rf_str value)
{
	return strspn(value.ptr, G_CSET_A_2_Z ",") >= value.len;
}

static bool could_be_address(struct rf_str value)
{
	return rf_is_blank(value) || rf_holds_address(value);
}

static bool could_be_status(struct rf_str value)
{
	return rf_is_blank(value) || rf_is_among(value, "0 -1") || (value.len == 3 && rf_starts_like(value, "999"));
}

/* The unnamed columns in which nine in ten of the values pass. Blanks count against one only if `filled`. */
static column_set columns_of(const struct table *table, bool (*passes)(struct rf_str value), bool filled)
{
	column_set found = 0;
	for (size_t column = 0; column < table->count; column++) {
		size_t values = 0, passed = 0;
		for (size_t row = 0; row < table->rows && !table->columns[column].name; row++) {
			struct rf_str value = table->cells[row][column].text;
			values += filled || !rf_is_blank(value);
			passed += !rf_is_blank(value) && passes(value);
		}
		found |= (column_set)(passed && 10 * passed >= 9 * values) << column;
	}
	return found;
}

static size_t only_column(column_set set)
{
	return set == 0 ? NONE : set & (set - 1) ? SEVERAL : (size_t)__builtin_ctzll(set);
}

static bool has_column(column_set set, size_t column)
{
	return column < RF_MAX_COLUMNS && set >> column & 1;
}

/* Returns the column, which may be NONE or SEVERAL. */
static size_t name_column(struct table *table, size_t column, const char *name, bool (*fits)(struct rf_str value))
{
	if (column < NONE)
		table->columns[column] = (struct rf_log_column){ name, fits };
	return column;
}

static size_t name_time(struct table *table)
{
	column_set stamps = columns_of(table, is_calendar_time, true);
	size_t column = only_column(stamps ? stamps : columns_of(table, is_epoch_time, true));
	if (column != NONE) {
		bool is_local = column < NONE && rf_starts_like(table->cells[0][column].text, "99/??\?/9999:99:99:99 ");
		return name_column(table, column, is_local ? "time_local" : "time", NULL);
	}
	column = only_column(columns_of(table, is_date, true) & columns_of(table, rf_looks_like_clock, true) >> 1);
	if (name_column(table, column, "date", NULL) < NONE)
		name_column(table, column + 1, "time", NULL);
	return column;
}

/* A referrer is a URL too, but is often blank, and does not follow the method. */
static size_t name_request(struct table *table)
{
	column_set lines = columns_of(table, rf_looks_like_request_line, false);
	if (lines)
		return name_column(table, only_column(lines), "request", NULL);
	size_t method =
		name_column(table, only_column(columns_of(table, rf_looks_like_method, false)), "request_method", NULL);
	column_set urls = columns_of(table, is_url, true);
	return name_column(table, has_column(urls, method + 1) ? method + 1 : only_column(urls), "request_uri", NULL);
}

static size_t name_status(struct table *table, size_t request)
{
	column_set statuses = columns_of(table, is_status, false);
	size_t next = request + 1;
	if (next < table->count && rf_str_starts(table->cells[0][next].text, RF_STR("HTTP/")))
		next++;
	size_t column = name_column(table, has_column(statuses, next) ? next : only_column(statuses), "status",
				    could_be_status);
	/* Envoy's lines start [time] "request" status flags, whatever follows. */
	if (column == 2 && table->count > 3 && table->cells[0][0].opener == '[' && table->cells[0][1].opener == '"' &&
	    rf_starts_like(table->cells[0][0].text, "9999-99-99T") &&
	    (rf_is_blank(table->cells[0][3].text) || is_envoy_flags(table->cells[0][3].text)))
		name_column(table, 3, "response_flags", NULL);
	return column;
}

static bool has_public_address(const struct table *table, size_t column)
{
	g_autoptr(GArray) trusted = g_array_new(FALSE, FALSE, sizeof(struct rf_network));
	g_auto(rf_arena) arena = { 0 };
	for (size_t row = 0; row < table->rows; row++) {
		struct rf_str value = table->cells[row][column].text;
		if (!rf_is_blank(value) &&
		    !rf_is_private_address(rf_client_address(value, false, (struct rf_str){ 0 }, trusted, &arena)))
			return true;
	}
	return false;
}

static bool varies(const struct table *table, size_t column)
{
	for (size_t row = 1; row < table->rows; row++)
		if (!rf_str_equal(table->cells[row][column].text, table->cells[0][column].text))
			return true;
	return false;
}

/*
 * The server's address or a backend's may be logged too. The client's is the only one that is ever public, provided
 * that it varies or has no rival; or it is the only address, and starts the line.
 */
static size_t name_address(struct table *table)
{
	column_set addresses = columns_of(table, is_address, false), public_columns = 0;
	for (size_t column = 0; column < table->count; column++)
		public_columns |= (column_set)(has_column(addresses, column) && has_public_address(table, column))
				  << column;
	size_t column = addresses == 1 ? 0 : only_column(public_columns);
	/* A private first column may be a proxy, whose X-Forwarded-For only the user can trust. */
	bool is_doubtful = column > 0 && column < NONE && public_columns != addresses &&
			   (has_column(addresses, 0) || !varies(table, column));
	return name_column(table, is_doubtful || (addresses && column == NONE) ? SEVERAL : column, "remote_addr",
			   could_be_address);
}

/* Returns whether a time is found among the cells. */
static bool fill_table(struct table *table, const GArray *lines, char separator)
{
	memset(table, 0, sizeof(*table));
	table->separator = separator;
	for (guint i = 0; i < lines->len && table->rows < MOST_LINES; i++) {
		struct rf_str line = rf_trim(g_array_index(lines, struct rf_str, i));
		if (line.len == 0 || rf_is_gateway_message(line))
			continue;
		size_t count = rf_cut_columns(line, separator, table->cells[table->rows]);
		table->count = table->rows++ ? table->count : count;
		table->ragged |= count != table->count;
	}
	size_t time = table->count > 1 ? name_time(table) : NONE;
	/* A first row with no time is a header whose names are unknown. */
	return time == SEVERAL ||
	       (time < NONE && strcspn(table->cells[0][time].text.ptr, G_CSET_DIGITS) < table->cells[0][time].text.len);
}

/* The first row as a template, which holds none of its values. */
static char *template_of(const struct table *table)
{
	GString *text = g_string_new("");
	for (size_t i = 0; i < table->count; i++) {
		char opener = table->cells[0][i].opener;
		if (i)
			g_string_append(text, table->separator == '\t' ? "\\t" : (char[]){ table->separator, 0 });
		g_string_append_len(text, &opener, opener != 0);
		if (table->columns[i].name)
			g_string_append_printf(text, "$%s", table->columns[i].name);
		else
			g_string_append_printf(text, "$column%zu", i + 1);
		g_string_append(text, opener == '"' ? "\"" : opener == '[' ? "]" : opener ? ")" : "");
	}
	return g_string_free(text, FALSE);
}

/* A --field that names no column is meant for other logs, and must not turn a stray file of their folder into one. */
static bool is_given(const struct rf_log_options *options, enum rf_role role)
{
	return options->fields[role] && (options->format || strstr(options->fields[role], "column"));
}

/* Names the columns, and returns the first role that neither their values nor the user settle; else RF_ROLE_COUNT. */
static enum rf_role name_columns(struct table *table, const struct rf_log_options *options)
{
	bool has_time = false;
	for (size_t i = 0; i < table->count; i++)
		has_time |= table->columns[i].name != NULL;
	bool has_method =
		columns_of(table, rf_looks_like_method, false) || columns_of(table, rf_looks_like_request_line, false);
	size_t request = name_request(table), status = name_status(table, request), address = name_address(table);
	bool has_caller = is_given(options, RF_ROLE_CALLER) || is_given(options, RF_ROLE_ADDRESS);
	if (!has_time && !is_given(options, RF_ROLE_TIME))
		return RF_ROLE_TIME;
	if (address >= NONE && !has_caller)
		return address == SEVERAL ? RF_ROLE_ADDRESS : RF_ROLE_CALLER;
	if (!is_given(options, RF_ROLE_PATH) && !is_given(options, RF_ROLE_REQUEST) &&
	    (request == SEVERAL || (request == NONE && !has_caller)))
		return RF_ROLE_PATH;
	/* Many logs have a time, an address and a path. One of requests has a method or a status too. */
	bool needs_status = status == SEVERAL || (status == NONE && !has_method && !has_caller);
	return needs_status && !is_given(options, RF_ROLE_STATUS) ? RF_ROLE_STATUS : RF_ROLE_COUNT;
}

static bool try_named(struct rf_format_search *search, const struct table *table, const GArray *lines)
{
	/* Text with spaces may end a line, such as a bare user agent. Only the columns before it are sure. */
	bool allows_more = table->ragged && table->separator == ' ';
	size_t count = table->count;
	while (allows_more && count > 1 && !table->columns[count - 1].name)
		count--;
	g_autoptr(rf_layout) layout = rf_columns_layout(table->separator, table->columns, count, allows_more);
	g_auto(rf_field_samples) samples;
	rf_field_samples_of_layout(&samples, layout, lines, search->batch->split);
	return rf_try_format(search, rf_format_shown(search, RF_FORMAT_COLUMNS, &samples), layout, &samples);
}

static void explain(struct rf_format_search *search, const struct table *table, enum rf_role unsettled)
{
	g_autofree char *template = template_of(table);
	g_free(search->found->why_not);
	search->found->why_not = g_strdup_printf(
		"no line is in a known log format, and the values do not tell which column is the %s (pass --field "
		"%s=columnN, or give the columns the names of nginx's variables in --log-format '%s')",
		rf_role_name(unsettled), rf_role_name(unsettled), template);
}

bool rf_try_columns(struct rf_format_search *search, const GArray *lines)
{
	const struct rf_log_options *options = search->partial_parser.options;
	g_autofree struct table *table = g_new(struct table, 1);
	if (options->format && strcmp(options->format, "columns") != 0)
		return false;
	size_t most_columns = 0;
	for (const char *separator = "\t|;, "; *separator; separator++) {
		if (!fill_table(table, lines, *separator))
			continue;
		enum rf_role unsettled = name_columns(table, options);
		if (unsettled == RF_ROLE_COUNT) {
			g_clear_pointer(&search->found->why_not, g_free);
			return try_named(search, table, lines);
		}
		if (table->count > most_columns)
			explain(search, table, unsettled);
		most_columns = MAX(most_columns, table->count);
	}
	return false;
}
