/*
 * Goes through every case that some path tests tell apart, with no real path. A visitor asks its tests with
 * rf_path_ask(). When it asks one that the answers so far do not decide, it is run again for each answer.
 */
#pragma once

#include "gateway/config/paths.h"

struct rf_path_cases {
	rf_config *config;
	GHashTable *tests; /* keeps one copy of equal tests */
	GPtrArray *passed, *failed; /* the tests that the current case assumes to pass, and to fail */
	struct rf_path_test *undecided; /* the first test asked that those do not decide; later answers are guesses */
};

struct rf_path_cases rf_path_cases_new(rf_config *config);
/* The one stored copy of a test. NULL if the regex does not compile. */
struct rf_path_test *rf_path_cases_test(struct rf_path_cases *cases, enum rf_path_kind kind, const char *text);
bool rf_path_ask(struct rf_path_cases *cases, struct rf_path_test *test);
/*
 * A call of `visit` after which `undecided` is NULL was for a whole case. Those in which a test passes come before
 * those in which it fails. Returns false if `visit` does, or if a case needs too many tests.
 */
bool rf_path_each_case(struct rf_path_cases *cases, bool (*visit)(void *context), void *context);
