/* Checks that YAML nodes know where they stand. Each text has 42 in one place, which strstr() finds. */
#include "yaml/tree.h"

static void assert_stands(const rf_yaml *node, const char *text, const char *written)
{
	g_assert_nonnull(node);
	g_assert_cmpint(node->span.begin, ==, strstr(text, written) - text);
	g_assert_cmpuint(node->span.end - node->span.begin, ==, strlen(written));
}

static void test_scalars(void)
{
	static const char *const texts[] = {
		"n: 42",
		"# é € 😀\nç: [ü]\nn: 42 # why\n",
		"a: b\r\n\r\nc: é\r\nn: 42\r\n",
		"\xef\xbb\xbf# é\nn: 42\n",
		"n: '42'",
		"n: &size !!int \"42\"",
		"n: &size\n  42\n",
		"{é: {a: [1, 2]}, n: 42, b: c}",
		"{\n\t\"é\": \"\\u00e9\",\n\t\"n\":42\n}",
		"a: >\n  é\n\n  b\nempty:\nn: 42",
		"base: &base {n: 42}\n<<: *base",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		g_autoptr(rf_yaml) root = rf_yaml_parse(rf_str_of(texts[i]), "file", NULL);
		assert_stands(rf_yaml_get(root, "n"), texts[i], "42");
	}
}

static void test_others(void)
{
	const char *text = "a: &one 1\nalias: *one\nescaped: \"4\\x32\"\nflow: &two {b: c}\n";
	g_autoptr(rf_yaml) root = rf_yaml_parse(rf_str_of(text), "file", NULL);

	assert_stands(rf_yaml_get(root, "alias"), text, "*one");
	assert_stands(rf_yaml_get(root, "escaped"), text, "\"4\\x32\"");
	assert_stands(rf_yaml_get(root, "flow"), text, "b: c");
}

static void test_embedded(void)
{
	static const struct {
		const char *text;
		int64_t line;
		bool is_known;
	} cases[] = {
		{ "é: é\nfile: |\n    # é\n\n    n: 42\nb: c\n", 5, true },
		{ "file: |- # why\r\n  a: b\r\n  n: '42'\r\n", 3, true },
		{ "file: '{\"n\": 42}'", 1, true },
		{ "file: \"a: b\\nn: 42\"", 1, false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct rf_str text = rf_str_of(cases[i].text);
		g_autoptr(rf_yaml) root = rf_yaml_parse(text, "file", NULL);
		g_autoptr(rf_yaml) documents = rf_yaml_parse_embedded(rf_yaml_get(root, "file"), text, NULL);
		const rf_yaml *node = rf_yaml_get(rf_yaml_at(documents, 0), "n");

		g_assert_cmpint(node->line, ==, cases[i].line);
		if (cases[i].is_known)
			assert_stands(node, text.ptr, "42");
		else
			g_assert_cmpuint(node->span.end, ==, 0);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/yaml/scalars", test_scalars);
	g_test_add_func("/yaml/others", test_others);
	g_test_add_func("/yaml/embedded", test_embedded);
	return g_test_run();
}
