/*
 * Exports a policy as a whole HAProxy configuration: a stick table for each limit, and a frontend that tracks each
 * request in those tables and then denies it by their counters.
 */
#include "gateway/haproxy/export/writer.h"
#include "gateway/haproxy/rules.h"

#define LONGEST_PERIOD_US (12 * RF_DAY_US) /* two periods must fit 31 bits of milliseconds */

struct rf_rule rf_haproxy_bucket(struct rf_rate rate, int64_t capacity)
{
	int64_t period_us = CLAMP(rf_refill_us(rate, capacity) / RF_MS_US * RF_MS_US, RF_MS_US, LONGEST_PERIOD_US);

	return rf_bucket_rule(&rf_haproxy, (struct rf_rate){ MAX(capacity, rf_count_in(rate, period_us)), period_us },
			      0);
}

const GArray *rf_haproxy_assign_turns(struct rf_export *export, GHashTable *borrowed_slots)
{
	GArray *turns = rf_config_array(export->config, sizeof(int));
	g_autoptr(GHashTable) turn_bits = g_hash_table_new(NULL, NULL); /* by limit */

	while (turns->len < export->limits->len) {
		struct rf_exported_limit *exported = export->limits->pdata[turns->len];
		g_autoptr(GPtrArray) others = rf_export_limits_beside(exported);
		gulong taken = 0;

		for (size_t i = 0; i < others->len; i++)
			taken |= GPOINTER_TO_UINT(g_hash_table_lookup(turn_bits, others->pdata[i]));
		int turn = borrowed_slots && g_hash_table_contains(borrowed_slots, exported)
				   ? -1
				   : g_bit_nth_lsf(~taken, -1);
		if (turn >= RF_HAPROXY_USUAL_SLOTS) {
			rf_export_leave_out(export, exported, "tracks at most three counters for a request");
			continue;
		}
		g_array_append_val(turns, turn);
		g_hash_table_insert(turn_bits, exported, GUINT_TO_POINTER(turn < 0 ? 0 : 1u << turn));
	}
	return turns;
}

int rf_haproxy_count_turns(const GArray *turns)
{
	int count = 0;

	for (size_t i = 0; i < turns->len; i++)
		count = MAX(count, g_array_index(turns, int, i) + 1);
	return count;
}

const struct rf_exported_limit *rf_haproxy_table_owner(const struct rf_export *export,
						       const struct rf_exported_limit *exported)
{
	for (size_t i = 0; exported->limit->counter && i < export->limits->len; i++) {
		const struct rf_exported_limit *other = export->limits->pdata[i];
		if (g_strcmp0(other->limit->counter, exported->limit->counter) == 0)
			return other;
	}
	return exported;
}

bool rf_haproxy_has_dry_run(const struct rf_export *export)
{
	for (size_t i = 0; i < export->limits->len; i++)
		if (((const struct rf_exported_limit *)export->limits->pdata[i])->limit->dry_run)
			return true;
	return false;
}

GPtrArray *rf_haproxy_attributes_to_log(const struct rf_export *export)
{
	g_autoptr(GList) roles = g_list_sort(g_hash_table_get_values(export->role_attributes), (GCompareFunc)strcmp);
	GPtrArray *attributes = rf_config_list(export->config);
	bool needs_host = false;

	if (!g_str_equal(export->key, RF_ADDRESS))
		g_ptr_array_add(attributes, (void *)export->key);
	for (const GList *role = roles; role; role = role->next)
		g_ptr_array_add(attributes, role->data);
	if (export->tier_attribute && export->groups->len > 1)
		g_ptr_array_add(attributes, (void *)export->tier_attribute);
	for (size_t i = 0; i < export->routes->len; i++)
		needs_host |= rf_route_hosts(export->config, export->routes->pdata[i])->len > 0;
	for (size_t i = 0; i < export->limits->len; i++)
		needs_host |=
			rf_counts_by(((const struct rf_exported_limit *)export->limits->pdata[i])->limit, RF_HOST);
	if (needs_host)
		g_ptr_array_add(attributes, RF_HOST);
	return attributes;
}

/* Whether no request can be in the limit's groups. The shared steps have said so already. */
static bool sees_nobody(struct rf_export *export, const struct rf_exported_limit *exported)
{
	return !export->tier_attribute && !rf_export_applies_by_default(export, exported) &&
	       rf_export_listed_callers(export, exported)->len == 0;
}

/* HAProxy can keep its own limits' stages and uncounted refusals, by the order of its rules. */
static void keep_order(struct rf_exported_limit *exported)
{
	if (exported->wanted.algorithm == &rf_haproxy && !exported->limit->dry_run)
		exported->limit->rule.count_refused = exported->wanted.count_refused;
	if (exported->wanted.algorithm == &rf_haproxy || exported->wanted.algorithm == &rf_concurrency)
		exported->limit->stage = exported->written->stage;
}

static int compare_as_written(const void *a, const void *b, void *places)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(places, (*(struct rf_exported_limit *const *)a)->written)) -
	       GPOINTER_TO_INT(g_hash_table_lookup(places, (*(struct rf_exported_limit *const *)b)->written));
}

static void sort_as_written(struct rf_export *export)
{
	g_autoptr(GPtrArray) written = rf_policy_all_limits(export->policy);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < written->len; i++)
		g_hash_table_insert(places, written->pdata[i], GUINT_TO_POINTER(i));
	g_ptr_array_sort_with_data(export->limits, compare_as_written, places);
}

static void adjust_limits(struct rf_export *export)
{
	/* Of the limits that refuse a request, the first gives the answer. */
	sort_as_written(export);
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];

		exported->limit->rule.expire_us = exported->wanted.expire_us;
		keep_order(exported);
		if (exported->limit->retry_after_us != RF_RETRY_AFTER_NONE)
			exported->limit->retry_after_us = rf_fixed_retry_after_s(exported->limit) * RF_SECOND_US;
		if (rf_haproxy_table_owner(export, exported)->limit->rule.rate.period_us !=
		    exported->limit->rule.rate.period_us)
			rf_export_unshare(export, exported);
		if (rf_rule_capacity(&exported->limit->rule) > INT32_MAX)
			rf_export_leave_out(export, exported, "counts in 32 bits");
		else if (sees_nobody(export, exported))
			rf_export_remove(export, exported);
	}
	if (!export->patches)
		rf_haproxy_assign_turns(export, NULL);
}

static void write_shadow_steps(const struct rf_haproxy_writer *writer)
{
	int slot_count = rf_haproxy_count_turns(writer->turns);
	const char *const slots[] = { "no slot", "sc2", "sc2 or sc1", "sc2, sc1 or sc0" };

	rf_export_print(
		writer->export,
		"# A shadow, for HAProxy 2.6 or later: it logs what these limits would refuse, and changes no "
		"verdict.\n"
		"# It runs as it is. To add it to your own configuration, where it sees only what your limits admit:\n"
		"#\n"
		"# 1. Keep the limits that you have. Copy the backends that hold a stick-table.\n"
		"# 2. Copy the frontend's acl and http-request lines to your frontend, after its last http-request "
		"rule.\n"
		"#    The verdict is the log's last capture. It is SLOT_TAKEN where you track %s yourself.\n"
		"# 3. Only if one of your backends tracks %s, which step 2 would take from it: put those lines last "
		"in\n"
		"#    each backend instead, without the captures, and add %%[var(%s)] to your log-format.\n"
		"#    If an http-response rule tracks it, do not add this shadow: replay your logs with simulate.\n\n",
		slots[slot_count], slots[slot_count], rf_haproxy_variable_name(writer, "verdict"));
}

static void write_frontend(const struct rf_haproxy_writer *writer, const char *proxy)
{
	struct rf_export *export = writer->export;
	const struct rf_export_request *request = export->request;
	const GPtrArray *attributes = rf_haproxy_attributes_to_log(export);

	rf_export_print(
		export,
		"backend %s_app\n    mode http\n    timeout connect 5s\n    timeout server 60s\n    server app %s\n\n",
		proxy, rf_haproxy_quote(export->config, request->backend ? request->backend : "127.0.0.1:9000"));
	rf_export_print(
		export,
		"frontend %s\n    mode http\n    bind %s\n    timeout client 60s\n    default_backend %s_app\n\n",
		proxy, rf_haproxy_quote(export->config, request->listen ? request->listen : "127.0.0.1:8080"), proxy);
	for (size_t i = 0; i < attributes->len; i++)
		rf_export_print(export, "    http-request capture %s len %d\n",
				rf_haproxy_fetch_of(export->config, attributes->pdata[i]), RF_HAPROXY_KEY_BYTES);
	rf_haproxy_write_rules(writer);
	if (rf_haproxy_has_dry_run(export))
		rf_export_print(export, "    http-request capture var(%s) len 16\n",
				rf_haproxy_variable_name(writer, "verdict"));
}

static bool write_haproxy(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	struct rf_haproxy_writer writer = { export, export->config, export->shadow ? RF_HAPROXY_SHADOW_PREFIX : NULL,
					    .turns = rf_haproxy_assign_turns(export, NULL) };

	/* The first rule to track a slot keeps it. Users number theirs from 0, so a shadow starts at the other end. */
	for (int i = 0; i < RF_HAPROXY_USUAL_SLOTS; i++)
		writer.slots[i] = export->shadow ? RF_HAPROXY_USUAL_SLOTS - 1 - i : i;
	if (export->shadow)
		write_shadow_steps(&writer);
	else
		rf_export_print(export,
				"# For HAProxy 2.6 or later. It runs as it is; or take the tables, and the frontend's "
				"rules into your own.\n\n");
	rf_haproxy_write_tables(&writer, "");
	write_frontend(&writer, export->shadow ? RF_HAPROXY_SHADOW_PREFIX : "ratefit");
	return true;
}

const struct rf_exporter rf_haproxy_exporter = {
	.can = (RF_ANY_KEY & ~(unsigned)RF_KEY_VARIABLE & ~(unsigned)RF_LISTS_VARIABLE) | RF_CAN_FALL_BACK |
	       RF_CAN_ROUTE | RF_CAN_PCRE | RF_CAN_NETWORKS | RF_CAN_ANONYMOUS | RF_CAN_COUNT_ALL | RF_CAN_COUNT_PATHS |
	       RF_CAN_COUNT_ROLES | RF_CAN_READ_TIER | RF_CAN_SPAN_TIERS | RF_CAN_SHARE | RF_CAN_SHADOW |
	       RF_CAN_DRY_RUN_ONE | RF_CAN_ROUTE_HOSTS | RF_CAN_COUNT_HOSTS | RF_CAN_READ_SAMPLES |
	       RF_CAN_PATCH_LISTENERS,
	.default_key = RF_HEADER "x-api-key",
	.comment = "#",
	.concurrency_algorithm = &rf_concurrency,
	.adjust_limits = adjust_limits,
	.write = write_haproxy,
};
