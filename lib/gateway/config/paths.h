/* The tests that gateways put to a path, what one answer says about another, and the routes that they come to. */
#pragma once

#include "gateway/config/config.h"
#include "policy/route.h"

enum rf_path_kind { RF_PATH_EXACT, RF_PATH_PREFIX, RF_PATH_REGEX };
enum rf_tristate { RF_MAYBE, RF_YES, RF_NO };

struct rf_path_test {
	enum rf_path_kind kind;
	const char *text;
	const char *literal_prefix; /* every path that passes starts with it */
	GRegex *regex;
	enum rf_tristate assumed; /* on the branch that an inquiry is exploring */
};

/* A regex that only spells a path or a prefix becomes that. NULL if it does not compile. The config owns it. */
struct rf_path_test *rf_path_test_new(rf_config *config, enum rf_path_kind kind, const char *text);
/* The answer to `asked` for a path that passes every test of `passed`. */
enum rf_tristate rf_path_answer(const GPtrArray *passed, const struct rf_path_test *asked);
/* Makes the route take the paths that pass every test, besides any plain paths that it has. */
void rf_path_add_to_route(const GPtrArray *passed, rf_route *route);
/* Whether that needs no regex. */
bool rf_path_is_plain(const GPtrArray *passed);

/* The tests of which a path must pass one to be on the route; none if it takes any path. */
GPtrArray *rf_route_tests(rf_config *config, const rf_route *route);
const char *rf_path_regex(rf_config *config, const struct rf_path_test *test);

/* A regex for `text` itself, in printable ASCII but for bytes above 127. */
const char *rf_regex_quote(rf_config *config, const char *text);
/* The texts that `^text$` or `^(one|two)$` spells; NULL for any other regex. */
GPtrArray *rf_regex_literals(rf_config *config, const char *regex);
/* Whether a `|` stands outside all brackets. */
bool rf_regex_has_alternation(const char *regex);
