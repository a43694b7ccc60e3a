/*
 * Gives the responses of Loki's query_range as the lines that logcli would write, oldest first. A response is a page.
 * It lists its entries stream by stream, so their text waits in a scratch file while they are sorted.
 */
#include "log/stream/converter.h"
#include "log/stream/json_cursor.h"
#include "secret/secret.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#define SCRATCH_PIECE_BYTES ((size_t)256 << 10)

struct entry {
	int64_t time_ns;
	int64_t offset; /* in the scratch file: its structured metadata, then its line */
	const char *labels; /* its stream's members; equal ones have one address */
	uint64_t hash;
	uint32_t metadata_bytes, line_bytes, page;
};

struct loki {
	rf_converter converter;
	struct rf_raw_file *raw_file;
	int scratch_fd;
	GArray *entries;
	GStringChunk *labels;
	guint entries_done;
	GString *line; /* the latest entry, as it is given out */
	size_t line_done_bytes;
};

struct loading {
	struct loki *loki;
	struct rf_json_cursor cursor;
	GString *key, *value, *metadata, *unwritten;
	int64_t scratch_bytes;
	GArray *pages; /* struct rf_loki_pages, of one page each */
	int64_t rises; /* how much more often time rises than falls within a stream */
};

static bool is(const GString *text, const char *json)
{
	return g_str_equal(text->str, json);
}

static bool has(const GString *text, const char *part)
{
	return strstr(text->str, part);
}

/* Its keys may be in any order, and several pages may stand in an array. */
static bool is_response(struct rf_str head)
{
	head = rf_skip_byte_order_mark(head);
	char text[RF_STREAM_HEAD_BYTES + 1], *end = text;
	for (size_t i = 0; i < head.len && (end == text || *text == '{' || *text == '['); i++)
		if (!g_ascii_isspace(head.ptr[i]))
			*end++ = head.ptr[i];
	*end = '\0';
	const char *object = text + (*text == '[');
	if (g_str_has_prefix(object, "{\"status\":\"error\",\"errorType\":"))
		return true;
	/* Warnings come before the data, and may fill the head. */
	if (g_str_has_prefix(object, "{\"status\":\"success\",\"warnings\":[\"") && !strstr(object, "\"],\""))
		return true;
	return (g_str_has_prefix(object, "{\"status\":\"success\"") || g_str_has_prefix(object, "{\"data\":{")) &&
	       g_regex_match_simple("\"data\":\\{\"(resultType\":\"(streams|matrix|vector|scalar)\"|(result|"
				    "encodingFlags)\":\\[|stats\":\\{)",
				    object, G_REGEX_RAW, 0);
}

static void write_scratch(struct loading *loading)
{
	rf_raw_file_write_scratch(loading->loki->raw_file, loading->loki->scratch_fd,
				  (struct rf_str){ loading->unwritten->str, loading->unwritten->len });
	g_string_truncate(loading->unwritten, 0);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Adds an object's members to the metadata, each with a comma. Loki may group them by where they came from. */
static void take_metadata(struct loading *loading, bool may_be_grouped)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
	for (bool first = true; rf_json_next_member(&loading->cursor, &first, loading->key);) {
		if (may_be_grouped && rf_json_peek(&loading->cursor) == '{') {
			take_metadata(loading, false);
			continue;
		}
		rf_json_take(&loading->cursor, loading->value);
		g_ptr_array_add(members, g_strconcat(loading->key->str, ":", loading->value->str, ",", NULL));
	}
	/* Pages may list the same labels in different orders. */
	g_ptr_array_sort(members, by_text);
	for (guint i = 0; i < members->len; i++)
		g_string_append(loading->metadata, members->pdata[i]);
}

static int64_t take_time_ns(struct loading *loading)
{
	rf_json_take(&loading->cursor, loading->value);
	char *end;
	int64_t time_ns = g_ascii_strtoll(loading->value->str + (*loading->value->str == '"'), &end, 10);
	if (time_ns <= 0 || time_ns == INT64_MAX || (*end && *end != '"'))
		rf_json_fail(&loading->cursor, "an entry's time in nanoseconds");
	return time_ns;
}

/* ["time", "line"] or ["time", "line", {metadata}] */
static void take_entry(struct loading *loading, GString *line)
{
	struct rf_json_cursor *cursor = &loading->cursor;
	struct entry entry = { .offset = loading->scratch_bytes, .page = loading->pages->len };
	g_string_truncate(loading->metadata, 0);
	int place = 0;
	for (bool first = true; rf_json_next_element(cursor, &first); place++) {
		if (place == 0)
			entry.time_ns = take_time_ns(loading);
		else if (place == 1 || rf_json_peek(cursor) != '{')
			rf_json_take(cursor, place == 1 ? line : NULL);
		else
			take_metadata(loading, true);
	}
	if (place < 2)
		rf_json_fail(cursor, "an entry's line");
	entry.metadata_bytes = (uint32_t)loading->metadata->len;
	entry.line_bytes = (uint32_t)line->len;
	g_string_append_len(loading->metadata, line->str, (gssize)line->len);
	entry.hash = XXH3_64bits(loading->metadata->str, loading->metadata->len);
	g_string_append_len(loading->unwritten, loading->metadata->str, (gssize)loading->metadata->len);
	loading->scratch_bytes += (int64_t)loading->metadata->len;
	if (loading->unwritten->len >= SCRATCH_PIECE_BYTES)
		write_scratch(loading);
	g_array_append_val(loading->loki->entries, entry);
}

static void refuse_metrics(struct loading *loading)
{
	rf_raw_file_fail(loading->loki->raw_file, "it is Loki's answer to a metric query, and holds no log lines "
						  "(ask for the selector alone, without rate() or count_over_time())");
}

static void take_stream(struct loading *loading)
{
	GArray *entries = loading->loki->entries;
	guint begin = entries->len;
	const char *labels = g_string_chunk_insert_const(loading->loki->labels, "");
	g_autoptr(GString) line = g_string_new("");
	for (bool first = true; rf_json_next_member(&loading->cursor, &first, loading->key);) {
		if (is(loading->key, "\"metric\"")) {
			refuse_metrics(loading);
		} else if (is(loading->key, "\"stream\"")) {
			g_string_truncate(loading->metadata, 0);
			take_metadata(loading, false);
			labels = g_string_chunk_insert_const(loading->loki->labels, loading->metadata->str);
		} else if (is(loading->key, "\"values\"")) {
			for (bool first_entry = true; rf_json_next_element(&loading->cursor, &first_entry);)
				take_entry(loading, line);
		} else {
			rf_json_take(&loading->cursor, NULL);
		}
	}
	for (guint i = begin; i < entries->len; i++) {
		struct entry *entry = &g_array_index(entries, struct entry, i);
		entry->labels = labels;
		loading->rises += i > begin ? RF_COMPARE(entry->time_ns, entry[-1].time_ns) : 0;
	}
}

/* Returns how many lines matched the query by its statistics, or 0. */
static int64_t take_data(struct loading *loading)
{
	int64_t matched = 0;
	bool has_result = false;
	for (bool first = true; rf_json_next_member(&loading->cursor, &first, loading->key);) {
		has_result |= is(loading->key, "\"result\"");
		if (is(loading->key, "\"result\"") && rf_json_peek(&loading->cursor) != 'n') { /* null is no streams */
			for (bool first_stream = true; rf_json_next_element(&loading->cursor, &first_stream);)
				take_stream(loading);
			continue;
		}
		rf_json_take(&loading->cursor, loading->value);
		if (is(loading->key, "\"resultType\"") && !is(loading->value, "\"streams\""))
			refuse_metrics(loading);
		const char *count = strstr(loading->value->str, "\"totalPostFilterLines\":");
		if (count)
			matched = g_ascii_strtoll(strchr(count, ':') + 1, NULL, 10);
	}
	if (!has_result)
		rf_json_fail(&loading->cursor, "Loki's result");
	return matched;
}

static void refuse_page(struct loading *loading, const char *what, const GString *words, const char *remedy)
{
	g_autofree char *shown = rf_shareable_text((struct rf_str){ words->str, words->len }, NULL);
	rf_raw_file_fail(loading->loki->raw_file, "response %u is %s from Loki: %.200s (%s)", loading->pages->len + 1,
			 what, *shown ? shown : "it gives no reason", remedy);
}

static void take_page(struct loading *loading)
{
	const GArray *entries = loading->loki->entries;
	guint begin = entries->len;
	int64_t matched = RF_ABSENT;
	g_autoptr(GString) complaint = g_string_new("");
	bool failed = false;
	for (bool first = true; rf_json_next_member(&loading->cursor, &first, loading->key);) {
		if (is(loading->key, "\"data\"") && rf_json_peek(&loading->cursor) == '{') {
			matched = take_data(loading);
			continue;
		}
		rf_json_take(&loading->cursor, loading->value);
		failed |= is(loading->key, "\"status\"") && !is(loading->value, "\"success\"");
		if (is(loading->key, "\"error\"") || is(loading->key, "\"message\""))
			g_string_assign(complaint, loading->value->str);
		if (is(loading->key, "\"warnings\"") && has(loading->value, "partial"))
			refuse_page(loading, "a partial result", loading->value, "run the query again");
		if (is(loading->key, "\"warnings\"") && has(loading->value, "sampling"))
			refuse_page(loading, "a sample", loading->value,
				    "a sample has no peaks: exempt the gateway's streams from sampling");
	}
	if (failed || matched == RF_ABSENT)
		refuse_page(loading, "an error", complaint, "run the query again");
	struct rf_loki_pages page = { 0 };
	for (guint i = begin; i < entries->len; i++)
		rf_pages_add_entry(&page, g_array_index(entries, struct entry, i).time_ns);
	if (rf_is_likely_limit(entries->len - begin, matched))
		page.cut.entries = entries->len - begin;
	g_array_append_val(loading->pages, page);
}

/* Loki writes most errors as plain text, which then stands between two pages. */
static void take_pages(struct loading *loading)
{
	for (int byte; (byte = rf_json_peek(&loading->cursor)) != RF_JSON_END;) {
		if (byte == '{')
			take_page(loading);
		else if (!rf_json_skip(&loading->cursor, "[],\xef\xbb\xbf"))
			rf_raw_file_fail(loading->loki->raw_file,
					 "line %" G_GINT64_FORMAT " has text that is no JSON after response %u "
					 "(if it is an error from Loki, run that query again)",
					 loading->cursor.line_ends + 1, loading->pages->len);
	}
	write_scratch(loading);
}

static int by_content(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;
	int order = RF_COMPARE(left->time_ns, right->time_ns);
	order = order ? order : RF_COMPARE((uintptr_t)left->labels, (uintptr_t)right->labels);
	return order ? order : RF_COMPARE(left->hash, right->hash);
}

/* Pages may overlap. Of equal entries, those of the page that has most of them stay. The sort is stable. */
static void drop_repeats(GArray *entries)
{
	g_array_sort(entries, by_content);
	struct entry *all = (struct entry *)entries->data;
	guint kept = 0;
	for (guint first = 0, next = 0; first < entries->len; first = next) {
		guint most = 0, best = first;
		for (guint run = first; next < entries->len && by_content(&all[first], &all[next]) == 0; next++) {
			run = all[next].page == all[run].page ? run : next;
			if (next + 1 - run > most) {
				most = next + 1 - run;
				best = run;
			}
		}
		memmove(all + kept, all + best, most * sizeof(*all));
		kept += most;
	}
	g_array_set_size(entries, kept);
}

static int by_time(const void *a, const void *b, void *is_forward)
{
	const struct entry *left = a, *right = b;
	int order = RF_COMPARE(left->time_ns, right->time_ns), listed = RF_COMPARE(left->offset, right->offset);
	return order ? order : *(const bool *)is_forward ? listed : -listed;
}

static void load(struct loki *loki, const struct rf_conversion *conversion)
{
	g_autoptr(GString) key = g_string_new(""), value = g_string_new(""), metadata = g_string_new(""),
			   unwritten = g_string_new("");
	g_autoptr(GArray) pages = g_array_new(false, false, sizeof(struct rf_loki_pages));
	struct loading loading = { loki, { loki->raw_file, conversion->stream }, key, value, metadata, unwritten, 0,
				   pages };
	take_pages(&loading);
	if (loki->raw_file->problem)
		g_array_set_size(loki->entries, 0);
	if (pages->len > 1)
		drop_repeats(loki->entries);
	bool is_forward = loading.rises > 0;
	g_array_sort_with_data(loki->entries, by_time, &is_forward);
	struct rf_loki_pages *all = &conversion->source->pages;
	for (guint i = 0; i < loki->entries->len; i++)
		rf_pages_add_entry(all, g_array_index(loki->entries, struct entry, i).time_ns);
	rf_pages_find_cut(all, pages, is_forward);
}

static bool next_line(struct loki *loki)
{
	if (loki->entries_done == loki->entries->len || loki->raw_file->problem)
		return false;
	const struct entry *entry = &g_array_index(loki->entries, struct entry, loki->entries_done++);
	GString *line = loki->line;
	g_string_printf(line, "{\"timestamp\":\"%" G_GINT64_FORMAT "\",\"labels\":{%s", entry->time_ns, entry->labels);
	size_t begin = line->len, bytes = (size_t)entry->metadata_bytes + entry->line_bytes;
	g_string_set_size(line, begin + bytes);
	if (rf_read_at(loki->scratch_fd, line->str + begin, bytes, entry->offset) != (ssize_t)bytes)
		rf_raw_file_fail(loki->raw_file, "cannot read its copy in %s: %s", g_get_tmp_dir(), g_strerror(errno));
	size_t labels_end = begin + entry->metadata_bytes;
	if (line->str[labels_end - 1] == ',')
		g_string_erase(line, (gssize)--labels_end, 1);
	g_string_append(g_string_insert(line, (gssize)labels_end, "},\"line\":"), "}\n");
	loki->line_done_bytes = 0;
	return true;
}

static size_t read_lines(rf_converter *converter, char *into, size_t bytes)
{
	struct loki *loki = (struct loki *)converter;
	size_t done = 0;
	while (done < bytes && (loki->line_done_bytes < loki->line->len || next_line(loki))) {
		size_t part = MIN(bytes - done, loki->line->len - loki->line_done_bytes);
		memcpy(into + done, loki->line->str + loki->line_done_bytes, part);
		loki->line_done_bytes += part;
		done += part;
	}
	return done;
}

static void free_loki(rf_converter *converter)
{
	struct loki *loki = (struct loki *)converter;
	if (loki->scratch_fd >= 0)
		close(loki->scratch_fd);
	g_array_unref(loki->entries);
	g_string_chunk_free(loki->labels);
	g_string_free(loki->line, true);
	g_free(loki);
}

rf_converter *rf_loki_converter(const struct rf_conversion *conversion)
{
	if (!is_response(rf_stream_head(conversion->stream)))
		return NULL;
	struct loki *loki = g_new(struct loki, 1);
	*loki = (struct loki){ { read_lines, free_loki },
			       conversion->raw_file,
			       rf_raw_file_open_scratch(conversion->raw_file),
			       g_array_new(false, false, sizeof(struct entry)),
			       g_string_chunk_new(4096),
			       .line = g_string_new("") };
	load(loki, conversion);
	return &loki->converter;
}
