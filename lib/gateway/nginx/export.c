/* Exports a policy as a fragment for nginx's http block: its zones, and the directives that apply them. */
#include "gateway/nginx/internal.h"
#include "gateway/nginx/zones.h"

#define MOST_NAME_BYTES 1000 /* once quoted, a name must fit nginx's buffer of 4,096 bytes */

struct rf_rule rf_nginx_bucket(struct rf_rate rate, int64_t capacity)
{
	int64_t per_minute = rf_count_in(rate, RF_MINUTE_US);

	if (per_minute % 60 == 0 && rate.period_us != RF_MINUTE_US)
		return rf_bucket_rule(&rf_nginx, (struct rf_rate){ per_minute / 60, RF_SECOND_US }, capacity);
	return rf_bucket_rule(&rf_nginx, (struct rf_rate){ per_minute, RF_MINUTE_US }, capacity);
}

static void adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		struct rf_rule *rule = &exported->limit->rule;

		if (exported->wanted.algorithm == &rf_nginx)
			rule->delay = exported->wanted.delay;
		if (exported->wanted.algorithm == &rf_leaky_bucket)
			rule->delay = 0;
		if (export->shadow && rf_rule_caps_concurrency(rule))
			rf_export_leave_out(export, exported,
					    "answers a shadow's copies at once, so that none is in flight");
		else if (rule->max > UINT16_MAX)
			rf_export_leave_out(export, exported, "caps requests in flight at 65,535");
	}
}

/* nginx has one status for all limit_req directives of a block, and one for all limit_conn. */
static void write_settings(struct rf_export *export, const char *directive, bool in_flight)
{
	const rf_limit *first = NULL;

	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_exported_limit *exported = export->limits->pdata[i];
		if (rf_rule_caps_concurrency(&exported->limit->rule) != in_flight)
			continue;
		first = first ? first : exported->limit;
		if (rf_refusal_status(exported->limit) != rf_refusal_status(first))
			rf_export_note(export, exported, "it refuses with %d, like the other limits",
				       rf_refusal_status(first));
	}
	if (first)
		rf_export_print(export, "%s_status %d;\n", directive, rf_refusal_status(first));
}

struct rf_nginx_writer rf_nginx_writer_new(struct rf_export *export, const char *prefix, const char *short_prefix,
					   const char *zone_prefix)
{
	struct rf_nginx_writer writer = { export,
					  prefix,
					  short_prefix,
					  zone_prefix,
					  .key = rf_nginx_attribute_variable(export, export->key),
					  .tier = export->tier_attribute
							  ? rf_nginx_attribute_variable(export, export->tier_attribute)
							  : NULL,
					  .address = "$remote_addr",
					  .counted_address = "$binary_remote_addr",
					  .host = "$host",
					  .roles = rf_config_table(export->config),
					  .keys = rf_config_pointer_table(export->config) };
	GHashTableIter roles;
	void *role, *attribute;

	for (g_hash_table_iter_init(&roles, export->role_attributes);
	     g_hash_table_iter_next(&roles, &role, &attribute);)
		g_hash_table_insert(writer.roles, role, (void *)rf_nginx_attribute_variable(export, attribute));
	return writer;
}

static bool write_nginx(struct rf_export *export, GError **error)
{
	if (rf_nginx_longest_caller(export) > MOST_NAME_BYTES)
		return rf_fail(
			error,
			"a caller would lose its tier: its name is over %d bytes, too long for nginx (count by a "
			"shorter id with --key, or take the tier from a variable with --tier)",
			MOST_NAME_BYTES);
	if (export->shadow)
		return rf_nginx_write_shadow(export, error);

	struct rf_nginx_writer writer = rf_nginx_writer_new(export, "ratefit", "rf", "");
	rf_export_print(export,
			"# Include it in the http block. A server or location with a limit_req or limit_conn of its "
			"own does not\n"
			"# inherit these. To calibrate, log $msec $request_time $limit_req_status %s.\n\n",
			writer.key);
	if (export->routes->len && !export->policy->normalize_paths)
		rf_export_print(export, "# nginx decodes a path before it matches, so //a and /%%61 are on the route "
					"of /a. A replay does that\n"
					"# only with `normalize_paths: true`.\n\n");
	const GPtrArray *lines = rf_nginx_write_zones(&writer);
	for (size_t i = 0; i < lines->len; i++)
		rf_export_print(export, "%s\n", (const char *)lines->pdata[i]);
	write_settings(export, "limit_req", false);
	write_settings(export, "limit_conn", true);
	rf_nginx_write_retry_after(&writer);
	return true;
}

const struct rf_exporter rf_nginx_exporter = {
	.can = RF_ANY_KEY | RF_CAN_FALL_BACK | RF_CAN_ROUTE | RF_CAN_PCRE | RF_CAN_NETWORKS | RF_CAN_ANONYMOUS |
	       RF_CAN_COUNT_ALL | RF_CAN_COUNT_PATHS | RF_CAN_COUNT_ROLES | RF_CAN_READ_TIER | RF_CAN_SPAN_TIERS |
	       RF_CAN_SHADOW | RF_CAN_ROUTE_HOSTS | RF_CAN_COUNT_HOSTS | RF_NORMALIZES_PATHS,
	.default_key = RF_HEADER "x-api-key",
	.comment = "#",
	.concurrency_algorithm = &rf_nginx_conn,
	.adjust_limits = adjust_limits,
	.write = write_nginx,
};
