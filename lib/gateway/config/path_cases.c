/* Walks the tree of answers to path tests, and leaves out the branches that no path can take. */
#include "gateway/config/path_cases.h"

#define MOST_TESTS 2000 /* assumed in one case */

struct rf_path_cases rf_path_cases_new(rf_config *config)
{
	return (struct rf_path_cases){ config, rf_config_table(config), rf_config_list(config),
				       rf_config_list(config) };
}

static GPtrArray *parts_of(struct rf_path_cases *cases, const struct rf_path_test *test)
{
	GPtrArray *regexes = test->kind == RF_PATH_REGEX ? rf_regex_conjuncts(cases->config, test->text) : NULL;
	GPtrArray *parts = regexes ? rf_config_list(cases->config) : NULL;

	for (size_t i = 0; regexes && i < regexes->len; i++)
		g_ptr_array_add(parts, rf_path_cases_test(cases, RF_PATH_REGEX, regexes->pdata[i]));
	return parts && !g_ptr_array_find(parts, NULL, NULL) ? parts : NULL;
}

struct rf_path_test *rf_path_cases_test(struct rf_path_cases *cases, enum rf_path_kind kind, const char *text)
{
	const char *name = rf_config_concat(cases->config, (char[]){ (char)('0' + kind), '\0' }, text, "");
	void *known = NULL;

	if (g_hash_table_lookup_extended(cases->tests, name, NULL, &known))
		return known;
	struct rf_path_test *test = rf_path_test_new(cases->config, kind, text);
	/* A regex that is only a literal, or that has named groups, comes back simpler and shares that test's entry. */
	if (test && (test->kind != kind || !g_str_equal(test->text, text)))
		test = rf_path_cases_test(cases, test->kind, test->text);
	else if (test)
		test->parts = parts_of(cases, test);
	g_hash_table_insert(cases->tests, (void *)name, test);
	return test;
}

/* Whether every path that could pass the test passes one that is assumed to fail. */
static bool is_ruled_out(const struct rf_path_cases *cases, const struct rf_path_test *test)
{
	for (size_t i = 0; i < cases->failed->len; i++) {
		const struct rf_path_test *failed = cases->failed->pdata[i];
		if (failed->kind == RF_PATH_PREFIX && g_str_has_prefix(test->literal_prefix, failed->text))
			return true;
		if (failed->kind == RF_PATH_REGEX && test->kind == RF_PATH_EXACT &&
		    g_regex_match(failed->regex, test->text, 0, NULL))
			return true;
	}
	return false;
}

bool rf_path_ask(struct rf_path_cases *cases, struct rf_path_test *test)
{
	if (test->parts) {
		size_t passing = 0;
		while (passing < test->parts->len && rf_path_ask(cases, test->parts->pdata[passing]))
			passing++;
		return passing == test->parts->len;
	}
	enum rf_tristate answer = test->assumed != RF_MAYBE ? test->assumed : rf_path_answer(cases->passed, test);
	if (answer == RF_MAYBE && !cases->undecided && !is_ruled_out(cases, test))
		cases->undecided = test;
	return answer == RF_YES;
}

bool rf_path_each_case(struct rf_path_cases *cases, bool (*visit)(void *context), void *context)
{
	cases->undecided = NULL;
	bool within_bounds = visit(context) && cases->passed->len + cases->failed->len < MOST_TESTS;
	struct rf_path_test *test = cases->undecided;

	if (!test)
		return within_bounds;
	for (test->assumed = RF_YES; within_bounds && test->assumed <= RF_NO; test->assumed++) {
		GPtrArray *side = test->assumed == RF_YES ? cases->passed : cases->failed;
		g_ptr_array_add(side, test);
		within_bounds = rf_path_each_case(cases, visit, context);
		g_ptr_array_remove_index(side, side->len - 1);
	}
	test->assumed = RF_MAYBE;
	return within_bounds;
}
