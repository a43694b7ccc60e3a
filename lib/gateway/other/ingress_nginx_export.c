/*
 * Exports a policy as annotations for ingress-nginx, which counts by address, with a burst that is a multiple of the
 * rate.
 */
#include "gateway/export/exporter.h"

#include <inttypes.h>

struct rf_rule rf_ingress_nginx_bucket(struct rf_rate rate, int64_t capacity)
{
	int64_t per_minute = rf_count_in(rate, RF_MINUTE_US);
	struct rf_rate whole = per_minute % 60 ? (struct rf_rate){ per_minute, RF_MINUTE_US }
					       : (struct rf_rate){ per_minute / 60, RF_SECOND_US };

	return rf_bucket_rule(&rf_nginx, whole, MAX(rf_ceil_div(capacity - 1, whole.count), 1) * whole.count + 1);
}

static void adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);
	bool taken[2] = { false };

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		rf_limit *limit = exported->limit;
		bool *kind = &taken[rf_rule_caps_concurrency(&limit->rule)];

		if (*kind || limit->only) {
			rf_export_leave_out(export, exported,
					    limit->only ? "cannot limit some networks only"
							: "has one burst and one cap for an Ingress");
			continue;
		}
		*kind = true;
		g_strfreev(limit->per);
		limit->per = g_strsplit(RF_ADDRESS, ",", 1);
		/* The Ingress has one list of exempt networks. */
		const rf_limit *first = ((const struct rf_exported_limit *)export->limits->pdata[0])->limit;
		if (first != limit && (first->exempt || limit->exempt)) {
			rf_export_note(export, exported, "it spares the same networks as the first limit");
			rf_caller_list_free(limit->exempt);
			limit->exempt = rf_caller_list_copy(first->exempt);
		}
	}
}

static void annotate(struct rf_export *export, const char *name, const char *value)
{
	rf_export_print(export, "    nginx.ingress.kubernetes.io/%s: \"%s\"\n", name, value);
}

static void annotate_count(struct rf_export *export, const char *name, int64_t count)
{
	annotate(export, name, rf_words_printf("%" PRId64, count).text);
}

static bool write_annotations(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	const rf_caller_list *exempt =
		export->limits->len ? ((const struct rf_exported_limit *)export->limits->pdata[0])->limit->exempt
				    : NULL;
	g_autoptr(GString) networks = g_string_new(NULL);

	rf_export_print(
		export,
		"# Each controller pod counts for itself, and refuses with 503 until its ConfigMap has\n"
		"# limit-req-status-code: \"429\" and limit-conn-status-code: \"429\".\nmetadata:\n  annotations:%s\n",
		export->limits->len ? "" : " {}");
	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_rule *rule = &((const struct rf_exported_limit *)export->limits->pdata[i])->limit->rule;
		if (rf_rule_caps_concurrency(rule)) {
			annotate_count(export, "limit-connections", rule->max);
			continue;
		}
		annotate_count(export, rule->rate.period_us == RF_SECOND_US ? "limit-rps" : "limit-rpm",
			       rule->rate.count);
		annotate_count(export, "limit-burst-multiplier", rule->burst / rule->rate.count);
	}
	for (size_t i = 0; i < rf_caller_list_length(exempt); i++)
		g_string_append_printf(networks, "%s%s", i ? "," : "", rf_caller_list_name(exempt, i));
	if (exempt)
		annotate(export, "limit-whitelist", networks->str);
	return true;
}

const struct rf_exporter rf_ingress_nginx_exporter = {
	.can = RF_KEY_ADDRESS | RF_CAN_NETWORKS,
	.default_key = RF_ADDRESS,
	.comment = "#",
	.concurrency_algorithm = &rf_nginx_conn,
	.adjust_limits = adjust_limits,
	.write = write_annotations,
};
