/*
 * Gives a Parquet file's rows as JSON lines, through duckdb. The first rows come with every column, for detection. Then
 * the file is read from its start, with only the columns that have a role.
 */
#include "log/stream/converter.h"
#include "log/stream/duckdb.h"

#include <cJSON.h>
#include <unistd.h>
#include <xxhash.h>

#define PIECE_BYTES ((size_t)256 << 10)

/* A row for each node of the schema's tree, parents first. The last value is the node's kind. */
#define SCHEMA_QUERY                                                                                            \
	"SELECT json_array(name, coalesce(num_children, 0), CASE "                                              \
	"WHEN repetition_type = 'REPEATED' OR converted_type IN ('JSON', 'LIST', 'MAP', 'MAP_KEY_VALUE') "      \
	"OR (num_children > 0 AND logical_type IS NOT NULL) THEN 'open' "                                       \
	"WHEN num_children > 0 THEN 'struct' "                                                                  \
	"WHEN type = 'INT96' OR logical_type LIKE 'Timestamp%isAdjustedToUTC=1%' "                              \
	"OR (converted_type LIKE 'TIMESTAMP%' AND logical_type IS NULL) THEN 'instant' "                        \
	"WHEN converted_type = 'INTERVAL' THEN 'interval' "                                                     \
	"WHEN converted_type = 'DECIMAL' OR logical_type LIKE 'Decimal%' OR type IN ('FLOAT', 'DOUBLE') "       \
	"THEN 'fraction' "                                                                                      \
	"WHEN regexp_matches(name, '(^|[_.-])(?i:ip(v[46])?|addr(ess)?)$|[a-z]I[Pp]$') "                        \
	"AND (converted_type = 'UINT_32' "                                                                      \
	"OR (type_length = '16' AND coalesce(converted_type, logical_type) IS NULL)) THEN type || ' address' "  \
	"WHEN type = 'FIXED_LEN_BYTE_ARRAY' AND converted_type IS NULL AND logical_type IS NULL THEN 'padded' " \
	"WHEN type = 'BYTE_ARRAY' AND converted_type IS NULL AND logical_type IS NULL THEN 'bytes' "            \
	"ELSE 'plain' END) FROM parquet_schema(" RF_DUCKDB_FILE ")"

/* How a value of each kind is spelled, where duckdb's JSON would lose something. @ stands for the value. */
static const struct {
	const char *kind, *sql;
} spellings[] = {
	{ "instant", "make_timestamp(epoch_us(@))::VARCHAR || 'Z'" }, /* whatever the machine's zone and calendar */
	{ "interval", "epoch_us(@) || 'us'" },
	/* A decimal keeps its digits. A whole number may be an id, which must be spelled as in a policy. */
	{ "fraction",
	  "nullif(CASE WHEN @ = floor(@) THEN regexp_replace(@::VARCHAR, '\\.0+$', '') ELSE @::VARCHAR END, 'nan')" },
	/* ClickHouse writes its types IPv4, IPv6 and FixedString like this. */
	{ "INT32 address", "(@ >> 24) || '.' || (@ >> 16 & 255) || '.' || (@ >> 8 & 255) || '.' || (@ & 255)" },
	{ "FIXED_LEN_BYTE_ARRAY address",
	  "coalesce(nullif(regexp_extract(try(decode(@)), '^([[:xdigit:]:.]{3,})\\x00*$', 1), ''), "
	  "rtrim(regexp_replace(hex(@), '....', '\\0:', 'g'), ':'))" },
	{ "padded", "coalesce(rtrim(try(decode(@)), chr(0)), @::VARCHAR)" },
	{ "bytes", "coalesce(try(decode(@)), @::VARCHAR)" },
};

struct node {
	char *name, *kind;
	int children;
};

struct parquet {
	rf_converter converter;
	struct rf_duckdb duckdb;
	bool owns_fd;
	GArray *nodes; /* struct node; the first is the root */
	GPtrArray *partitions; /* a name, then its value or NULL, and so on */
};

/* One walk over the schema, which writes the SQL for a row's object. */
struct selection {
	const struct node *next, *end;
	const struct rf_parser *parser; /* NULL selects every column */
	GString *sql;
};

static bool is_within(struct rf_str path, struct rf_str outer)
{
	return rf_str_starts(path, outer) && (path.len == outer.len || strchr(".[", path.ptr[outer.len]));
}

static bool is_needed(const struct rf_parser *parser, const char *path, const char *kind)
{
	/* Where a row is an envelope of several records, the parser's fields are not its columns. */
	if (!parser || parser->framing.kind == RF_FRAME_DOCUMENTS)
		return true;
	/* A map of headers may gain the key past the first rows. */
	if (g_str_equal(kind, "open") && parser->head_is_anonymous && !parser->format->marker_fields)
		return true;
	const rf_layout *layout = parser->wrapper_count			   ? parser->wrappers[0].json
				  : parser->format->kind == RF_FORMAT_JSON ? parser->layout
									   : NULL;
	for (guint i = 0; layout && i < layout->names->len; i++) {
		struct rf_str field = rf_str_of(layout->names->pdata[i]);
		if (is_within(field, rf_str_of(path)) || is_within(rf_str_of(path), field))
			return true;
	}
	return !layout;
}

static void append_value(GString *sql, const char *kind, const char *value)
{
	g_autoptr(GString) spelled = g_string_new("@");
	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		if (g_str_equal(spellings[i].kind, kind))
			g_string_assign(spelled, spellings[i].sql);
	g_string_replace(spelled, "@", value, 0);
	g_string_append(sql, spelled->str);
}

static void append_key(GString *sql, const char *name)
{
	if (sql->str[sql->len - 1] != '(')
		g_string_append(sql, ", ");
	rf_duckdb_append_text(sql, name);
	g_string_append(sql, ", ");
}

static void skip_nodes(struct selection *selection, int64_t count)
{
	for (; count > 0 && selection->next < selection->end; selection->next++)
		count += selection->next->children - 1;
}

/* Columns are taken by position, so their names are only ever text. `parent` is the SQL of their struct, or NULL. */
static void append_members(struct selection *selection, int count, const char *parent, const char *prefix, int depth)
{
	for (int place = 1; place <= count && selection->next < selection->end; place++) {
		const struct node *node = selection->next++;
		g_autofree char *path = g_strconcat(prefix, node->name, NULL), *inner = g_strconcat(path, ".", NULL);
		g_autofree char *value = parent ? g_strdup_printf("struct_extract_at(%s, %d)", parent, place)
						: g_strdup_printf("#%d", place);
		size_t before = selection->sql->len;
		append_key(selection->sql, node->name);
		bool is_selected;
		if (g_str_equal(node->kind, "struct") && depth < RF_MAX_NESTING) {
			size_t empty = g_string_append(selection->sql, "json_object(")->len;
			append_members(selection, node->children, value, inner, depth + 1);
			is_selected = selection->sql->len > empty;
			g_string_append_c(selection->sql, ')');
		} else {
			append_value(selection->sql, node->kind, value);
			skip_nodes(selection, node->children);
			is_selected = is_needed(selection->parser, path, node->kind);
		}
		if (!is_selected)
			g_string_truncate(selection->sql, before);
	}
}

/* Partitions come last, since the first of two equal keys wins. */
static void select_rows(rf_converter *converter, const struct rf_parser *parser)
{
	struct parquet *parquet = (struct parquet *)converter;
	if (parquet->nodes->len == 0)
		return;
	const struct node *root = (const struct node *)parquet->nodes->data;
	g_autoptr(GString) sql = g_string_new("SELECT json_object(");
	append_members(&(struct selection){ root + 1, root + parquet->nodes->len, parser, sql }, root->children, NULL,
		       "", 0);
	for (guint i = 0; i < parquet->partitions->len; i += 2) {
		const char *name = parquet->partitions->pdata[i], *value = parquet->partitions->pdata[i + 1];
		if (!is_needed(parser, name, "plain"))
			continue;
		append_key(sql, name);
		if (value)
			rf_duckdb_append_text(sql, value);
		else
			g_string_append(sql, "NULL");
	}
	g_string_append(sql, ") FROM read_parquet(" RF_DUCKDB_FILE ", hive_partitioning = false)");
	rf_duckdb_start(&parquet->duckdb, sql->str);
}

static bool add_node(GArray *nodes, const char *line)
{
	cJSON *row = cJSON_Parse(line);
	const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(row, 0)),
		   *kind = cJSON_GetStringValue(cJSON_GetArrayItem(row, 2));
	if (name && kind)
		g_array_append_vals(
			nodes, &(struct node){ g_strdup(name), g_strdup(kind), cJSON_GetArrayItem(row, 1)->valueint },
			1);
	cJSON_Delete(row);
	return name && kind;
}

static void clear_node(void *node)
{
	g_free(((struct node *)node)->name);
	g_free(((struct node *)node)->kind);
}

static void read_schema(struct parquet *parquet)
{
	g_autoptr(GString) text = g_string_new("");
	char piece[4096];
	rf_duckdb_start(&parquet->duckdb, SCHEMA_QUERY);
	for (size_t got; (got = rf_duckdb_read(&parquet->duckdb, piece, sizeof(piece)));)
		g_string_append_len(text, piece, (gssize)got);
	g_auto(GStrv) lines = g_strsplit(g_strchomp(text->str), "\n", -1);
	char **line = lines;
	while (*line && add_node(parquet->nodes, *line))
		line++;
	if (*line || line == lines)
		rf_raw_file_fail(parquet->duckdb.raw_file,
				 "duckdb does not list this Parquet file's columns (it must be DuckDB 1.3 or later)");
}

/* Hive keeps a column that it partitions by out of the files, and in the names of their folders: tier=pro/. */
static GPtrArray *partitions_in(const char *path)
{
	GPtrArray *partitions = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	for (guint count = g_strv_length(parts); count > 1; count--) {
		g_auto(GStrv) pair = g_strsplit(parts[count - 2], "=", 2);
		if (!pair[0] || !pair[1] || !*pair[0])
			continue;
		for (char **text = pair; *text; text++) {
			char *decoded = g_uri_unescape_string(*text, NULL);
			g_ptr_array_add(partitions, decoded ? decoded : g_strdup(*text));
		}
		if (g_str_equal(pair[1], "__HIVE_DEFAULT_PARTITION__"))
			g_clear_pointer(&partitions->pdata[partitions->len - 1], g_free);
	}
	return partitions;
}

/*
 * Reads the source through, to hash it or to copy it. duckdb seeks, so a source that is piped, compressed or packed
 * needs a copy.
 */
static void take_bytes(struct parquet *parquet, const struct rf_conversion *conversion)
{
	const struct rf_str seam = RF_STR("\0PAR1PAR1\x15");
	g_autofree char *buffer = g_malloc0(seam.len + PIECE_BYTES); /* it keeps the end of the piece before */
	XXH3_state_t *hash = XXH3_createState();
	XXH3_128bits_reset(hash);
	char *piece = buffer + seam.len;
	for (size_t got; (got = rf_stream_read(conversion->stream, piece, PIECE_BYTES));) {
		/* duckdb would read the last file's footer, and look for its rows in the first. */
		if (memmem(buffer, seam.len + got, seam.ptr, seam.len))
			rf_raw_file_fail(conversion->raw_file,
					 "it is several Parquet files in one (name the files, or their folder)");
		XXH3_128bits_update(hash, piece, got);
		if (parquet->owns_fd)
			rf_raw_file_write_scratch(conversion->raw_file, parquet->duckdb.fd,
						  (struct rf_str){ piece, got });
		memmove(buffer, buffer + got, seam.len);
	}
	/* Equal files in different partitions are different logs. */
	for (guint i = 0; i < parquet->partitions->len; i++) {
		const char *text = parquet->partitions->pdata[i] ? parquet->partitions->pdata[i] : "";
		XXH3_128bits_update(hash, text, strlen(text) + 1);
	}
	XXH128_hash_t sum = XXH3_128bits_digest(hash);
	XXH3_freeState(hash);
	g_snprintf(parquet->converter.digest, sizeof(parquet->converter.digest),
		   "%032" G_GINT64_MODIFIER "x%032" G_GINT64_MODIFIER "x", sum.high64, sum.low64);
}

static size_t read_rows(rf_converter *converter, char *into, size_t bytes)
{
	return rf_duckdb_read(&((struct parquet *)converter)->duckdb, into, bytes);
}

static void free_parquet(rf_converter *converter)
{
	struct parquet *parquet = (struct parquet *)converter;
	struct rf_raw_file *raw_file = parquet->duckdb.raw_file;
	rf_duckdb_stop(&parquet->duckdb);
	if (!parquet->owns_fd)
		*raw_file->progress_bytes += raw_file->size_bytes - raw_file->position;
	else if (parquet->duckdb.fd >= 0)
		close(parquet->duckdb.fd);
	g_array_unref(parquet->nodes);
	g_ptr_array_unref(parquet->partitions);
	g_free(parquet);
}

rf_converter *rf_parquet_converter(const struct rf_conversion *conversion)
{
	struct rf_str head = rf_stream_head(conversion->stream);
	if (!rf_str_starts(head, RF_STR("PAR1")) && !rf_str_starts(head, RF_STR("PARE\x15"))) {
		/* In a folder, such a file would pass as one that is no log. */
		if (g_str_has_suffix(conversion->path, ".parquet") && (!head.len || memchr(head.ptr, '\0', head.len)))
			rf_raw_file_fail(conversion->raw_file, "it is %s, and no Parquet file (fetch it again)",
					 head.len ? "damaged" : "empty");
		return NULL;
	}
	struct parquet *parquet = g_new(struct parquet, 1);
	bool is_plain = rf_stream_is_plain(conversion->stream);
	*parquet = (struct parquet){
		{ read_rows, free_parquet, select_rows },
		{ conversion->raw_file,
		  is_plain ? conversion->raw_file->fd : rf_raw_file_open_scratch(conversion->raw_file),
		  conversion->memory_bytes },
		!is_plain,
		g_array_new(false, false, sizeof(struct node)),
		partitions_in(conversion->path),
	};
	g_array_set_clear_func(parquet->nodes, clear_node);
	if (!is_plain || conversion->identify)
		take_bytes(parquet, conversion);
	read_schema(parquet);
	select_rows(&parquet->converter, NULL);
	return &parquet->converter;
}
