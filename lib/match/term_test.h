/* A term of a condition, made ready to test requests. It is read-only, so threads share it. */
#pragma once

#include "base/calendar.h"
#include "match/condition.h"
#include "match/pattern.h"
#include "trace/block.h"
#include "trace/names.h"

#define RF_MOST_PLAIN_VALUES 8

/* A value that a comparison of bytes decides: a whole name, or its start. */
struct rf_plain_value {
	struct rf_str text;
	bool is_prefix;
};

typedef struct rf_term_test {
	enum rf_field field; /* RF_FIELD_COUNT if the role is none that is known */
	const char *role;

	/* For a named field. If `plain` has all the values, the other members are not needed. */
	struct rf_plain_value plain[RF_MOST_PLAIN_VALUES];
	size_t plain_count;
	bool is_plain;
	rf_names *names; /* the values without wildcards, with their fingerprints */
	pcre2_code *pattern; /* the values with wildcards, or NULL */
	GArray *networks; /* struct rf_network */
	bool lists_fingerprints;
	size_t shortened_bytes; /* if it lists shortened keys: how much of their fingerprints `names` has */
	const char *needs_real_names; /* a value that can match no masked caller or address, or NULL */

	bool by_number[RF_STATUS_LIMIT]; /* for the status and the verdict */
	GArray *spans; /* struct rf_span, for the time */
	GStringChunk *texts;
} rf_term_test;

/* It borrows the term's role. `own_roles` are the user's fields by column; it ends in NULL, or is NULL. */
rf_term_test *rf_term_test_new(const struct rf_match_term *term, const char *const *own_roles, const rf_zone *zone,
			       GError **error);
void rf_term_test_free(rf_term_test *test);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_term_test, rf_term_test_free)
/* Checks the term's values, before any log is read. */
bool rf_match_term_check(const struct rf_match_term *term, GError **error);

/* Sets the statuses that a value such as 404 or 5xx names. "" names 0, which stands for none. */
bool rf_statuses_add(bool statuses[RF_STATUS_LIMIT], const char *value, GError **error);

bool rf_term_matches_name(const rf_term_test *test, struct rf_str name, rf_pattern_scratch *scratch);
bool rf_term_matches_time(const rf_term_test *test, int64_t time_us);

/* rf_term_matches_name() for a test that `is_plain`. */
static inline bool rf_term_matches_plain(const rf_term_test *test, struct rf_str name)
{
	for (const struct rf_plain_value *value = test->plain; value < test->plain + test->plain_count; value++) {
		size_t bytes = value->text.len;
		if (value->is_prefix ? name.len < bytes : name.len != bytes)
			continue;
		if (bytes == 0 || (name.ptr[bytes - 1] == value->text.ptr[bytes - 1] &&
				   memcmp(name.ptr, value->text.ptr, bytes) == 0))
			return true;
	}
	return false;
}
