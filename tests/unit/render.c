/*
 * Tests each output format on small result trees, and that no name from a log can act as markup or a terminal command.
 */
#include "base/random.h"
#include "render/text.h"
#include "render/value.h"

#include <cJSON.h>
#include <math.h>
#include <stdlib.h>

struct row {
	const char *caller;
	int64_t requests, wait_us;
	struct rf_share refused;
	int64_t cost;
};

static const struct rf_column columns[] = {
	{ "caller", "Caller", RF_CALLER, offsetof(struct row, caller) },
	{ "requests", "Requests", RF_COUNT, offsetof(struct row, requests) },
	{ "wait_s", "Longest wait", RF_DURATION, offsetof(struct row, wait_us) },
	{ "refused_share", "Refused", RF_SHARE, offsetof(struct row, refused) },
	{ "cost", "Cost", RF_COUNT, offsetof(struct row, cost) },
};

static const struct row plain_rows[] = {
	{ "alice", 12000, 2000000, { 1, 4 }, RF_ABSENT },
	{ "東京", 7, 250000, { 0, 7 }, RF_ABSENT },
	{ "carol", 3, 0, { 3, 3 }, RF_ABSENT },
	{ "dave", 1, 0, { 0, 1 }, RF_ABSENT },
};

static const struct rf_render_options defaults = { .top = RF_TOP_DEFAULT };

static rf_node *table_result(const struct row *rows, size_t count, size_t preview_rows)
{
	rf_node *result = rf_object_new();
	rf_add_table(result, "callers", "Callers",
		     &(struct rf_table){ columns, G_N_ELEMENTS(columns), rows, sizeof(*rows), count,
					 .preview_rows = preview_rows, .main = true });
	return result;
}

static char *rendered(rf_writer *write, const rf_node *result, struct rf_render_options options)
{
	char *text;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);
	write(out, result, &options);
	g_assert_cmpint(fclose(out), ==, 0);
	return text;
}

static void expect(rf_writer *write, const rf_node *result, struct rf_render_options options, const char *expected)
{
	g_autofree char *text = rendered(write, result, options);
	g_assert_cmpstr(text, ==, expected);
}

static void test_terminal_table(void)
{
	g_autoptr(rf_node) result = table_result(plain_rows, 4, 2);
	expect(rf_write_terminal, result, defaults,
	       "Callers\n"
	       "  Caller  Requests  Longest wait  Refused\n"
	       "  ──────  ────────  ────────────  ───────\n"
	       "  alice     12,000           2 s      25%\n"
	       "  東京           7        250 ms       0%\n"
	       "  … and 2 more (--top)\n"
	       "  Cost: not measurable\n");
	expect(rf_write_terminal, result, (struct rf_render_options){ .top = 1, .width = 30 },
	       "Callers\n"
	       "                    Longest\n"
	       "  Caller  Requests     wait\n"
	       "  ──────  ────────  ───────\n"
	       "  alice     12,000      2 s\n"
	       "\n"
	       "  Caller  Refused\n"
	       "  ──────  ───────\n"
	       "  alice       25%\n"
	       "  … and 3 more (--top)\n"
	       "  Cost: not measurable\n");
}

static rf_node *page_result(void)
{
	rf_node *result = rf_object_new();
	rf_add(result, "hidden", NULL, rf_count(INT64_MAX));
	rf_node *section = rf_add_object(result, NULL, "Read");
	rf_add(section, "lines", "Lines", rf_count(1500));
	rf_add(section, "peak", "Peak in flight", rf_null(NULL));
	rf_add(section, "first", "First", rf_time(RF_DAY_US));
	rf_say(result, RF_BAD, "The busiest caller of all is " RF_CALLER_FORMAT ".", "sk-live-12345678");
	rf_say(rf_add_list(result, "risks", "Risks"), RF_PLAIN, "Few days.");
	rf_add_list(result, "empty", "Empty");
	rf_add_code(result, "policy", "Policy", "a:\n  b: ```\n");
	return result;
}

static void test_page(void)
{
	g_autoptr(rf_node) result = page_result();
	expect(rf_write_terminal, result, (struct rf_render_options){ .top = RF_TOP_DEFAULT, .width = 40 },
	       "Read\n"
	       "  Lines           1,500\n"
	       "  Peak in flight  not measurable\n"
	       "  First           1970-01-02 00:00:00\n\n"
	       "The busiest caller of all is\nsk-live-12345678.\n\n"
	       "Risks\n  - Few days.\n\n"
	       "Policy\n  a:\n    b: ```\n");
	expect(rf_write_markdown, result, defaults,
	       "### Read\n\n- Lines: 1,500\n- Peak in flight: not measurable\n- First: 1970-01-02 00:00:00\n\n"
	       "❌ The busiest caller of all is `sk-live-12345678`.\n\n"
	       "### Risks\n\n- Few days.\n\n"
	       "### Policy\n\n````\na:\n  b: ```\n````\n");
	expect(rf_write_json, result, defaults,
	       "{\n  \"hidden\": 9223372036854775807,\n  \"lines\": 1500,\n  \"peak\": null,\n"
	       "  \"first\": \"1970-01-02T00:00:00Z\",\n  \"risks\": [\n    \"Few days.\"\n  ],\n  \"empty\": [],\n"
	       "  \"policy\": \"a:\\n  b: ```\\n\"\n}\n");
	expect(rf_write_csv, result, defaults,
	       "key,value\nhidden,9223372036854775807\nlines,1500\npeak,\nfirst,1970-01-02T00:00:00Z\n");
}

static void test_colour(void)
{
	g_autoptr(rf_node) result = rf_object_new();
	rf_say(result, RF_BAD, "Failed.");
	expect(rf_write_terminal, result, (struct rf_render_options){ .colour = true }, "\033[31mFailed.\033[0m\n");
	expect(rf_write_terminal, result, defaults, "Failed.\n");
}

static void test_top_for_scripts(void)
{
	g_autoptr(rf_node) list = table_result(plain_rows, 3, 1);
	g_autoptr(rf_node) fixed = table_result(plain_rows, 3, 0);
	const char *whole =
		"caller,requests,wait_s,refused_share,cost\nalice,12000,2,0.25,\n東京,7,0.25,0,\ncarol,3,0,1,\n";
	expect(rf_write_csv, list, defaults, whole);
	expect(rf_write_csv, fixed, (struct rf_render_options){ .top = 1 }, whole);
	expect(rf_write_json, list, (struct rf_render_options){ .top = 1 },
	       "{\n  \"callers\": [\n    {\"caller\": \"alice\", \"requests\": 12000, \"wait_s\": 2, "
	       "\"refused_share\": 0.25, \"cost\": null}\n  ]\n}\n");
}

static void test_csv_fields(void)
{
	static const char *const cases[][2] = {
		{ "=1+1", "'=1+1" },	     { "+1", "'+1" },		{ "-1", "'-1" },
		{ "@SUM(A1)", "'@SUM(A1)" }, { " =1", "' =1" },		{ "\t=1", "\\x09=1" },
		{ "a,b", "\"a,b\"" },	     { "a;=1", "\"a;=1\"" },	{ "say \"hi\"", "\"say \"\"hi\"\"\"" },
		{ "a\nb", "\"a\nb\"" },	     { "\033[2J", "\\x1b[2J" }, { "key-17", "key-17" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) row = g_string_new("x,");
		rf_append_csv_field(row, rf_caller(cases[i][0]));
		g_assert_cmpstr(row->str + 2, ==, cases[i][1]);
	}
	g_autoptr(GString) row = g_string_new(NULL);
	rf_append_csv_field(row, rf_count(-5));
	g_assert_cmpstr(row->str, ==, "-5");
}

static void test_markdown_stays_text(void)
{
	static const char *const cases[][2] = {
		{ "<img src=x>", "&lt;img src=x&gt;\n" },
		{ "![a](b) *c* _d_ e_f `g` a|b", "!\\[a\\](b) \\*c\\* \\_d\\_ e_f \\`g\\` a\\|b\n" },
		{ "@team #12 http://x www.x", "@&#8203;team \\#&#8203;12 http:&#8203;//x www.&#8203;x\n" },
		{ "- a\n# b", "\\- a\\\\x0a\\# b\n" },
		{ "1. a", "1\\. a\n" },
		{ RF_CALLER_OPEN "a|`b" RF_CALLER_CLOSE, "a\\|\\`b\n" },
		{ RF_CALLER_OPEN "@team" RF_CALLER_CLOSE, "`@team`\n" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(rf_node) result = rf_object_new();
		rf_say(result, RF_PLAIN, "%s", cases[i][0]);
		expect(rf_write_markdown, result, defaults, cases[i][1]);
	}
}

/* The digits are the start of `printf %s KEY | sha256sum`. */
static void test_short_keys(void)
{
	g_autoptr(rf_secrets) secrets = rf_secrets_new();
	g_autoptr(rf_node) result = table_result(&(struct row){ "sk-live-12345678" }, 1, 0);
	rf_add_code(result, NULL, "", "callers: " RF_CALLER_OPEN "sk-live-12345678" RF_CALLER_CLOSE);
	rf_say(result, RF_PLAIN, RF_CALLER_FORMAT, "sk-live-12345678");
	g_autofree char *text =
		rendered(rf_write_markdown, result, (struct rf_render_options){ RF_TOP_ALL, .secrets = secrets });
	g_assert_null(strstr(text, "12345678"));
	g_assert_nonnull(strstr(text, "sk-l…"));
}

static void test_junit(void)
{
	static const struct {
		const char *target, *tier, *detail;
		bool passed;
	} rows[] = { { "rejection", "<free>", "a & \033b", false }, { "lost", "pro", "fine", true } };
	static const struct rf_column junit_columns[] = {
		{ "target", NULL, RF_TEXT, 0 },
		{ "tier", NULL, RF_TEXT, sizeof(char *) },
		{ "detail", NULL, RF_TEXT, 2 * sizeof(char *) },
		{ "passed", NULL, RF_FLAG, 3 * sizeof(char *) },
	};
	g_autoptr(rf_node) result = rf_object_new();
	rf_add_table(result, "targets", "",
		     &(struct rf_table){ junit_columns, 4, rows, sizeof(*rows), 2, .main = true });
	g_autofree char *text = rendered(rf_write_junit, result, defaults);
	g_assert_nonnull(strstr(text, "tests=\"2\" failures=\"1\""));
	g_assert_nonnull(strstr(text, "name=\"rejection (&lt;free&gt;)\">\n      <failure message=\"a &amp; \\x1bb\""));
}

static double random_real(uint64_t bits)
{
	double ratio = (double)rf_below(rf_mix(bits, 1), 100000) / (double)(1 + rf_below(rf_mix(bits, 2), 100000));
	return ratio * pow(10, (double)rf_below(bits, 30) - 12) * (bits % 2 ? -1 : 1);
}

static void test_reals_read_back(void)
{
	for (uint64_t i = 0; i < 100000; i++) {
		double real = random_real(rf_mix(7, i));
		char text[RF_NUMBER_BYTES + 1];
		*rf_put_number(text, rf_real(real)) = '\0';
		g_assert_cmpfloat(strtod(text, NULL), ==, real);
	}
	char text[RF_NUMBER_BYTES + 1];
	*rf_put_number(text, rf_share_of(7, 100)) = '\0';
	g_assert_cmpstr(text, ==, "0.07");
	*rf_put_number(text, rf_duration(1)) = '\0';
	g_assert_cmpstr(text, ==, "0.000001");
}

static const char right_to_left_override[] = { '\342', '\200', '\256', '\0' };

static char *random_name(uint64_t seed)
{
	static const char *const parts[] = { "a",
					     "key-",
					     " ",
					     "\033[31m",
					     "\n",
					     "\r",
					     "\"",
					     "\\",
					     "東",
					     "e\314\201",
					     right_to_left_override,
					     "\302\233",
					     "|",
					     "😀",
					     "\177",
					     "0123456789abcdef" };
	GString *name = g_string_new(NULL);
	for (int64_t count = 1 + rf_below(rf_mix(seed, 0), 40); count > 0; count--)
		g_string_append(name, parts[rf_below(rf_mix(seed, (uint64_t)count), G_N_ELEMENTS(parts))]);
	return g_string_free(name, false);
}

static void expect_harmless(const char *text)
{
	g_assert_true(g_utf8_validate(text, -1, NULL));
	g_assert_null(strpbrk(text, "\033\r\177"));
	g_assert_null(strstr(text, right_to_left_override));
	g_assert_null(strstr(text, "\302\233"));
}

static void test_any_name(void)
{
	rf_writer *const writers[] = { rf_write_terminal, rf_write_json, rf_write_csv, rf_write_markdown };
	for (uint64_t seed = 0; seed < 500; seed++) {
		g_autofree char *name = random_name(seed);
		g_autoptr(rf_node) result = table_result(&(struct row){ name, 123456789, 5, { 1, 3 }, 8 }, 1, 0);
		for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
			g_autofree char *text = rendered(writers[i], result, defaults);
			expect_harmless(text);
		}

		g_autofree char *json = rendered(rf_write_json, result, defaults);
		cJSON *parsed = cJSON_Parse(json);
		const cJSON *row = cJSON_GetArrayItem(cJSON_GetObjectItem(parsed, "callers"), 0);
		g_assert_cmpstr(cJSON_GetStringValue(cJSON_GetObjectItem(row, "caller")), ==, name);
		cJSON_Delete(parsed);

		struct rf_render_options narrow = { RF_TOP_ALL, .width = 40 + seed % 80, .may_cut_names = true };
		g_autofree char *table = rendered(rf_write_terminal, result, narrow);
		g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
		for (size_t i = 0; lines[i]; i++)
			g_assert_cmpuint(rf_text_width(lines[i]), <=, narrow.width);
		g_assert_nonnull(strstr(table, "123,456,789"));
	}
}

static void test_piped_names_stay_whole(void)
{
	g_autofree char *name = g_strnfill(500, 'k');
	g_autoptr(rf_node) result = table_result(&(struct row){ name }, 1, 0);
	for (size_t width = 0; width <= 60; width += 60) {
		g_autofree char *text =
			rendered(rf_write_terminal, result, (struct rf_render_options){ RF_TOP_ALL, .width = width });
		g_assert_nonnull(strstr(text, name));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/render/terminal-table", test_terminal_table);
	g_test_add_func("/render/page", test_page);
	g_test_add_func("/render/colour", test_colour);
	g_test_add_func("/render/top-for-scripts", test_top_for_scripts);
	g_test_add_func("/render/csv-fields", test_csv_fields);
	g_test_add_func("/render/markdown-stays-text", test_markdown_stays_text);
	g_test_add_func("/render/short-keys", test_short_keys);
	g_test_add_func("/render/junit", test_junit);
	g_test_add_func("/render/reals-read-back", test_reals_read_back);
	g_test_add_func("/render/any-name", test_any_name);
	g_test_add_func("/render/piped-names-stay-whole", test_piped_names_stay_whole);
	return g_test_run();
}
