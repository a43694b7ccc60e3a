/* A layout splits one log record into named fields. It does not know what they mean, and threads may share it. */
#pragma once

#include "log/layout/json_shape.h"
#include "log/source.h"
#include "log/text/arena.h"

#include <pcre2.h>

#define RF_MAX_FIELDS 1024
#define RF_NO_FIELD UINT16_MAX
#define RF_MAX_JSON_PATHS 64
#define RF_MAX_NESTING 128

/* The outcome of a record is one of these or an enum rf_flaw. OTHER is a valid record that is not a request. */
enum { RF_RECORD_READ = RF_FLAW_COUNT, RF_RECORD_OTHER };

/* The fields of the record last split, with scratch memory. Each worker has its own. */
struct rf_split {
	/*
	 * By field. A NULL pointer is a field that the record lacks. The slot RF_MAX_FIELDS receives values that are
	 * discarded. To keep several records, move this pointer on within `all_values`.
	 */
	struct rf_str *values;
	const char *rest; /* where the text after the known fields starts, if the layout has `has_rest` */
	struct rf_arena arena; /* for values that had to be unescaped */
	struct rf_json_shape shapes[3]; /* for a record and its wrappers */
	pcre2_match_data *match;
	pcre2_match_context *match_limits;
	pcre2_jit_stack *match_stack;
	struct rf_str all_values[];
};
typedef struct rf_split rf_split;

rf_split *rf_split_new(size_t records);
void rf_split_free(rf_split *split);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_split, rf_split_free)

#define RF_BATCH_RECORDS 64
/* A bit for each record of a batch. */
typedef uint64_t rf_record_set;
#define RF_RECORD_BIT(index) ((rf_record_set)1 << (index))
#define RF_EACH_RECORD(index, set)                                                                         \
	for (uint64_t left_ = (set), (index); left_ && ((index) = (unsigned)__builtin_ctzll(left_), true); \
	     left_ &= left_ - 1)

static inline rf_record_set rf_first_records(size_t count)
{
	return count ? UINT64_MAX >> (RF_BATCH_RECORDS - count) : 0;
}

typedef struct rf_layout rf_layout;

struct rf_layout {
	/* Fills at least the first `needed` values. Returns the record's outcome, which does not depend on `needed`. */
	int (*split)(const rf_layout *layout, struct rf_str record, size_t needed, struct rf_split *into);
	/*
	 * An optional fast path. Of the records in `set`, it splits the usual ones as `split` would, and returns those.
	 * Each record's values follow those of the one before, and the other records' are left undefined. Going field
	 * by field lets the work on several overlap.
	 */
	rf_record_set (*split_usual)(const rf_layout *layout, const struct rf_str *records, rf_record_set set,
				     size_t needed, struct rf_split *into);
	void (*clear)(rf_layout *layout); /* optional */
	GPtrArray *names; /* of the fields */
	bool has_rest; /* further values, which may have labels, can follow the known fields */
};

/* For implementations: a zeroed struct of `bytes` that starts with an rf_layout. */
void *rf_layout_new(size_t bytes);
/* For implementations: adds a field and returns its index; past RF_MAX_FIELDS, that of the discard slot. */
size_t rf_layout_add(rf_layout *layout, const char *name);
rf_layout *rf_layout_ref(rf_layout *layout);
void rf_layout_unref(rf_layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_layout, rf_layout_unref)

/* The pattern's named groups are the fields. */
rf_layout *rf_regex_layout(const char *pattern, GError **error);
rf_layout *rf_haproxy_layout(void);
rf_layout *rf_iis_layout(void);
/* The names are the cells of `header`. With `quoted`, cells follow CSV's rules; else W3C's. */
rf_layout *rf_delimited_layout(struct rf_str header, char header_delimiter, char delimiter, bool quoted);
/* The comma, semicolon, tab or bar that a header uses most. */
char rf_likely_delimiter(struct rf_str header);

/*
 * Picks up to RF_MAX_JSON_PATHS dotted paths from an object. An array gives its first element, or all of its text
 * if the path ends in []. Numbers keep their text; null and objects are empty. The first of two equal keys wins.
 * The member `metadata` may be an object written as a string, as LiteLLM's spend logs have it.
 */
rf_layout *rf_json_layout(const char *const *paths, size_t count);
/* Adds to a table's fields the `paths` (ending in NULL) within its `column` of JSON, if it has that column. */
rf_layout *rf_json_cell_layout(rf_layout *table, const char *column, const char *const *paths);
/* Undoes the backslash escapes in a string's text. */
struct rf_str rf_json_unescape(struct rf_str text, struct rf_arena *arena);

/* For records that name their own fields: a visitor calls `visit` with each field, and returns the outcome. */
typedef void rf_visit_field(void *context, struct rf_str name, struct rf_str value);
typedef int rf_visit_record(struct rf_str record, struct rf_arena *arena, rf_visit_field *visit, void *context);
/* JSON's fields are the paths that hold no further object. In logfmt, a time before the pairs is log_time. */
rf_visit_record rf_json_visit, rf_logfmt_visit, rf_ltsv_visit;
/* Picks fields by name from logfmt or LTSV. The first of two equal names wins. */
rf_layout *rf_pairs_layout(rf_visit_record *visit_record, const char *const *names, size_t count);
