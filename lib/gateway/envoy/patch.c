/*
 * Changes the numbers of Envoy's token buckets, its rate limit service's rules and Envoy Gateway's rules where they
 * stand. The origin of each such limit is a list of the YAML maps that hold its numbers.
 */
#include "gateway/envoy/rules.h"
#include "gateway/patch/yaml.h"

#include <inttypes.h>

#define SHORTEST_INTERVAL_US (50 * RF_MS_US)

static bool set_count(struct rf_patch *patch, const rf_yaml *map, const char *key, int64_t count, GError **error)
{
	if (count > UINT32_MAX)
		return rf_yaml_fail(map, error, "Envoy counts in 32 bits, so %s cannot be %" PRId64, key, count);
	return rf_patch_yaml_set(patch, map, key, rf_words_printf("%" PRId64, count).text, error);
}

static bool set_interval(struct rf_patch *patch, const rf_yaml *interval, int64_t period_us, GError **error)
{
	int64_t seconds = period_us / RF_SECOND_US, rest_us = period_us % RF_SECOND_US;

	if (!interval->text)
		return set_count(patch, interval, "seconds", seconds, error) &&
		       ((!rest_us && !rf_import_get(interval, "nanos")) ||
			set_count(patch, interval, "nanos", rest_us * 1000, error));
	return rf_patch_yaml_scalar(
		patch, interval,
		rest_us ? rf_words_printf("%" PRId64 ".%03" PRId64 "s", seconds, rest_us / RF_MS_US).text
			: rf_words_printf("%" PRId64 "s", seconds).text,
		error);
}

static bool resize_bucket(struct rf_patch *patch, const rf_yaml *bucket, const struct rf_rule *today,
			  const struct rf_rule *wanted, GError **error)
{
	return set_count(patch, bucket, "max_tokens", wanted->burst, error) &&
	       (wanted->rate.count == today->rate.count ||
		set_count(patch, bucket, "tokens_per_fill", wanted->rate.count, error)) &&
	       (wanted->rate.period_us == today->rate.period_us ||
		set_interval(patch, rf_import_get(bucket, "fill_interval"), wanted->rate.period_us, error));
}

/* A new unit is written in the letter case of the old. */
static bool resize_count(struct rf_patch *patch, const rf_yaml *map, struct rf_rate rate, GError **error)
{
	const char *old = rf_import_text(map, "unit", ""), *name = rf_envoy_unit_of(rate.period_us)->name;
	g_autofree char *unit = g_ascii_islower(old[0])	  ? g_ascii_strdown(name, -1)
				: g_ascii_isupper(old[1]) ? g_ascii_strup(name, -1)
							  : g_strdup(name);

	return set_count(patch, map, rf_import_get(map, "requests") ? "requests" : "requests_per_unit", rate.count,
			 error) &&
	       rf_patch_yaml_set(patch, map, "unit", unit, error);
}

static bool resize(struct rf_patch *patch, const void *origin, const struct rf_planned_change *change, GError **error)
{
	const GPtrArray *maps = origin;
	const struct rf_rule *wanted = &change->wanted->rule;

	for (size_t i = 0; i < maps->len; i++)
		if (!(rf_import_get(maps->pdata[i], "fill_interval")
			      ? resize_bucket(patch, maps->pdata[i], &change->today->rule, wanted, error)
			      : resize_count(patch, maps->pdata[i], wanted->rate, error)))
			return false;
	return true;
}

static bool edit(struct rf_patch *patch, GError **error)
{
	return rf_patch_resize_all(patch, resize, error);
}

/* Of the counts for one unit that allow this rate and this burst, the one that exceeds them by the least factor. */
static struct rf_rule in_one_unit(struct rf_rule rule, struct rf_rate least_rate, int64_t capacity)
{
	struct rf_rate best = { 0 };

	for (const struct rf_envoy_unit *unit = rf_envoy_units; unit->name; unit = rf_envoy_next_unit(unit, 1)) {
		struct rf_rate rate = { MAX(capacity, rf_count_in(least_rate, unit->length_us)), unit->length_us };
		/* That factor is the burst's times the rate's, and so goes with the count squared over the period. */
		double excess = (double)rate.count * (double)rate.count / (double)rate.period_us;

		if (!best.period_us || excess < (double)best.count * (double)best.count / (double)best.period_us)
			best = rate;
	}
	rule.rate = best;
	rule.burst = rf_rule_has_burst(&rule) ? best.count : rule.burst;
	rule.months = 0;
	return rule;
}

static void round_for_envoy(struct rf_patch *patch, const GPtrArray *limits)
{
	for (size_t i = 0; i < limits->len; i++) {
		struct rf_rule rule = ((rf_limit *)limits->pdata[i])->rule;

		if (rule.algorithm == &rf_envoy_service && !rf_envoy_unit_of(rule.rate.period_us))
			rule = in_one_unit(rule, rule.rate, rule.rate.count);
		if (rule.algorithm == &rf_envoy_local &&
		    (rule.rate.period_us % RF_MS_US || rule.rate.period_us < SHORTEST_INTERVAL_US))
			rule.rate = rf_rate_in_units(rule.rate, RF_SECOND_US);
		rf_patch_round(patch, limits->pdata[i], rule);
	}
}

/* The most that any of the limits of one rule must allow. */
struct allowance {
	struct rf_rate rate;
	int64_t capacity;
};

/* A rule of Envoy Gateway is a limit on each of its routes. It has one count for all, which must serve each. */
static void round_for_envoy_gateway(struct rf_patch *patch, const GPtrArray *limits)
{
	GHashTable *by_origin = rf_config_pointer_table(patch->config);
	g_autofree struct allowance **allowances = g_new0(struct allowance *, limits->len);

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (limit->rule.algorithm != &rf_envoy_local && limit->rule.algorithm != &rf_envoy_service)
			continue;
		const struct rf_applied_limit *today = rf_patch_namesake(patch, limit);
		struct allowance *most = g_hash_table_lookup(by_origin, today ? today->origin : limit);
		if (!most) {
			most = rf_config_new0(patch->config, struct allowance);
			most->rate = limit->rule.rate;
			g_hash_table_insert(by_origin, (void *)(today ? today->origin : limit), most);
		}
		most->rate = rf_rate_compare(limit->rule.rate, most->rate) > 0 ? limit->rule.rate : most->rate;
		most->capacity = MAX(most->capacity, rf_rule_capacity(&limit->rule));
		allowances[i] = most;
	}
	for (size_t i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		if (allowances[i] && allowances[i]->capacity)
			rf_patch_round(patch, limit,
				       in_one_unit(limit->rule, allowances[i]->rate, allowances[i]->capacity));
	}
}

const struct rf_patcher rf_envoy_patcher = { .edit = edit, .round_rules = round_for_envoy };
const struct rf_patcher rf_envoy_gateway_patcher = { .edit = edit, .round_rules = round_for_envoy_gateway };
