/*
 * Implements SQLite's virtual table interface over stored blocks. A constraint on the time skips blocks unread. A
 * constraint on the caller skips a block after decoding only its arrivals and callers.
 */
#include "store/query/requests_table.h"

#include "trace/amount.h"

#define ESTIMATED_ROWS 1e7

struct column {
	const char *name;
	enum rf_field field;
};

/* `SELECT *` gives the first few; the others, the user's own fields and the amounts are there by name. */
#define SHOWN_COLUMNS 8
static const struct column fixed_columns[] = {
	{ "time_us", RF_FIELD_ARRIVAL },
	{ "caller", RF_FIELD_CALLER },
	{ "tier", RF_FIELD_TIER },
	{ "method", RF_FIELD_METHOD },
	{ "path", RF_FIELD_PATH },
	{ "status", RF_FIELD_STATUS },
	{ "duration_us", RF_FIELD_DURATION },
	{ "cost", RF_FIELD_COST },
	{ "route", RF_FIELD_ROUTE },
	{ "host", RF_FIELD_HOST },
	{ "org", RF_FIELD_ORG },
	{ "address", RF_FIELD_ADDRESS },
	{ "agent", RF_FIELD_AGENT },
	{ "replica", RF_FIELD_REPLICA },
	{ "verdict", RF_FIELD_LOGGED },
	{ "retry_after_us", RF_FIELD_RETRY_AFTER },
	{ "model", RF_FIELD_MODEL },
};

struct table {
	sqlite3_vtab base;
	rf_scan *scan;
};

struct cursor {
	sqlite3_vtab_cursor base;
	rf_scan *scan;
	rf_scanner *scanner;
	rf_fields fields;
	int64_t earliest_us, latest_us;
	char *caller; /* NULL: any */
	guint next_block;
	const struct rf_decoded *decoded; /* NULL at the end */
	size_t row;
	bool is_caller[RF_BLOCK_ROWS]; /* by index of the block's callers: whether it is `caller` */
};

static enum rf_field field_of(const rf_scan *scan, int column)
{
	int own = column - (int)G_N_ELEMENTS(fixed_columns);
	if (own < 0)
		return fixed_columns[column].field;
	int own_count = (int)g_strv_length((char **)scan->custom);
	return (enum rf_field)(own < own_count ? RF_FIELD_CUSTOM + own : RF_FIELD_AMOUNT + own - own_count);
}

static const char *type_of(enum rf_field field)
{
	if (field == RF_FIELD_CALLER)
		return RF_CALLER_SQL_TYPE;
	if (rf_field_is_amount(field))
		return "NUMERIC";
	return rf_field_is_named(field) || field == RF_FIELD_LOGGED ? "TEXT" : "INTEGER";
}

/* SQL ignores case in names, and a user's own field can be called `route`: a name that is taken gains a `_`. */
static void declare_column(sqlite3_str *schema, GHashTable *taken, const char *name, const rf_scan *scan, int column)
{
	g_autoptr(GString) unique = g_string_new(name);
	while (!g_hash_table_add(taken, g_ascii_strdown(unique->str, -1)))
		g_string_append_c(unique, '_');
	sqlite3_str_appendf(schema, "%s\"%w\" %s%s", column > 0 ? ", " : "", unique->str,
			    type_of(field_of(scan, column)), column < SHOWN_COLUMNS ? "" : " HIDDEN");
}

static int table_connect(sqlite3 *connection, void *context, int argc G_GNUC_UNUSED,
			 const char *const *argv G_GNUC_UNUSED, sqlite3_vtab **made, char **message G_GNUC_UNUSED)
{
	rf_scan *scan = context;
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	sqlite3_str *schema = sqlite3_str_new(connection);
	sqlite3_str_appendall(schema, "CREATE TABLE requests (");
	int column = 0;
	for (; column < (int)G_N_ELEMENTS(fixed_columns); column++)
		declare_column(schema, taken, fixed_columns[column].name, scan, column);
	for (const char *const *name = scan->custom; *name; name++)
		declare_column(schema, taken, *name, scan, column++);
	for (const char *const *name = scan->amounts; *name; name++)
		declare_column(schema, taken, *name, scan, column++);
	sqlite3_str_appendall(schema, ")");
	char *text = sqlite3_str_finish(schema);
	int status = sqlite3_declare_vtab(connection, text);
	sqlite3_free(text);
	if (status != SQLITE_OK)
		return status;

	struct table *table = g_new0(struct table, 1);
	table->scan = scan;
	*made = &table->base;
	return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *table)
{
	g_free(table);
	return SQLITE_OK;
}

/* Returns a constraint's filter: `>` and `<` bound the time, `=` fixes it, `c` fixes the caller, and NUL is none. */
static char filter_of(const rf_scan *scan, sqlite3_index_info *plan, int index)
{
	const struct sqlite3_index_constraint *constraint = &plan->aConstraint[index];
	if (!constraint->usable || constraint->iColumn < 0)
		return '\0';
	int op = constraint->op;
	if (field_of(scan, constraint->iColumn) == RF_FIELD_CALLER)
		return op == SQLITE_INDEX_CONSTRAINT_EQ &&
				       sqlite3_stricmp(sqlite3_vtab_collation(plan, index), "BINARY") == 0
			       ? 'c'
			       : '\0';
	if (field_of(scan, constraint->iColumn) != RF_FIELD_ARRIVAL)
		return '\0';
	if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE)
		return '>';
	if (op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE)
		return '<';
	return op == SQLITE_INDEX_CONSTRAINT_EQ ? '=' : '\0';
}

/* SQLite checks every constraint again, so a filter may let through rows that do not match. */
static int table_plan(sqlite3_vtab *table, sqlite3_index_info *plan)
{
	const rf_scan *scan = ((struct table *)table)->scan;
	g_autoptr(GString) filters = g_string_new(NULL);
	for (int index = 0; index < plan->nConstraint; index++) {
		char filter = filter_of(scan, plan, index);
		/* An IN list would cost one scan for each of its values. */
		if (!filter || (filter == 'c' && sqlite3_vtab_in(plan, index, -1)))
			continue;
		g_string_append_c(filters, filter);
		plan->aConstraintUsage[index].argvIndex = (int)filters->len;
	}
	rf_fields fields = 0;
	size_t columns = G_N_ELEMENTS(fixed_columns) + g_strv_length((char **)scan->custom) +
			 g_strv_length((char **)scan->amounts);
	for (int column = 0; column < (int)columns; column++)
		if (plan->colUsed >> column & 1)
			fields |= RF_FIELD_BIT(field_of(scan, column));
	plan->idxStr = sqlite3_mprintf("%llu%s", (unsigned long long)fields, filters->str);
	plan->needToFreeIdxStr = true;
	/* A filter costs far more than an index, so a join should not repeat the scan for each row of a table. */
	plan->estimatedCost = filters->len > 0 ? ESTIMATED_ROWS / 2 : ESTIMATED_ROWS;
	plan->estimatedRows = (sqlite3_int64)plan->estimatedCost;
	return plan->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int cursor_open(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
	struct cursor *cursor = g_new0(struct cursor, 1);
	cursor->scan = ((struct table *)table)->scan;
	cursor->scanner = rf_scanner_new(cursor->scan);
	*made = &cursor->base;
	return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;
	rf_scanner_free(cursor->scanner);
	g_free(cursor->caller);
	g_free(cursor);
	return SQLITE_OK;
}

static bool find_caller(struct cursor *cursor, const struct rf_name_list *callers)
{
	bool found = false;
	for (size_t name = 0; name < callers->count; name++)
		found |= cursor->is_caller[name] = strcmp(callers->texts[name].ptr, cursor->caller) == 0;
	return found;
}

/* Lists the secrets among the block's names, since a statement can put a name anywhere in its result. */
static void list_secrets(const rf_scan *scan, const struct rf_decoded *decoded)
{
	const rf_fields texts = RF_WITH(PATH) | RF_WITH(ROUTE) | RF_WITH(AGENT);
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		if (!decoded->block.column[field] || !rf_field_is_named(field) || texts & RF_FIELD_BIT(field))
			continue;
		const struct rf_name_list *names = &decoded->names[field];
		bool from_key_field = scan->key_fields & RF_FIELD_BIT(field);
		for (size_t i = 0; i < names->count; i++)
			if (rf_is_secret(names->texts[i], from_key_field))
				rf_secrets_add_name(scan->secrets, names->texts[i], from_key_field);
	}
}

/* Leaves the cursor's `decoded` NULL if the filters rule the block out. Returns false if the block is damaged. */
static bool read_block(struct cursor *cursor, const struct rf_stored_block *block)
{
	if (!rf_block_overlaps(block, cursor->scan->span) || block->first_us > cursor->latest_us ||
	    block->last_us < cursor->earliest_us)
		return true;
	const struct rf_decoded *decoded = rf_scanner_read(cursor->scanner, block, cursor->caller ? 0 : cursor->fields);
	if (decoded && cursor->caller) {
		if (!find_caller(cursor, &decoded->names[RF_FIELD_CALLER]))
			return true;
		decoded = rf_scanner_read(cursor->scanner, block, cursor->fields);
	}
	if (decoded && cursor->scan->secrets)
		list_secrets(cursor->scan, decoded);
	cursor->decoded = decoded;
	cursor->row = 0;
	return decoded != NULL;
}

/* Moves to the first row, from the current one on, that the filters let through. */
static int seek_row(struct cursor *cursor)
{
	const GArray *blocks = cursor->scan->inventory->blocks;
	for (;;) {
		for (const struct rf_decoded *decoded = cursor->decoded; decoded && cursor->row < decoded->block.count;
		     cursor->row++)
			if ((!cursor->caller || cursor->is_caller[decoded->block.callers[cursor->row]]) &&
			    !(decoded->block.excluded && decoded->block.excluded[cursor->row]))
				return SQLITE_OK;
		cursor->decoded = NULL;
		if (cursor->next_block == blocks->len)
			return SQLITE_OK;
		if (!read_block(cursor, &g_array_index(blocks, struct rf_stored_block, cursor->next_block++)))
			break;
	}
	g_autoptr(GError) error = NULL;
	rf_scanner_check(cursor->scanner, &error);
	sqlite3_free(cursor->base.pVtab->zErrMsg);
	cursor->base.pVtab->zErrMsg = sqlite3_mprintf("%s", error->message);
	return SQLITE_CORRUPT_VTAB;
}

static void apply_filter(struct cursor *cursor, char filter, sqlite3_value *value)
{
	if (filter == 'c' && sqlite3_value_type(value) == SQLITE_TEXT && !cursor->caller)
		cursor->caller = g_strdup((const char *)sqlite3_value_text(value));
	if (filter == 'c' || sqlite3_value_type(value) != SQLITE_INTEGER)
		return;
	if (filter != '<')
		cursor->earliest_us = MAX(cursor->earliest_us, sqlite3_value_int64(value));
	if (filter != '>')
		cursor->latest_us = MIN(cursor->latest_us, sqlite3_value_int64(value));
}

/* `plan` is the set of fields to read, as a number, and then a letter for each filter. */
static int cursor_start(sqlite3_vtab_cursor *base, int number G_GNUC_UNUSED, const char *plan, int count,
			sqlite3_value **values)
{
	char *filters;
	rf_fields fields = g_ascii_strtoull(plan, &filters, 10);
	struct cursor *cursor = (struct cursor *)base;
	g_free(cursor->caller);
	*cursor = (struct cursor){ *base, cursor->scan, cursor->scanner, fields, INT64_MIN, INT64_MAX };
	for (int index = 0; index < count; index++)
		apply_filter(cursor, filters[index], values[index]);
	return seek_row(cursor);
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;
	cursor->row++;
	return seek_row(cursor);
}

static int cursor_ended(sqlite3_vtab_cursor *base)
{
	return ((struct cursor *)base)->decoded == NULL;
}

static void give_amount(sqlite3_context *cell, rf_int128 trillionths)
{
	if (trillionths % RF_AMOUNT_ONE == 0)
		sqlite3_result_int64(cell, (int64_t)(trillionths / RF_AMOUNT_ONE));
	else
		sqlite3_result_double(cell, (double)trillionths / (double)RF_AMOUNT_ONE);
}

/* What the log did not give is left NULL. */
static int cursor_cell(sqlite3_vtab_cursor *base, sqlite3_context *cell, int column)
{
	const struct cursor *cursor = (struct cursor *)base;
	enum rf_field field = field_of(cursor->scan, column);
	const struct rf_block *block = &cursor->decoded->block;
	size_t row = cursor->row;
	if (!block->column[field])
		return SQLITE_OK;
	if (rf_field_is_named(field)) {
		struct rf_str name = cursor->decoded->names[field].texts[((const uint32_t *)block->column[field])[row]];
		if (name.len > 0)
			sqlite3_result_text(cell, name.ptr, (int)name.len, SQLITE_TRANSIENT);
	} else if (rf_field_is_amount(field)) {
		if (rf_has_amount(block, field, row))
			give_amount(cell, rf_amount_at(block, field, row));
	} else if (field == RF_FIELD_LOGGED) {
		sqlite3_result_text(cell, rf_logged_names[block->logged[row]], -1, SQLITE_STATIC);
	} else if (field == RF_FIELD_STATUS) {
		if (block->status[row] != 0)
			sqlite3_result_int(cell, block->status[row]);
	} else if (field == RF_FIELD_ARRIVAL || ((const int64_t *)block->column[field])[row] != RF_ABSENT) {
		sqlite3_result_int64(cell, ((const int64_t *)block->column[field])[row]);
	}
	return SQLITE_OK;
}

static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	const struct cursor *cursor = (struct cursor *)base;
	*rowid = (sqlite3_int64)(cursor->next_block - 1) * RF_BLOCK_ROWS + (sqlite3_int64)cursor->row;
	return SQLITE_OK;
}

int rf_requests_table_add(sqlite3 *connection, rf_scan *scan)
{
	static const sqlite3_module module = {
		.xConnect = table_connect,
		.xBestIndex = table_plan,
		.xDisconnect = table_disconnect,
		.xOpen = cursor_open,
		.xClose = cursor_close,
		.xFilter = cursor_start,
		.xNext = cursor_next,
		.xEof = cursor_ended,
		.xColumn = cursor_cell,
		.xRowid = cursor_rowid,
	};
	return sqlite3_create_module(connection, "requests", &module, scan);
}
