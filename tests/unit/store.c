/* Tests that a store keeps its monthly summaries, and that no changed byte in its file silently changes its content. */
#include "store/ingest.h"
#include "store/months.h"
#include "store/scan.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

static char *make_file(const char *text)
{
	char *path = NULL;
	close(g_file_open_tmp("ratefit-XXXXXX", &path, NULL));
	g_assert_true(g_file_set_contents(path, text, -1, NULL));
	return path;
}

static void test_months(void)
{
	g_autofree char *path = make_file("");
	g_autoptr(rf_store) writer = rf_store_open(path, RF_STORE_CREATE, 0, NULL);
	g_assert_true(rf_store_save_month(writer, "2026-11", "{\"a\":1}", "version: 1\n", NULL));
	g_assert_true(rf_store_save_month(writer, "2026-09", "{}", NULL, NULL));
	g_assert_true(rf_store_save_month(writer, "2026-11", "{\"a\":2}", "tiers: {}\n", NULL));

	g_autoptr(rf_store) reader = rf_store_open(path, RF_STORE_READ, 0, NULL);
	g_autoptr(GPtrArray) months = rf_store_months(reader, NULL);
	g_assert_cmpuint(months->len, ==, 2);
	const struct rf_saved_month *first = months->pdata[0], *second = months->pdata[1];
	g_assert_cmpstr(first->month, ==, "2026-09");
	g_assert_null(first->policy);
	g_assert_cmpstr(second->summary, ==, "{\"a\":2}");
	g_assert_cmpstr(second->policy, ==, "tiers: {}\n");
	g_unlink(path);
}

static void dump_block(GString *out, const struct rf_stored_block *block, const struct rf_decoded *decoded)
{
	for (size_t row = 0; row < decoded->block.count; row++)
		g_string_append_printf(out, "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s\n", block->offset_bytes,
				       decoded->block.arrival_us[row],
				       decoded->names[RF_FIELD_CALLER].texts[decoded->block.callers[row]].ptr);
}

/* What a store holds within a span, as text; NULL if it cannot be read, or is seen to be damaged. */
static char *dump_store(const char *path)
{
	g_autoptr(rf_store) store = rf_store_open(path, RF_STORE_READ, 0, NULL);
	struct rf_span span = { 1793577601 * RF_SECOND_US, 1793577700 * RF_SECOND_US };
	g_autoptr(rf_scan) scan = store ? rf_scan_new(store, NULL, span, NULL) : NULL;
	if (!scan || scan->inventory->orphans->len > 0)
		return NULL;
	g_autoptr(GString) out = g_string_new(NULL);
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		g_autofree char *facts = rf_record_write(scan->inventory->records->pdata[index]);
		g_string_append(out, facts);
	}
	g_autoptr(rf_scanner) scanner = rf_scanner_new(scan);
	for (guint index = 0; index < scan->inventory->blocks->len; index++) {
		const struct rf_stored_block *block =
			&g_array_index(scan->inventory->blocks, struct rf_stored_block, index);
		if (!rf_block_overlaps(block, span))
			continue;
		const struct rf_decoded *decoded = rf_scanner_read(scanner, block, RF_ALL_FIELDS);
		if (!decoded)
			return NULL;
		dump_block(out, block, decoded);
	}
	return g_string_free(g_steal_pointer(&out), false);
}

static char *make_store(void)
{
	g_autofree char *one = make_file("time,caller\n1793577600,ann\n1793577601,bob\n1793577602,ann\n");
	g_autofree char *two = make_file("time,caller\n1793577603,cy\nnoon,cy\n1793577604,bob");
	char *path = make_file("");
	g_autoptr(rf_log_settings) settings = rf_log_settings_new();
	struct rf_ingest_request request = {
		(const char *const[]){ one, two, NULL }, path, 0, settings, { 1, 1 << 20 }
	};
	g_autoptr(rf_ingested) ingested = rf_store_ingest(&request, NULL);
	g_assert_nonnull(ingested);
	g_unlink(one);
	g_unlink(two);
	return path;
}

/* Most of a small store is empty space, so only bytes in use and their neighbours are changed. */
static void test_no_changed_byte_changes_the_answer(void)
{
	g_autofree char *path = make_store(), *expected = dump_store(path), *bytes = NULL;
	size_t size, caught = 0;
	g_assert_true(g_str_has_suffix(expected, " bob\n") || g_str_has_suffix(expected, " ann\n"));
	g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	int file = g_open(path, O_WRONLY, 0);
	for (size_t at = 1; at < size; at++) {
		if (!bytes[at - 1] && !bytes[at] && at % 8192 > 16)
			continue;
		char changed = (char)(bytes[at] ^ 1 << rf_below(rf_mix(0, at), 8));
		g_assert_cmpint(pwrite(file, &changed, 1, (off_t)at), ==, 1);
		g_autofree char *found = dump_store(path);
		if (found)
			g_assert_cmpstr(found, ==, expected);
		caught += !found;
		g_assert_cmpint(pwrite(file, bytes + at, 1, (off_t)at), ==, 1);
	}
	g_assert_cmpuint(caught, >, 1000);
	close(file);
	g_unlink(path);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/store/months", test_months);
	g_test_add_func("/store/changed-bytes", test_no_changed_byte_changes_the_answer);
	return g_test_run();
}
