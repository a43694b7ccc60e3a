/* Holds the fair division to a naive model, which raises the level in small steps. */
#include "tune/shares/fair_shares.h"

#include <glib.h>

#define MOST_CLAIMS 4
#define MOST_WEIGHT 3
/* Every sum of weights divides this, so the exact level is a whole number of such steps. */
#define STEPS 27720

static int64_t naive_share(const struct rf_claim *claim, int64_t level)
{
	return CLAMP(level * claim->weight, claim->least * STEPS, claim->most * STEPS);
}

static int64_t naive_level(int64_t total, const struct rf_claim *claims, size_t count)
{
	for (int64_t level = 0;; level++) {
		int64_t sum = 0;
		for (size_t index = 0; index < count; index++)
			sum += naive_share(&claims[index], level + 1);
		if (sum > total * STEPS || level == total * STEPS)
			return level;
	}
}

static void test_equals_the_naive_model(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 60; round++) {
		struct rf_claim claims[MOST_CLAIMS];
		size_t count = (size_t)g_rand_int_range(random, 1, MOST_CLAIMS + 1);
		int64_t total = g_rand_int_range(random, 1, 16);
		for (size_t index = 0; index < count; index++) {
			int64_t weight = g_rand_int_range(random, 1, MOST_WEIGHT + 1),
				least = g_rand_int_range(random, 0, 3);
			claims[index] = (struct rf_claim){ weight, least, least + g_rand_int_range(random, 0, 10) };
		}
		rf_divide_fairly(total, claims, count);
		int64_t level = naive_level(total, claims, count);
		for (size_t index = 0; index < count; index++)
			g_assert_cmpint(claims[index].share, ==, naive_share(&claims[index], level) / STEPS);
	}
}

static void test_extremes(void)
{
	struct rf_claim claims[] = { { 1000000, 0, INT64_C(1000000000000000) }, { 1, 0, INT64_C(1000000000000000) } };
	g_assert_cmpint(rf_divide_fairly(INT64_MAX, claims, 2), ==, INT64_C(2000000000000000));
	rf_divide_fairly(1000001, claims, 2);
	g_assert_cmpint(claims[0].share, ==, 1000000);
	g_assert_cmpint(claims[1].share, ==, 1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/fair-shares/equals-the-naive-model", test_equals_the_naive_model);
	g_test_add_func("/fair-shares/extremes", test_extremes);
	return g_test_run();
}
