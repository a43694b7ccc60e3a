/*
 * Tests that each fast path of log reading agrees with its simple version, that time stamps agree with GLib's, and that
 * the hashes that stores keep never change.
 */
#include "log/detect/detect.h"
#include "log/format/signature.h"
#include "log/layout/labels.h"
#include "log/layout/template_syntax.h"
#include "log/read/reader.h"
#include "log/text/address.h"
#include "log/text/path.h"
#include "log/text/stamp.h"

#include <arpa/inet.h>
#include <unistd.h>

#define ITERATIONS 20000

static char pick(GRand *random, const char *bytes)
{
	return bytes[g_rand_int_range(random, 0, (int)strlen(bytes))];
}

/* A padded copy, with up to `most_changes` of its bytes replaced. */
static struct rf_str changed(GRand *random, const char *text, int most_changes, const char *bytes,
			     struct rf_arena *arena)
{
	size_t length = strlen(text);
	char *copy = rf_arena_take(arena, length);
	for (size_t at = 0; at < length; at++)
		copy[at] = text[at];
	for (int changes = g_rand_int_range(random, 0, most_changes + 1); changes > 0; changes--)
		copy[g_rand_int_range(random, 0, (int)length)] = pick(random, bytes);
	return (struct rf_str){ copy, length };
}

static void test_searches(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_auto(rf_arena) arena = { 0 };
	g_autofree char *plain = g_strnfill(300, 'x');
	for (int iteration = 0; iteration < ITERATIONS; iteration++, rf_arena_reset(&arena)) {
		const char *a = changed(random, plain, 12, "\"\\\xff\n\n", &arena).ptr,
			   *b = changed(random, plain, 1, "y", &arena).ptr;
		const char *at = a + g_rand_int_range(random, 0, 20),
			   *end = at + g_rand_int_range(random, 0, iteration % 2 ? 80 : 280);
		g_assert_true(rf_find_either(at, end, '"', '\xff') == rf_find_either_plain(at, end, '"', '\xff'));
		g_assert_true(rf_padded_equal(a, b, (size_t)(end - at)) == (memcmp(a, b, (size_t)(end - at)) == 0));
		uint16_t offsets[RF_LINE_END_SEARCH_BYTES + 1];
		size_t count = rf_find_line_ends(rf_str_between(at, end), offsets), found = 0;
		for (const char *byte = at; byte < end; byte++)
			g_assert_true(*byte != '\n' || (found < count && offsets[found++] == byte - at));
		g_assert_cmpuint(found, ==, count);
		rf_byte_sums quick = rf_sum_bytes(rf_str_between(at, end), (size_t)32 << iteration % 3),
			     slow = rf_sum_bytes_plain(rf_str_between(at, end));
		for (int lane = 0; lane < 16; lane++)
			g_assert_cmpuint(quick[lane], ==, slow[lane]);
	}
}

static void test_quick_durations(void)
{
	static const char *const texts[] = { "0.250", "7", "12345", "12345678", "123456789", "12.500" };
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	g_auto(rf_arena) arena = { 0 };
	int usual = 0;
	for (size_t iteration = 0; iteration < ITERATIONS; iteration++, rf_arena_reset(&arena)) {
		struct rf_str text =
			changed(random, texts[iteration % G_N_ELEMENTS(texts)], 2, "0189/:.,-e \xf9", &arena);
		enum rf_unit unit = (enum rf_unit)g_rand_int_range(random, RF_UNIT_NS, RF_UNIT_DAYS);
		int64_t quick_us = rf_read_usual_duration(text, unit), plain_us;
		if (quick_us < 0)
			continue;
		g_assert_true(rf_read_duration(text, unit, '.', &plain_us));
		g_assert_cmpint(quick_us, ==, plain_us);
		usual++;
	}
	g_assert_cmpint(usual, >, ITERATIONS / 100);
}

static const char *const spellings[] = {
	"%Y-%m-%dT%H:%M:%S.%f%:z",
	"%Y-%m-%d %H:%M:%S,%f %z",
	"%d/%b/%Y:%H:%M:%S %z",
	"%a, %d %b %Y %H:%M:%S %z",
	"%B %-d, %Y %-I:%M:%S %p %z",
	"%d.%m.%Y %H:%M:%S %z",
	"%Y%m%dT%H%M%S%z",
	"%a %b %d %H:%M:%S %z %Y",
	"%s",
	"%s.%f",
	"%s%f",
};

static void test_stamps_equal_glib(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	for (size_t iteration = 0; iteration < ITERATIONS / 4; iteration++) {
		const char *spelling = spellings[iteration % G_N_ELEMENTS(spellings)];
		int64_t time_s = 631152000 + (int64_t)g_rand_int(random) / 2;
		int32_t fraction_us = strstr(spelling, "%f") ? g_rand_int_range(random, 0, 1000000) : 0;
		g_autoptr(GTimeZone) zone = g_time_zone_new_offset(900 * g_rand_int_range(random, -48, 57));
		g_autoptr(GDateTime) whole = g_date_time_new_from_unix_utc(time_s),
				     utc = g_date_time_add(whole, fraction_us),
				     local = g_date_time_to_timezone(utc, zone);
		g_autofree char *text = g_date_time_format(local, spelling);
		struct rf_stamp_cache cache;
		struct rf_stamp stamp;
		if (!rf_parse_stamp(rf_str_of(text), &(struct rf_stamp_rules){ 0 }, &cache, &stamp))
			g_error("unread: %s", text);
		g_assert_cmpint(stamp.time_us, ==, time_s * RF_SECOND_US + fraction_us);
	}
}

static void test_cached_stamps(void)
{
	static const char *const texts[] = {
		"05/Mar/2025:10:00:07 +0100", "2025-03-05T10:00:07.123Z", "2025-03-05 10:00:07",
		"05/Mar/2025:10:00:07.123",   "1741168807.123",		  "Mar 5, 2025 1:00:07 PM"
	};
	const struct rf_stamp_rules rules = { 0 };
	g_autoptr(GRand) random = g_rand_new_with_seed(4);
	g_auto(rf_arena) arena = { 0 };
	struct rf_stamp_cache cache = { 0 }, spare;
	for (size_t iteration = 0; iteration < ITERATIONS; iteration++, rf_arena_reset(&arena)) {
		struct rf_str text =
			changed(random, texts[iteration / 100 % G_N_ELEMENTS(texts)], 1, "001569:.-+ AZ", &arena);
		text.len -= iteration % 16 == 0;
		struct rf_stamp quick, plain;
		bool read = rf_parse_stamp(text, &rules, &spare, &plain);
		g_assert_true(rf_read_stamp(text, &rules, &cache, &quick) == read);
		g_assert_true(!read || (quick.time_us == plain.time_us && quick.resolution == plain.resolution &&
					quick.zoneless == plain.zoneless));
	}
}

#define COMMON "$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent"

/* A template with text before its first field cannot use the common format's fast path, so it is the reference. */
static void test_common_format(void)
{
	g_autoptr(rf_layout) quick = rf_template_layout((const char *[]){ COMMON, NULL }, RF_TEMPLATE_COMBINED, NULL);
	g_autoptr(rf_layout) plain =
		rf_template_layout((const char *[]){ "~" COMMON, NULL }, RF_TEMPLATE_COMBINED, NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	g_autoptr(rf_split) got = rf_split_new(1), expected = rf_split_new(1);
	for (int iteration = 0; iteration < ITERATIONS; iteration++, rf_arena_reset(&got->arena)) {
		struct rf_str line = changed(
			random,
			"~192.0.2.1 - ann [05/Mar/2025:10:00:00 +0000] \"GET /a HTTP/1.1\" 200 5 \"-\" \"c/1\" k1", 3,
			" \"\\[]-7x", &got->arena);
		line.len -= iteration % 4 ? 0 : (size_t)g_rand_int_range(random, 0, (int)line.len);
		if (*line.ptr != '~')
			continue;
		int outcome = plain->split(plain, line, plain->names->len, expected);
		g_assert_cmpint(quick->split(quick, rf_str_between(line.ptr + 1, rf_end(line)), quick->names->len, got),
				==, outcome);
		for (guint field = 0; outcome == RF_RECORD_READ && field < plain->names->len; field++)
			g_assert_true(rf_str_equal(got->values[field], expected->values[field]));
	}
}

/* The fast path may leave any line to the plain one, but must split those that it takes as that does. */
static void test_usual_lines(void)
{
	static const char *const cases[][2] = {
		{ COMMON, "192.0.2.1 - ann [05/Mar/2025:10:00:00 +0000] \"GET /a HTTP/1.1\" 200 5 \"-\" \"c/1\" k1" },
		{ "<$msec> \"$request\" $status $upstream_addr $status",
		  "<1741168800.001> \"GET /a\" 200 a:1, b:2 200 k1" },
		{ "$remote_user|$request_length $request_time|$bytes_sent|\"$http_host\" $msec $body_bytes_sent",
		  "ann|12345678 0.5||\"a.example.com/with-more-than-32-bytes\" 1741168800.001 77" },
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	g_autoptr(rf_split) got = rf_split_new(RF_BATCH_RECORDS), expected = rf_split_new(1);
	for (unsigned round = 0; round < ITERATIONS / RF_BATCH_RECORDS; round++, rf_arena_reset(&got->arena)) {
		g_autoptr(rf_layout) layout =
			rf_template_layout((const char *[]){ cases[round % 3][0], NULL },
					   round % 4 ? RF_TEMPLATE_COMBINED : RF_TEMPLATE_LENIENT, NULL);
		size_t width = layout->names->len;
		struct rf_str lines[RF_BATCH_RECORDS];
		for (size_t i = 0; i < RF_BATCH_RECORDS; i++) {
			lines[i] = changed(random, cases[round % 3][1], 2, " \"\\[]-7x", &got->arena);
			lines[i].len -= i % 4 ? 0 : (size_t)g_rand_int_range(random, 0, (int)lines[i].len);
		}
		rf_record_set set = ~RF_RECORD_BIT(round % RF_BATCH_RECORDS);
		rf_record_set usual = layout->split_usual(layout, lines, set, width, got);
		g_assert_cmphex(usual & ~set, ==, 0);
		g_assert_cmpint(__builtin_popcountll(usual), >, RF_BATCH_RECORDS / 8);
		RF_EACH_RECORD (i, usual) {
			g_assert_cmpint(layout->split(layout, lines[i], width, expected), ==, RF_RECORD_READ);
			for (size_t field = 0; field < width; field++)
				g_assert_true(rf_str_equal(got->values[i * width + field], expected->values[field]));
		}
	}
}

static void test_routes(void)
{
	static const char *const cases[][2] = {
		{ "/v1/users/8123/keys/", "/v1/users/{id}/keys/" },
		{ "/2.0/oauth2/sha256sums", "/2.0/oauth2/sha256sums" },
		{ "/a/123e4567-e89b-42d3-a456-426614174000/2025-03-05", "/a/{id}/{id}" },
		{ "/commits/0a1b2c3/ann@example.com/@me", "/commits/{id}/{id}/@me" },
		{ "/services/qZvKxWmJpTfHnbYcRdGsLwXe/how-to-set-rate-limits",
		  "/services/{id}/how-to-set-rate-limits" },
		{ "/xKqLmZwT/keys/xKqLmZwT/webhooks/salesforce", "/xKqLmZwT/keys/{id}/webhooks/salesforce" },
		{ "1/2", "{id}/{id}" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		char route[256] = "";
		route[rf_fold_path(rf_str_of(cases[i][0]), route)] = '\0';
		g_assert_cmpstr(route, ==, cases[i][1]);
	}
}

static void test_health_checks(void)
{
	static const char *const names[] = { "health",	  "healthz", "healthcheck", "health-check", "health_check",
					     "_health",	  "healthy", "ready",	    "readyz",	    "readiness",
					     "live",	  "livez",   "liveness",    "alive",	    "ping",
					     "heartbeat", "metrics", "up" };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *line = g_strdup_printf("GET /api/%s HTTP/1.1", names[i]),
				*longer = g_strdup_printf("/x%s", names[i]);
		g_assert_true(rf_url_is_health_check(rf_str_of(line)));
		g_assert_true(rf_url_is_health_check((struct rf_str){ line + 8, 1 + strlen(names[i]) }));
		g_assert_false(rf_url_is_health_check(rf_str_of(longer)));
	}
}

struct hashes {
	rf_names *callers;
	GString *text;
};

static bool begin(void *context, rf_names *names[RF_FIELD_COUNT], GError **error G_GNUC_UNUSED)
{
	names[RF_FIELD_CALLER] = ((struct hashes *)context)->callers;
	return true;
}

static bool deliver(void *context, const struct rf_delivery *delivery)
{
	const struct rf_identity_sample *identity_sample = delivery->identity_samples.items;
	g_string_printf(((struct hashes *)context)->text,
			"call %08x, query %08x, address %04x, agent %04x, signature %02x",
			delivery->block->call_hash[0], delivery->block->query_hash[0], identity_sample->address,
			identity_sample->agent, delivery->block->signature[0]);
	return true;
}

static void assert_hashes(const char *log, const char *expected)
{
	g_autofree char *path = NULL;
	close(g_file_open_tmp(NULL, &path, NULL));
	g_assert_true(g_file_set_contents(path, log, -1, NULL));
	g_autoptr(rf_log_settings) settings = rf_log_settings_new();
	g_autoptr(rf_names) callers = rf_names_new();
	g_autoptr(GString) text = g_string_new("");
	struct rf_log_read_options reading = { settings,
					       RF_WITH(CALL) | RF_WITH(QUERY) | RF_WITH(SIGNATURE),
					       RF_ALL_TIME,
					       1,
					       { begin, deliver, &(struct hashes){ callers, text } } };
	g_autoptr(GPtrArray) files = rf_log_list_files((const char *[]){ path, NULL }, NULL);
	g_autoptr(GPtrArray) sources = rf_log_read(files, &reading, NULL);
	unlink(path);
	g_assert_nonnull(sources);
	g_assert_cmpstr(text->str, ==, expected);
}

/* Stores hold these, and compare them with those of logs that are ingested later. */
static void test_stored_hashes(void)
{
	assert_hashes("192.0.2.1 - ann [05/Mar/2025:10:00:00 +0000] \"GET /a?b=c HTTP/1.1\" 200 5 \"-\" \"c/1\"\n",
		      "call bd5ee3d7, query 10d9f8e8, address 1f68, agent 2b47, signature 03");
	assert_hashes("time,method,path,query_string\n1741168800,GET,/a,b=c\n",
		      "call c02a4e9a, query 10d9f8e8, address 0000, agent 0000, signature 4f");
}

/* Labels that are not listed as usual never take the fast path. */
static void test_usual_labels(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(rf_layout) known = rf_template_layout((const char *[]){ "[$time]", NULL }, 0, NULL);
	struct rf_wanted_label labels[] = { { "key", true, true }, { "plan", true, true }, { "rt", true, true } };
	g_autoptr(rf_layout) quick = rf_labelled_layout(known, 1, labels, G_N_ELEMENTS(labels), false);
	for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
		labels[i].is_usual = false;
	g_autoptr(rf_layout) plain = rf_labelled_layout(known, 1, labels, G_N_ELEMENTS(labels), false);
	g_autoptr(rf_split) by_quick = rf_split_new(1), by_plain = rf_split_new(1);
	g_auto(rf_arena) arena = { 0 };
	for (int iteration = 0; iteration < ITERATIONS; iteration++) {
		char text[] = "[1] \"c/1\" key=abc plan=\"p q\" rt=0.1";
		for (int changes = iteration % 4; changes > 0; changes--)
			text[g_rand_int_range(random, 3, sizeof(text) - 1)] = pick(random, " =\"\\,;|[]'a\t");
		struct rf_str line = rf_arena_copy(&arena, rf_str_of(text));
		g_assert_cmpint(quick->split(quick, line, quick->names->len, by_quick), ==, RF_RECORD_READ);
		g_assert_cmpint(plain->split(plain, line, plain->names->len, by_plain), ==, RF_RECORD_READ);
		for (guint field = known->names->len; field < quick->names->len; field++) {
			struct rf_str got = by_quick->values[field], expected = by_plain->values[field];
			if (got.ptr != expected.ptr || got.len != expected.len)
				g_error("the fast path differs on %s", text);
		}
		rf_arena_reset(&arena);
	}
}

static void test_address_spellings(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_auto(rf_arena) arena = { 0 };
	for (int iteration = 0; iteration < ITERATIONS; iteration++) {
		uint16_t groups[8] = { g_htons(0x2001) };
		g_autoptr(GString) text = g_string_new("2001");
		bool may_shorten = true;
		for (size_t i = 1; i < G_N_ELEMENTS(groups); i++) {
			unsigned group = g_rand_int_range(random, 0, 4)
						 ? g_rand_int(random) >> g_rand_int_range(random, 16, 28)
						 : 0;
			groups[i] = g_htons((uint16_t)group);
			int style = g_rand_int_range(random, 0, 20);
			if (group == 0 && may_shorten && style > 8) {
				g_string_append(text, i == 7 ? "::" : ":");
				may_shorten = false;
			} else {
				g_string_append_printf(text, style == 0 ? ":%04x" : style == 1 ? ":%X" : ":%x", group);
			}
		}
		char expected[INET6_ADDRSTRLEN];
		inet_ntop(AF_INET6, groups, expected, sizeof(expected));
		struct rf_str got = rf_address_spelling(rf_arena_copy(&arena, rf_str_of(text->str)), &arena);
		g_autofree char *spelling = g_strndup(got.ptr, got.len);
		g_assert_cmpstr(spelling, ==, expected);
		rf_arena_reset(&arena);
	}
}

static bool is_sampled(const char *rate)
{
	g_autoptr(rf_log_settings) settings = rf_log_settings_new();
	struct rf_log_options options;
	rf_log_options_init(&options, settings, false);
	g_autoptr(rf_detector) detector = rf_detector_new(&options);
	struct rf_batch *batch = rf_batch_new();
	g_auto(rf_arena) arena = { 0 };
	g_autofree char *text = g_strdup_printf("{\"time\": 1741168800, \"sample_rate\": \"%s\"}", rate);
	struct rf_str line = rf_arena_copy(&arena, rf_str_of(text));
	struct rf_detection found;
	rf_detect(detector, (struct rf_head){ line, true, true }, batch, &found);
	rf_batch_start(batch, found.parser);
	struct rf_request request = *rf_batch_parse_one(batch, line, rf_parser_needed(found.parser, 0));
	g_assert_cmpint(request.outcome, ==, RF_RECORD_READ);
	rf_detection_clear(&found);
	rf_batch_free(batch);
	rf_log_options_clear(&options);
	return request.sampled;
}

static void test_sample_rates(void)
{
	static const char *const sampled[] = { "10", "0.1", "0,5", "100", "1.5", "1%", "50 %", "1e-2" };
	static const char *const unsampled[] = { "1", "1.0", "1.000", "100%", "100.0%", "1.00E+00",
						 "",  "-",   "0",     "0.0",  "all" };
	for (size_t i = 0; i < G_N_ELEMENTS(sampled); i++)
		g_assert_true(is_sampled(sampled[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(unsampled); i++)
		g_assert_false(is_sampled(unsampled[i]));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/log/searches", test_searches);
	g_test_add_func("/log/quick-durations", test_quick_durations);
	g_test_add_func("/log/stamps-equal-glib", test_stamps_equal_glib);
	g_test_add_func("/log/cached-stamps", test_cached_stamps);
	g_test_add_func("/log/common-format", test_common_format);
	g_test_add_func("/log/usual-lines", test_usual_lines);
	g_test_add_func("/log/usual-labels", test_usual_labels);
	g_test_add_func("/log/address-spellings", test_address_spellings);
	g_test_add_func("/log/sample-rates", test_sample_rates);
	g_test_add_func("/log/routes", test_routes);
	g_test_add_func("/log/health-checks", test_health_checks);
	g_test_add_func("/log/stored-hashes", test_stored_hashes);
	return g_test_run();
}
