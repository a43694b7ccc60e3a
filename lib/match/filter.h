/*
 * A filter chooses the traffic: it keeps a request that meets some condition of --where (if there is any) and none of
 * --exclude. It only flags rows, since the search for duplicates must still see them all.
 *
 *	g_autoptr(rf_filter) filter = rf_filter_new(&(struct rf_filter_request){ where, exclude }, error);
 *	g_autoptr(rf_filter_worker) worker = rf_filter_worker_new(filter);
 *	rf_filter_flag_rows(worker, block, 0, block->count, columns);
 */
#pragma once

#include "match/term_test.h"

#define RF_MOST_CONDITIONS 256

struct rf_filter_request {
	const char *const *where, *const *exclude; /* conditions as text; each list ends in NULL */
	const char *const *own_roles; /* as for rf_term_test_new() */
	const rf_zone *zone;
	bool names_are_masked; /* the rows have only fingerprints for callers and addresses */
};

struct rf_filter_condition {
	bool excludes;
	GArray *terms; /* struct rf_match_term */
	GPtrArray *tests; /* rf_term_test, by term */
};

/* What a filter saw, duplicates included. It has only int64s, so the counts of several readers are added up. */
struct rf_filter_counts {
	int64_t rows, given_up;
	int64_t with_value[RF_FIELD_COUNT]; /* for the filter's fields */
	int64_t matched[RF_MOST_CONDITIONS];
};

typedef struct rf_filter {
	GArray *conditions; /* struct rf_filter_condition; none if it keeps everything */
	rf_fields fields, where_fields; /* that any condition reads, and that those of --where do */
	struct rf_filter_counts counts; /* each worker adds its own when it is freed */
} rf_filter;

rf_filter *rf_filter_new(const struct rf_filter_request *request, GError **error);
void rf_filter_free(rf_filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_filter, rf_filter_free)

static inline const struct rf_filter_condition *rf_filter_condition_at(const rf_filter *filter, size_t index)
{
	return &g_array_index(filter->conditions, struct rf_filter_condition, index);
}

/* Checks a condition's text, before any log is read. */
bool rf_condition_check(const char *text, GError **error);
/* The condition as the user would type it, with its flag. With `masked`, callers are fingerprints. Free it. */
char *rf_filter_flag(const struct rf_filter_condition *condition, bool masked);
/* After the reading: fails if no request had a role that the filter names, or a pattern gave up. */
bool rf_filter_check(const rf_filter *filter, GError **error);
/* Whether the filter sets a time apart: some --exclude names it, or every --where names another. */
bool rf_filter_sets_apart(const rf_filter *filter, int64_t time_us);

/* A named column as text. Row N has the name `texts[indexes[N]]`, or `texts[N]` if there are no indexes. */
struct rf_text_column {
	const struct rf_str *texts; /* NULL if no row has a value */
	size_t text_count;
	const uint32_t *indexes;
};

/* One thread's working memory. It is NULL for a filter that is NULL or has no conditions. */
typedef struct rf_filter_worker rf_filter_worker;

rf_filter_worker *rf_filter_worker_new(rf_filter *filter);
void rf_filter_worker_free(rf_filter_worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_filter_worker, rf_filter_worker_free)

/* Fills the block's EXCLUDED column for `count` rows from `first_row` on. `columns` is by field, for those rows. */
void rf_filter_flag_rows(rf_filter_worker *worker, const struct rf_block *block, size_t first_row, size_t count,
			 const struct rf_text_column *columns);
