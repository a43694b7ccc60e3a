/* A layout cuts one record into named fields. It knows nothing of what they mean, and threads may share it. */
#pragma once

#include "log/layout/json_shape.h"
#include "log/source.h"
#include "log/text/arena.h"

#include <pcre2.h>

#define RF_MAX_FIELDS 1024
#define RF_NO_FIELD UINT16_MAX
#define RF_MAX_JSON_PATHS 64
#define RF_MAX_NESTING 128

/* What became of a record: one of these, or an enum rf_flaw. */
enum { RF_RECORD_READ = RF_FLAW_COUNT, RF_RECORD_OTHER };

/* One worker's memory. A zeroed struct is ready for use. */
struct rf_split {
	/* By field. A NULL pointer is a field that the record lacks. The last takes what has no name. */
	struct rf_str values[RF_MAX_FIELDS + 1];
	struct rf_arena arena; /* for values that had to be unescaped */
	struct rf_json_shape shapes[3]; /* for a record and its wrappers */
	pcre2_match_data *match;
	pcre2_match_context *match_limits;
	pcre2_jit_stack *match_stack;
};

void rf_split_clear(struct rf_split *split);

typedef struct rf_layout rf_layout;

struct rf_layout {
	/* Fills at least the first `needed` values; the outcome does not depend on how many. */
	int (*split)(const rf_layout *layout, struct rf_str record, size_t needed, struct rf_split *into);
	void (*clear)(rf_layout *layout); /* optional */
	GPtrArray *names; /* of the fields */
};

/* For implementations: a zeroed struct of `bytes` that starts with an rf_layout. */
void *rf_layout_new(size_t bytes);
/* For implementations: adds a field; past RF_MAX_FIELDS, gives the place of those with no name. */
size_t rf_layout_add(rf_layout *layout, const char *name);
rf_layout *rf_layout_ref(rf_layout *layout);
void rf_layout_unref(rf_layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_layout, rf_layout_unref)

/* Named groups are the fields. */
rf_layout *rf_regex_layout(const char *pattern, GError **error);
rf_layout *rf_haproxy_layout(void);
/* The names are the cells of `header`. With `quoted`, cells follow CSV's rules. */
rf_layout *rf_delimited_layout(struct rf_str header, char header_delimiter, char delimiter, bool quoted);
/* The comma, semicolon, tab or bar that a header uses most. */
char rf_likely_delimiter(struct rf_str header);

/*
 * Picks up to RF_MAX_JSON_PATHS dotted paths from an object. An array gives its first element, or all of its text
 * if the path ends in []. Numbers keep their text; null and objects are empty. The first of two equal keys wins.
 */
rf_layout *rf_json_layout(const char *const *paths, size_t count);
/* Undoes the backslash escapes in a string's text. */
struct rf_str rf_json_unescape(struct rf_str text, struct rf_arena *arena);

/* For records that name their own fields: calls `visit` with each, and says what became of the record. */
typedef void rf_visit_field(void *context, struct rf_str name, struct rf_str value);
typedef int rf_visit_record(struct rf_str record, struct rf_arena *arena, rf_visit_field *visit, void *context);
/* JSON's fields are the paths that hold no further object. In logfmt, a time before the pairs is log_time. */
rf_visit_record rf_json_visit, rf_logfmt_visit, rf_ltsv_visit;
/* Picks fields by name from logfmt or LTSV. The first of two equal names wins. */
rf_layout *rf_pairs_layout(rf_visit_record *visit_record, const char *const *names, size_t count);
