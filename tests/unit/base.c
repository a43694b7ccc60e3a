/*
 * Tests the parsing and formatting of units, dates and time zones, the histogram, and the search for a mistyped name.
 */
#include "base/calendar.h"
#include "base/random.h"
#include "containers/histogram.h"
#include "containers/tally.h"

static void test_rates(void)
{
	const struct {
		const char *text;
		struct rf_rate rate;
		const char *spec;
	} cases[] = {
		{ "60/min", { 60, 60000000 }, "60/min" },
		{ "100/10s", { 100, 10000000 }, "100/10s" },
		{ "0.5/s", { 1, 2000000 }, "1/2s" },
		{ "400k / minute", { 400000, 60000000 }, "400000/min" },
		{ "10r/m", { 10, 60000000 }, "10/min" },
		{ "7/1.5s", { 7, 1500000 }, "7/1500ms" },
		{ "10_000/day", { 10000, 86400000000 }, "10000/day" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct rf_rate rate = { 0 };
		g_assert_true(rf_parse_rate(cases[i].text, &rate, NULL));
		g_assert_true(rate.count == cases[i].rate.count && rate.period_us == cases[i].rate.period_us);
		g_assert_true(strcmp(rf_rate_spec(rate).text, cases[i].spec) == 0);
	}
	const char *const bad[] = { "",
				    "60",
				    "0/s",
				    "5/0s",
				    "-1/s",
				    "10,000/day",
				    "5/fortnight",
				    "99999999999999999999/s",
				    "1/999999day",
				    "9223372036854775.8k/s" };
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		g_assert_false(rf_parse_rate(bad[i], &(struct rf_rate){ 0 }, NULL));
}

static void assert_words(struct rf_words words, const char *expected)
{
	g_assert_cmpstr(words.text, ==, expected);
}

static void test_shares(void)
{
	struct rf_share share = { 0, 1 };
	g_assert_true(rf_parse_share("0.25%", &share, NULL));
	g_assert_true(share.parts == 1 && share.whole == 400);
	assert_words(rf_share_spec(share), "0.25%");
	g_assert_false(rf_parse_share("5", &share, NULL));
	g_assert_false(rf_exceeds(1, share, 400));
	g_assert_true(rf_exceeds(1, share, 399));
	g_assert_true(rf_parse_share("99.1234567890123456%", &share, NULL));
	assert_words(rf_share_spec(share), "99.1234567890123456%");
	g_assert_true(rf_parse_share("0.0000000000000001", &share, NULL));
	assert_words(rf_share_spec(share), "0.00000000000001%");
	g_assert_false(rf_parse_share("0.12345678901234567%", &share, NULL));
}

static void test_words(void)
{
	assert_words(rf_count_words(-1234567), "-1,234,567");
	assert_words(rf_share_words(5796, 16275), "35.6%");
	assert_words(rf_share_words(1, 1000000), "<0.01%");
	assert_words(rf_share_words(999999, 1000000), ">99.9%");
	assert_words(rf_share_words(7, 7), "100%");
	assert_words(rf_duration_words(90 * RF_SECOND_US), "90 s");
	assert_words(rf_duration_words(150 * RF_SECOND_US), "2.5 min");
	assert_words(rf_duration_words(9 * RF_DAY_US), "9 days");
	assert_words(rf_time_rfc3339(INT64_C(1700158623979960)), "2023-11-16T18:17:03.979960Z");
	assert_words(rf_time_rfc3339(-1), "1969-12-31T23:59:59.999999Z");
}

static void test_dates_match_glib(void)
{
	const int64_t julian_day_of_1970 = 719163;
	for (guint32 julian = 1; julian<3652000; julian += julian> 700000 && julian < 780000 ? 1 : 37) {
		GDate known;
		g_date_clear(&known, 1);
		g_date_set_julian(&known, julian);
		struct rf_date date = rf_date_of_day(julian - julian_day_of_1970);
		g_assert_true(date.year == g_date_get_year(&known) && date.month == (int)g_date_get_month(&known) &&
			      date.day == g_date_get_day(&known));
		g_assert_cmpint(rf_day_of_date(date), ==, julian - julian_day_of_1970);
	}
}

static struct rf_words utc_of(const char *zone_name, const char *typed)
{
	g_autoptr(rf_zone) zone = rf_zone_new(zone_name, NULL);
	int64_t time_us;
	return zone && rf_parse_time(typed, zone, &time_us, NULL) ? rf_time_rfc3339(time_us)
								  : rf_words_printf("refused");
}

static void test_zones(void)
{
	assert_words(utc_of("Europe/Paris", "2026-07"), "2026-06-30T22:00:00Z");
	assert_words(utc_of("Europe/Paris", "2026-03-29 02:30"), "2026-03-29T01:30:00Z");
	assert_words(utc_of("Europe/Paris", "2026-10-25 02:30"), "2026-10-25T00:30:00Z");
	assert_words(utc_of("Europe/Paris", "2026-10-25 03:00"), "2026-10-25T02:00:00Z");
	assert_words(utc_of("Europe/Paris", "2026-01-01T00:00:00-05:00"), "2026-01-01T05:00:00Z");
	assert_words(utc_of("UTC+2", "2026-01-01"), "2025-12-31T22:00:00Z");
	assert_words(utc_of("Europe/Pariss", "2026-01-01"), "refused");
	assert_words(utc_of("CET+1", "2026-01-01"), "refused");
	assert_words(utc_of("UTC", "2026-02-30"), "refused");

	g_autoptr(rf_zone) paris = rf_zone_new("Europe/Paris", NULL);
	struct rf_span short_day = rf_day_span(paris, rf_day_of_date((struct rf_date){ 2026, 3, 29 }));
	g_assert_cmpint(short_day.end_us - short_day.begin_us, ==, 23 * RF_HOUR_US);
	assert_words(rf_time_rfc3339(rf_month_span(paris, short_day.begin_us).end_us), "2026-03-31T22:00:00Z");
}

static void test_histogram(void)
{
	g_autofree struct rf_histogram *histogram = g_new0(struct rf_histogram, 1);
	g_assert_cmpint(rf_histogram_percentile(histogram, 50), ==, RF_ABSENT);
	for (int64_t seconds = 1; seconds <= 20; seconds++)
		rf_histogram_add(histogram, seconds * RF_SECOND_US);
	g_assert_cmpint(rf_histogram_percentile(histogram, 50), ==, 10 * RF_SECOND_US);
	g_assert_cmpint(rf_histogram_percentile(histogram, 95), ==, 19 * RF_SECOND_US);
	g_assert_cmpint(rf_histogram_percentile(histogram, 99), ==, 20 * RF_SECOND_US);
	for (int64_t value = 1; value < INT64_C(1) << 47; value += value / 50 + 1)
		g_assert_cmpint(ABS(rf_histogram_value(rf_histogram_bin(value)) - value) * 128, <=, value);
}

/* Keys are taken in a random order, from a tally so full that many stand away from their slots. */
static void test_tally_forgets(void)
{
	enum { KEYS = 200 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_auto(rf_tally) tally = { 0 };
	int64_t sums[KEYS] = { 0 };
	for (int step = 0; step < 20000; step++) {
		int key = g_rand_int_range(random, 0, KEYS);
		g_assert_cmpint(rf_tally_get(&tally, (int64_t)rf_mix(0, (uint64_t)key)), ==, sums[key]);
		bool takes = sums[key] > 0 && g_rand_int_range(random, 0, 4) > 0;
		if (takes)
			rf_tally_decrement(&tally, (int64_t)rf_mix(0, (uint64_t)key));
		else
			rf_tally_add(&tally, (int64_t)rf_mix(0, (uint64_t)key), 1);
		sums[key] += takes ? -1 : 1;
	}
	g_autoptr(GArray) entries = rf_tally_entries(&tally);
	g_assert_cmpuint(tally.page_count, ==, entries->len);
}

static void test_nearest_name(void)
{
	const char *const names[] = { "audit", "simulate", "min_requests", NULL };
	g_assert_cmpstr(rf_nearest_name("aduit", names), ==, "audit");
	g_assert_cmpstr(rf_nearest_name("sim", names), ==, "simulate");
	g_assert_cmpstr(rf_nearest_name("min-request", names), ==, "min_requests");
	g_assert_null(rf_nearest_name("zebra", names));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/base/rates", test_rates);
	g_test_add_func("/base/shares", test_shares);
	g_test_add_func("/base/words", test_words);
	g_test_add_func("/base/dates-match-glib", test_dates_match_glib);
	g_test_add_func("/base/zones", test_zones);
	g_test_add_func("/base/histogram", test_histogram);
	g_test_add_func("/base/tally-forgets", test_tally_forgets);
	g_test_add_func("/base/nearest-name", test_nearest_name);
	return g_test_run();
}
