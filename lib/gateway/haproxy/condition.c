/* Parses the ACLs in an HAProxy rule's `if` or `unless`, and evaluates them with the counters' values left unknown. */
#include "gateway/haproxy/condition.h"

/* One ACL line, or one pair of braces. */
struct test {
	const char *fetch;
	const rf_haproxy_expression *expression;
	struct rf_haproxy_patterns patterns;
	const char *relation; /* "gt" and its like, or NULL */
};

struct term {
	bool negated, opens_alternative;
	GPtrArray *tests; /* the term holds if any of them does */
};

struct rf_haproxy_condition {
	bool negated;
	GPtrArray *terms;
};

/* Words up to the end of their line, or of their braces. */
struct words {
	const char *const *at;
	struct rf_place place;
	bool braced;
};

static const char *const predefined[][5] = {
	{ "TRUE", "always_true" },
	{ "FALSE", "always_false" },
	{ "HTTP", "always_true" },
	{ "LOCALHOST", "src", "127.0.0.0/8" },
	{ "METH_GET", "method", "GET", "HEAD" },
	{ "METH_HEAD", "method", "HEAD" },
	{ "METH_POST", "method", "POST" },
	{ "METH_PUT", "method", "PUT" },
	{ "METH_DELETE", "method", "DELETE" },
	{ "METH_OPTIONS", "method", "OPTIONS" },
	{ "METH_CONNECT", "method", "CONNECT" },
	{ "METH_TRACE", "method", "TRACE" },
};

/* The index of the rule's `if` or `unless`; else its number of words. */
static size_t condition_start(const struct rf_directive *rule)
{
	size_t start = 1;

	while (start < rule->word_count && !RF_ONE_OF(rule->words[start], "if", "unless"))
		start++;
	return start;
}

static bool at_end(struct words words)
{
	return !*words.at || (words.braced && g_str_equal(*words.at, "}"));
}

/* The definitions of the ACL that starts at `*word`, which is moved to its last word. */
static GArray *definitions(const struct rf_directive *rule, const char *const **word)
{
	GArray *found = g_array_new(false, false, sizeof(struct words));
	const char *name = **word + strspn(**word, "!");

	if (g_str_equal(name, "{")) {
		g_array_append_val(found, ((struct words){ *word + 1, rule->place, .braced = true }));
		while (!g_str_equal(**word, "}") && (*word)[1])
			++*word;
		return found;
	}
	for (const struct rf_directive *section = rule->parent; section; section = rf_haproxy_defaults(section)) {
		for (size_t i = 0; i < section->children->len; i++) {
			const struct rf_directive *acl = section->children->pdata[i];
			if (rf_directive_is(acl, "acl") && acl->word_count > 2 && g_str_equal(acl->words[1], name))
				g_array_append_val(found, ((struct words){ acl->words + 2, acl->place }));
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(predefined) && found->len == 0; i++)
		if (g_str_equal(predefined[i][0], name))
			g_array_append_val(found, ((struct words){ predefined[i] + 1, rule->place }));
	return found;
}

bool rf_haproxy_condition_fetches(const struct rf_directive *rule, bool (*wanted)(const char *fetch, void *context),
				  void *context)
{
	for (const char *const *word = rule->words + condition_start(rule); *word; word++) {
		g_autoptr(GArray) found = definitions(rule, &word);
		for (size_t i = 0; i < found->len; i++) {
			struct words fetch = g_array_index(found, struct words, i);
			if (!at_end(fetch) && wanted(*fetch.at, context))
				return true;
		}
	}
	return false;
}

/* `path_beg` is `path -m beg`, and `hdr_sub(a)` is `hdr(a) -m sub`. */
static const char *split_method(rf_config *config, const char *fetch, const char **method)
{
	size_t length = strcspn(fetch, "(,");
	const char *suffix = rf_config_printf(config, "%.4s", length > 4 ? fetch + length - 4 : "");

	*method = "str";
	if (!RF_ONE_OF(suffix, "_beg", "_end", "_sub", "_reg", "_dir", "_dom", "_len"))
		return fetch;
	*method = suffix + 1;
	return rf_config_printf(config, "%.*s%s", (int)length - 4, fetch, fetch + length);
}

/* Reads the flags, and leaves `words` at the first pattern. */
static bool read_flags(rf_config *config, struct test *test, struct words *words, GError **error)
{
	while (!at_end(*words) && **words->at == '-' && !g_ascii_isdigit((*words->at)[1])) {
		const char *flag = *words->at++;
		const char *argument = RF_ONE_OF(flag, "-m", "-f", "-u") && !at_end(*words) ? *words->at++ : "";

		if (g_str_equal(flag, "--"))
			break;
		test->patterns.caseless |= g_str_equal(flag, "-i");
		if (g_str_equal(flag, "-m"))
			test->patterns.method = argument;
		if (!g_str_equal(flag, "-f"))
			continue;
		const GPtrArray *lines = rf_haproxy_read_lines(config, argument, words->place, error);
		if (!lines)
			return false;
		for (size_t i = 0; i < lines->len; i++)
			rf_lookup_add(test->patterns.lookup, lines->pdata[i], "");
	}
	return true;
}

static struct test *read_test(struct rf_import *import, struct words words, GError **error)
{
	rf_config *config = import->config;
	struct test *test = rf_config_new0(config, struct test);
	const char *fetch = split_method(config, at_end(words) ? "always_false" : *words.at++, &test->patterns.method);
	const char *attribute = rf_haproxy_attribute(config, fetch);

	test->fetch = fetch;
	test->patterns.lookup = rf_lookup_new(config, words.place);
	test->expression = rf_haproxy_expression_new(config, fetch, words.place, error);
	if (!test->expression || !read_flags(config, test, &words, error))
		return NULL;
	if (!at_end(words) && RF_ONE_OF(*words.at, "gt", "ge", "lt", "le", "eq"))
		test->relation = *words.at++;
	else if (at_end(words) && g_str_equal(test->patterns.method, "str") && g_str_has_prefix(fetch, "always_"))
		test->patterns.method = "bool";
	for (; !at_end(words); words.at++) {
		const char *pattern = g_str_equal(attribute, RF_METHOD) && test->patterns.caseless
					      ? rf_config_keep(config, g_ascii_strup(*words.at, -1), g_free)
					      : *words.at;
		rf_lookup_add(test->patterns.lookup, pattern, "");
		if (g_str_equal(attribute, RF_HOST))
			rf_import_add_host(import, pattern);
	}
	return test;
}

/* Merges `second` into `first` if only their patterns differ, so that thousands of callers become one look-up. */
static bool join_tests(struct test *first, const struct test *second)
{
	const GPtrArray *keys = second->patterns.lookup->keys;
	if (first->relation || second->relation || !g_str_equal(first->fetch, second->fetch) ||
	    !g_str_equal(first->patterns.method, second->patterns.method) ||
	    first->patterns.caseless != second->patterns.caseless)
		return false;
	for (size_t i = 0; i < keys->len; i++)
		rf_lookup_add(first->patterns.lookup, keys->pdata[i], "");
	return true;
}

static bool read_term(struct rf_import *import, const struct rf_directive *rule, const char *const **word,
		      struct term *term, GError **error)
{
	const char *name = **word + strspn(**word, "!");
	g_autoptr(GArray) found = definitions(rule, word);

	if (found->len == 0)
		rf_config_note(import->config, rule->place,
			       "the ACL %s is not defined here: it is taken as not matching", name);
	term->tests = rf_config_list(import->config);
	for (size_t i = 0; i < found->len; i++) {
		struct test *test = read_test(import, g_array_index(found, struct words, i), error);
		if (!test)
			return false;
		if (i == 0 || !join_tests(term->tests->pdata[term->tests->len - 1], test))
			g_ptr_array_add(term->tests, test);
	}
	return true;
}

const rf_haproxy_condition *rf_haproxy_condition_new(struct rf_import *import, const struct rf_directive *rule,
						     GError **error)
{
	rf_haproxy_condition *condition = rf_config_new0(import->config, rf_haproxy_condition);
	const char *const *word = rule->words + condition_start(rule);
	struct term next = { 0 };

	*condition = (rf_haproxy_condition){ *word && g_str_equal(*word, "unless"), rf_config_list(import->config) };
	for (word += *word != NULL; *word; word++) {
		next.negated ^= strspn(*word, "!") % 2;
		next.opens_alternative |= RF_ONE_OF(*word, "or", "||");
		if (RF_ONE_OF(*word, "!", "or", "||"))
			continue;
		if (!read_term(import, rule, &word, &next, error))
			return NULL;
		g_ptr_array_add(condition->terms,
				rf_config_keep(import->config, g_memdup2(&next, sizeof(next)), g_free));
		next = (struct term){ 0 };
	}
	return condition;
}

static struct rf_truth constant_truth(bool holds)
{
	struct rf_truth truth = { holds ? RF_TRUTH_ALWAYS : RF_TRUTH_NEVER };

	for (size_t slot = 0; slot < RF_HAPROXY_SLOTS; slot++)
		for (size_t counter = 0; counter < RF_HAPROXY_COUNTERS; counter++)
			truth.bounds[slot][counter] = RF_NO_BOUND;
	return truth;
}

static struct rf_truth negate(struct rf_truth truth, bool negated)
{
	/* NEVER and ALWAYS differ only in the lowest bit, and so do OVER and NOT_OVER. */
	if (negated && truth.when != RF_TRUTH_MIXED)
		truth.when ^= 1;
	return truth;
}

static struct rf_truth either(struct rf_truth a, struct rf_truth b)
{
	if (a.when == RF_TRUTH_ALWAYS || b.when == RF_TRUTH_NEVER)
		return a;
	if (b.when == RF_TRUTH_ALWAYS || a.when == RF_TRUTH_NEVER)
		return b;
	if (a.when != RF_TRUTH_OVER || b.when != RF_TRUTH_OVER)
		a.when = RF_TRUTH_MIXED;
	for (size_t slot = 0; slot < RF_HAPROXY_SLOTS; slot++)
		for (size_t counter = 0; counter < RF_HAPROXY_COUNTERS; counter++)
			a.bounds[slot][counter] = MIN(a.bounds[slot][counter], b.bounds[slot][counter]);
	return a;
}

static struct rf_truth compare(const struct test *test, struct rf_haproxy_sample sample)
{
	const GPtrArray *keys = test->patterns.lookup->keys;
	struct rf_truth truth = constant_truth(false);
	int64_t operand = 0;

	truth.when = RF_TRUTH_MIXED;
	if (!test->relation || keys->len != 1 ||
	    !g_ascii_string_to_signed(keys->pdata[0], 10, INT32_MIN, UINT32_MAX, &operand, NULL))
		return truth;
	if (g_str_equal(test->relation, "eq"))
		return sample.value ? constant_truth(g_str_equal(sample.value, keys->pdata[0])) : truth;
	/* Each of gt, ge, lt and le means "the sample is over `bound`", or its opposite. */
	int64_t bound = operand - RF_ONE_OF(test->relation, "ge", "lt");
	bool opposite = *test->relation == 'l';
	if (sample.value)
		return constant_truth((g_ascii_strtoll(sample.value, NULL, 10) > bound) != opposite);
	truth.when = RF_TRUTH_OVER;
	truth.bounds[sample.slot][sample.counter] = sample.sign > 0 ? bound - sample.offset : sample.offset - bound - 1;
	return negate(truth, opposite != (sample.sign < 0));
}

static struct rf_truth run_test(const struct test *test, struct rf_haproxy_request *request)
{
	struct rf_haproxy_sample sample = rf_haproxy_expression_evaluate(test->expression, request);
	const char *method = test->patterns.method;

	if (sample.value && !*sample.value)
		return constant_truth(false);
	if (g_str_equal(method, "found"))
		return constant_truth(true);
	if (!sample.value || (test->relation && rf_value_is_literal(sample.value) && !g_str_equal(method, "len")))
		return compare(test, sample);
	if (g_str_equal(method, "bool"))
		return constant_truth(!RF_ONE_OF(sample.value, "0", "false"));
	if (test->relation || g_str_equal(method, "len"))
		return constant_truth(
			rf_probe_cannot_tell(request->probe, test->patterns.lookup->place, "this comparison"));
	return constant_truth(rf_haproxy_match(request, sample.value, &test->patterns) != NULL);
}

struct rf_truth rf_haproxy_condition_evaluate(const rf_haproxy_condition *condition, struct rf_haproxy_request *request)
{
	/* An AND of terms is computed as the negation of "some term fails", so that only OR and NOT are needed. */
	struct rf_truth any_alternative = constant_truth(false), some_term_fails = constant_truth(false);

	for (size_t i = 0; i < condition->terms->len && any_alternative.when != RF_TRUTH_ALWAYS; i++) {
		const struct term *term = condition->terms->pdata[i];
		struct rf_truth holds = constant_truth(false);

		if (term->opens_alternative) {
			any_alternative = either(any_alternative, negate(some_term_fails, true));
			some_term_fails = constant_truth(false);
		}
		for (size_t t = 0;
		     t < term->tests->len && holds.when != RF_TRUTH_ALWAYS && some_term_fails.when != RF_TRUTH_ALWAYS;
		     t++)
			holds = either(holds, run_test(term->tests->pdata[t], request));
		some_term_fails = either(some_term_fails, negate(holds, !term->negated));
	}
	return negate(either(any_alternative, negate(some_term_fails, true)), condition->negated);
}
