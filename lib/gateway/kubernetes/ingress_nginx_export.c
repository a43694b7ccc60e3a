/*
 * Exports a policy as annotations for ingress-nginx, which counts by address, with a burst that is a multiple of the
 * rate.
 */
#include "gateway/export/exporter.h"
#include "gateway/kubernetes/ingress_nginx.h"

#include <inttypes.h>

struct rf_rule rf_ingress_nginx_bucket(struct rf_rate rate, int64_t capacity)
{
	int64_t per_minute = rf_count_in(rate, RF_MINUTE_US);
	struct rf_rate whole = per_minute % 60 ? (struct rf_rate){ per_minute, RF_MINUTE_US }
					       : (struct rf_rate){ per_minute / 60, RF_SECOND_US };

	return rf_bucket_rule(&rf_nginx, whole, MAX(rf_ceil_div(capacity - 1, whole.count), 1) * whole.count + 1);
}

bool rf_ingress_nginx_can_spell(const struct rf_rule *rule)
{
	return rule->algorithm == &rf_nginx && rule->delay >= rule->burst && rule->rate.count > 0 && rule->burst > 0 &&
	       rule->burst % rule->rate.count == 0 &&
	       (rule->rate.period_us == RF_SECOND_US || rule->rate.period_us == RF_MINUTE_US);
}

static const char *exempt_networks(rf_config *config, const rf_limit *limit)
{
	g_autoptr(GPtrArray) networks = g_ptr_array_new();

	for (size_t i = 0; i < rf_caller_list_length(limit->exempt); i++)
		g_ptr_array_add(networks, (void *)rf_caller_list_name(limit->exempt, i));
	return rf_config_join(config, networks, ",");
}

static const rf_limit *limit_at(const struct rf_export *export, size_t index)
{
	return ((const struct rf_exported_limit *)export->limits->pdata[index])->limit;
}

/* Whether the rule can stand beside those of the first `count` limits. Both rates have one multiplier. */
static bool fits_beside(const struct rf_export *export, size_t count, const struct rf_rule *rule)
{
	for (size_t i = 0; i < count; i++) {
		const struct rf_rule *other = &limit_at(export, i)->rule;
		if (rf_rule_caps_concurrency(other) != rf_rule_caps_concurrency(rule))
			continue;
		if (rf_rule_caps_concurrency(rule) || other->rate.period_us == rule->rate.period_us ||
		    other->burst / other->rate.count != rule->burst / rule->rate.count)
			return false;
	}
	return true;
}

static void adjust_limit(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;
	const rf_limit *first = limit_at(export, 0);

	g_strfreev(limit->per);
	limit->per = g_strsplit(RF_ADDRESS, ",", 1);
	/* Only a snippet could add the header, and the controller refuses snippets by default. */
	limit->retry_after_us = RF_RETRY_AFTER_NONE;
	/* The Ingress has one list of exempt networks. */
	if (strcmp(exempt_networks(export->config, first), exempt_networks(export->config, limit)) != 0) {
		rf_export_note(export, exported, "it spares the same networks as the first limit");
		rf_caller_list_free(limit->exempt);
		limit->exempt = rf_caller_list_copy(first->exempt);
	}
}

/* Annotations apply to all the paths of an Ingress. If every limit is for some routes, the first chooses which. */
static void choose_routes(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);
	size_t first = 0;

	while (first < limits->len && limit_at(export, first)->routes)
		first++;
	const rf_limit *chosen = limits->len ? limit_at(export, first % limits->len) : NULL;
	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		rf_limit *limit = exported->limit;
		char **listed = limit->routes ? limit->routes : limit->except;
		g_autofree char *names = listed ? g_strjoinv(", ", listed) : NULL;

		if (limit->routes && !rf_limits_share_routes(chosen, limit)) {
			rf_export_leave_out(
				export, exported,
				"has one set of limits for an Ingress (for several Ingresses, try --patch)");
		} else if (limit->routes) {
			rf_export_note(export, exported,
				       "it applies to a whole Ingress: annotate one that serves only %s", names);
		} else if (limit->except) {
			rf_export_note(export, exported, "it applies to %s too, unless another Ingress serves those",
				       names);
			g_clear_pointer(&limit->except, g_strfreev);
		}
	}
}

static void adjust_limits(struct rf_export *export)
{
	choose_routes(export);
	for (size_t i = 0; i < export->limits->len;) {
		struct rf_exported_limit *exported = export->limits->pdata[i];

		if (rf_ingress_nginx_can_spell(&exported->wanted))
			exported->limit->rule = exported->wanted;
		if (exported->limit->only)
			rf_export_leave_out(export, exported, "cannot limit some networks only");
		else if (!fits_beside(export, i, &exported->limit->rule))
			rf_export_leave_out(
				export, exported,
				"has one cap, one rate a second, one a minute and one multiplier for an Ingress");
		else
			adjust_limit(export, export->limits->pdata[i++]);
	}
}

static void annotate(struct rf_export *export, const char *name, const char *value)
{
	rf_export_print(export, "    " RF_INGRESS_NGINX_PREFIX "%s: \"%s\"\n", name, value);
}

static void annotate_count(struct rf_export *export, const char *name, int64_t count)
{
	annotate(export, name, rf_words_printf("%" PRId64, count).text);
}

static bool write_annotations(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	const rf_limit *first = export->limits->len ? limit_at(export, 0) : NULL;
	bool has_multiplier = false;

	rf_export_print(export,
			"# Each controller pod counts for itself, and refuses with 503 until its ConfigMap has\n"
			"# limit-req-status-code: \"429\" and limit-conn-status-code: \"429\". It sends no "
			"Retry-After.\nmetadata:\n  annotations:%s\n",
			export->limits->len ? "" : " {}");
	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_rule *rule = &limit_at(export, i)->rule;
		if (rf_rule_caps_concurrency(rule)) {
			annotate_count(export, "limit-connections", rule->max);
			continue;
		}
		annotate_count(export, rule->rate.period_us == RF_SECOND_US ? "limit-rps" : "limit-rpm",
			       rule->rate.count);
		if (!has_multiplier)
			annotate_count(export, "limit-burst-multiplier", rule->burst / rule->rate.count);
		has_multiplier = true;
	}
	if (first && first->exempt)
		annotate(export, "limit-whitelist", exempt_networks(export->config, first));
	return true;
}

const struct rf_exporter rf_ingress_nginx_exporter = {
	.can = RF_KEY_ADDRESS | RF_CAN_NETWORKS | RF_CAN_ROUTE | RF_CAN_ROUTE_HOSTS | RF_CAN_PCRE,
	.default_key = RF_ADDRESS,
	.comment = "#",
	.concurrency_algorithm = &rf_nginx_conn,
	.adjust_limits = adjust_limits,
	.write = write_annotations,
};
