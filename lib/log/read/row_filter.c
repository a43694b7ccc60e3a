/* Gathers the text of each field that a filter reads, as the block would name it if nothing were masked. */
#include "log/read/row_filter.h"

#include "log/text/path.h"
#include "secret/secret.h"

#define MOST_PATH_ENDS 16

/* The last bytes of a path in the filter, at most 8. A URL that has others in that place cannot match it. */
struct path_end {
	size_t offset;
	uint64_t word, mask;
};

struct rf_row_filter {
	struct path_end path_ends[MOST_PATH_ENDS];
	size_t path_end_count;
	bool lists_all_paths; /* in `path_ends` */
	rf_filter_worker *worker;
	rf_fields named_fields;
	struct rf_str texts[RF_FIELD_COUNT][RF_BATCH_RECORDS];
};

static void add_path_ends(rf_row_filter *row_filter, const rf_term_test *test)
{
	row_filter->lists_all_paths &=
		test->is_plain && row_filter->path_end_count + test->plain_count <= MOST_PATH_ENDS;
	for (size_t i = 0; row_filter->lists_all_paths && i < test->plain_count; i++) {
		struct rf_str path = test->plain[i].text;
		if (path.len && *path.ptr != '/')
			continue;
		struct path_end *end = &row_filter->path_ends[row_filter->path_end_count++];
		size_t bytes = MIN(path.len, sizeof(end->word));
		*end = (struct path_end){ path.len - bytes, 0, rf_word_mask(bytes) };
		memcpy(&end->word, path.ptr + end->offset, bytes);
	}
}

rf_row_filter *rf_row_filter_new(rf_filter *filter)
{
	rf_filter_worker *worker = rf_filter_worker_new(filter);
	if (!worker)
		return NULL;
	rf_row_filter *row_filter = g_new0(rf_row_filter, 1);
	row_filter->worker = worker;
	RF_EACH_FIELD (field, filter->fields)
		row_filter->named_fields |= rf_field_is_named(field) ? RF_FIELD_BIT(field) : 0;
	row_filter->lists_all_paths = true;
	for (guint i = 0; i < filter->conditions->len; i++) {
		const GPtrArray *tests = rf_filter_condition_at(filter, i)->tests;
		for (guint term = 0; term < tests->len; term++)
			if (((const rf_term_test *)tests->pdata[term])->field == RF_FIELD_PATH)
				add_path_ends(row_filter, tests->pdata[term]);
	}
	return row_filter;
}

void rf_row_filter_free(rf_row_filter *row_filter)
{
	if (row_filter)
		rf_filter_worker_free(row_filter->worker);
	g_free(row_filter);
}

__attribute__((noinline)) static struct rf_str url_part(enum rf_field field, const struct rf_url *url,
							struct rf_arena *arena)
{
	struct rf_url_parts parts = rf_split_url(url);
	if (field != RF_FIELD_ROUTE)
		return field == RF_FIELD_PATH ? parts.path : parts.method;
	char *route = rf_arena_take(arena, RF_ROUTE_BYTES(parts.path.len));
	return (struct rf_str){ route, rf_fold_path(parts.path, route) };
}

/* Finding where a path ends is slow, so the whole URL stands in for one that can match no path of the filter. */
static inline struct rf_str path_text(const rf_row_filter *row_filter, const struct rf_url *url)
{
	struct rf_str whole = url->uri;
	if (!whole.len && url->line.len) {
		const char *space = rf_find(url->line.ptr, rf_end(url->line), ' ');
		whole = rf_str_between(space + (space < rf_end(url->line)), rf_end(url->line));
	}
	bool may_match = !row_filter->lists_all_paths || !whole.len || *whole.ptr != '/';
	for (const struct path_end *end = row_filter->path_ends;
	     !may_match && end < row_filter->path_ends + row_filter->path_end_count; end++)
		may_match = end->offset < whole.len && !((rf_word_at(whole.ptr + end->offset) ^ end->word) & end->mask);
	return may_match ? url_part(RF_FIELD_PATH, url, NULL) : whole;
}

static void gather_url_parts(rf_row_filter *row_filter, enum rf_field field, struct rf_chosen_requests rows)
{
	struct rf_url urls[RF_BATCH_RECORDS];
	rf_pick_urls(rows, urls);
	for (size_t i = 0; i < rows.count; i++)
		row_filter->texts[field][i] = field == RF_FIELD_PATH
						      ? path_text(row_filter, &urls[i])
						      : url_part(field, &urls[i], &rows.batch->split->arena);
}

static void gather_texts(enum rf_field field, struct rf_chosen_requests rows, struct rf_str *texts)
{
	const struct rf_parser *parser = rows.batch->parser;
	const struct rf_picker picker = rf_picker_of(rows.batch, rf_role_of_field(field));
	for (size_t i = 0; i < rows.count; i++) {
		const struct rf_request *request = rows.requests[i];
		if (field == RF_FIELD_CALLER)
			texts[i] = request->caller_is_secret ? rf_without_bearer(request->caller) : request->caller;
		else if (field == RF_FIELD_HOST)
			texts[i] = rf_role_host(parser, rf_split_of(rows.batch, request));
		else if (field == RF_FIELD_ADDRESS)
			texts[i] = rf_role_address(parser, rf_split_of(rows.batch, request));
		else if (field == RF_FIELD_REPLICA && !picker.is_mapped)
			texts[i] = request->text.replica;
		else
			texts[i] = rf_pick(picker, request);
	}
}

void rf_row_filter_flag(rf_row_filter *row_filter, struct rf_chosen_requests rows, const struct rf_block *block)
{
	struct rf_text_column columns[RF_FIELD_COUNT];
	RF_EACH_FIELD (field, row_filter->named_fields) {
		if (RF_FIELD_BIT(field) & RF_NAMED_URL_FIELDS)
			gather_url_parts(row_filter, field, rows);
		else
			gather_texts(field, rows, row_filter->texts[field]);
		columns[field] = (struct rf_text_column){ row_filter->texts[field], rows.count };
	}
	rf_filter_flag_rows(row_filter->worker, block, block->count, rows.count, columns);
}
