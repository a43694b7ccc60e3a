/*
 * Runs the scenarios in tests/data/scenarios. Each lists the requests of one key under one limit, with their verdicts:
 *
 *	title  an empty bucket admits again after exactly one refill period
 *	limit  token-bucket rate=2/s burst=1
 *	at 0ms    allow  remaining=0
 *	at 499ms  deny   retry=1ms
 *
 * A time is a duration since the epoch, or RFC 3339. A request may give `cost` and `lasts`, and may expect `hold`,
 * `retry`, `remaining` and `used`. A `zone` line comes before the limit.
 */
#include "policy/limit.h"

struct ending {
	int64_t time_us, cost;
};

struct scenario {
	rf_zone *zone;
	struct rf_limiter limiter;
	int64_t state[RF_STATE_WORDS];
	GArray *endings; /* by time */
	const char *place;
};

static void end_scenario(struct scenario *scenario)
{
	if (scenario->limiter.rule.algorithm)
		rf_limiter_reset(&scenario->limiter, scenario->state);
	scenario->limiter.rule.algorithm = NULL;
	g_array_set_size(scenario->endings, 0);
	g_clear_pointer(&scenario->zone, rf_zone_free);
}

static int by_time(const void *a, const void *b)
{
	int64_t first_us = ((const struct ending *)a)->time_us, second_us = ((const struct ending *)b)->time_us;
	return (first_us > second_us) - (first_us < second_us);
}

static void finish_until(struct scenario *scenario, int64_t now_us)
{
	g_array_sort(scenario->endings, by_time);
	for (; scenario->endings->len > 0; g_array_remove_index(scenario->endings, 0)) {
		struct ending ending = g_array_index(scenario->endings, struct ending, 0);
		if (ending.time_us > now_us)
			break;
		rf_limiter_finish(&scenario->limiter, scenario->state, ending.time_us, ending.cost);
	}
}

static void expect(const struct scenario *scenario, const rf_yaml *step, const char *key, const char *actual)
{
	const char *expected = rf_yaml_get_text(step, key);
	if (expected && strcmp(expected, actual) != 0)
		g_test_fail_printf("%s: %s is %s, not %s", scenario->place, key, actual, expected);
}

static void expect_duration(const struct scenario *scenario, const rf_yaml *step, const char *key, int64_t actual_us)
{
	int64_t expected_us = actual_us;
	if (g_strcmp0(rf_yaml_get_text(step, key), "never") == 0)
		expected_us = RF_NEVER;
	else
		g_assert_true(rf_yaml_duration(rf_yaml_get(step, key), &expected_us, NULL));
	if (actual_us != expected_us)
		g_test_fail_printf("%s: %s is %" G_GINT64_FORMAT " us", scenario->place, key, actual_us);
}

static void run_request(struct scenario *scenario, const char *text)
{
	static const char *const keys[] = { "time", "allow", "deny",	  "cost", "lasts",
					    "hold", "retry", "remaining", "used", NULL };
	g_autoptr(rf_yaml) step = rf_yaml_from_spec(text, "time", NULL);
	const struct rf_limiter *limiter = &scenario->limiter;
	const char *time = rf_yaml_get_text(step, "time");
	int64_t now_us = 0, cost = 1, lasts_us = 0;
	g_assert_true(rf_yaml_check_keys(step, keys, NULL) &&
		      (rf_parse_duration(time, &now_us, NULL) || rf_parse_time(time, NULL, &now_us, NULL)) &&
		      rf_yaml_count(rf_yaml_get(step, "cost"), 0, INT64_MAX, &cost, NULL) &&
		      rf_yaml_duration(rf_yaml_get(step, "lasts"), &lasts_us, NULL));
	finish_until(scenario, now_us);
	struct rf_verdict verdict = rf_limiter_peek(limiter, scenario->state, now_us, cost);
	rf_limiter_commit(limiter, scenario->state, now_us, cost, rf_admits(verdict) ? RF_ADMITTED : RF_REFUSED_HERE);
	if (!rf_yaml_get(step, rf_admits(verdict) ? "allow" : "deny") ||
	    (verdict.delay_us > 0 && !rf_yaml_get(step, "hold")))
		g_test_fail_printf("%s: the delay is %" G_GINT64_FORMAT " us", scenario->place, verdict.delay_us);
	if (rf_admits(verdict) && limiter->needs_finish)
		g_array_append_vals(scenario->endings, &(struct ending){ now_us + lasts_us, cost }, 1);
	expect_duration(scenario, step, "hold", verdict.delay_us);
	expect_duration(scenario, step, "retry", rf_limiter_retry_after(limiter, scenario->state, now_us, cost));
	expect(scenario, step, "remaining",
	       rf_count_words(rf_limiter_remaining(limiter, scenario->state, now_us)).text);
	expect(scenario, step, "used",
	       rf_share_spec((struct rf_share){ rf_utilization_bp(limiter, verdict.used), RF_FULL_BP }).text);
}

static void run_line(struct scenario *scenario, char *line)
{
	g_autoptr(GError) error = NULL;
	const char *rest = g_strchug(line + strcspn(line, " ") + (strchr(line, ' ') != NULL));
	if (g_str_has_prefix(line, "title ")) {
		end_scenario(scenario);
	} else if (g_str_has_prefix(line, "zone ")) {
		scenario->zone = rf_zone_new(rest, &error);
	} else if (g_str_has_prefix(line, "limit ")) {
		g_autoptr(rf_limit) limit = rf_limit_parse(rest, &error);
		g_assert_true(limit && rf_limiter_init(&scenario->limiter, &limit->rule, scenario->zone, &error));
	} else if (g_str_has_prefix(line, "at ") && scenario->limiter.rule.algorithm) {
		run_request(scenario, rest);
	} else if (*line) {
		g_test_fail_printf("%s: cannot play this line", scenario->place);
	}
	g_assert_no_error(error);
}

static void run_file(const void *path)
{
	g_autofree char *text = NULL;
	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
	g_autoptr(GArray) endings = g_array_new(false, false, sizeof(struct ending));
	struct scenario scenario = { .endings = endings };
	for (int i = 0; lines[i] && !g_test_failed(); i++) {
		g_autofree char *place = g_strdup_printf("%s:%d", (const char *)path, i + 1);
		scenario.place = place;
		run_line(&scenario, lines[i]);
	}
	end_scenario(&scenario);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	const char *source = g_getenv("RATEFIT_SOURCE");
	g_autofree char *folder = g_build_filename(source ? source : ".", "tests/data/scenarios", NULL);
	g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
	if (!files)
		g_error("cannot open %s", folder);
	for (const char *name; (name = g_dir_read_name(files));) {
		g_autofree char *test = g_strconcat("/scenarios/", name, NULL);
		if (g_str_has_suffix(name, ".case"))
			g_test_add_data_func_full(test, g_build_filename(folder, name, NULL), run_file, g_free);
	}
	return g_test_run();
}
