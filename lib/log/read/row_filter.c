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
	struct rf_str texts[RF_FIELD_COUNT][RF_URL_BATCH_ROWS];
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

__attribute__((noinline)) static struct rf_str url_part(enum rf_field field, const struct rf_parser *parser,
							struct rf_split *split)
{
	struct rf_url url = rf_url_of(parser, split);
	struct rf_url_parts parts = rf_split_url(&url);
	if (field != RF_FIELD_ROUTE)
		return field == RF_FIELD_PATH ? parts.path : parts.method;
	char *route = rf_arena_take(&split->arena, RF_ROUTE_BYTES(parts.path.len));
	return (struct rf_str){ route, rf_fold_path(parts.path, route) };
}

/* Finding where a path ends is slow, so the whole URL stands in for one that can match no path of the filter. */
static inline struct rf_str path_text(const rf_row_filter *row_filter, const struct rf_parser *parser,
				      struct rf_split *split)
{
	struct rf_url url = rf_url_of(parser, split);
	struct rf_str whole = url.uri;
	if (!whole.len && url.line.len) {
		const char *space = rf_find(url.line.ptr, rf_end(url.line), ' ');
		whole = rf_str_between(space + (space < rf_end(url.line)), rf_end(url.line));
	}
	bool may_match = !row_filter->lists_all_paths || !whole.len || *whole.ptr != '/';
	for (const struct path_end *end = row_filter->path_ends;
	     !may_match && end < row_filter->path_ends + row_filter->path_end_count; end++)
		may_match = end->offset < whole.len && !((rf_word_at(whole.ptr + end->offset) ^ end->word) & end->mask);
	return may_match ? url_part(RF_FIELD_PATH, parser, split) : whole;
}

static inline struct rf_str text_of(enum rf_field field, const struct rf_parser *parser,
				    const struct rf_request *request, struct rf_split *split)
{
	switch (field) {
	case RF_FIELD_CALLER:
		return request->caller_is_secret ? rf_without_bearer(request->caller) : request->caller;
	case RF_FIELD_HOST:
		return rf_role_host(parser, split);
	case RF_FIELD_ADDRESS:
		return rf_role_address(parser, split);
	case RF_FIELD_TIER:
		return rf_role_value(parser, RF_ROLE_TIER, split);
	case RF_FIELD_ORG:
		return rf_role_value(parser, RF_ROLE_ORG, split);
	case RF_FIELD_MODEL:
		return rf_role_value(parser, RF_ROLE_MODEL, split);
	case RF_FIELD_AGENT:
		return rf_role_value(parser, RF_ROLE_AGENT, split);
	case RF_FIELD_REPLICA:
		return parser->mapping.rules[RF_ROLE_REPLICA].count ? rf_role_value(parser, RF_ROLE_REPLICA, split)
								    : request->text.replica;
	default:
		return field < RF_FIELD_CUSTOM ? url_part(field, parser, split)
					       : rf_role_value(parser, RF_ROLE_CUSTOM + field - RF_FIELD_CUSTOM, split);
	}
}

void rf_row_filter_add(rf_row_filter *row_filter, size_t index, const struct rf_parser *parser,
		       const struct rf_request *request, struct rf_split *split)
{
	RF_EACH_FIELD (field, row_filter->named_fields)
		row_filter->texts[field][index] = field == RF_FIELD_PATH ? path_text(row_filter, parser, split)
									 : text_of(field, parser, request, split);
}

void rf_row_filter_flag(rf_row_filter *row_filter, const struct rf_block *block, size_t first_row, size_t count)
{
	struct rf_text_column columns[RF_FIELD_COUNT];
	RF_EACH_FIELD (field, row_filter->named_fields)
		columns[field] = (struct rf_text_column){ row_filter->texts[field], count };
	rf_filter_flag_rows(row_filter->worker, block, first_row, count, columns);
}
