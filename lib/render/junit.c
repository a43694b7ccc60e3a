/* Writes a result's main tables as JUnit XML, which CI systems show as a list of tests. */
#include "render/value.h"
#include "render/view.h"

static char *escaped_cell(const struct rf_table *table, size_t row, const char *key,
			  const struct rf_render_options *options)
{
	g_autoptr(GString) words = g_string_new(NULL);
	rf_append_words(words, rf_cell_named(table, row, key), options);
	return g_markup_escape_text(words->str, -1);
}

struct suite {
	GString *cases;
	size_t tests, failures, skipped;
};

static void add_case(struct suite *suite, const struct rf_table *table, size_t row,
		     const struct rf_render_options *options)
{
	g_autofree char *target = escaped_cell(table, row, "target", options);
	g_autofree char *tier = escaped_cell(table, row, "tier", options);
	g_autofree char *detail = escaped_cell(table, row, "detail", options);
	bool has_limit = rf_cell_named(table, row, "limit").type == RF_TEXT;
	g_autofree char *limit = has_limit ? escaped_cell(table, row, "limit", options) : g_strdup("");
	struct rf_value passed = rf_cell_named(table, row, "passed");

	g_string_append_printf(suite->cases, "    <testcase classname=\"ratefit\" name=\"%s (%s%s%s)\">\n", target,
			       tier, has_limit ? ": " : "", limit);
	suite->tests++;
	if (passed.type == RF_NULL) {
		suite->skipped++;
		g_string_append_printf(suite->cases, "      <skipped message=\"%s\"/>\n", detail);
	} else if (!passed.integer) {
		suite->failures++;
		g_string_append_printf(suite->cases, "      <failure message=\"%s\">%s</failure>\n", detail, detail);
	} else {
		g_string_append_printf(suite->cases, "      <system-out>%s</system-out>\n", detail);
	}
	g_string_append(suite->cases, "    </testcase>\n");
}

void rf_write_junit(FILE *out, const rf_node *result, const struct rf_render_options *options)
{
	g_autoptr(GPtrArray) tables = rf_main_tables(result);
	g_autoptr(GString) cases = g_string_new(NULL);
	struct suite suite = { .cases = cases };
	for (guint i = 0; i < tables->len; i++) {
		const struct rf_table *table = tables->pdata[i];
		for (size_t row = 0; row < table->row_count; row++)
			add_case(&suite, table, row, options);
	}
	g_autofree char *counts = g_strdup_printf("tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\"",
						  suite.tests, suite.failures, suite.skipped);
	g_autoptr(GString) text = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	g_string_append_printf(text, "<testsuites %s>\n  <testsuite name=\"ratefit\" %s>\n%s", counts, counts,
			       cases->str);
	g_string_append(text, "  </testsuite>\n</testsuites>\n");
	rf_flush_text(out, text);
}
