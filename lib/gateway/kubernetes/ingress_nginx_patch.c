/* Changes the numbers in the annotations of Ingresses where they stand. The origin of each limit is its Ingress. */
#include "gateway/kubernetes/ingress_nginx.h"
#include "gateway/patch/yaml.h"

#include <inttypes.h>

static const char *rate_annotation(int64_t period_us)
{
	return period_us == RF_SECOND_US ? "limit-rps" : "limit-rpm";
}

static bool annotate(struct rf_patch *patch, const rf_yaml *ingress, const char *name, int64_t count, GError **error)
{
	const char *key = rf_config_printf(patch->config, RF_INGRESS_NGINX_PREFIX "%s", name);
	/* An annotation is text, so a new one needs quotes. */
	const char *quote = rf_ingress_annotation(ingress, name) ? "" : "\"";

	return rf_patch_yaml_set(patch, rf_kubernetes_metadata(ingress, "annotations"), key,
				 rf_config_printf(patch->config, "%s%" PRId64 "%s", quote, count, quote), error);
}

static bool resize(struct rf_patch *patch, const rf_yaml *ingress, const struct rf_rule *today,
		   const struct rf_rule *wanted, GError **error)
{
	if (rf_rule_caps_concurrency(wanted))
		return annotate(patch, ingress, "limit-connections", wanted->max, error);
	const char *old = rate_annotation(today->rate.period_us), *new = rate_annotation(wanted->rate.period_us);
	int64_t multiplier = wanted->burst / wanted->rate.count;

	if (!g_str_equal(old, new) &&
	    !rf_patch_yaml_rename(patch, rf_kubernetes_metadata(ingress, "annotations"),
				  rf_ingress_annotation(ingress, old),
				  rf_config_printf(patch->config, RF_INGRESS_NGINX_PREFIX "%s", new)))
		return rf_yaml_fail(rf_ingress_annotation(ingress, old), error, "%s would have to become %s", old, new);
	return annotate(patch, ingress, old, wanted->rate.count, error) &&
	       (multiplier == today->burst / today->rate.count ||
		annotate(patch, ingress, "limit-burst-multiplier", multiplier, error));
}

static bool edit(struct rf_patch *patch, GError **error)
{
	for (size_t i = 0; i < patch->changes->len; i++) {
		const struct rf_planned_change *change = &g_array_index(patch->changes, struct rf_planned_change, i);

		if (change->resizes &&
		    !resize(patch, change->today->origin, &change->today->rule, &change->wanted->rule, error))
			return false;
	}
	return true;
}

/* A rate can change its unit only if its Ingress has no rate in the other. */
static struct rf_rule spelled_rule(const struct rf_rule *rule, const struct rf_applied_limit *today)
{
	if (!today || !rf_ingress_annotation(today->origin, "limit-rps") ||
	    !rf_ingress_annotation(today->origin, "limit-rpm"))
		return rf_ingress_nginx_can_spell(rule) ? *rule
							: rf_ingress_nginx_bucket(rule->rate, rf_rule_capacity(rule));
	struct rf_rate rate = { rf_count_in(rule->rate, today->rule.rate.period_us), today->rule.rate.period_us };
	return rf_bucket_rule(&rf_nginx, rate, MAX(rf_ceil_div(rule->burst, rate.count), 1) * rate.count + 1);
}

/* A burst is a multiple of its rate, and both rates of an Ingress have one multiplier: the larger that they need. */
static void round_rules(struct rf_patch *patch, const GPtrArray *limits)
{
	GHashTable *multipliers = rf_config_pointer_table(patch->config);

	for (int is_final = false; is_final <= true; is_final++) {
		for (size_t i = 0; i < limits->len; i++) {
			rf_limit *limit = limits->pdata[i];
			if (limit->rule.algorithm != &rf_nginx || limit->rule.rate.count == 0)
				continue;
			const struct rf_applied_limit *today = rf_patch_namesake(patch, limit);
			const void *owner = today ? today->origin : limit;
			struct rf_rule rule = spelled_rule(&limit->rule, today);
			size_t multiplier = MAX((size_t)(rule.burst / rule.rate.count),
						GPOINTER_TO_SIZE(g_hash_table_lookup(multipliers, owner)));

			g_hash_table_insert(multipliers, (void *)owner, GSIZE_TO_POINTER(multiplier));
			rule.burst = rule.rate.count * (int64_t)multiplier;
			if (is_final)
				rf_patch_round(patch, limit, rule);
		}
	}
}

const struct rf_patcher rf_ingress_nginx_patcher = { .edit = edit, .round_rules = round_rules };
