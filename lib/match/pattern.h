/* Turns the wildcards that users write into PCRE2 patterns, and compiles and runs those. */
#pragma once

#include "base/error.h"
#include "base/str.h"

#include <pcre2.h>

#define RF_PATTERN_MOST_STEPS 1000000

/* Appends a pattern for the whole of `text`, in which * is any text. In a path, {name} is one segment and a group. */
void rf_append_wildcards(GString *pattern, const char *text, bool is_path);
/* Where the pattern spells out an API key, its pseudonym matches too (see secret/secret.h). */
pcre2_code *rf_pattern_compile(const char *written, uint32_t options, GError **error);

/* One thread's working memory for matching. */
typedef struct rf_pattern_scratch {
	pcre2_match_data *match;
	pcre2_match_context *context;
	pcre2_jit_stack *stack;
	bool gave_up; /* some match took more than RF_PATTERN_MOST_STEPS, which must end in an error */
} rf_pattern_scratch;

/* `match` keeps so many groups of the last match. */
void rf_pattern_scratch_init(rf_pattern_scratch *scratch, uint32_t groups);
void rf_pattern_scratch_clear(rf_pattern_scratch *scratch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_pattern_scratch, rf_pattern_scratch_clear)

bool rf_pattern_matches(const pcre2_code *pattern, struct rf_str text, rf_pattern_scratch *scratch);
