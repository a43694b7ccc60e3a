/*
 * A path test is a gateway's condition on a request's path: an exact path, a prefix or a regex. These functions work
 * out what passing one test implies about another, and convert between tests and a policy's routes.
 */
#pragma once

#include "gateway/config/config.h"
#include "policy/route.h"

enum rf_path_kind { RF_PATH_EXACT, RF_PATH_PREFIX, RF_PATH_REGEX };
enum rf_tristate { RF_MAYBE, RF_YES, RF_NO };

struct rf_path_test {
	enum rf_path_kind kind;
	const char *text;
	const char *literal_prefix; /* every path that passes starts with this */
	GRegex *regex;
	enum rf_tristate assumed; /* the answer that rf_path_each_case() is trying out; RF_MAYBE at other times */
	GPtrArray *parts; /* set by rf_path_cases_test() for a regex that joins several tests */
};

/* A regex that only spells a path or a prefix becomes a test of that kind. NULL if the regex does not compile. */
struct rf_path_test *rf_path_test_new(rf_config *config, enum rf_path_kind kind, const char *text);
bool rf_path_passes(const char *path, const struct rf_path_test *test);
/* Whether a path that passes every test of `passed` also passes `asked`. */
enum rf_tristate rf_path_answer(const GPtrArray *passed, const struct rf_path_test *asked);
/* Whether it is a regex that looks only at the end of the last segment, as `\.php$` does. */
bool rf_path_tests_extension(const struct rf_path_test *test);
/* Makes the route match the paths that pass every test. Plain paths add up, but a route has only one regex. */
void rf_path_add_to_route(const GPtrArray *passed, rf_route *route);
/* Whether the tests come to one plain path or prefix, which a route can list without a regex. */
bool rf_path_is_plain(const GPtrArray *passed);

/* The tests of which a path must pass one to be on the route. The list is empty if the route matches any path. */
GPtrArray *rf_route_tests(rf_config *config, const rf_route *route);
const char *rf_path_regex(rf_config *config, const struct rf_path_test *test);

/* Escapes `text` so that a regex matches it literally. */
const char *rf_regex_quote(rf_config *config, const char *text);
/* The texts that `^text$` or `^(one|two)$` spells; NULL for any other regex. */
GPtrArray *rf_regex_literals(rf_config *config, const char *regex);
/* The regexes that rf_path_add_to_route() joined into this one; NULL for any other. */
GPtrArray *rf_regex_conjuncts(rf_config *config, const char *regex);
/* Whether the regex is one of the usual ways to match any text that is not empty. */
bool rf_regex_matches_all(const char *regex);
/* Whether the regex has a `|` outside all brackets. */
bool rf_regex_has_alternation(const char *regex);
