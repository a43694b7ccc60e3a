/* Tests that an audit's peaks and concurrency equal a naive count, also across blocks and with the trace on disk. */
#include "audit/audit.h"

#define REQUESTS 20000

static const int64_t window_us[] = { RF_SECOND_US, 10 * RF_SECOND_US, RF_MINUTE_US, RF_HOUR_US, RF_DAY_US };

static struct rf_block *random_requests(GRand *random, int64_t longest_gap_us)
{
	struct rf_block *all = rf_block_new(RF_WITH(ARRIVAL) | RF_WITH(DURATION) | RF_WITH(CALL), REQUESTS);
	int64_t now_us = -RF_HOUR_US;
	for (all->count = 0; all->count < REQUESTS; all->count++) {
		int64_t gap_us = longest_gap_us >> g_rand_int_range(random, 0, 12);
		now_us += g_rand_int_range(random, 0, 3) * gap_us / 250000 * 250000;
		all->arrival_us[all->count] = now_us;
		all->duration_us[all->count] = g_rand_int_range(random, 0, 40) * INT64_C(250000);
		all->call_hash[all->count] = (uint32_t)g_rand_int_range(random, 1, 300);
	}
	return all;
}

static struct rf_caller_audit count_naively(const struct rf_block *all)
{
	struct rf_caller_audit expected = { 0 };
	const int64_t *at_us = all->arrival_us;
	for (size_t window = 0; window < RF_PEAK_WINDOWS; window++) {
		for (size_t row = 0, oldest = 0, window_first = 0; row < all->count; row++) {
			while (at_us[row] - at_us[oldest] >= window_us[window])
				oldest++;
			if (rf_floor_div(at_us[row], window_us[window]) !=
			    rf_floor_div(at_us[window_first], window_us[window]))
				window_first = row;
			expected.peaks.rolling[window] =
				MAX(expected.peaks.rolling[window], (int64_t)(row - oldest + 1));
			expected.peaks.calendar[window] =
				MAX(expected.peaks.calendar[window], (int64_t)(row - window_first + 1));
			expected.peaks.burst_seconds += window == RF_PEAK_SECOND && row - window_first == 3;
			expected.peaks.active_minutes += window == RF_PEAK_MINUTE && row == window_first;
		}
	}
	for (size_t row = 0; row < all->count; row++) {
		int64_t in_flight = 1;
		bool duplicate = false;
		for (size_t before = row; before-- > 0 && at_us[row] - at_us[before] < 10 * RF_SECOND_US;) {
			bool unfinished = at_us[before] + all->duration_us[before] > at_us[row];
			in_flight += unfinished;
			duplicate |= unfinished && all->call_hash[before] == all->call_hash[row];
		}
		expected.load.peak_concurrency = MAX(expected.load.peak_concurrency, in_flight);
		expected.load.duplicates += duplicate;
	}
	return expected;
}

static rf_trace *trace_of(const struct rf_block *all, int64_t memory_bytes)
{
	rf_trace *trace = rf_trace_new(RF_AUDIT_FIELDS, (struct rf_resources){ 1, memory_bytes });
	rf_names_add(rf_trace_names(trace, RF_FIELD_CALLER), RF_STR("only"));
	g_autofree struct rf_block *block = rf_block_new(rf_block_fields(all) | RF_WITH(CALLER), RF_BLOCK_ROWS);
	for (size_t row = 0; row < all->count; row += block->count) {
		block->count = MIN(RF_BLOCK_ROWS, all->count - row);
		rf_block_copy(block, 0, all, row, block->count);
		rf_trace_append(trace, block, (struct rf_origin){ .offset = row });
	}
	g_assert_true(rf_trace_seal(trace, NULL));
	return trace;
}

static void test_equals_plain_count(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	for (int round = 0; round < 8; round++) {
		g_autofree struct rf_block *all = random_requests(random, RF_SECOND_US << round / 2 * 4);
		struct rf_caller_audit expected = count_naively(all);
		g_autoptr(rf_trace) trace = trace_of(all, round % 2 ? 1 : 1 << 30);
		rf_input input = { .trace = trace };
		g_autoptr(rf_audit) audit = rf_audit_run(&input, 3, NULL);
		const struct rf_caller_audit *found = audit->callers;
		for (size_t window = 0; window < RF_PEAK_WINDOWS; window++) {
			g_assert_cmpint(found->peaks.calendar[window], ==, expected.peaks.calendar[window]);
			g_assert_cmpint(found->peaks.rolling[window], ==, expected.peaks.rolling[window]);
		}
		g_assert_cmpint(found->peaks.burst_seconds, ==, expected.peaks.burst_seconds);
		g_assert_cmpint(found->peaks.active_minutes, ==, expected.peaks.active_minutes);
		g_assert_cmpint(found->load.peak_concurrency, ==, expected.load.peak_concurrency);
		g_assert_cmpint(found->load.duplicates, ==, expected.load.duplicates);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/audit/equals-plain-count", test_equals_plain_count);
	return g_test_run();
}
