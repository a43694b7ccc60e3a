/* Parses the ACLs in an HAProxy rule's `if` or `unless`, and evaluates them. */
#include "gateway/haproxy/condition.h"

#define FULL_COUNT ((int64_t)1 << 40) /* above any bound */

/* One ACL line, or one pair of braces. */
struct test {
	const struct rf_directive *line;
	size_t word, end_word; /* its fetch, and what follows its last pattern */
	const char *fetch;
	GPtrArray *expression;
	struct rf_haproxy_patterns *patterns;
	const char *relation; /* "gt" and its like, or NULL */
};

/* An ACL holds if any of its tests does. */
struct rf_haproxy_acl {
	const char *name;
	GPtrArray *tests, *lines;
	bool is_read;
};

struct rf_haproxy_condition {
	const struct rf_directive *rule;
	bool negated;
	GPtrArray *terms, *expressions;
};

static const char *const predefined[][5] = {
	{ "TRUE", "always_true" },
	{ "FALSE", "always_false" },
	{ "HTTP", "always_true" },
	{ "HTTP_1.0", "req.ver", "1.0" },
	{ "HTTP_1.1", "req.ver", "1.1" },
	{ "HTTP_2.0", "req.ver", "2.0" },
	{ "LOCALHOST", "src", "127.0.0.0/8" },
	{ "METH_GET", "method", "GET", "HEAD" },
	{ "METH_HEAD", "method", "HEAD" },
	{ "METH_POST", "method", "POST" },
	{ "METH_PUT", "method", "PUT" },
	{ "METH_DELETE", "method", "DELETE" },
	{ "METH_OPTIONS", "method", "OPTIONS" },
	{ "METH_CONNECT", "method", "CONNECT" },
	{ "METH_TRACE", "method", "TRACE" },
	{ "WAIT_END", "always_true" },
};

size_t rf_haproxy_condition_start(const struct rf_directive *rule)
{
	size_t start = 1;

	while (start < rule->word_count && !RF_ONE_OF(rule->words[start], "if", "unless"))
		start++;
	return start;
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

static void add_test(rf_config *config, struct rf_haproxy_acl *acl, const struct rf_directive *line, size_t word,
		     size_t end_word)
{
	struct test *test = rf_config_new0(config, struct test);
	const char *method,
		*fetch = split_method(config, word < end_word ? line->words[word] : "always_false", &method);

	*test = (struct test){ line,
			       word,
			       end_word,
			       fetch,
			       rf_haproxy_parse_expression(config, fetch, line, word),
			       rf_haproxy_patterns_new(config, line->place, method) };
	g_ptr_array_add(acl->tests, test);
	g_ptr_array_add(acl->lines, (void *)line);
}

static struct rf_haproxy_acl *new_acl(rf_config *config, const char *name)
{
	struct rf_haproxy_acl *acl = rf_config_new0(config, struct rf_haproxy_acl);

	*acl = (struct rf_haproxy_acl){ name, rf_config_list(config), rf_config_list(config) };
	return acl;
}

static void add_predefined(rf_config *config, struct rf_haproxy_acl *acl, struct rf_place place)
{
	for (size_t i = 0; i < G_N_ELEMENTS(predefined); i++) {
		if (!g_str_equal(predefined[i][0], acl->name))
			continue;
		GPtrArray *words = rf_config_list(config);
		for (const char *const *word = predefined[i]; *word; word++)
			g_ptr_array_add(words, (void *)*word);
		const struct rf_directive *line = rf_directive_new(config, place, words);
		add_test(config, acl, line, 1, line->word_count);
	}
}

static struct rf_haproxy_acl *named_acl(rf_config *config, const struct rf_directive *rule, const char *name,
					GHashTable *acls)
{
	struct rf_haproxy_acl *acl = g_hash_table_lookup(acls, name);

	if (acl)
		return acl;
	acl = new_acl(config, name);
	g_hash_table_insert(acls, (void *)name, acl);
	for (const struct rf_directive *section = rule->parent; section; section = rf_haproxy_defaults(section)) {
		for (size_t i = 0; i < section->children->len; i++) {
			const struct rf_directive *line = section->children->pdata[i];
			if (line->word_count > 2 && rf_directive_is(line, "acl") && g_str_equal(line->words[1], name))
				add_test(config, acl, line, 2, line->word_count);
		}
	}
	if (acl->tests->len == 0)
		add_predefined(config, acl, rule->place);
	return acl;
}

/* Reads the ACL that starts at `*word`, which is moved to its last word. */
static struct rf_haproxy_acl *scan_acl(rf_config *config, const struct rf_directive *rule, size_t *word,
				       GHashTable *acls)
{
	const char *name = rule->words[*word] + strspn(rule->words[*word], "!");
	size_t first = *word + 1;

	if (!g_str_equal(name, "{"))
		return named_acl(config, rule, name, acls);
	while (*word < rule->word_count && !g_str_equal(rule->words[*word], "}"))
		++*word;
	struct rf_haproxy_acl *acl = new_acl(config, name);
	add_test(config, acl, rule, first, *word);
	return acl;
}

rf_haproxy_condition *rf_haproxy_parse_condition(rf_config *config, const struct rf_directive *rule, GHashTable *acls)
{
	rf_haproxy_condition *condition = rf_config_new0(config, rf_haproxy_condition);
	size_t start = rf_haproxy_condition_start(rule);
	struct rf_haproxy_term next = { start + 1 };

	*condition = (rf_haproxy_condition){ rule, g_strcmp0(rule->words[MIN(start, rule->word_count)], "unless") == 0,
					     rf_config_list(config), rf_config_list(config) };
	for (size_t word = start + 1; word < rule->word_count; word++) {
		next.negated ^= strspn(rule->words[word], "!") % 2;
		if (RF_ONE_OF(rule->words[word], "or", "OR", "||"))
			next = (struct rf_haproxy_term){ word + 1, .alternative = next.alternative + 1 };
		if (next.word > word || g_str_equal(rule->words[word], "!"))
			continue;
		next.acl = scan_acl(config, rule, &word, acls);
		next.lines = next.acl->lines;
		next.end_word = MIN(word + 1, rule->word_count);
		for (size_t i = 0; i < next.acl->tests->len; i++) {
			const struct test *test = next.acl->tests->pdata[i];
			if (i == 0 || !g_str_equal(test->fetch, ((struct test *)next.acl->tests->pdata[i - 1])->fetch))
				g_ptr_array_add(condition->expressions, test->expression);
		}
		g_ptr_array_add(condition->terms, rf_config_keep(config, g_memdup2(&next, sizeof(next)), g_free));
		next = (struct rf_haproxy_term){ word + 1, .alternative = next.alternative };
	}
	return condition;
}

const GPtrArray *rf_haproxy_condition_terms(const rf_haproxy_condition *condition)
{
	return condition->terms;
}

const GPtrArray *rf_haproxy_condition_expressions(const rf_haproxy_condition *condition)
{
	return condition->expressions;
}

/* Reads the flags, and leaves `*word` at the first pattern. */
static bool read_flags(rf_config *config, struct test *test, size_t *word, GError **error)
{
	const char *const *words = test->line->words;

	while (*word < test->end_word && *words[*word] == '-' && !g_ascii_isdigit(words[*word][1])) {
		const char *flag = words[(*word)++];
		const char *argument =
			RF_ONE_OF(flag, "-m", "-f", "-u") && *word < test->end_word ? words[(*word)++] : "";

		if (g_str_equal(flag, "--"))
			break;
		test->patterns->caseless |= g_str_equal(flag, "-i");
		test->patterns->is_map |= g_str_equal(flag, "-M");
		if (g_str_equal(flag, "-m"))
			test->patterns->method = argument;
		if (g_str_equal(flag, "-f") &&
		    !rf_haproxy_patterns_read(config, test->patterns, argument, test->line->place, error))
			return false;
	}
	return true;
}

static bool read_test(rf_config *config, struct test *test, GError **error)
{
	struct rf_haproxy_patterns *patterns = test->patterns;
	const struct rf_directive *line = test->line;
	size_t word = test->word + 1;

	if (!rf_haproxy_read_maps(config, test->expression, line->place, error) ||
	    !read_flags(config, test, &word, error))
		return false;
	if (word < test->end_word && RF_ONE_OF(line->words[word], "gt", "ge", "lt", "le", "eq"))
		test->relation = line->words[word++];
	else if (word >= test->end_word && word == test->word + 1 && g_str_equal(patterns->method, "str"))
		patterns->method = "bool";
	for (; word < test->end_word; word++) {
		const char *key = g_str_equal(test->fetch, "method") && patterns->caseless
					  ? rf_config_keep(config, g_ascii_strup(line->words[word], -1), g_free)
					  : line->words[word];
		rf_haproxy_patterns_add(
			config, patterns,
			(struct rf_haproxy_entry){ key, patterns->label, line->place, line, word,
						   line->word_extents ? line->word_extents[word] : line->extent });
	}
	return true;
}

/* Merges `second` into `first` if only their patterns differ, so that thousands of callers become one look-up. */
static bool join_tests(rf_config *config, struct test *first, const struct test *second)
{
	const struct rf_haproxy_patterns *patterns = second->patterns;

	if (first->relation || second->relation || !g_str_equal(first->fetch, second->fetch) ||
	    !g_str_equal(first->patterns->method, patterns->method) || first->patterns->caseless != patterns->caseless)
		return false;
	for (size_t i = 0; i < patterns->entries->len; i++)
		rf_haproxy_patterns_add(config, first->patterns,
					*(struct rf_haproxy_entry *)patterns->entries->pdata[i]);
	g_ptr_array_extend(first->patterns->files, patterns->files, NULL, NULL);
	return true;
}

static bool read_acl(rf_config *config, struct rf_haproxy_acl *acl, GError **error)
{
	GPtrArray *joined = rf_config_list(config);
	const char *label = rf_config_printf(config, "%.*s", (int)strcspn(acl->name, ".{"), acl->name);

	for (size_t i = 0; i < acl->tests->len; i++) {
		struct test *test = acl->tests->pdata[i];
		test->patterns->label = label;
		if (!read_test(config, test, error))
			return false;
		if (i == 0 || !join_tests(config, joined->pdata[joined->len - 1], test))
			g_ptr_array_add(joined, test);
	}
	acl->tests = joined;
	acl->is_read = true;
	return true;
}

bool rf_haproxy_read_patterns(rf_config *config, rf_haproxy_condition *condition, GError **error)
{
	for (size_t i = 0; i < condition->terms->len; i++) {
		struct rf_haproxy_acl *acl = ((struct rf_haproxy_term *)condition->terms->pdata[i])->acl;

		if (acl->tests->len == 0)
			rf_config_note(config, condition->rule->place,
				       "the ACL %s is not defined here: it is taken as not matching", acl->name);
		if (!acl->is_read && !read_acl(config, acl, error))
			return false;
	}
	return true;
}

struct range {
	int64_t least, most; /* INT64_MIN and INT64_MAX where it is open */
};

/* Reads a number after its relation, or a range such as `5:10` or `5:`. */
static bool read_range(const char *relation, const char *text, struct range *range)
{
	g_auto(GStrv) ends = g_strsplit(text, ":", 2);
	int64_t first = INT64_MIN, last = INT64_MAX;

	if (!ends[0] || (*ends[0] && !g_ascii_string_to_signed(ends[0], 10, INT32_MIN, UINT32_MAX, &first, NULL)) ||
	    (ends[1] && *ends[1] && !g_ascii_string_to_signed(ends[1], 10, INT32_MIN, UINT32_MAX, &last, NULL)))
		return false;
	if (ends[1] || !relation || g_str_equal(relation, "eq"))
		*range = (struct range){ first, ends[1] ? last : first };
	else if (*relation == 'g')
		*range = (struct range){ first + (relation[1] == 't'), INT64_MAX };
	else
		*range = (struct range){ INT64_MIN, first - (relation[1] == 't') };
	return true;
}

/* Records the count of earlier requests at which the sample passes between `edge - 1` and `edge`. */
static void record_threshold(struct rf_haproxy_request *request, const struct rf_haproxy_sample *sample, int64_t edge,
			     const struct rf_haproxy_entry *pattern)
{
	int64_t count = sample->sign > 0 ? edge - sample->offset : sample->offset - edge + 1;
	struct rf_haproxy_threshold threshold = {
		sample->counter, MAX(count - sample->own_count, 0), request->rule, sample->number, 1, sample->own_count,
		request->term
	};

	if (count <= 0)
		return;
	if (!sample->number.text) {
		threshold.number = (struct rf_haproxy_number){ pattern->line, pattern->word, strlen(pattern->key),
							       .text = pattern->key };
		threshold.number_sign = sample->sign;
	}
	g_array_append_val(request->thresholds, threshold);
}

/* An empty counter reads 0 even where it has this request, so that `gt 0` shows as a limit of 0. */
static int64_t assumed_value(const struct rf_haproxy_request *request, const struct rf_haproxy_sample *sample)
{
	int64_t count = request->others_are_full ? FULL_COUNT : 0;

	if (request->assumed && rf_haproxy_same_counter(&request->assumed->counter, &sample->counter))
		count = request->assumed->earlier_requests + sample->own_count;
	return sample->sign * count + sample->offset;
}

static bool compare(const struct test *test, struct rf_haproxy_request *request, struct rf_haproxy_sample sample)
{
	int64_t value = sample.value ? g_ascii_strtoll(sample.value, NULL, 10) : assumed_value(request, &sample);
	size_t first = request->thresholds->len;
	bool holds = false, holds_when_empty = false;

	for (size_t i = 0; i < test->patterns->entries->len; i++) {
		const struct rf_haproxy_entry *pattern = test->patterns->entries->pdata[i];
		struct range range;

		if (!read_range(test->relation, pattern->key, &range))
			return rf_probe_cannot_tell(request->probe, test->line->place,
						    rf_config_printf(request->config, "%s as a number", pattern->key));
		if (!sample.value && range.least != INT64_MIN)
			record_threshold(request, &sample, range.least, pattern);
		if (!sample.value && range.most != INT64_MAX)
			record_threshold(request, &sample, range.most + 1, pattern);
		holds |= value >= range.least && value <= range.most;
		holds_when_empty |= sample.offset >= range.least && sample.offset <= range.most;
	}
	for (size_t i = first; i < request->thresholds->len; i++) {
		g_array_index(request->thresholds, struct rf_haproxy_threshold, i).test_line = test->line;
		g_array_index(request->thresholds, struct rf_haproxy_threshold, i).holds_when_empty = holds_when_empty;
	}
	return holds;
}

/* A value that a request carries is taken to be one byte long or more. Only tests against that can be decided. */
static bool compare_length(const struct test *test, struct rf_haproxy_request *request, const char *value)
{
	const GPtrArray *keys = test->patterns->lookup->keys;
	const char *length = rf_config_printf(request->config, "%zu", strlen(value));
	struct range range;

	if (rf_value_is_literal(value))
		return compare(test, request, (struct rf_haproxy_sample){ length });
	if (keys->len == 1 && read_range(test->relation, keys->pdata[0], &range) &&
	    (range.most <= 0 || (range.least <= 1 && range.most == INT64_MAX)))
		return range.most > 0;
	return rf_probe_cannot_tell(request->probe, test->line->place, "the length of a value");
}

/* Whether the test looks at the query, which a policy's paths lack. */
static bool tests_query(const struct test *test)
{
	const struct rf_haproxy_call *fetch = test->expression->pdata[0];
	const GPtrArray *keys = test->patterns->lookup->keys;
	bool differs = !g_str_equal(test->patterns->method, "beg");

	if (!RF_ONE_OF(fetch->name, "url", "pathq", "capture.req.uri"))
		return false;
	for (size_t i = 0; i < keys->len; i++)
		differs |= strchr(keys->pdata[i], '?') != NULL;
	return differs;
}

static bool run_test(const struct test *test, struct rf_haproxy_request *request)
{
	struct rf_haproxy_sample sample = rf_haproxy_evaluate(test->expression, request);
	const char *method = test->patterns->method;

	if (!rf_haproxy_found(sample) || g_str_equal(method, "found"))
		return rf_haproxy_found(sample);
	if (sample.value && g_str_equal(method, "len"))
		return compare_length(test, request, sample.value);
	if (sample.value && g_str_equal(method, "bool"))
		return rf_value_is_literal(sample.value) && !RF_ONE_OF(sample.value, "0", "false", "");
	if (!sample.value || (rf_value_is_literal(sample.value) && (test->relation || g_str_equal(method, "int"))))
		return compare(test, request, sample);
	if (test->relation)
		return rf_probe_cannot_tell(request->probe, test->line->place, "this comparison");
	if (tests_query(test))
		rf_haproxy_note(request, "this rule sees the query too, but the policy tests only the path");
	return rf_haproxy_match(request, sample, test->patterns) != NULL;
}

static bool is_testable(const struct test *test, GHashTable *testable)
{
	const struct rf_haproxy_call *fetch = test->expression->pdata[0];
	const char *attribute = fetch->attribute;

	if (!attribute)
		return RF_ONE_OF(fetch->name, "var", "base", "ssl_fc", "dst_port", "status", "always_true",
				 "always_false");
	if (!rf_attribute_is_identity(attribute))
		return !tests_query(test);
	return g_hash_table_contains(testable, attribute) &&
	       (RF_ONE_OF(test->patterns->method, "str", "found", "len") || g_str_has_suffix(fetch->name, "_cnt"));
}

static enum rf_tristate negate(enum rf_tristate answer, bool negated)
{
	return !negated || answer == RF_MAYBE ? answer : answer == RF_YES ? RF_NO : RF_YES;
}

static enum rf_tristate either(enum rf_tristate a, enum rf_tristate b)
{
	return a == RF_YES || b == RF_NO ? a : b == RF_YES || a == RF_NO ? b : RF_MAYBE;
}

static enum rf_tristate run_acl(const struct rf_haproxy_acl *acl, struct rf_haproxy_request *request,
				GHashTable *testable)
{
	enum rf_tristate holds = RF_NO;

	for (size_t i = 0; i < acl->tests->len && holds != RF_YES; i++) {
		const struct test *test = acl->tests->pdata[i];

		if (testable && !is_testable(test, testable))
			holds = RF_MAYBE;
		else if (run_test(test, request))
			holds = RF_YES;
	}
	return holds;
}

enum rf_tristate rf_haproxy_holds(const rf_haproxy_condition *condition, struct rf_haproxy_request *request,
				  GHashTable *testable)
{
	/* An AND of terms is the negation of "some term fails", so that only OR and NOT are needed. */
	enum rf_tristate any_alternative = RF_NO, some_term_fails = RF_NO;

	for (size_t i = 0; i < condition->terms->len; i++) {
		const struct rf_haproxy_term *term = condition->terms->pdata[i];

		request->term = term;
		if (i > 0 && term->alternative !=
				     ((const struct rf_haproxy_term *)condition->terms->pdata[i - 1])->alternative) {
			any_alternative = either(any_alternative, negate(some_term_fails, true));
			some_term_fails = RF_NO;
		}
		if (any_alternative != RF_YES && some_term_fails != RF_YES)
			some_term_fails =
				either(some_term_fails, negate(run_acl(term->acl, request, testable), !term->negated));
	}
	return negate(either(any_alternative, negate(some_term_fails, true)), condition->negated);
}
